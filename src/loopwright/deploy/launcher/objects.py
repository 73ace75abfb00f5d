"""Objects that a call needs besides those of its sources."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Sequence

from loopwright.deploy import cuda
from loopwright.deploy.errors import DeployError
from loopwright.deploy.variant import Variant


def kernel_objects(variants: Sequence[Variant], flags: Sequence[str], scratch: Path) -> list[Path]:
    """One, if any of the variants calls a GPU."""
    if not (source := cuda.cuda_source(variant.code for variant in variants)):
        return []
    gpu = next((variant.key.platform.gpu for variant in variants if variant.key.platform.gpu), "")
    path, output = scratch / "kernels.cu", scratch / "kernels.o"
    path.write_text(source)
    run_tool([cuda.nvcc(), *cuda.compile_flags(gpu, flags), "-c", str(path), "-o", str(output)], "compile the kernels")
    return [output]


def merge(object_file: Path, others: Sequence[Path]) -> None:
    merged, linker = others[0].with_name("merged.o"), shlex.split(os.environ.get("LD", "")) or ["ld"]
    run_tool([*linker, "-r", "-o", str(merged), os.path.abspath(object_file), *map(str, others)], "join two objects")
    shutil.copyfile(merged, object_file)


def run_tool(command: Sequence[str], purpose: str) -> None:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise DeployError(f"cannot {purpose}: {command[0]}: {error.strerror}") from error
    if done.returncode:
        raise DeployError(f"cannot {purpose}: " + "\n".join(done.stderr.decode(errors="replace").splitlines()[:4]))
