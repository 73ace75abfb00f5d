"""`report`: what the store and the history hold, region by region and machine by machine."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from loopwright.deploy import Key, Platform, Variant, this_machine
from loopwright.ir.errors import LoopwrightError
from loopwright.learn.importance import Influence, influences
from loopwright.measure.limits import Roof, measure_limits
from loopwright.store.history import History, is_address
from loopwright.store.inventory import Item
from loopwright.store.project import project_name
from loopwright.store.records import TIMED, ProfileRecord, SearchRecord, TrialRecord
from loopwright.tuning import values
from loopwright.tuning.keeping import StoreLike, find_store, listing
from loopwright.tuning.logbook import history_at
from loopwright.tuning.parameters import alone
from loopwright.tuning.results import Note, Progress, Step


@dataclass(slots=True, eq=False)
class Account:
    """One region on one platform. `trials` are of the whole run, and `partial` ones of some of its sizes."""

    key: Key
    item: Item | None = None
    searches: list[SearchRecord] = field(default_factory=list)
    trials: list[TrialRecord] = field(default_factory=list)
    partial: list[TrialRecord] = field(default_factory=list)

    @property
    def variant(self) -> Variant | None:
        return self.item.variant if self.item else None

    @property
    def trial_count(self) -> int:
        return len(self.trials) + len(self.partial)

    @property
    def metric(self) -> str | None:
        """That of the last search. Trials under another do not compare."""
        return self.searches[-1].metric if self.searches else None

    def value(self, trial: TrialRecord) -> float:
        """Its metric, or else its time with the original's as 1. NaN if it has none."""
        found = trial.cost if self.metric else trial.relative or None
        is_like = trial.outcome == TIMED and trial.search.metric == self.metric
        return found if is_like and found is not None and math.isfinite(found) else math.nan

    @property
    def original_value(self) -> float:
        return self.searches[-1].original_cost if self.metric else 1.0

    @property
    def best_trial(self) -> TrialRecord | None:
        timed = (each for each in self.trials if not math.isnan(self.value(each)))
        return min(timed, key=lambda each: self._sign * self.value(each), default=None)

    @property
    def best_so_far(self) -> list[float]:
        costs = (self._sign * self.value(each) for each in self.trials)
        return [self._sign * each for each in accumulate(costs, min, initial=self._sign * self.original_value)][1:]

    @property
    def _sign(self) -> int:
        return -1 if self.metric and self.searches[-1].maximize else 1

    @property
    def influences(self) -> list[Influence]:
        """Code that no point of the space gives, such as a decision tree, has no identity."""
        return influences([each for each in self.trials if each.identity or each.outcome != TIMED])

    @property
    def failures(self) -> list[tuple[str, int, str]]:
        """Each cause with its count and the commonest detail."""
        details: dict[str, Counter[str]] = {}
        for trial in (each for each in (*self.trials, *self.partial) if each.outcome != TIMED):
            details.setdefault(trial.outcome, Counter())[trial.cause] += 1
        found = ((cause, own.total(), own.most_common(1)[0][0]) for cause, own in details.items())
        return sorted(found, key=lambda each: -each[1])


@dataclass(frozen=True, slots=True)
class Overview:
    """`limits` are this machine's, for each number of threads that its variants have."""

    project: str
    accounts: Sequence[Account]
    profiles: Sequence[ProfileRecord]
    limits: Mapping[int, Roof]
    unreadable: Sequence[Item]

    def limits_for(self, platform: Platform) -> Roof | None:
        return self.limits.get(platform.threads) if _is_here(platform) else None

    @property
    def trial_count(self) -> int:
        return sum(each.trial_count for each in self.accounts)


def report(
    *,
    region: str | None = None,
    tags: Mapping[str, object] | None = None,
    store: StoreLike = None,
    history: str | os.PathLike[str] | None = None,
    progress: Progress = lambda event: None,
) -> Overview:
    """Gather the stored variants and the trials of this project, and measure the machine's limits.

    `loopwright.report.page.page` makes HTML of the result.
    """
    folder = find_store(store, must_exist=not history and "LOOPWRIGHT_HISTORY" not in os.environ)
    items, place = listing(store=folder) if folder.is_dir() else [], history_at(folder, history)
    source, project = History(place, create=False), project_name(folder)
    wanted = values.tags(tags)
    accounts = {
        item.id: Account(item.variant.key, item)
        for item in items
        if item.variant and not item.is_baseline
        if region in (None, item.variant.key.region) and wanted.items() <= item.variant.key.tags.items()
    }
    # A server holds many projects. A file is one project's, whatever that was called where it was written.
    own = project if is_address(place) else None
    for search in source.searches(project=own, region=region, tags=wanted):
        account = accounts.setdefault(_subject(search), Account(search.key))
        trials = (each for each in source.trials_of(search) if not each.recalled)
        if "part_of" in search.options:
            account.partial += trials
        else:
            account.trials += trials
            account.searches.append(search)
    profiles = [] if region else list(source.profiles(project=own, tags=wanted))
    if not (accounts or profiles):
        what = "matches" if region or tags else "has been tuned yet"
        raise LoopwrightError(f"there is nothing to report: no region {what}", way_out="run `loopwright tune` first")
    ordered = sorted(accounts.values(), key=lambda each: (each.key.file, each.key.region, each.key.ordinal))
    name, unreadable = project.rpartition("/")[2] or project, [each for each in items if not each.variant]
    return Overview(name, ordered, profiles, _limits(ordered, progress), unreadable)


def _subject(search: SearchRecord) -> str:
    """Searches of parameters alone all have one key, whatever program they ran."""
    is_alone = search.key.region == alone.NAME and not search.options.get("names")
    return f"{search.key.id} {search.metric} {search.workload.get('run')}" if is_alone else search.key.id


def _limits(accounts: Sequence[Account], progress: Progress) -> dict[int, Roof]:
    platforms = (each.key.platform for each in accounts if each.variant and each.variant.figures.get("flops"))
    found = {}
    for threads in sorted({each.threads for each in platforms if _is_here(each)}):
        progress(Step("measuring this machine's limits, for the roofline"))
        try:
            found[threads] = measure_limits(threads)
        except LoopwrightError as error:
            progress(Note(f"the roofline has no roof: {error.reason}"))
    return found


def _is_here(platform: Platform) -> bool:
    return (platform.cpu, platform.instruction_set) == (this_machine().cpu, this_machine().instruction_set)
