"""What online searches found, as progress, as a summary and as JSON."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from statistics import median
from typing import Any

from loopwright.online.contest import Contest, Stage, Stop, Trial
from loopwright.online.pairs import Pair, gain
from loopwright.online.parameters import Values, spelt
from loopwright.online.serving import Served
from loopwright.report.layout import as_text
from loopwright.report.units import cost, counted, rounded
from loopwright.tuning.results import Basis

_STOPS = {
    Stop.TRIALS: "stopped at the number of trials",
    Stop.BUDGET: "stopped at the budget",
    Stop.GOAL: "stopped at the goal",
    Stop.SPACE: "no new point was left",
    Stop.NO_COST: "given up",
}


def progress_line(contest: Contest, trial: Trial | None) -> str:
    if trial is None:
        return f"{contest.name}: converged on {spelt(contest.parameters, contest.best)}"
    result = trial.failure or _cost(contest, trial.cost) + (" (best)" if trial is contest.leader else "")
    values = spelt(contest.parameters, trial.point.value)
    return f"{contest.name} #{contest.trials.index(trial) + 1}: {result}  {values}"


def online_text(served: Served) -> str:
    return as_text(line for contest in served.searches for line in _summary(contest))


def _summary(contest: Contest) -> Iterator[str]:
    yield f"{contest.name}   online, {contest.processes} {'process' if contest.processes == 1 else 'processes'}"
    old, new = _costs(contest)
    yield f"  defaults   {_cost(contest, old):<9}  {spelt(contest.parameters, contest.defaults)}"
    if contest.leader:
        label = "tuned" if contest.is_confirmed else "leading"
        yield f"  {label:<10} {_cost(contest, new):<9}  {spelt(contest.parameters, contest.best)}"
    yield f"  result     {_result(contest)}"
    failed = sum(bool(trial.failure) for trial in contest.trials)
    stop = f"; {_STOPS[contest.stop]}" if contest.stop else ""
    failures = f", {failed} failed" if failed else ""
    yield f"  {counted(len(contest.trials), 'trial')}{failures}{stop}"


def _result(contest: Contest) -> str:
    if contest.is_confirmed:
        factor = _gain(contest)
        better = (f"{rounded(factor)}x " if factor else "") + ("faster" if contest.costs_are_seconds else "better")
        return f"{better}, confirmed on {len(contest.confirmation)} fresh pairs"
    if contest.stage is not Stage.OVER:
        return "nothing is confirmed: the run ended first (run more steps, or give fewer --trials)"
    if contest.stop is Stop.NO_COST:
        return "the defaults stay: with them the program reports no finite cost, or changes the variables itself"
    if contest.finalist:
        return "the defaults stay: the gain of the best trial was not confirmed"
    return "the defaults stay: nothing was better"


def online_document(served: Served) -> dict[str, Any]:
    return {"status": served.status, "searches": list(map(_search_document, served.searches))}


def _search_document(contest: Contest) -> dict[str, Any]:
    def named(values: Values) -> dict[str, object]:
        return {parameter.name: value for parameter, value in zip(contest.parameters, values, strict=True)}

    old, new = _costs(contest)
    return {
        "name": contest.name,
        "parameters": [{"kind": type(each).__name__.lower(), **asdict(each)} for each in contest.parameters],
        "processes": contest.processes,
        "converged": contest.stage is Stage.OVER,
        "confirmed": contest.is_confirmed,
        "stop": contest.stop,
        "result": _result(contest),
        "best": named(contest.best),
        "unit": "s" if contest.costs_are_seconds else None,
        "default_cost": old,
        "best_cost": new,
        "gain": _gain(contest),
        "confirmation": list(map(asdict, contest.confirmation)),
        "trials": [
            {
                "values": named(trial.point.value),
                "cost": None if trial.failure else trial.cost,
                "failure": trial.failure and str(trial.failure),
                "pairs": list(map(asdict, trial.pairs)),
            }
            for trial in contest.trials
        ],
    }


def _costs(contest: Contest) -> tuple[float | None, float | None]:
    """Of the defaults and of the best values, from the same pairs."""
    leader = contest.leader
    pairs: Sequence[Pair] = [pair for trial in contest.trials for pair in trial.pairs]
    if leader:
        pairs = contest.confirmation if contest.is_confirmed else leader.pairs
    if not pairs:
        return None, None
    old = median(pair.old for pair in pairs)
    return old, median(pair.new for pair in pairs) if leader else old


def _gain(contest: Contest) -> float | None:
    return factor if contest.is_confirmed and math.isfinite(factor := gain(contest.confirmation)) else None


def _cost(contest: Contest, value: float | None) -> str:
    return "no cost" if value is None else cost(value, Basis.REGION if contest.costs_are_seconds else Basis.METRIC)
