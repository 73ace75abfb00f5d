"""Finding pragmas, and telling what each asks of the statement below it. They count whatever the flags are."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from enum import Enum, auto
from functools import cached_property

from loopwright.deploy.tokens import Token, tokenize
from loopwright.source.c.macros import Macros
from loopwright.source.c.text import Text, between, with_arguments
from loopwright.source.markers import SCOP_TAGS, TAGS
from loopwright.source.openmp import HARMLESS_SIMD_CLAUSES

_ALL_LOOPS = sys.maxsize

_HINTS = re.compile(
    r"(GCC (ivdep|unroll|novector|diagnostic|warning)|clang (loop|diagnostic)|(no)?unroll(_and_jam)?|(no)?vector"
    r"|ivdep|loop_count|(no)?prefetch|distribute_point|message|warning|(end)?region|mark|omp unroll|MAQAO)\b"
)
_OFFLOADS = re.compile(r"(acc|omp (target|teams|distribute|(begin )?declare target))\b")
_STANDALONE = re.compile(
    r"(STDC|omp (barrier|flush|taskwait|taskyield|cancel|cancellation|threadprivate|declare|scan|depobj|error"
    r"|ordered (depend|doacross)))\b"
)
_ON_BLOCKS = re.compile(
    r"omp (parallel|single|master|masked|critical|task|taskgroup|sections?|ordered|scope)\b"
    r"(?! (for|loop|simd|(master |masked )?taskloop)\b)"
)


class Role(Enum):
    MARKER = auto()
    HINT = auto()
    OFFLOAD = auto()
    STANDALONE = auto()
    CONSTRUCT = auto()


@dataclass(frozen=True)
class Pragma:
    """`words` follow the word `pragma`. The offsets are those of the line, the `_Pragma`, or the use of a macro."""

    words: tuple[str, ...]
    start: int
    end: int
    from_macro: bool = False

    @cached_property
    def line(self) -> str:
        return " ".join(self.words)

    @cached_property
    def clauses(self) -> list[tuple[str, tuple[str, ...]]]:
        """After the first word, each name with what its parentheses hold."""
        found: list[tuple[str, tuple[str, ...]]] = []
        depth = 0
        for word in self.words[1:]:
            depth -= word == ")"
            if depth > 0 and found:
                found[-1] = (found[-1][0], (*found[-1][1], word))
            elif word not in "(),":
                found.append((word, ()))
            depth += word == "("
        return found

    def listed(self, *clauses: str) -> set[str]:
        """The words in the parentheses of these clauses."""
        return {word for name, inside in self.clauses if name in clauses for word in inside} - {","}

    @property
    def is_simd(self) -> bool:
        return self.words[:2] == ("omp", "simd")

    @cached_property
    def role(self) -> Role:
        """A `simd` reduction counts as a hint here; whether it is one depends on the types of `reduced`."""
        if _HINTS.match(self.line) or not self.words:
            return Role.HINT
        if _OFFLOADS.match(self.line):
            return Role.OFFLOAD
        if _STANDALONE.match(self.line):
            return Role.STANDALONE
        if self.is_simd and all(
            name in HARMLESS_SIMD_CLAUSES or name in ("simd", "reduction") for name, _ in self.clauses
        ):
            return Role.HINT
        tag = "".join(self.words[: 2 if self.words[0] == "@" else 1]).lower()
        is_marker = tag.startswith("@") or get_close_matches(tag, (*TAGS, *SCOP_TAGS), cutoff=0.74)
        return Role.MARKER if is_marker else Role.CONSTRUCT

    @property
    def reduced(self) -> set[str]:
        lists = (inside[inside.index(":") :] for name, inside in self.clauses if name == "reduction" and ":" in inside)
        return {word for words in lists for word in words if word.isidentifier()}

    @property
    def takes_any_statement(self) -> bool:
        return bool(_ON_BLOCKS.match(self.line))

    @property
    def loops(self) -> int:
        """How many nested loops must stay directly below it."""
        counts = [1]
        for name, inside in self.clauses:
            if name in ("collapse", "ordered") and inside:
                counts.append(int(inside[0]) if len(inside) == 1 and inside[0].isdecimal() else _ALL_LOOPS)
            elif name in ("tile", "sizes", "permutation", "interchange"):
                counts.append(inside.count(",") + 1 if inside else 1 + (name == "interchange"))
        return _ALL_LOOPS if self.words[:1] == ("_Pragma",) and "collapse" in self.words else max(counts)

    @property
    def condition(self) -> str:
        """The test for a build that ignores this offloading directive."""
        return "!defined _OPENACC" if self.words[0] == "acc" else "!defined _OPENMP"


def find_pragmas(text: Text, macros: Macros) -> list[Pragma]:
    found = [Pragma(d.words[1:], d.start, d.end) for d in text.directives if d.words[0] == "pragma"]
    makers = _pragma_makers(macros)
    for at, token in enumerate(text.tokens):
        if token.text == "_Pragma" and (words := _operand(text.tokens, at)) is not None:
            found.append(Pragma(words, token.start, text.tokens[at + 3].end))
        elif (token.text in makers or token.text == "_Pragma") and token.kind == "name":
            use = with_arguments(text.tokens, at)
            found += [Pragma(words, token.start, use[-1].end, True) for words in _made_by(use, makers, macros)]
    return sorted((pragma for pragma in found if _counts(pragma, text)), key=lambda pragma: pragma.start)


def _counts(pragma: Pragma, text: Text) -> bool:
    if text.is_active(pragma.start):
        return True
    if pragma.role is Role.MARKER or text.is_dead(pragma.start):
        return False
    # If code follows it in its own branch, it belongs to that code.
    rest = between(text.tokens, pragma.end, text.chain(pragma.start)[-1].end)
    return all(token.kind == "directive" for token in rest)


def _operand(tokens: Sequence[Token], at: int) -> tuple[str, ...] | None:
    """The words of the `_Pragma("...")` at an index."""
    if at + 3 >= len(tokens) or tokens[at + 2].kind != "string":
        return None
    inside = re.sub(r"\\(.)", r"\1", tokens[at + 2].text.partition('"')[2][:-1])
    return tuple(token.text for token in tokenize(inside))


def _pragma_makers(macros: Macros) -> set[str]:
    """The macros that hold a `_Pragma` in some build."""
    makers = {"_Pragma"}
    while more := {d.name for d in macros.all if not makers.isdisjoint(d.directive.words[2:])} - makers:
        makers |= more
    return makers - {"_Pragma"}


def _made_by(use: Sequence[Token], makers: set[str], macros: Macros) -> Iterator[tuple[str, ...]]:
    """The pragmas that the use of a macro may stand for. One that is put together from pieces is unknown."""
    names = [use[0].text]
    bodies = []
    for name in names:
        for definition in macros.history(name):
            bodies.append(definition.body)
            names += sorted(definition.names & makers - set(names))
    operands = [_operand(body, at) for body in bodies for at, token in enumerate(body) if token.text == "_Pragma"]
    yield from (words for words in operands if words is not None)
    if None in operands or not operands:
        arguments = tuple(token.text for token in use[2:-1])
        if arguments[:1] in (("omp",), ("acc",), ("GCC",), ("clang",), ("unroll",)):
            yield arguments
        else:
            yield ("_Pragma", *(token.text for body in bodies for token in body), *arguments)
