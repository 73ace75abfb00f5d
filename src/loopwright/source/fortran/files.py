"""Loading a file with those that it includes, and finding the sources of modules."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from loopwright.deploy.languages import Language, language_of
from loopwright.ir.errors import LoopwrightError
from loopwright.source.fortran.guarded import attach_guarded
from loopwright.source.fortran.lines import Line, Statement, split_lines
from loopwright.source.fortran.options import Options, options_for
from loopwright.source.fortran.preprocessor import Preprocessed, preprocess
from loopwright.source.fortran.scopes import Scope
from loopwright.source.fortran.structure import program_units
from loopwright.source.reading import read_text

MAX_INCLUDE_DEPTH = 16
MAX_LINES = 500_000
_INCLUDE = re.compile(r"""\s*include\s*(?:'([^']+)'|"([^"]+)")""", re.IGNORECASE)
_CPP_INCLUDE = re.compile(r"""#\s*include\s*(?:"([^"]+)"|<([^>]+)>)""")
_MODULE = re.compile(r"(?:^|;|\xbf)[ \t]*module[ \t]+(\w+)[ \t]*(?:[;!\r]|$| {8})", re.IGNORECASE | re.MULTILINE)
_LIBRARY_HEADERS = {"mpif.h": "mpi", "omp_lib.h": "omp_lib"}


@dataclass(frozen=True, eq=False)
class File:
    """`lines` are its own, and `read` has those of included files in their places."""

    path: str
    options: Options
    lines: list[Line]
    read: list[Line]
    preprocessed: Preprocessed
    units: list[Scope]

    @property
    def statements(self) -> Sequence[Statement]:
        return self.preprocessed.statements

    @cached_property
    def position(self) -> dict[Line, int]:
        """An include line stands where the last of its lines does."""
        return {each: at for at, line in enumerate(self.read) for each in (line, line.in_main)}


def load(path: Path, text: str, options: Options) -> File:
    if "\0" in text:
        raise LoopwrightError(f"{path} holds zero bytes, so it is not Fortran source", way_out="save it as UTF-8")
    if "\r" in text.rstrip() and "\n" not in text.rstrip():
        raise LoopwrightError(f"the lines of {path} end in carriage returns alone", way_out="save it with line feeds")
    lines, read = split_lines(str(path), text), []
    for line in _with_includes(lines, options, (path.resolve(),)):
        read.append(line)
        if len(read) > MAX_LINES:
            raise LoopwrightError(f"{path} has more than {MAX_LINES:,} lines with the files that it includes")
    preprocessed = preprocess(read, options)
    units = program_units(preprocessed.statements)
    attach_guarded(read, preprocessed, units, options)
    return File(str(path), options, lines, read, preprocessed, units)


def _with_includes(lines: list[Line], options: Options, open_files: tuple[Path, ...]) -> Iterator[Line]:
    for line in lines:
        match = _INCLUDE.match(line.text) or (_CPP_INCLUDE.match(line.text) if options.preprocessed else None)
        name = (match[1] or match[2]).encode("latin-1").decode(errors="surrogateescape") if match else ""
        folders = (Path(line.path).parent, Path(line.in_main.path).parent, *options.folders, Path()) if name else ()
        found = next((folder / name for folder in folders if (folder / name).is_file()), None)
        if name in _LIBRARY_HEADERS:
            yield Line(line.path, line.number, f"      use {_LIBRARY_HEADERS[name]}", "\n", line.in_main)
        elif not found:
            yield line
        elif len(open_files) > MAX_INCLUDE_DEPTH:
            raise LoopwrightError(f"files are included more than {MAX_INCLUDE_DEPTH} deep", line.span)
        elif found.resolve() not in open_files:
            inner = split_lines(str(found), read_text(found) or "\n", line.in_main)
            yield from _with_includes(inner, options, (*open_files, found.resolve()))


class Library:
    """The modules that a file can use: its own, and those in its folder, the flags' folders and the working folder."""

    def __init__(self, main: File) -> None:
        self.main = main
        self.files = [main]
        self._modules: dict[str, Scope | str] = {unit.name: unit for unit in main.units if unit.sort == "module"}

    def module(self, name: str) -> Scope | str:
        """The module, or what is wrong with its source."""
        if name not in self._modules:
            self._modules[name] = self._load(name)
        return self._modules[name]

    def _load(self, name: str) -> Scope | str:
        sources = self._sources.get(name, {})
        if len(sources) != 1:
            return f"is in both {' and '.join(map(str, sources.values()))}" if sources else "is not found"
        ((text, path),) = sources.items()
        file = next((file for file in self.files if file.path == str(path)), None)
        if not file:
            try:
                file = load(path, text, options_for(path, self.main.options.flags, self.main.options.compiler))
            except LoopwrightError as error:
                return f"cannot be read: {error}"
            self.files.append(file)
        return next((unit for unit in file.units if (unit.sort, unit.name) == ("module", name)), "is not found")

    @cached_property
    def _sources(self) -> dict[str, dict[str, Path]]:
        """For each module, the different texts that define it."""
        main = Path(self.main.path)
        folders = {folder.resolve(): folder for folder in (Path(), *self.main.options.folders, main.parent)}
        found: dict[str, dict[str, Path]] = {}
        for path in sorted(path for folder in folders.values() for path in folder.glob("*.[fF]*")):
            if language_of(path) is Language.FORTRAN and path.is_file() and path.resolve() != main.resolve():
                text = read_text(path)
                for name in _MODULE.findall(text):
                    found.setdefault(name.lower(), {}).setdefault(text, path)
        return found
