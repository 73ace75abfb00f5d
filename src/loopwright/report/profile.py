"""A profile as people and programs read it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from loopwright.report.compiled import compiled_rows
from loopwright.report.documents import Document
from loopwright.report.layout import labelled, paragraphs
from loopwright.report.refusals import refusal_document
from loopwright.report.units import cost, counted, rounded
from loopwright.report.values import value_rows, values_document
from loopwright.tuning.hot import HotCode, HotNest, HotNests
from loopwright.tuning.results import Basis

_VISIBLE = 0.005
_BRIEF_NESTS = 5
_MOST_LIBRARIES = 5
_LONGEST_NAME = 48


def profile_text(hot: HotNests) -> str:
    entries: list[HotNest | HotCode] = [*hot.nests, *hot.functions]
    entries.sort(key=lambda entry: -entry.share)
    table = _aligned([("share", "calls", "where", "nest", "can be tuned"), *map(_row, entries)])
    parts = [[_heading(hot)], table if entries else [], list(_rest(hot)), *map(evidence, hot.nests), [_ceiling(hot)]]
    return paragraphs(parts)


def brief(hot: HotNests) -> list[str]:
    """What `tune` shows before it spends its budget. Nothing if no profile was needed."""
    if hot.profile is None:
        return []
    rows = [(share, *rest) for share, _, *rest in map(_row, hot.nests[:_BRIEF_NESTS])]
    more = hot.nests[_BRIEF_NESTS:]
    if more:
        rows.append((_percent(sum(nest.share for nest in more)), f"in {counted(len(more), 'more nest')}", "", ""))
    return [_heading(hot), *_aligned(rows, numbers=1), *_outside(hot), _ceiling(hot)]


def profile_document(hot: HotNests) -> Document:
    taken, gain = hot.profile, hot.most_gain
    return {
        "source": taken and taken.source,
        "seconds": hot.seconds,
        "values_seconds": hot.valued_seconds,
        "samples": taken and taken.samples,
        "nests": list(map(nest_document, hot.nests)),
        "functions": [
            {"name": f.function, "file": f.path or None, "line": f.line or None, "share": f.share, "calls": f.calls}
            for f in hot.functions
        ],
        "elsewhere": hot.elsewhere,
        "libraries": hot.libraries,
        "mpi": hot.mpi,
        "mpi_by_rank": hot.mpi_by_rank,
        "waiting": hot.waiting,
        "tunable_share": hot.removable,
        "most_gain": gain if gain and math.isfinite(gain) else None,
    }


def nest_document(nest: HotNest) -> Document:
    return {
        "name": nest.name,
        "file": nest.span.path,
        "line": nest.span.line,
        "share": nest.share,
        "in_libraries": nest.in_libraries,
        "estimated": nest.estimated,
        "calls": nest.calls,
        "tunable": nest.tunable,
        "values": list(map(values_document, nest.values)),
        "compiled": list(map(asdict, nest.compiled)),
        "memory": list(map(asdict, nest.memory)),
        "remarks": list(map(asdict, nest.remarks)),
        "refusals": list(map(refusal_document, nest.refusals)),
    }


def evidence(nest: HotNest) -> list[str]:
    """Nothing if only its share is known."""
    rows = [*(row for values in nest.values for row in value_rows(values)), *compiled_rows(nest)]
    for bound in nest.memory:
        alone = ", ".join(f"{name} {gain:.1f}x" for name, gain in bound.by_array.items() if len(bound.by_array) > 1)
        text = f"line {bound.line}: {bound.gain:.1f}x as fast with all arrays in the first cache"
        rows.append(("memory", text + (f"; with one: {alone}" if alone else "")))
    heading = f"{nest.span.path}:{nest.span.line}  {nest.name}"
    return [heading, *labelled(rows)] if rows else []


def _heading(hot: HotNests) -> str:
    assert hot.profile
    ranks, samples = len(hot.profile.ranks), hot.profile.samples
    length = "" if hot.seconds is None else f" of {cost(hot.seconds, Basis.PROGRAM)}"
    taken = "timed" if samples is None else counted(samples, "sample")
    return f"A run{length}{f' on {ranks} ranks' if ranks > 1 else ''}, {taken} by {hot.profile.source}"


def _row(entry: HotNest | HotCode) -> tuple[str, ...]:
    share, calls = _percent(entry.share), "-" if entry.calls is None else f"{entry.calls:,}"
    if isinstance(entry, HotCode):
        name = entry.function if len(entry.function) <= _LONGEST_NAME else f"{entry.function[: _LONGEST_NAME - 3]}..."
        return share, calls, f"{entry.path}:{entry.line}" if entry.path else "-", f"({name})", _outside_nests(entry)
    where = f"{entry.span.path}:{entry.span.line}"
    return f"~{share}" if entry.estimated else share, calls, where, entry.name, _verdict(entry)


def _outside_nests(code: HotCode) -> str:
    if code.source is None:
        return "unknown: its file was not read"
    return "no: not in a marked region" if code.source.marked else "no: not in a loop nest"


def _verdict(nest: HotNest) -> str:
    reason = ""
    if nest.refusals:
        first = nest.refusals[0]
        place = f"line {first.span.line}" if first.span and first.span.path == nest.span.path else first.span
        reason = (
            (f"{place}: " if place and first.span != nest.span else "")
            + first.reason
            + (f" ({first.way_out})" if first.way_out else "")
        )
    verdict = f"no: {reason}" if not nest.tunable else f"in part: {reason}" if reason else "yes"
    return verdict + (f"; {_percent(nest.in_libraries)} is in libraries" if nest.in_libraries >= _VISIBLE else "")


def _rest(hot: HotNests) -> Iterator[str]:
    if hot.elsewhere >= _VISIBLE:
        yield f"{_percent(hot.elsewhere):>8}  elsewhere in the program's own code"
    yield from _outside(hot)
    if hot.waiting >= _VISIBLE:
        yield f"{_percent(hot.waiting):>8}  waiting, or not seen in the kernel"
    if any(nest.estimated for nest in hot.nests):
        yield f"{'~':>8}  marks an even part of a timer that covers several nests"


def _outside(hot: HotNests) -> Iterator[str]:
    largest = [f"{name} {_percent(share)}" for name, share in hot.libraries.items() if share >= _VISIBLE]
    names = f": {', '.join(largest[:_MOST_LIBRARIES])}" if largest else ""
    if hot.profile and hot.profile.samples is not None:
        yield f"{_percent(sum(hot.libraries.values())):>8}  in libraries{names}"
    if hot.mpi:
        ranks = hot.mpi_by_rank
        spread = f": from {_percent(ranks[0])} to {_percent(ranks[-1])} of a rank's time" if len(ranks) > 1 else ""
        yield f"{_percent(hot.mpi):>8}  in MPI{spread}"


def _ceiling(hot: HotNests) -> str:
    unread = sum(code.share for code in hot.functions if code.source is None)
    return _bound(hot) + (f" That leaves out {_percent(unread)} in files that were not read." if unread else "")


def _bound(hot: HotNests) -> str:
    if not hot.removable:
        return "No time was seen in a nest that can be tuned."
    whose = " in the busiest rank" if len(hot.mpi_by_rank) > 1 else ""
    gain = hot.most_gain or 1.0
    bound = f"can gain at most {rounded(gain)}x" if gain < 100 else "gains about as much as they do"
    return f"Nests that can be tuned take {_percent(hot.removable)} of the run{whose}, so it {bound}."


def _percent(share: float) -> str:
    return f"{share:.1%}"


def _aligned(rows: Sequence[Sequence[str]], numbers: int = 2) -> list[str]:
    widths = [max(8, *map(len, column)) for column in zip(*rows, strict=True)]

    def cell(column: int, text: str) -> str:
        return text.rjust(widths[column]) if column < numbers else text.ljust(widths[column])

    return ["  ".join(cell(column, text) for column, text in enumerate(row)).rstrip() for row in rows]
