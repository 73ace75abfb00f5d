"""Reading source files into the IR."""

from collections.abc import Sequence
from pathlib import Path

from loopwright.ir.errors import LoopwrightError
from loopwright.ir.region import SourceFile

_CPP_SUFFIXES = {".C", ".cc", ".cp", ".cpp", ".CPP", ".cxx", ".c++", ".hh", ".hpp", ".hxx", ".cu"}
_FORTRAN_SUFFIXES = {".f", ".for", ".ftn", ".fpp", ".f77", ".f90", ".f95", ".f03", ".f08"}


def read(path: Path, flags: Sequence[str], compiler: str = "gcc", text: str | None = None) -> SourceFile:
    """The regions of a file, as `compiler` sees them when it is given `flags`. `text` stands in for its contents."""
    if path.suffix in _CPP_SUFFIXES or path.suffix.lower() in _FORTRAN_SUFFIXES:
        language = "C++" if path.suffix in _CPP_SUFFIXES else "Fortran"
        raise LoopwrightError(f"{path} is {language}, and only C is read", way_out="move the hot loops to a C file")
    from loopwright.source.c.reader import read_c

    return read_c(path, flags, compiler, text)
