"""What a directive asks of the code near it. Directives count whatever the flags are."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass
from functools import cached_property

from loopwright.source.fortran.lines import Statement
from loopwright.source.fortran.patterns import INSIDE, parts, split
from loopwright.source.openmp import HARMLESS_SIMD_CLAUSES

_WORDS = re.compile(
    "end|parallel|do(?!across)|simd|loop|sections|section|workshare|single|master|masked|critical|taskloop|taskgroup"
    "|taskwait|taskyield|task|ordered|atomic|target|teams|distribute|declare|kernels|serial|routine|data|enter|exit"
    "|update|barrier|flush|threadprivate|unroll|tile|scope|cancel"
)
# With the blanks gone, a clause that has no parentheses runs into the next.
_CLAUSE = re.compile(
    "nowait|nogroup|untied|mergeable|ordered|threads|gang|worker|vector(?!_)|seq(?!_)|independent|auto|async|.+"
)
_LOOP_WORDS = frozenset({"do", "simd", "loop", "taskloop", "distribute", "unroll", "tile"})
_BLOCK_WORDS = frozenset({"parallel", "sections", "workshare", "single", "master", "masked", "critical", "task"})
_DEVICE_WORDS = frozenset({"target", "teams", "distribute"})


@dataclass(frozen=True)
class Directive:
    statement: Statement

    @property
    def family(self) -> str:
        return self.statement.text[:4].strip("$")

    @cached_property
    def words(self) -> tuple[str, ...]:
        """Its name, which may be written without blanks."""
        words: list[str] = []
        at = 4
        while match := _WORDS.match(self.statement.text, at):
            words.append(match[0])
            at = match.end()
        return tuple(words)

    @cached_property
    def clauses(self) -> list[tuple[str, str]]:
        """Each clause's name in lower case, with what its parentheses hold as it is written."""
        rest = "".join(self.statement.written.split())[4 + len("".join(self.words)) :]
        found, depth, start = [], 0, 0
        for at, letter in enumerate(rest):
            depth += (letter == "(") - (letter == ")")
            if not depth and (letter in ")," or at == len(rest) - 1):
                name, _, inside = rest[start : at + 1].partition("(")
                *bare, name = _CLAUSE.findall(name.strip(",").lower()) or [""]
                found += [*((each, "") for each in bare), (name, inside[:-1])]
                start = at + 1
        return [clause for clause in found if clause[0]]

    def listed(self, clause: str) -> list[str]:
        lists = (inside.rpartition(":")[2] for name, inside in self.clauses if name == clause)
        return [name for names in lists for name in names.lower().split(",")]

    @property
    def title(self) -> str:
        return f"!{self.statement.text[:4]} {' '.join(self.words)}".strip()

    @property
    def is_end(self) -> bool:
        return self.words[:1] == ("end",)

    @property
    def is_hint(self) -> bool:
        """A `simd` reduction counts as a hint here; whether it is one depends on the types that it reduces."""
        if self.family == "omp":
            clauses = {name for name, _ in self.clauses} - {"reduction"}
            return self.words == ("unroll",) or (self.words == ("simd",) and clauses <= HARMLESS_SIMD_CLAUSES)
        return self.family in ("dir", "dec", "gcc")

    @property
    def attaches(self) -> bool:
        """It belongs to the next statement, and nothing may come between them."""
        if self.family not in ("omp", "acc"):
            return not re.match("attributes|ignore_tkr|assume|builtin", self.statement.text[4:])
        is_own = self.is_end or self.words[:1] in (("declare",), ("cancel",))
        return not is_own and ("atomic" in self.words or not _LOOP_WORDS.isdisjoint(self.words))

    @property
    def ends_attached(self) -> bool:
        """It belongs to the statement before it."""
        return self.is_end and ("atomic" in self.words or not _LOOP_WORDS.isdisjoint(self.words))

    @property
    def opens_block(self) -> bool:
        """It governs the statements up to its `end`."""
        if self.attaches or self.is_end or not {"declare", "cancel", "enter", "exit", "update"}.isdisjoint(self.words):
            return False
        return not (_BLOCK_WORDS | _DEVICE_WORDS | {"kernels", "serial", "data"}).isdisjoint(self.words)

    def closes(self, other: Directive) -> bool:
        return self.family == other.family and self.words == ("end", *other.words)

    @property
    def offload_macro(self) -> str | None:
        """The macro of a build in which it moves code to a device."""
        if self.family == "omp":
            return None if _DEVICE_WORDS.isdisjoint(self.words) else "_OPENMP"
        return {"acc": "_OPENACC", "cuf": "_CUDA"}.get(self.family)

    @property
    def loops(self) -> int:
        """How many nested loops must stay directly below it.

        They are not read from `clauses`, since `words` takes the name from `ordered(2)`.
        """
        counts = [1]
        for name in ("collapse", "ordered"):
            if inside := self._argument_of(name):
                counts.append(int(inside) if inside.isdecimal() else sys.maxsize)
        counts += [len(split(self._argument_of(name))) for name in ("tile", "sizes")]
        return max(counts)

    def _argument_of(self, clause: str) -> str:
        found = parts(rf".*{clause}{INSIDE}.*", self.statement.text)
        return found[1] if found else ""
