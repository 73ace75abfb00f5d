"""Which of the files that a call reads have something in a store."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from loopwright.deploy.holdings import Holding, LookUp
from loopwright.deploy.invocation import Argument
from loopwright.deploy.languages import Language
from loopwright.deploy.launcher.call import Call, first_found, language_in

_INCLUDE = re.compile(rb"""#[ \t]*include[ \t]*(["<])([^">\r\n\0]+)""")
_FORTRAN_INCLUDE = re.compile(rb"""include[ \t]*(["'<])([^"'>\r\n\0]+)""", re.IGNORECASE)
_SCANNED_BY_CMAKE = re.compile(r"CMakeFiles/.*-pp\.\w+$")
_FIRST_MARKER = re.compile(rb'#(?: 1|line(?: 1)?) "(.+)"')


class Source(NamedTuple):
    """`path` is the `argument` itself, or what CMake has preprocessed into it. It seems to include the `headers`."""

    argument: Argument
    path: str
    headers: Sequence[str]

    @property
    def files(self) -> list[str]:
        """Those that may have variants. A Fortran file that is included cannot be tuned."""
        return [self.path] if language_in(self.argument) is Language.FORTRAN else [self.path, *self.headers]


class Concern(NamedTuple):
    """The `holdings` of a source and of its headers, by their paths as the compiler spells them."""

    source: Source
    holdings: dict[str, Holding]


def sources_of(call: Call) -> list[Source]:
    paths = ((argument, _origin(argument.words[0])) for argument in call.sources)
    return [Source(each, path, _headers(path, call, language_in(each))) for each, path in paths if os.path.isfile(path)]


def concerns(sources: Sequence[Source], look_up: LookUp) -> list[Concern]:
    found = []
    for source in sources:
        holdings = ((path, look_up(Path(name))) for path in source.files for name in reversed(names_of(path)))
        if held := {path: holding for path, holding in holdings if holding.variants or holding.notes}:
            found.append(Concern(source, held))
    return found


def names_of(path: str) -> list[str]:
    """A link has the variants of the file that it leads to, unless it has its own."""
    return [path, os.path.realpath(path)] if os.path.islink(path) else [path]


def _origin(path: str) -> str:
    marker = _FIRST_MARKER.match(content_of(path)) if _SCANNED_BY_CMAKE.search(path) else None
    return os.fsdecode(marker[1]) if marker else path


def _headers(source: str, call: Call, language: Language) -> list[str]:
    """Conditions are not weighed. Installed libraries are left out, since they include nothing of the project's."""
    folders = call.include_folders(language)
    paths, asked = [source, *call.forced_includes(language)], set()
    seen = set(map(os.path.abspath, paths))
    for path in paths:
        for beside, name in _includes(path, language):
            if (beside, name) not in asked:
                asked.add((beside, name))
                header = first_found(name, folders if beside is None else [beside, *folders])
                if header and not header.startswith("/usr/include/") and os.path.abspath(header) not in seen:
                    seen.add(os.path.abspath(header))
                    paths.append(header)
    return paths[1:]


def _includes(path: str, language: Language) -> Iterator[tuple[str | None, str]]:
    for bracket, name in (_FORTRAN_INCLUDE if language is Language.FORTRAN else _INCLUDE).findall(content_of(path)):
        yield None if bracket == b"<" and language is not Language.FORTRAN else os.path.dirname(path), os.fsdecode(name)


def content_of(path: str) -> bytes:
    """It is for the compiler to say that a file cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""
