"""An online search as rows of the history. They are a record only: no later search recalls them."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from itertools import count
from statistics import median

from loopwright.deploy import Key, Platform, this_machine
from loopwright.measure.metric import ratio
from loopwright.online.contest import Contest, Trial
from loopwright.online.parameters import spelt
from loopwright.store.records import TIMED, SearchRecord, Timing, TrialRecord
from loopwright.tuning.journal import Stage
from loopwright.tuning.logbook import Logbook

_FILE = "(online)"


def record(log: Logbook, contest: Contest, command: Sequence[str], tags: Mapping[str, str], is_local: bool) -> None:
    """`is_local`: the processes ran on this machine."""
    numbers = count(1)
    originals: list[Timing] = []
    timings: dict[Trial, list[Timing]] = {trial: [] for trial in contest.trials}
    for trial in contest.trials:
        fresh = contest.confirmation if trial is contest.finalist else []
        for stage, pairs in ((Stage.TRIAL, trial.pairs), (Stage.CONFIRMATION, fresh)):
            for pair in pairs:
                originals.append(Timing(next(numbers), stage.value, pair.old))
                timings[trial].append(Timing(next(numbers), stage.value, pair.new))
    if not originals:
        return
    machine = this_machine()
    cpu, instruction_set = (machine.cpu, machine.instruction_set) if is_local else ("unknown", "unknown")
    search = SearchRecord(
        run=log.run,
        generator=version("loopwright"),
        project=log.project,
        key=Key(_FILE, contest.name, 0, Platform(cpu, instruction_set, "", "", 1, contest.processes), tags),
        machine={"host": platform.node()},
        workload={"arguments": list(command)},
        options={"runner": "online", **asdict(contest.settings)},
        metric=None if contest.costs_are_seconds else "reported cost",
        original_cost=median(timing.value for timing in originals),
        timings=tuple(originals),
    )
    trials = [
        TrialRecord(
            search=search,
            number=number,
            trace=trial.point.trace,
            recipe=spelt(contest.parameters, trial.point.value),
            outcome=trial.failure.cause.value if trial.failure else TIMED,
            cause=trial.failure.detail if trial.failure else "",
            cost=None if trial.failure else trial.cost,
            relative=None if trial.failure else median(ratio(pair.new, pair.old) for pair in trial.pairs),
            timings=tuple(timings[trial]),
        )
        for number, trial in enumerate(contest.trials, 1)
    ]
    log.write(search, trials, trials)
