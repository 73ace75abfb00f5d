"""The history as a table, as CSV and as JSON. Each comes a piece at a time, since it may be long."""

import json
import math
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, fields
from datetime import datetime
from itertools import groupby
from typing import Any

from loopwright.measure.timers import Timer
from loopwright.report.layout import printable
from loopwright.report.spreadsheet import csv_lines, number_or_text
from loopwright.report.units import cost, counted, rounded
from loopwright.store.records import TIMED, ProfileRecord, SearchRecord, TrialRecord
from loopwright.tuning.results import Basis

_TRIAL_COLUMNS = (
    *("time", "project", "file", "region", "ordinal", "run", "search", "number", "recalled", "outcome", "cause"),
    *("cost", "original_cost", "relative", "metric", "maximize", "difference", "recipe", "choices", "timings"),
    *("host", "cpu", "instruction_set", "compiler", "flags", "threads", "processes", "arguments", "generator"),
)
_THREAD = ("metric", "node", "context", "thread")
_TIMER_COLUMNS = ("profile", "profile_name", "project", *_THREAD, *(field.name for field in fields(Timer)), "tags")


def trials_table(trials: Iterable[TrialRecord]) -> Iterator[str]:
    for search, own in groupby(trials, lambda trial: trial.search):
        yield from map(_line, _heading(search))
        for trial in own:
            shown = "" if trial.cost is None else _cost(trial.cost, search)
            gain = f"{rounded(1 / trial.relative)}x" if trial.outcome == TIMED and trial.relative else ""
            notes = [trial.recipe, "again" if trial.recalled else "", trial.cause.strip().partition("\n")[0]]
            figures = f"{trial.number:>5}  {trial.outcome:<15} {shown:>10} {gain:>7}"
            yield _line(f"{figures}  {'; '.join(filter(None, notes))}")


def _heading(search: SearchRecord) -> Iterator[str]:
    key, platform = search.key, search.key.platform
    tags = "".join(f"  {name}={value}" for name, value in key.tags.items())
    sizes = [f"{name} = {', '.join(map(str, values))}" for name, values in search.sizes.items()]
    yield f"{key.file}:{search.line}  {key.label}{tags}   {platform.compiler} {platform.flags}"
    yield f"  {search.project}, {search.time:%Y-%m-%d %H:%M} UTC, run {search.run}"
    original = f"original {_cost(search.original_cost, search)}"
    yield f"  {'; '.join([platform.cpu, counted(platform.threads, 'thread'), *sizes, original])}"


def _cost(value: float, search: SearchRecord) -> str:
    return cost(value, Basis.METRIC if search.metric else Basis.REGION)


def trials_csv(searches: Iterable[SearchRecord], trials: Iterable[TrialRecord]) -> Iterator[str]:
    """Each tag, size and counter of the `searches` has a column."""
    more = {name for search in searches for name in _spread(search, search.counters)}
    return csv_lines([*_TRIAL_COLUMNS, *sorted(more)], map(_trial_row, trials))


def _trial_row(trial: TrialRecord) -> dict[str, object]:
    search = trial.search
    return {
        **_trial_document(trial),
        **asdict(search.key.platform),
        **_spread(search, trial.counters),
        "host": search.machine.get("host"),
        "arguments": shlex.join(search.workload.get("arguments", ())),
        "choices": trial.choices,
        "timings": [timing.value for timing in trial.timings],
    }


def _spread(search: SearchRecord, counters: Mapping[str, float]) -> dict[str, object]:
    return {
        **{f"tag.{name}": number_or_text(value) for name, value in search.key.tags.items()},
        **{f"size.{name}": values[0] if len(values) == 1 else values for name, values in search.sizes.items()},
        **{f"counter.{name}": value for name, value in counters.items()},
    }


def trials_json(trials: Iterable[TrialRecord]) -> Iterator[str]:
    return _json_list("trials", map(_trial_document, trials))


def _trial_document(trial: TrialRecord) -> dict[str, Any]:
    search = trial.search
    own = "time", "number", "recalled", "outcome", "cause", "cost", "relative", "difference", "recipe", "counters"
    shared = "project", "run", "generator", "line", "machine", "workload", "sizes", "options", "metric", "maximize"
    return {
        "search": search.id,
        **{name: getattr(trial, name) for name in own},
        "trace": trial.trace.to_json(),
        "timings": list(map(asdict, trial.timings)),
        **asdict(search.key),
        **{name: getattr(search, name) for name in shared},
        "original_cost": search.original_cost,
        "original_timings": list(map(asdict, search.timings)),
    }


def profiles_table(profiles: Iterable[ProfileRecord]) -> Iterator[str]:
    for profile in profiles:
        tags = "".join(f"  {name}={value}" for name, value in profile.tags.items())
        yield _line(f"{profile.name}{tags}   {profile.project}, imported {profile.time:%Y-%m-%d %H:%M} UTC")
        for thread in profile.threads:
            yield _line(f"  {thread.metric} on {thread.node}.{thread.context}.{thread.thread}")
            yield f"  {'calls':>10} {'exclusive':>12} {'inclusive':>12}\n"
            for timer in thread.timers:
                yield _line(f"  {timer.calls:>10.0f} {timer.exclusive:>12.6g} {timer.inclusive:>12.6g}  {timer.name}")


def profiles_csv(profiles: Iterable[ProfileRecord]) -> Iterator[str]:
    rows = (
        {"profile": profile.id, "profile_name": profile.name, "project": profile.project, "tags": profile.tags}
        | {name: getattr(thread, name) for name in _THREAD}
        | asdict(timer)
        for profile in profiles
        for thread in profile.threads
        for timer in thread.timers
    )
    return csv_lines(_TIMER_COLUMNS, rows)


def profiles_json(profiles: Iterable[ProfileRecord]) -> Iterator[str]:
    return _json_list("profiles", map(asdict, profiles))


def _json_list(name: str, documents: Iterable[object]) -> Iterator[str]:
    yield f'{{"{name}": ['
    for number, document in enumerate(documents):
        yield f"{',' if number else ''}\n{json.dumps(_strict(document))}"
    yield "\n]}\n"


def _strict(value: object) -> object:
    """JSON has no NaN or infinity, so they become the words that JavaScript and Python read as such."""
    match value:
        case float() if not math.isfinite(value):
            return json.dumps(value)
        case datetime():
            return value.isoformat()
        case dict():
            return {name: _strict(each) for name, each in value.items()}
        case list() | tuple():
            return list(map(_strict, value))
    return value


def _line(text: str) -> str:
    return printable(text).rstrip() + "\n"
