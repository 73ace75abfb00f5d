"""What one call of a compiler reads and writes."""

from __future__ import annotations

import os
import re
from pathlib import Path, PurePath
from typing import NamedTuple, Sequence

from loopwright.deploy.invocation import FORCED_INCLUDES, INCLUDE_FOLDERS, MODULE_FOLDERS, Argument, Invocation, Role
from loopwright.deploy.languages import Language, is_source, language_of

_OPENMP = re.compile(r"-(fopenmp|[qf]?i?openmp|mp|homp)(=.*)?")


class Call(NamedTuple):
    """`words` are the call as it was given. `compiler` is their start, with any launcher such as ccache."""

    words: tuple[str, ...]
    compiler: tuple[str, ...]
    invocation: Invocation

    @classmethod
    def of(cls, words: Sequence[str]) -> Call:
        count = next((count for count, word in enumerate(words) if count and not is_program(word)), len(words))
        return cls(tuple(words), tuple(words[:count]), Invocation.of(words[count:], Path()))

    @property
    def flags(self) -> list[str]:
        return self.invocation.words(Role.FLAG)

    @property
    def sources(self) -> list[Argument]:
        """None if the compiler is only asked something."""
        return self.invocation.having(Role.SOURCE) if set(self.invocation.words(Role.QUESTION)) <= {"-S"} else []

    @property
    def only_preprocesses(self) -> bool:
        return "-E" in self.invocation.words(Role.QUESTION)

    @property
    def links(self) -> bool:
        stops = self.invocation.having(Role.QUESTION, Role.COMPILE_ONLY)
        return not stops and bool(self.invocation.having(Role.SOURCE, Role.INPUT))

    @property
    def has_openmp(self) -> bool:
        return any(map(_OPENMP.fullmatch, self.flags))

    @property
    def outputs(self) -> list[str]:
        if self.invocation.output or self.links:
            return [self.invocation.output or "a.out"]
        suffix = ".s" if self.invocation.having(Role.QUESTION) else ".o"
        return [PurePath(source.words[0]).stem + suffix for source in self.sources]

    def include_folders(self, language: Language) -> list[str]:
        """In the order in which the compiler searches them. A system folder keeps its place if -I names it too."""
        quoted, plain, system, last = map(self.invocation.values, INCLUDE_FOLDERS)
        if language is Language.FORTRAN:
            return [*quoted, *plain, *system, *last, *self.invocation.values(*MODULE_FOLDERS), "."]
        system += [*_folders_in("C_INCLUDE_PATH" if language is Language.C else "CPLUS_INCLUDE_PATH"), *last]
        taken = set(map(os.path.abspath, system))
        return [
            *quoted,
            *(each for each in (*plain, *_folders_in("CPATH")) if os.path.abspath(each) not in taken),
            *system,
        ]

    def forced_includes(self, language: Language) -> list[str]:
        folders = ["", *self.include_folders(language)]
        names = (name for option in FORCED_INCLUDES for name in self.invocation.values(option))
        return [path for path in (first_found(name, folders) for name in names) if path]


def _folders_in(variable: str) -> list[str]:
    """An empty entry means the working folder."""
    return [folder or "." for folder in os.environ[variable].split(":")] if os.environ.get(variable) else []


def language_in(source: Argument) -> Language:
    named = "".join(source.language)[2:]
    if not named:
        return language_of(source.words[0])
    return Language.CPP if named.startswith("c++") else Language.FORTRAN if named.startswith("f") else Language.C


def first_found(name: str, folders: Sequence[str]) -> str | None:
    return next(filter(os.path.isfile, (os.path.join(folder, name) for folder in folders)), None)


def is_program(word: str) -> bool:
    if word.startswith(("-", "@")) or is_source(word) or re.search(r"\.(o|a|so[.\d]*)$", word):
        return False
    path = first_found(word, [""] if os.sep in word else os.get_exec_path())
    return path is not None and os.access(path, os.X_OK)
