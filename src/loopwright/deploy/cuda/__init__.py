"""The CUDA part of variants. It travels in their comments, and becomes a .cu file when they are built."""

from __future__ import annotations

import os
import pkgutil
import re
import shutil
from pathlib import Path
from typing import Iterable, Sequence

from loopwright.deploy.errors import DeployError

LINE = "cuda|"
LIBRARIES = ("-lcudart_static", "-ldl", "-lrt", "-lpthread")
_LINES = re.compile(r"^[ \t]*(?:/\* cuda\| ?(.*?) ?\*/|!cuda\| ?(.*?))[ \t\r]*$", re.MULTILINE)
_UNIT = re.compile(r"^namespace (\w+) \{$.*?^\}  // namespace \1$", re.MULTILINE | re.DOTALL)


def cuda_source(texts: Iterable[str]) -> str:
    """The .cu file for all that these texts call, or nothing if they call no GPU."""
    lines = (c or fortran for text in texts if LINE in text for c, fortran in _LINES.findall(text))
    if not (units := {found[1]: found[0] for found in _UNIT.finditer("\n".join(lines))}):
        return ""
    return "\n\n".join([(pkgutil.get_data(__name__, "runtime.h") or b"").decode().rstrip(), *units.values()]) + "\n"


def find_nvcc() -> str | None:
    homes = (os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH"))
    usual = ["nvcc", *(os.path.join(home, "bin", "nvcc") for home in (*homes, "/usr/local/cuda") if home)]
    return next(filter(None, map(shutil.which, [os.environ["NVCC"]] if os.environ.get("NVCC") else usual)), None)


def nvcc() -> str:
    if not (found := find_nvcc()):
        raise DeployError("CUDA code needs nvcc, which was not found (install the CUDA toolkit, or set NVCC)")
    return found


def compile_flags(gpu: str, host_flags: Sequence[str]) -> list[str]:
    """`gpu` ends in its architecture. Operations are fused only where the host's may be."""
    contraction = [flag for flag in host_flags if flag.startswith("-ffp-contract=")]
    exact = ["-fmad=false"] if contraction[-1:] == ["-ffp-contract=off"] else []
    architecture = [f"-arch={each}" for each in re.findall(r"\bsm_\d+$", gpu)]
    host = "-fPIC,-fno-exceptions,-fno-threadsafe-statics,-fno-strict-aliasing"
    return ["-std=c++17", "-O3", *architecture, *exact, "-Xcompiler", host]


def link_flags() -> list[str]:
    import subprocess

    told = subprocess.run([nvcc(), "--dryrun", "a.o"], capture_output=True, text=True, errors="replace").stderr
    folders = re.findall(r'"?-L([^"\s]+)', "".join(re.findall(r"LIBRARIES=.*", told)))
    return [*(f"-L{os.path.normpath(each)}" for each in folders if Path(each).name != "stubs"), *LIBRARIES]


def has_device() -> bool:
    return any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg")))
