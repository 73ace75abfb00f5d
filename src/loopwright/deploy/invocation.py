"""The words of one call of a compiler, sorted by what they are for."""

from __future__ import annotations

import os
import re
import shlex
from enum import Enum, auto
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple, Sequence

from loopwright.deploy.languages import is_header, is_source

INCLUDE_FOLDERS = ("-iquote", "-I", "-isystem", "-idirafter")
MODULE_FOLDERS = ("-J", "-module-dir", "-module")
FORCED_INCLUDES = ("-imacros", "-include")
_WITH_VALUE = re.compile(
    r"-[oxIJDULlBTuez]|-M[FTQJ]|-i(quote|system|dirafter|nclude|nclude-pch|macros|sysroot|prefix|withprefix\w*)"
    r"|-X(linker|assembler|preprocessor|clang|flang)|-(mllvm|target|arch|module|module-dir|fp-model|assume|h|tp|rpath)"
    r"|--(param|sysroot)|-(align|check|convert|warn|real-size|integer-size|diag-disable|dumpbase|dumpdir|aux-info)"
    r"|-fintrinsic-modules-path"
)
_MAY_HAVE_VALUE = re.compile(r"--?[a-zA-Z][\w-]+")
_BINARY = re.compile(r".*\.(o|a|so[.\d]*)", re.DOTALL)
_DEEPEST_RESPONSE = 8


class Role(Enum):
    SOURCE = auto()
    INPUT = auto()
    """An object, a library or assembly."""
    OUTPUT = auto()
    LANGUAGE = auto()
    COMPILE_ONLY = auto()
    QUESTION = auto()
    """It stops the compiler before it makes any object."""
    DEPENDENCIES = auto()
    LINKING = auto()
    FLAG = auto()


_ROLES = {
    Role.OUTPUT: re.compile(r"-o(?!penmp|pt-).*", re.DOTALL),
    Role.LANGUAGE: re.compile(r"-x ?(none|c|c\+\+|f77|f95|assembler)(-.*)?"),
    Role.COMPILE_ONLY: re.compile(r"-c"),
    Role.QUESTION: re.compile(r"-|-[ES]|-MM?|-fsyntax-only|-###|--(version|help.*)|--?print-.*|-dump(?!base|dir).*"),
    Role.DEPENDENCIES: re.compile(r"-MM?D|-MP|-M[FTQJ].*|-Wp,-M.*", re.DOTALL),
    Role.LINKING: re.compile(
        r"-[lL].*|-Wl,.*|-(Xlinker|[Tuez]|rpath) .*|-[sr]|-(shared|static)(-.*)?|-(no-)?pie|-rdynamic|-fuse-ld=.*"
        r"|-no(stdlib|startfiles|defaultlibs)",
        re.DOTALL,
    ),
}


class Argument(NamedTuple):
    """An option with its value, or a file. A source has the `-x` option that is in force for it as `language`."""

    role: Role
    words: tuple[str, ...]
    language: tuple[str, ...] = ()


class Invocation(NamedTuple):
    arguments: tuple[Argument, ...]

    @classmethod
    def of(cls, words: Iterable[str], folder: Path) -> Invocation:
        """`words` follow the compiler's name, and it is run in `folder`."""
        return cls(tuple(_arguments(_grouped(_expanded(words, folder, _DEEPEST_RESPONSE), folder))))

    def having(self, *roles: Role) -> list[Argument]:
        return [each for each in self.arguments if each.role in roles]

    def words(self, *roles: Role) -> list[str]:
        return [word for each in self.having(*roles) for word in each.words]

    def value(self, *options: str) -> str | None:
        """That of the last of these options."""
        return next(reversed(self.values(*options)), None)

    def values(self, *options: str) -> list[str]:
        found = []
        for first, *rest in (each.words for each in self.arguments):
            if rest:
                found += rest[:1] if first in options else []
            elif option := next(filter(first.startswith, options), None):
                found.append(first[len(option) :])
        return found

    @property
    def output(self) -> str | None:
        return Invocation(tuple(self.having(Role.OUTPUT))).value("-o")


def takes_value(word: str) -> bool:
    """Whether it is a whole option, whose value is the next word."""
    return bool(_WITH_VALUE.fullmatch(word))


def _grouped(words: Iterator[str], folder: Path) -> list[tuple[str, ...]]:
    """A word that can be no input is the value of the option before it, even of one that is not known here."""
    groups: list[tuple[str, ...]] = []
    for word in words:
        is_input = is_source(word) or _BINARY.fullmatch(word) or os.path.isfile(folder / word)
        if takes_value(word):
            groups.append((word, next(words, "")))
        elif word.startswith("-") or is_input or not (groups and _MAY_HAVE_VALUE.fullmatch(" ".join(groups[-1]))):
            groups.append((word,))
        else:
            groups[-1] += (word,)
    return groups


def _arguments(groups: Iterable[tuple[str, ...]]) -> Iterator[Argument]:
    language: Sequence[str] = ()
    for option in groups:
        if (word := option[0]).startswith("-"):
            role = next((role for role, pattern in _ROLES.items() if pattern.fullmatch(" ".join(option))), Role.FLAG)
            if role is Role.LANGUAGE:
                language = () if option[-1].endswith("none") else option
            yield Argument(role, option)
        elif (language or is_source(word)) and not is_header(word) and "assembler" not in "".join(language):
            yield Argument(Role.SOURCE, (word,), tuple(language))
        else:
            yield Argument(Role.INPUT, (word,), tuple(language))


def _expanded(words: Iterable[str], folder: Path, depth: int) -> Iterator[str]:
    """A response file that cannot be read stays a word, as it does for the compiler."""
    for word in words:
        try:
            is_file = word.startswith("@") and depth
            inner = shlex.split(os.fsdecode((folder / word[1:]).read_bytes())) if is_file else None
        except (OSError, ValueError):
            inner = None
        yield from [word] if inner is None else _expanded(inner, folder, depth - 1)
