"""The values in a nest, as people and programs read them."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from loopwright.measure.values import Tally
from loopwright.profile.values import NestValues
from loopwright.report.units import rounded

_COMMONEST = 3
_IN_DOCUMENTS = 16
_COMMON = 0.05


def value_rows(values: NestValues) -> Iterator[tuple[str, str]]:
    for loop in values.loops:
        name = f"{loop.name}, " if loop.name else ""
        yield "trips", f"{name}line {loop.span.line}: {_trips(loop.trips)}"
    for branch in values.branches:
        yield "branch", f"line {branch.span.line}: taken in {branch.taken:.1%} of its tests"
    for name, shares in values.computed.items():
        yield "computed", f"{name}: {_commonest(shares) or 'no value is common'}"
    alone = {name: values.alone(name) for name in values.parameters}
    if constant := [f"{name}={next(iter(seen))}" for name, seen in alone.items() if len(seen) == 1]:
        yield "always", " ".join(constant)
    varying = [name for name, seen in alone.items() if len(seen) > 1]
    for name in varying:
        yield "varies", f"{name}: {_commonest(alone[name]) or 'no value is common'}"
    places = {name: values.parameters.index(name) for name in varying}
    cases = {" ".join(f"{n}={case[at]}" for n, at in places.items()): s for case, s in values.together.items()}
    if len(varying) > 1 and (together := _commonest(cases)):
        yield "together", together


def values_document(values: NestValues) -> dict[str, Any]:
    return {
        "line": values.span.line,
        "parameters": {name: _listed(values.alone(name)) for name in values.parameters},
        "together": _listed(values.together),
        "computed": {name: _listed(shares) for name, shares in values.computed.items()},
        "loops": [
            {
                "name": loop.name,
                "file": loop.span.path,
                "line": loop.span.line,
                "least": loop.trips.least,
                "greatest": loop.trips.most,
                "mean": loop.trips.mean,
                "commonest": _listed(loop.trips.weights),
            }
            for loop in values.loops
        ],
        "branches": [{"file": each.span.path, "line": each.span.line, "taken": each.taken} for each in values.branches],
    }


def _trips(tally: Tally) -> str:
    if tally.least == tally.most:
        return f"always {tally.least:,}"
    common = _commonest(tally.weights)
    return f"{tally.least:,} to {tally.most:,}, mean {rounded(tally.mean)}" + (f"; {common}" if common else "")


def _commonest(shares: Mapping[Any, float]) -> str:
    return ", ".join(f"{key} ({share:.0%})" for key, share in islice(shares.items(), _COMMONEST) if share >= _COMMON)


def _listed(shares: Mapping[Any, float]) -> list[dict[str, Any]]:
    return [{"value": key, "share": share} for key, share in islice(shares.items(), _IN_DOCUMENTS)]
