"""How a project's own build compiles each of its files."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from loopwright.deploy import Language, language_of
from loopwright.deploy.invocation import FORCED_INCLUDES, INCLUDE_FOLDERS, MODULE_FOLDERS
from loopwright.ir.errors import LoopwrightError
from loopwright.measure import flags
from loopwright.measure.toolchain import Toolchain, toolchain_of

_INCLUDE = re.compile(
    rb"""^[ \t]*(?:\#[ \t]*)?include[ \t]*["'<]([^"'>\n\0]+)|^[ \t]*\#[ \t]*include[ \t]+\w""", re.I | re.M
)
_ANY_NAME = ""
"""Stands for a header whose name is a macro."""


@dataclass(frozen=True, slots=True, order=True)
class Unit:
    """A source file as it is compiled. Paths are from the working folder. `origin` names a database that told so."""

    path: str
    command: tuple[str, ...]
    flags: tuple[str, ...]
    generated: tuple[str, ...] = ()
    origin: str = ""


class Units:
    """Compilers are asked, and headers followed, only when a file needs it."""

    def __init__(self, units: Sequence[Unit], threads: int) -> None:
        self._units = sorted(dict.fromkeys(units), key=lambda unit: (unit.path, unit.flags))
        self._threads = threads
        self._by_file: dict[str, list[Unit]] = {}
        for unit in self._units:
            self._by_file.setdefault(os.path.realpath(unit.path), []).append(unit)
        self._toolchains: dict[object, Toolchain] = {}

    @property
    def paths(self) -> list[str]:
        return [units[0].path for units in self._by_file.values()]

    def of(self, path: str) -> list[Unit]:
        return self._by_file.get(os.path.realpath(path), [])

    def including(self, path: str) -> list[Unit]:
        """Those that may include a file of this name, the surest first. Conditions are not weighed."""
        names = [os.path.basename(path), *([] if self.of(path) else [_ANY_NAME])]
        return list(dict.fromkeys(unit for name in names for unit in self._includers.get(name, [])))

    def toolchain(self, given: Toolchain, files: Sequence[str]) -> Toolchain:
        """That of the language which links, from one of `files` if it can. `given` is for files that are not known."""
        look_up = partial(self.look_up, given)
        ranked = [*(unit for path in files for unit in self.of(path)), *self._units]
        firsts = {language_of(unit.path): unit for unit in reversed(ranked) if not _misread(unit)}
        if not firsts:
            return replace(given, look_up=look_up)
        first, *others = (self._toolchain(firsts[each]) for each in reversed(Language) if each in firsts)
        return replace(first, others=tuple(others), look_up=look_up)

    def look_up(self, given: Toolchain, path: str) -> Toolchain:
        units = self.of(path) or self.including(path)
        return self._toolchain(units[0]) if units else given.for_file(path)

    def _toolchain(self, unit: Unit) -> Toolchain:
        if _misread(unit):
            raise LoopwrightError(
                f"{unit.path} is named as C, but {unit.command[-1]} compiles it as C++",
                way_out="compile it with a C compiler, or give it the suffix .cpp",
            )
        language = language_of(unit.path)
        if (key := (language, unit.command, unit.flags)) not in self._toolchains:
            self._toolchains[key] = toolchain_of(language, unit.command, unit.flags, self._threads)
        remarks = [f"the compiler and flags are taken from {unit.origin}"] if unit.origin else []
        if len({frozenset(flags.values(each.flags, ["-D"])) for each in self.of(unit.path)}) > 1:
            macros = " ".join(f"-D{each}" for each in flags.values(unit.flags, ["-D"])) or "none"
            remarks.append(f"{unit.path} is compiled with several sets of macros, and is read with {macros}")
        return replace(self._toolchains[key], generated=unit.generated, remarks=tuple(remarks))

    @cached_property
    def _includers(self) -> dict[str, list[Unit]]:
        found: dict[str, list[Unit]] = {}
        headers = _Headers()
        for unit in self._units:
            for name in headers.names(unit):
                found.setdefault(name, []).append(unit)
        return found


class _Headers:
    def __init__(self) -> None:
        self._direct: dict[tuple[str, tuple[str, ...]], list[tuple[str, str | None]]] = {}

    def names(self, unit: Unit) -> set[str]:
        """The last parts of the names that the unit includes, through any number of headers."""
        own = (*unit.flags, *unit.generated)
        folders, forced = tuple(flags.values(own, INCLUDE_FOLDERS)), flags.values(own, FORCED_INCLUDES)
        names, pending = set(map(os.path.basename, forced)), [unit.path, *filter(os.path.isfile, forced)]
        seen = set(pending)
        while pending:
            if (key := (pending.pop(), folders)) not in self._direct:
                self._direct[key] = list(_included(*key))
            for name, path in self._direct[key]:
                names.add(name)
                if path and path not in seen:
                    seen.add(path)
                    pending.append(path)
        return names


def _included(path: str, folders: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    text = Path(path).read_bytes() if os.path.isfile(path) and os.access(path, os.R_OK) else b""
    for name in map(os.fsdecode, _INCLUDE.findall(text)):
        places = (os.path.normpath(os.path.join(each, name)) for each in (os.path.dirname(path), *folders))
        found = next(filter(os.path.isfile, places), None)
        # Absolute paths are those of installed libraries, which include nothing of the project's.
        yield os.path.basename(name), None if found and found.startswith("/usr/") else found


def from_home(own: Sequence[str], folder: Path, fortran: bool, near: Sequence[Path]) -> tuple[str, ...]:
    """The flags of a compiler that runs in `folder`, for the working folder. Paths in the `near` ones are relative."""

    def spelt(path: str) -> str:
        whole = Path(os.path.normpath(folder / path))
        return os.path.relpath(whole) if not os.path.isabs(path) or any(map(whole.is_relative_to, near)) else path

    def moved(option: str, value: str) -> Sequence[str]:
        if option in FORCED_INCLUDES:
            return option, spelt(value) if os.path.isabs(value) or (folder / value).exists() else value
        return (f"-I{spelt(value)}",) if option in ("-I", *MODULE_FOLDERS) else (option, spelt(value))

    here = [f"-I{spelt('.')}"] if fortran and spelt(".") != "." else []
    return (*here, *flags.rewritten(own, INCLUDE_FOLDERS + FORCED_INCLUDES + MODULE_FOLDERS, moved))


def _misread(unit: Unit) -> bool:
    return language_of(unit.path) is Language.C and "++" in os.path.basename(unit.command[-1])
