"""Writing the files of a build, with the probe in them."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import Enum
from importlib.resources import files
from itertools import count
from pathlib import Path

from loopwright.deploy import Language, language_of
from loopwright.measure.families import Family
from loopwright.measure.probe import HEADER

_INTERFACE = "loopwright_probe.inc"
_HEADER_NAME = "loopwright_probe.h"
_MODULE = "loopwright_probe"
_WATCHING = re.compile(r"loopwright_watching\(")
_MOST_NESTS = 10_000
_BYTE_ORDER_MARK = "\xef\xbb\xbf"

Texts = Mapping[str, str]
"""New text for some of the program's files, by path."""


def texts_of(paths: Iterable[str]) -> Texts:
    """The files as they are."""
    return {path: Path(path).read_bytes().decode("latin-1") for path in paths}


class Mode(Enum):
    WATCHED = "probes time the region and can record what it writes"
    STRICT = "as WATCHED, with the arithmetic done exactly as written"
    UNFUSED = "as WATCHED, with no fused operations; the flags decide the rest"
    EXACT = "as UNFUSED, but the build fails if the flags allow other arithmetic"
    TIME_ONLY = "probes only time the region"
    BARE = "no probes"

    def flags(self, family: Family) -> tuple[str, ...]:
        if self is Mode.STRICT:
            return (*family.strict, *family.unfused)
        return family.unfused if self in (Mode.UNFUSED, Mode.EXACT) else ()


_MACROS = {Mode.EXACT: "LOOPWRIGHT_EXACT", Mode.TIME_ONLY: "LOOPWRIGHT_TIME_ONLY"}


class Writer:
    """Writes the files of one build. `first` is the number of files that other writers have written for it.

    Files `in_place` replace the originals in a copy of the project. Where the probe is `linked` as an object, they
    only declare it, as those of a `library` do.
    """

    def __init__(
        self, mode: Mode, *, in_place: bool = False, library: bool = False, linked: bool = False, first: int = 0
    ) -> None:
        self._library = library
        self._linked = linked or library
        self._mode = mode
        self._in_place = in_place
        self._files = count(first)
        self._nests = count()

    def write(self, destination: Path, path: str, text: str) -> None:
        text = text.removeprefix(_BYTE_ORDER_MARK)
        fortran = language_of(path) is Language.FORTRAN
        _write(destination, (self._fortran(text) if fortran else self._c(text, path)).encode("latin-1"))
        if not fortran and self._mode is not Mode.BARE:
            write_header(destination.parent)

    def _c(self, text: str, path: str) -> str:
        """The file keeps its name and line numbers, for messages and `__FILE__`."""
        name = "".join(chr(b) if chr(b).isalnum() and b < 128 else f"\\{b:03o}" for b in os.fsencode(path))
        macros = (_MACROS.get(self._mode), self._linked and "LOOPWRIGHT_LINKED")
        settings = "".join(f"#define {macro}\n" for macro in macros if macro)
        probe = "" if self._mode is Mode.BARE else f'{settings}#include "{_HEADER_NAME}"\n'
        named = "" if self._in_place else f' "{name}"'
        return f"{probe}#line 1{named}\n{text}"

    def _fortran(self, text: str) -> str:
        """Each file gets a module of its own, so that files may be compiled in any order. No line grows."""
        if f"use {_MODULE}" not in text:
            return text

        def numbered(_: re.Match[str]) -> str:
            return "0*(" if self._mode is Mode.TIME_ONLY else f"loopwright_w({next(self._nests) % _MOST_NESTS}_4,"

        module = f"loopwright_{'l' if self._library else ''}{next(self._files)}"
        text = _WATCHING.sub(numbered, text.replace(f"use {_MODULE}", f"use {module}"))
        return f"      module {module}\n      include '{_INTERFACE}'\n      end module\n{text}"


def write_header(folder: Path) -> None:
    _write(folder / _HEADER_NAME, HEADER)


def write_interface(folder: Path) -> None:
    (folder / _INTERFACE).write_bytes(files(__package__).joinpath("probe.inc").read_bytes())


def mirror(root: Path, folders: Iterable[Path]) -> None:
    """Make `root` look like `/`, by links. The `folders` and those above them are real, so files can be replaced."""
    real = {each for folder in folders for each in (folder, *folder.parents)}
    for folder in sorted(real):
        copy = root / folder.relative_to(folder.anchor)
        copy.mkdir(exist_ok=True)
        with suppress(OSError):
            for entry in set(folder.iterdir()) - real:
                (copy / entry.name).symlink_to(entry)


def _write(path: Path, data: bytes) -> None:
    """Never through a link, which may lead to a file of the user's."""
    path.unlink(missing_ok=True)
    path.write_bytes(data)
