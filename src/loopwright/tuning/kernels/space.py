"""All the C files that a kernel can become: a schedule of its tasks, and then a recipe on the loops of that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from loopwright.algebra.function import c_file
from loopwright.algebra.fusion import Schedule, schedule
from loopwright.algebra.sharing import with_partial_sums
from loopwright.algebra.tasks import Work
from loopwright.measure.baseline import Version
from loopwright.measure.sources import Texts
from loopwright.search import Chooser, first_guess, following
from loopwright.tuning.plan import Plan
from loopwright.tuning.reading import read_files
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.setup import Settings
from loopwright.tuning.site import Site, edit_of, spliced
from loopwright.tuning.validity import Opening, openings


@dataclass(frozen=True)
class Generated(Rewrite):
    """`text` is the whole file, and `steps` are the schedule's."""

    text: str = ""
    steps: tuple[str, ...] = ()

    @property
    def changed(self) -> bool:
        return bool(self.steps) or super().changed

    @property
    def recipe(self) -> str:
        return "; ".join(filter(None, [", ".join(self.steps), super().recipe]))

    @property
    def regrouped(self) -> bool:
        return True

    def code(self, probe: int | None = None) -> str:
        return self.text


@dataclass(frozen=True, slots=True)
class Planner:
    """Reads the loops of each schedule once, as those of any C file are read. `draft` is where they are written."""

    work: Work
    settings: Settings
    draft: Path
    _plans: dict[str, Plan | None] = field(default_factory=dict)

    def plan(self, chosen: Schedule) -> Plan | None:
        if (text := c_file(self.work, chosen, marked=True)) not in self._plans:
            self.draft.write_text(text)
            (reading,) = read_files([str(self.draft)], self.settings, None, reassociate=True)
            self._plans[text] = next((each if each.recipe else _for_the_rules(each) for each in reading.plans), None)
        return self._plans[text]


def _for_the_rules(plan: Plan) -> Plan:
    """The single loops in which a thread starts and finishes its sums would only use up trials."""
    worthwhile = (e for e in plan.excerpts if not e.threaded or any(s.counters[1:] for s in e.model.statements))
    return replace(plan, excerpts=tuple(worthwhile), is_fused=True)


@dataclass(frozen=True, kw_only=True)
class KernelPlan(Plan):
    """Its own source is that of the first schedule, which a user's recipe is written for and so keeps."""

    planner: Planner

    def space(self, choose: Chooser) -> Rewrite:
        work = self.planner.work
        own = Chooser(following({})) if self.recipe else choose.within("kernel")
        chosen = with_partial_sums(schedule(work, own), 1 if self.recipe else self.target.threads, own)
        plain = Generated(self.region, self.printer, (), text=c_file(work, chosen), steps=chosen.steps)
        if not (plan := self.planner.plan(chosen)) or not plan.tunable:
            return plain
        rewrite = (replace(plan, given=self.given) if self.given else plan).space(choose)
        if not rewrite.changed:
            return replace(plain, setup=rewrite.setup)
        text = spliced(plan.source, [edit_of(plan.region, rewrite.code())], rewrite.helpers)
        return replace(plain, pieces=rewrite.pieces, setup=rewrite.setup, text=text)


@dataclass(frozen=True, slots=True, eq=False)
class KernelSite(Site):
    """The original is the file on disk, with the unfused loops."""

    def original(self) -> Version:
        return Version({}, dict)

    def with_code(self, code: str, helpers: Sequence[str] = ()) -> Texts:
        return {self.source.path: code}


def first_schedule(work: Work, fusing: bool = True) -> Schedule:
    return first_guess(lambda choose: schedule(work, choose, fusing))[0]


def site_of(work: Work, settings: Settings, original: Path, given: Mapping[str, int]) -> Site:
    """Writes the unfused loops to `original`."""
    original.write_text(c_file(work, first_schedule(work, fusing=False)))
    (drafts := original.parent.with_name("drafts")).mkdir()
    planner = Planner(work, settings, drafts / original.name)
    first = planner.plan(first_schedule(work))
    assert first
    source = replace(first.source, path=str(original), inputs=())
    parts = source, first.region, first.target, True, first.excerpts, (), first.recipe
    plan = KernelPlan(*parts, given=given, planner=planner)
    (opening,) = openings([plan])
    return KernelSite(source, plan, 0, settings, opening.point if isinstance(opening, Opening) else None)
