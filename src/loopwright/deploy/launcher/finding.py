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
_SCANNED_BY_CMAKE = re.compile(r"CMakeFiles/.*-pp\.\w+$")
_FIRST_MARKER = re.compile(rb'#(?: 1|line(?: 1)?) "(.+)"')


class Concern(NamedTuple):
    """A `source` of the call, with the `holdings` of it and of its headers, by their paths as the compiler spells them.

    `path` is the source itself, or what CMake has preprocessed into it. `headers` are all that it seems to include.
    """

    source: Argument
    path: str
    headers: Sequence[str]
    holdings: dict[str, Holding]


def concerns(call: Call, look_up: LookUp) -> list[Concern]:
    found = []
    for source in call.sources:
        path, language = _origin(source.words[0]), language_in(source)
        if not os.path.isfile(path):
            continue
        headers = [] if language is Language.FORTRAN else _headers(path, call, language)
        holdings = {each: look_up(Path(each)) for each in (path, *headers)}
        if held := {each: holding for each, holding in holdings.items() if holding.variants or holding.notes}:
            found.append(Concern(source, path, headers, held))
    return found


def _origin(path: str) -> str:
    marker = _FIRST_MARKER.match(_content(path)) if _SCANNED_BY_CMAKE.search(path) else None
    return os.fsdecode(marker[1]) if marker else path


def _headers(source: str, call: Call, language: Language) -> list[str]:
    """Conditions are not weighed. Installed libraries are left out, since they include nothing of the project's."""
    folders = call.include_folders(language)
    paths, asked = [source, *call.forced_includes(language)], set()
    seen = set(map(os.path.abspath, paths))
    for path in paths:
        for beside, name in _includes(path):
            if (beside, name) not in asked:
                asked.add((beside, name))
                header = first_found(name, folders if beside is None else [beside, *folders])
                if header and not header.startswith("/usr/include/") and os.path.abspath(header) not in seen:
                    seen.add(os.path.abspath(header))
                    paths.append(header)
    return paths[1:]


def _includes(path: str) -> Iterator[tuple[str | None, str]]:
    for bracket, name in _INCLUDE.findall(_content(path)):
        yield None if bracket == b"<" else os.path.dirname(path), os.fsdecode(name)


def _content(path: str) -> bytes:
    """It is for the compiler to say that a file cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""
