"""Which earlier searches are like a new one, and their trials in its terms."""

import json
import math
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Any

from loopwright.analysis.model import Model
from loopwright.ir.affine import Affine
from loopwright.search import Precedent
from loopwright.store.history import History
from loopwright.store.records import TIMED, SearchRecord, TrialRecord

_SEARCHES_LOOKED_AT, _SEARCHES_TAKEN, _TRIALS_TAKEN = 200, 6, 300
_CUT_SHORT_PENALTY = 1.5


def outline_of(models: Iterable[Model]) -> dict[str, Any]:
    """A hash of the nests' `structure`, in which no name or size counts, and the `names` that it leaves out."""
    names: dict[str, int] = {}

    def number(name: str) -> int:
        return names.setdefault(name, len(names))

    def form(value: Affine | None, counters: Sequence[str]) -> object:
        return value and [max(-2, min(value.coefficient(counter), 2)) for counter in counters]

    parts = [
        [
            list(map(number, each.counters)),
            sorted(
                {
                    str(form(c.value, each.counters))
                    for piece in each.domain.pieces
                    for c in piece
                    if _is_skew(c.value, each.counters)
                }
            ),
            each.has_loop,
            [
                [number(a.element.array), model.arrays[a.element.array].type.size, a.written]
                + [form(subscript, each.counters) for subscript in a.element.subscripts]
                for a in each.accesses
            ],
        ]
        for model in models
        for each in model.statements
    ]
    return {"structure": sha256(json.dumps(parts).encode()).hexdigest()[:24], "names": list(names)} if parts else {}


def _is_skew(bound: Affine, counters: Sequence[str]) -> bool:
    return len(bound.names & set(counters)) > 1


def precedents(history: History, search: SearchRecord, space: str | None = None) -> list[Precedent]:
    """Trials of its own `space` are results, and so are left out."""
    akin = history.akin(search, search.options.get("structure"), _SEARCHES_LOOKED_AT)
    weights = {other.id: likeness(search, other) for other in akin}
    found = []
    for other in sorted(akin, key=lambda each: -weights[each.id])[:_SEARCHES_TAKEN]:
        trials = history.best_trials(other, _TRIALS_TAKEN) if weights[other.id] else []
        if trials and (space is None or all(each.space != space for each in trials)):
            is_alike = other.options.get("structure") == search.options.get("structure")
            names = dict(zip(other.options.get("names", ()), search.options.get("names", ()), strict=False))
            told = ((_renamed(each.choices, names if is_alike else {}), _cost(each)) for each in trials)
            found.append(Precedent.of(told, weights[other.id]))
    return found


def likeness(search: SearchRecord, other: SearchRecord) -> float:
    """From 0 to 1. Each way in which they differ takes a share away."""
    own, theirs = search.key.platform, other.key.platform
    if (search.metric, search.maximize) != (other.metric, other.maximize):
        return 0.0
    shares = [
        (0.9, own.cpu != theirs.cpu),
        (0.5, own.instruction_set != theirs.instruction_set),
        (0.8, own.family != theirs.family),
        (0.95, own.flags != theirs.flags),
        (0.5, (own.threads > 1) != (theirs.threads > 1)),
        (
            0.9,
            (search.project, search.key.file, search.key.region) != (other.project, other.key.file, other.key.region),
        ),
        (0.7, search.options.get("structure") != other.options.get("structure")),
        (0.8, search.options.get("reassociate") != other.options.get("reassociate")),
        (0.5, bool(search.options.get("given")) != bool(other.options.get("given"))),
    ]
    decades = 0.0 if search.metric else abs(math.log10(_call_seconds(search) / _call_seconds(other)))
    return math.prod(share for share, differs in shares if differs) / (1 + (decades / 3) ** 2)


def _call_seconds(search: SearchRecord) -> float:
    return max(search.original_cost / (search.counters.get("calls") or 1), 1e-9)


def _cost(trial: TrialRecord) -> float | None:
    return trial.relative and trial.relative * (1 if trial.outcome == TIMED else _CUT_SHORT_PENALTY)


def _renamed(choices: Mapping[str, Hashable], names: Mapping[str, str]) -> dict[str, Hashable]:
    """Choices and their values have the names of loops and arrays in them."""
    changed = sorted((name for name in names if names[name] != name), key=len, reverse=True)
    if not changed:
        return dict(choices)
    mention = re.compile(rf"(?<![A-Za-z0-9])(?:{'|'.join(map(re.escape, changed))})(?![A-Za-z0-9])")

    def renamed(value: Any) -> Any:
        if isinstance(value, str):
            return mention.sub(lambda found: names[found[0]], value)
        return tuple(map(renamed, value)) if isinstance(value, tuple) else value

    return {renamed(name): renamed(value) for name, value in choices.items()}
