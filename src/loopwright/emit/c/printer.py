"""All that the tuner asks of the printer for C and C++."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from loopwright.emit.c import variant
from loopwright.emit.c.helpers import helpers_for
from loopwright.emit.c.statements import Statements
from loopwright.ir.errors import Refusal, Span
from loopwright.ir.expr import Expr, Symbol
from loopwright.ir.region import Dialect, Region
from loopwright.ir.stmt import Body


@dataclass(frozen=True, slots=True)
class CPrinter:
    dialect: Dialect

    def obstacle(self, code: Body, span: Span) -> Refusal | None:
        return None

    def build_tests(self, region: Region, symbols: Sequence[Symbol]) -> list[Expr]:
        return variant.build_tests(region, symbols)

    def wrap(self, original: str, margin: str, before: Body, after: Body, region: Region, comment: str = "") -> str:
        return variant.wrap(original, margin, before, after, region, self.dialect, comment)

    def between(self, before: Body, text: str, after: Body, alone: bool) -> str:
        timed = variant.between(before, text, after, self.dialect)
        return f"{{ {timed} }}" if alone else timed

    def fragment(self, code: Body, region: Region, tag: str) -> str:
        return variant.fragment(code, region, self.dialect)

    def variable(self, place: Expr) -> tuple[str, str]:
        return Statements(self.dialect).show(place), ""

    def comment(self, words: str) -> str:
        return f"/* {words} */ "

    def replacement(self, code: str, alone: bool) -> str:
        return f"{{\n{code.strip()}\n}}" if alone else f"\n{code.strip()}\n"

    def marked(self, text: str, label: str) -> str:
        return f"\n#pragma loopwright block={label}\n{text}\n#pragma loopwright endblock\n"

    def helpers_for(self, code: str) -> tuple[str, ...]:
        return helpers_for(code, self.dialect.prefix, self.dialect.cpp)
