"""One region's nests, and the space of texts that can replace it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from loopwright.analysis.formula import limited_effort
from loopwright.analysis.nests import Excerpt, find_nests
from loopwright.emit.c.helpers import helpers_for
from loopwright.emit.c.variant import DONE, build_tests, wrap
from loopwright.ir.build import YES
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Const, Var
from loopwright.ir.region import Dialect, Region, SourceFile
from loopwright.ir.stmt import Assign, Body
from loopwright.ir.target import Target
from loopwright.ir.types import INT
from loopwright.recipes.automatic import automatic
from loopwright.search import Chooser, Invalid
from loopwright.transform.lowering.probes import probes
from loopwright.transform.lowering.variant import lower
from loopwright.transform.nest import Context, Nest

_DONE = Var(DONE, INT)
_NOT_REWRITTEN = Const(-1, INT)


@dataclass(frozen=True)
class Plan:
    region: Region
    dialect: Dialect
    target: Target
    reassociate: bool
    excerpts: tuple[Excerpt, ...]
    refusals: tuple[Refusal, ...]

    @property
    def tunable(self) -> bool:
        return bool(self.excerpts)

    def space(self, choose: Chooser) -> Rewrite:
        """The automatic recipe on each nest."""
        nests = []
        for number, excerpt in enumerate(self.excerpts, start=1):
            target = replace(self.target, threads=1) if excerpt.threaded else self.target
            own = choose.within(f"nest{number}") if len(self.excerpts) > 1 else choose
            try:
                with limited_effort(excerpt.model.span):
                    context = Context(target, self.reassociate, short=self.region.short)
                    nests.append(automatic(replace(Nest.of(excerpt.model), context=context), own))
            except Refusal as refusal:
                raise Invalid(str(refusal)) from refusal
        return self.rewrite(nests)

    def rewrite(self, nests: Sequence[Nest]) -> Rewrite:
        """The region with one transformed nest for each excerpt."""
        variants = []
        for nest in nests:
            tests = build_tests(self.region, nest.model.symbols)
            try:
                with limited_effort(nest.model.span):
                    variants.append(lower(nest, tests, (Assign(_DONE, YES),)) if nest.steps else ())
            except Refusal as refusal:
                raise Invalid(str(refusal)) from refusal
        return Rewrite(self, tuple(nests), tuple(variants))

    def original(self, probe: int) -> str:
        """The region's text with probes, and nothing rewritten."""
        return Rewrite(
            self, tuple(Nest.of(excerpt.model) for excerpt in self.excerpts), ((),) * len(self.excerpts)
        ).code(probe)

    def helpers(self, code: str) -> tuple[str, ...]:
        """What a file needs for this code of the region."""
        return helpers_for(code, self.dialect.prefix)


@dataclass(frozen=True)
class Rewrite:
    plan: Plan
    nests: tuple[Nest, ...]
    variants: tuple[Body, ...]

    @property
    def changed(self) -> bool:
        return any(self.variants)

    @property
    def recipe(self) -> str:
        return "; ".join(", ".join(nest.steps) for nest in self.nests if nest.steps)

    @property
    def regrouped(self) -> bool:
        """Real numbers are summed in another order."""
        return any(nest.model.regroups_reals for nest in self.nests)

    @cached_property
    def helpers(self) -> tuple[str, ...]:
        return self.plan.helpers(self.code())

    def code(self, probe: int | None = None) -> str:
        """What replaces the region; with `probe`, timed and watched under that number."""
        region, text = self.plan.region, self.plan.region.text
        for excerpt, nest, variant in reversed(list(zip(self.plan.excerpts, self.nests, self.variants, strict=True))):
            if variant or probe is not None:
                start, end = excerpt.model.span.start, excerpt.model.span.end
                before, after = (
                    ((), ()) if probe is None else probes(excerpt.model, probe, _DONE if variant else _NOT_REWRITTEN)
                )
                comment = f"loopwright: {', '.join(nest.steps)}" if variant else ""
                margin = _margin(text, start, excerpt.model.span.column)
                block = wrap(text[start:end], margin, (*before, *variant), after, region, self.plan.dialect, comment)
                text = text[:start] + block + text[end:]
        return text


def _margin(text: str, start: int, column: int) -> str:
    line = text[text.rfind("\n", 0, start) + 1 : start]
    return line if line.isspace() else " " * min(column - 1, 40)


def plan(source: SourceFile, region: Region, target: Target, *, reassociate: bool = False) -> Plan:
    found = list(find_nests(region.passages, source.dialect, region.distinct))
    excerpts = tuple(part for part in found if isinstance(part, Excerpt))
    refusals = tuple(part for part in found if isinstance(part, Refusal))
    if not found:
        refusals = (Refusal("there is no loop in this region", region.span),)
    return Plan(region, source.dialect, target, reassociate, excerpts, refusals)
