"""Reading source files into the IR."""

from collections.abc import Sequence
from pathlib import Path

from loopwright.deploy.languages import Language, language_of
from loopwright.ir.region import SourceFile


def read(path: Path, flags: Sequence[str], compiler: str = "gcc", text: str | None = None) -> SourceFile:
    """The regions of a file, as `compiler` sees them when it is given `flags`. `text` stands in for its contents."""
    if language_of(path) is Language.FORTRAN:
        from loopwright.source.fortran.reader import read_fortran

        return read_fortran(path, flags, compiler, text)
    from loopwright.source.c.reader import read_c

    return read_c(path, flags, compiler, text)
