"""One point of a region's space: its transformed nests, and the text that they come to."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from loopwright.analysis.formula import limited_effort
from loopwright.analysis.model import Model
from loopwright.deploy import Edit
from loopwright.deploy.checking.watch import NEXT_NEST, Watch
from loopwright.emit import Printer
from loopwright.ir.build import YES, negate
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Const, Var
from loopwright.ir.names import DONE
from loopwright.ir.region import Region
from loopwright.ir.stmt import Assign, Body, If
from loopwright.ir.types import INT
from loopwright.recipes.recipe import Setup
from loopwright.transform.lowering.probes import probes, timers
from loopwright.transform.lowering.variant import lower
from loopwright.transform.nest import Nest
from loopwright.tuning.parameters.space import described
from loopwright.tuning.text import NestText, with_edits
from loopwright.tuning.watching import watch_of

_DONE = Var(DONE, INT)
_NOT_REWRITTEN = Const(-1, INT)


@dataclass(frozen=True)
class Piece:
    """What becomes of one nest. `original` is its model as it was read. `closing` runs after all versions.

    A `title` stands in for the list of its steps.
    """

    original: Model
    text: NestText
    nest: Nest
    variant: Body
    closing: Body = ()
    title: str = ""

    @staticmethod
    def of(original: Model, text: NestText, nest: Nest) -> Piece:
        text = nest.context.text if isinstance(nest.context.text, NestText) else text
        variant: Body = ()
        for version in nest.versions:
            try:
                with limited_effort(original.span):
                    code = lower(
                        version, text.printer.build_tests(text.region, version.model.symbols), (Assign(_DONE, YES),)
                    )
            except Refusal as refusal:
                refusal.span = refusal.span or original.span
                raise
            variant += (If(negate(_DONE), code),) if variant else code
        return Piece(original, text, nest, variant)

    @property
    def changed(self) -> bool:
        return bool(self.variant) or self.text.is_replaced

    @property
    def recipe(self) -> str:
        versions = self.title or " else ".join(", ".join(version.steps) for version in self.nest.versions)
        return ", ".join(filter(None, [self.text.title and f"replace({self.text.title})", versions]))

    def code(self, region: Region, margin: str, probe: int | None) -> str:
        text, printer, variant = self.text.text, self.text.printer, self.variant
        comment = f"loopwright: {self.recipe}" if variant else ""
        ran = _DONE if variant else _NOT_REWRITTEN
        if self.text.is_replaced:
            text = printer.wrap(text, margin, variant, (), self.text.region, comment) if variant else text
            variant, comment, ran = (), "", YES
        if probe is not None and not self.original.statements:
            start, end = timers(probe, ran)
            return printer.between(start, text, end, alone=not self.text.declares)
        before, after = ((), ()) if probe is None else probes(self.original, probe, ran)
        before, after = (*before, *variant), (*self.closing, *after)
        return printer.wrap(text, margin, before, after, region, comment) if before else text


@dataclass(frozen=True)
class Rewrite:
    """`direct` is a Locus program that makes this rewrite again, if one made it. `values` are the parameters'."""

    region: Region
    printer: Printer
    pieces: tuple[Piece, ...]
    setup: Setup = field(default_factory=Setup)
    direct: str | None = None
    values: Mapping[str, str] = field(default_factory=dict)

    @property
    def nests(self) -> tuple[Nest, ...]:
        return tuple(piece.nest for piece in self.pieces)

    @property
    def changed(self) -> bool:
        return any(piece.changed for piece in self.pieces)

    @property
    def recipe(self) -> str:
        return "; ".join(filter(None, [*(piece.recipe for piece in self.pieces), described(self.values)]))

    @property
    def regrouped(self) -> bool:
        """Real numbers are summed in another order."""
        return any(version.regroups_reals for nest in self.nests for version in nest.versions)

    @property
    def unproved(self) -> tuple[str, ...]:
        """What only a run can check."""
        notes = (note for nest in self.nests for version in (nest, *nest.versions) for note in version.unproved)
        return tuple(dict.fromkeys(notes))

    @property
    def is_plain(self) -> bool:
        """All of it is proved, and made from the source's own text."""
        return not (self.unproved or any(piece.text.is_replaced for piece in self.pieces))

    @cached_property
    def helpers(self) -> tuple[str, ...]:
        return self.printer.helpers_for(self.code())

    def watch(self, helpers: Collection[str] | None = None) -> Watch:
        """What a checking build needs. For code by hand, ask the unchanged rewrite, and give that code's `helpers`."""
        models = [piece.original for piece in self.pieces if piece.changed or not self.changed]
        return watch_of(self.region, self.printer, models, self.helpers if helpers is None else helpers)

    def code(self, probe: int | None = None) -> str:
        """What replaces the region; with `probe`, timed and watched under that number."""
        later, edits = [piece for piece in self.pieces if piece.changed][1:], []
        for piece, code in zip(self.pieces, self.nest_codes(probe), strict=True):
            mark = self.printer.comment(NEXT_NEST) if any(piece is each for each in later) else ""
            edits.append(Edit(piece.original.span.start, piece.original.span.end, mark + code))
        return with_edits(self.region.text, edits)

    def nest_codes(self, probe: int | None) -> list[str]:
        spans = ((piece, piece.original.span) for piece in self.pieces)
        return [piece.code(self.region, _margin(self.region.text, at.start, at.column), probe) for piece, at in spans]


def _margin(text: str, start: int, column: int) -> str:
    line = text[text.rfind("\n", 0, start) + 1 : start]
    return line if line.isspace() else " " * min(column - 1, 40)
