"""How far a gain can be trusted, how it was timed, and what it costs in other metrics."""

from collections.abc import Iterator, Sequence
from typing import Any

from loopwright.measure.confirm import CONFIDENCE, Comparison
from loopwright.measure.metric import TIME
from loopwright.measure.timing import Circumstances
from loopwright.measure.tradeoffs import TradeOff
from loopwright.report.layout import columns
from loopwright.report.units import cost, counted, rounded
from loopwright.tuning.results import Basis


def interval_rows(comparison: Comparison) -> Iterator[tuple[str, str]]:
    if comparison.interval:
        low, high = map(rounded, comparison.interval)
        yield (
            "interval",
            f"{low}x to {high}x with {CONFIDENCE:.0%} confidence, from {len(comparison.new)} pairs of runs",
        )


def interval_document(comparison: Comparison) -> dict[str, Any]:
    return {"interval": comparison.interval, "confidence": CONFIDENCE}


def trade_off_rows(front: Sequence[TradeOff]) -> Iterator[tuple[str, str]]:
    if not front:
        return
    table = [[*front[0].values, ""]]
    for each in front:
        shown = (
            cost(value, Basis.REGION if name == TIME.name else Basis.METRIC) for name, value in each.values.items()
        )
        table.append([*shown, each.recipe])
    yield "trade-offs", "\n".join(columns(table, "   "))


def trade_offs_document(front: Sequence[TradeOff]) -> list[dict[str, Any]]:
    return [
        {"recipe": each.recipe, "choices": None if each.trace is None else each.trace.as_dict(), "values": each.values}
        for each in front
    ]


def timing_lines(timing: Circumstances | None) -> Iterator[str]:
    if not timing:
        return
    place = f"pinned to {counted(timing.cores, 'core')}" if timing.cores else f"not pinned ({timing.unpinned})"
    copies = f", {timing.options.copies} copies at once" if timing.options.copies > 1 else ""
    yield f"Timed with {timing.options.cache} caches{copies}, {place}."
    if timing.no_counters:
        yield f"No hardware counters: {timing.no_counters}."
    if timing.load:
        taken = f"other processes took {timing.load:.0%} of its cores"
        yield f"Warning: the machine is busy: {taken}, so a small gain may be missed."


def timing_document(timing: Circumstances | None) -> dict[str, Any] | None:
    if not timing:
        return None
    return {
        "cache": timing.options.cache,
        "copies": timing.options.copies,
        "pinned_cores": timing.cores,
        "not_pinned": timing.unpinned,
        "busy": timing.load,
        "counters": timing.counters,
        "no_hardware_counters": timing.no_counters,
    }
