"""One printer for each language. They only print."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from loopwright.emit.c.printer import CPrinter
from loopwright.emit.fortran.printer import FortranPrinter
from loopwright.ir.errors import Refusal, Span
from loopwright.ir.expr import Expr, Symbol
from loopwright.ir.region import Dialect, Region
from loopwright.ir.stmt import Body
from loopwright.ir.target import Target


class Printer(Protocol):
    """`alone`: the text must be one statement, and nothing after it needs what it declares."""

    def obstacle(self, code: Body, span: Span) -> Refusal | None:
        """Why no variant of this code could be printed."""

    def build_tests(self, region: Region, symbols: Sequence[Symbol]) -> list[Expr]:
        """What the compiler checks about the names that its command line can change."""

    def wrap(self, original: str, margin: str, before: Body, after: Body, region: Region, comment: str = "") -> str:
        """Run `before`, then the `original` text unless `before` has set the variable `done`, then `after`."""

    def between(self, before: Body, text: str, after: Body, alone: bool) -> str:
        """`text` with statements on either side."""

    def fragment(self, code: Body, region: Region, tag: str) -> str:
        """A block that runs `code` in the builds that it was made for. `tag` tells it from others in its function."""

    def variable(self, place: Expr) -> tuple[str, str]:
        """Its name, and its type if the language cannot ask for that."""

    def comment(self, words: str) -> str:
        """What can stand just before a statement."""

    def replacement(self, code: str, alone: bool) -> str:
        """The user's code, ready to stand in a statement's place."""

    def marked(self, text: str, label: str) -> str:
        """`text` as a region."""

    def helpers_for(self, code: str) -> tuple[str, ...]:
        """What a file needs for this generated code, in an order in which it compiles."""


def printer_for(dialect: Dialect, target: Target) -> Printer:
    return FortranPrinter(dialect.prefix, dialect.fortran, target) if dialect.fortran else CPrinter(dialect)
