"""What a search of parameters found, as rows of a summary and for JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from loopwright.measure.strict import LOOSE
from loopwright.report.units import counted
from loopwright.tuning.parameters.outcome import Comparing, ParameterResult
from loopwright.tuning.parameters.space import described

_MOST_REJECTIONS_SHOWN = 5


def parameter_rows(found: ParameterResult) -> Iterator[tuple[str, str]]:
    yield "defaults", described(found.defaults)
    if found.values != found.defaults:
        yield "best", described(found.values)
        if found.comparing:
            yield "result", _agreement(found.comparing)
            yield from unchecked_rows(found.comparing.skipped)
    for each in found.rejected[:_MOST_REJECTIONS_SHOWN]:
        yield "rejected", f"{described(each.values)}: {each.reason}"
    if (more := len(found.rejected) - _MOST_REJECTIONS_SHOWN) > 0:
        yield "rejected", f"{more} more; --json lists them all"
    if any(each.reason != LOOSE for each in found.rejected) and found.comparing and not found.comparing.check:
        yield "", "if the output may differ, as where it names the values, judge it with --check"


def sameness(streams: Sequence[str], masked: int, reference: str) -> str:
    exception = f", but for {counted(masked, 'line')} that {reference} does not repeat" if masked else ""
    return f"the same in {', '.join(streams)}{exception}"


def unchecked_rows(skipped: Sequence[str]) -> Iterator[tuple[str, str]]:
    if skipped:
        yield "unchecked", f"{', '.join(skipped)}: not the same from run to run, so give a --check that looks into that"


def command_lines(found: ParameterResult) -> Iterator[str]:
    """Where loops were rewritten, the build must put them in, which others tell of."""
    if found.build and found.comparing:
        yield f"Build it with: {found.build}"
    yield f"Run it with: {found.run}"


def parameter_document(found: ParameterResult) -> dict[str, Any]:
    return {
        **{name: getattr(found, name) for name in ("defaults", "values", "speedup", "build", "run")},
        "rejected": list(map(asdict, found.rejected)),
        "comparing": found.comparing and asdict(found.comparing),
    }


def _agreement(comparing: Comparing) -> str:
    if comparing.check:
        return f"it passes {comparing.check}"
    if not comparing.streams:
        return "not checked: there is no repeatable output to compare, and no --check"
    return sameness(comparing.streams, comparing.masked, "the default")
