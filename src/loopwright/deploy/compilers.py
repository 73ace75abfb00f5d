"""Telling which compiler a command is, by its macros."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from hashlib import sha256
from pathlib import Path
from typing import Sequence

from loopwright.deploy import memory
from loopwright.deploy.errors import DeployError
from loopwright.deploy.languages import Language
from loopwright.deploy.scratch import scratch_folder

# The macros of each version, for C and C++ and for Fortran. Those that imitate another compiler come before it.
# The tuner's table has the same, but is in a format that Python 3.8 cannot read.
_INTEL, _CLASSIC_INTEL = ("__INTEL_LLVM_COMPILER",), ("__INTEL_COMPILER", "__INTEL_COMPILER_UPDATE")
_NVIDIA = ("__NVCOMPILER_MAJOR__", "__NVCOMPILER_MINOR__", "__NVCOMPILER_PATCHLEVEL__")
_GNU = ("__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__")
_C_FAMILIES = {
    "intel": _INTEL,
    "icc": _CLASSIC_INTEL,
    "nvidia": _NVIDIA,
    "cray": ("__cray_major__", "__cray_minor__", "__cray_patchlevel__"),
    "clang": ("__clang_major__", "__clang_minor__", "__clang_patchlevel__"),
    "gcc": _GNU,
}
_FORTRAN_FAMILIES = {
    "ifx": _INTEL,
    "ifort": _CLASSIC_INTEL,
    "nvidia": _NVIDIA,
    "crayftn": ("_RELEASE_MAJOR", "_RELEASE_MINOR"),
    "flang": ("__flang_major__", "__flang_minor__", "__flang_patchlevel__"),
    "gfortran": _GNU,
}
FAMILIES = {Language.C: _C_FAMILIES, Language.CPP: _C_FAMILIES, Language.FORTRAN: _FORTRAN_FAMILIES}
VARIABLES = {Language.C: "CC", Language.CPP: "CXX", Language.FORTRAN: "FC"}

_SUFFIXES = {Language.C: ".c", Language.CPP: ".cpp", Language.FORTRAN: ".F90"}
_ANSWER = re.compile(r"^\s*lw(\d+)\s*=\s*(\S*)", re.MULTILINE | re.IGNORECASE)
# What tells a wrapper, such as mpicc or Cray's cc, which compiler to run.
_STEERING = ("PATH", "LOADEDMODULES", "PE_ENV", "OMPI_", "MPICH_", "I_MPI_", "CCACHE_CC", "CCACHE_COMPILER")


def title_of(command: Sequence[str], language: Language) -> str:
    """The family and the version, such as "gcc 12.2.0". One of no known family goes by the name of its program."""
    families = FAMILIES[language]
    found = macros(command, [], language, [name for names in families.values() for name in names])
    for family, names in families.items():
        if names[0] in found:
            return f"{family} {'.'.join(found.get(name, '0') for name in names)}"
    return os.path.basename(command[-1])


def remembered_title(command: Sequence[str], language: Language) -> str:
    """The compiler is asked only once."""
    name = sha256(f"{identity_of(command)} {language.value}".encode()).hexdigest()[:32]
    if not isinstance(title := memory.recall("compilers", name), str):
        memory.keep("compilers", name, title := title_of(command, language))
    return title


def identity_of(command: Sequence[str]) -> str:
    """It changes with the compiler's program, and with what steers a wrapper."""
    places = (os.path.join(folder, word) for word in command for folder in ("", *os.get_exec_path()))
    programs = [(os.path.realpath(path), os.stat(path).st_ctime_ns) for path in places if os.path.isfile(path)]
    return ascii(
        [list(command), programs, sorted(item for item in os.environ.items() if item[0].startswith(_STEERING))]
    )


def is_native(flag: str) -> bool:
    return flag in ("-march=native", "-mcpu=native", "-mtune=native", "-xHost", "-tp=native", "-tp=host")


def native_flags(command: Sequence[str], flags: Sequence[str], language: Language) -> tuple[str, ...]:
    """What -march=native and its like among `flags` stand for here. Nothing, if the compiler does not tell."""
    if not (native := list(filter(is_native, flags))):
        return ()
    with scratch_folder() as folder:
        source = Path(folder, "native" + _SUFFIXES[language])
        source.touch()
        words = [*command, *native, "-###", "-c", str(source), "-o", str(source.with_suffix(".o"))]
        plan = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True).stderr.decode(errors="replace")
    told = shlex.split(next((line for line in plan.splitlines() if str(source) in line and line[:1] == " "), ""))
    if "-target-cpu" in told:
        spelt = {"-march": "-target-cpu", "-mcpu": "-target-cpu", "-mtune": "-tune-cpu"}
        options = (flag.partition("=")[0] for flag in native)
        return tuple(f"{each}={told[told.index(spelt[each]) + 1]}" for each in options if spelt.get(each) in told)
    return tuple(word for word in told if word.startswith("-m") and not is_native(word))


def macros(command: Sequence[str], flags: Sequence[str], language: Language, names: Sequence[str]) -> dict[str, str]:
    """The values of those of `names` that are defined. Every compiler has -E, but few can list their macros.

    If the compiler fails, the error holds its first complaints.
    """
    questions = "".join(f"#ifdef {name}\n      lw{number} = {name}\n#endif\n" for number, name in enumerate(names))
    # With an output file, flags such as -MD write beside it and not into the user's folder.
    with scratch_folder() as folder:
        source, output = Path(folder, "macros" + _SUFFIXES[language]), Path(folder, "answers")
        source.write_text(questions)
        output.touch()
        words = [*command, "-w", "-E", "-o", str(output), str(source), *(flag for flag in flags if flag != "-nocpp")]
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            raise DeployError("\n".join(done.stderr.decode(errors="replace").splitlines()[:4]))
        answers = dict(_ANSWER.findall((output.read_bytes() + done.stdout).decode("latin-1")))
    return {name: answers[str(number)] for number, name in enumerate(names) if str(number) in answers}
