"""Which variables of a Makefile name compilers. It is read as text, since running Make may change the user's files."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from loopwright.deploy.compilers import VARIABLES
from loopwright.deploy.languages import Language
from loopwright.measure.toolchain import Toolchain

_COMPILER = re.compile(
    r"([\w.]+-)*(g?cc|[gc]\+\+|CC|clang(\+\+)?|gfortran|flang(-new)?|f77|f95|ftn|ic[cx]|icp[cx]|ifx|ifort|nvc(\+\+)?"
    r"|nvfortran|mpi(i?cc|icx|cxx|c\+\+|CC|i?fort|ifx|f77|f90)|h5p?(cc|fc|c\+\+)|s?ccache)(-[\d.]+)?"
)
_ASSIGNMENT = re.compile(r"^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*(\??):{0,2}=[ \t]*([^#\n]*)", re.MULTILINE)
_COMPUTED_NAME = re.compile(r"\$[({](\w+)\$[({]")
_INCLUDE = re.compile(r"^-?include[ \t]+(\S+)", re.MULTILINE)
_MPI_WRAPPERS = {Language.C: "mpicc", Language.CPP: "mpicxx", Language.FORTRAN: "mpif90"}


def is_compiler(command: str) -> bool:
    return bool(_COMPILER.fullmatch(os.path.basename(command.split(" ")[0])))


def compiler_of(toolchain: Toolchain) -> str:
    """The watched build sees the compiler behind an MPI wrapper, and the wrapper's include folders."""
    has_mpi = any(flag.startswith("-I/") and os.path.isfile(f"{flag[2:]}/mpi.h") for flag in toolchain.flags)
    return _MPI_WRAPPERS[toolchain.language] if has_mpi else toolchain.command[-1]


def compiler_variables(
    makefile: Path | None, given: Mapping[str, str], environment: Mapping[str, str], toolchains: Sequence[Toolchain]
) -> dict[str, str]:
    """The variables to override, with their values. `given` are those on Make's command line.

    Of several values, as in the branches of an `ifeq`, the one that the build was seen to run is taken.
    """
    text = _with_includes(makefile) if makefile else ""
    values: dict[str, list[str]] = {}
    for name, if_unset, value in _ASSIGNMENT.findall(text):
        values.setdefault(name, []).append(environment.get(name, value) if if_unset else value.strip())
    values.update({name: [value] for name, value in given.items()})
    ran = {_identity(compiler_of(toolchain)) for toolchain in toolchains}

    found, stems = {}, tuple(_COMPUTED_NAME.findall(text))
    for name, candidates in values.items():
        compilers = [value for value in candidates if is_compiler(value) and not value.endswith("ccache")]
        is_used = re.search(rf"\$[({{]{name}[)}}]", text) or name in VARIABLES.values() or name.startswith(stems)
        seen = [value for value in compilers if ran & set(map(_identity, value.split()))]
        if is_used and (seen or (compilers and len(candidates) == 1 and name in VARIABLES.values())):
            found[name] = (seen or compilers)[-1]
    for toolchain in toolchains:
        name = VARIABLES[toolchain.language]
        is_covered = any(_identity(compiler_of(toolchain)) in map(_identity, value.split()) for value in found.values())
        is_spelt_out = re.search(
            rf"^\t[@-]*{_COMPILER.pattern} .*\.[cCfF]|^\t[@-]*{_COMPILER.pattern} .*\$<", text, re.M
        )
        if not (is_covered or name in found or is_spelt_out):
            found[name] = values[name][0] if len(values.get(name, ())) == 1 else compiler_of(toolchain)
    return found


def _with_includes(makefile: Path) -> str:
    paths = [makefile]
    for path in paths:
        included = (makefile.parent / name for name in _INCLUDE.findall(path.read_text(errors="replace")))
        paths += [each for each in included if os.path.isfile(each) and each not in paths]
    return "\n".join(path.read_text(errors="replace") for path in paths).replace("\\\n", " ")


def _identity(program: str) -> str:
    return os.path.realpath(shutil.which(program) or program)
