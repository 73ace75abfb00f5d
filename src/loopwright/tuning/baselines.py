"""Tuning from the clean loop in the store, where the source holds code that was tuned by hand."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from loopwright import store
from loopwright.deploy import Variant
from loopwright.deploy.placing import Outdated, Placer
from loopwright.ir.errors import Span
from loopwright.recipes import Attempt, Recipe, Setup
from loopwright.recipes.automatic import automatic
from loopwright.search import Chooser
from loopwright.steps.storage import with_private_scalars
from loopwright.transform.nest import Nest
from loopwright.tuning.plan import Plan, as_whole
from loopwright.tuning.reading import Reading
from loopwright.tuning.results import Note, Progress

UNPROVED = "the stored baseline, in place of the source's code"


@dataclass(frozen=True, slots=True)
class FromBaseline:
    """A recipe that puts `code` in the region's place, and goes on as `recipe` or else the automatic one does."""

    code: str
    recipe: Recipe | None

    @property
    def labels(self) -> Mapping[str, Span] | None:
        return self.recipe.labels if self.recipe else None

    @property
    def inputs(self) -> Collection[str]:
        return self.recipe.inputs if self.recipe else ()

    def start(self, choose: Chooser) -> Attempt:
        return _Attempt(self.code, self.recipe.start(choose) if self.recipe else None)


@dataclass(frozen=True, slots=True)
class _Attempt:
    code: str
    inner: Attempt | None

    @property
    def setup(self) -> Setup:
        return self.inner.setup if self.inner else Setup()

    def apply(self, nest: Nest, choose: Chooser) -> Nest:
        assert nest.context.text
        clean = nest.context.text.edited(self.code, None)
        context = replace(nest.context, text=clean.context.text)
        clean = with_private_scalars(replace(clean, context=context, unproved=(UNPROVED,)))
        return (self.inner.apply if self.inner else automatic)(clean, choose)

    def direct(self) -> None:
        """No Locus program would make it again from the source alone."""


def with_baselines(reading: Reading, folder: Path, progress: Progress) -> Reading:
    return replace(reading, plans=tuple(with_baseline(plan, folder, progress) for plan in reading.plans))


def with_baseline(plan: Plan, folder: Path, progress: Progress) -> Plan:
    region, key = plan.region, store.baseline_key(folder, plan.source.path, plan.region.name, plan.ordinal)
    baseline: Variant | None = store.load(folder, key)
    if baseline is None or not region.passages:
        return plan
    try:
        Placer(Path(plan.source.path), folder).place(baseline)
    except Outdated:
        progress(Note(f"{region.span}: {region.name}: its baseline is stale, so the source's own code is tuned"))
        return plan
    progress(Note(f"{region.span}: {region.name}: its baseline is tuned, and must beat the source's code"))
    return replace(as_whole(plan), recipe=FromBaseline(baseline.code, plan.recipe))
