"""A decision tree as rows of a summary, and for JSON."""

from collections.abc import Iterator
from typing import Any

from loopwright.learn.tree import outline, to_json
from loopwright.report.timing import interval_document
from loopwright.report.units import counted, rounded
from loopwright.tuning.results import Dispatch


def dispatch_rows(dispatch: Dispatch) -> Iterator[tuple[str, str]]:
    gain = dispatch.comparison and f"{rounded(dispatch.comparison.gain)}x"
    if dispatch.reason or dispatch.tree is None:
        yield "dispatch", f"no decision tree: {dispatch.reason}" + (f" ({gain})" if gain else "")
        if dispatch.single:
            yield "written", dispatch.single
        return
    facts = [f"{gain} the best single variant", f"from {counted(dispatch.cases, 'case')}"]
    facts += [f"its thresholds gain {rounded(dispatch.held_out)}x on held-out ones"] if dispatch.held_out else []
    yield "dispatch", "\n".join(["; ".join(facts), *outline(dispatch.tree, dispatch.versions)])


def dispatch_document(dispatch: Dispatch) -> dict[str, Any]:
    comparison = dispatch.comparison
    return {
        "won": not dispatch.reason,
        "reason": dispatch.reason or None,
        "tree": None if dispatch.tree is None else to_json(dispatch.tree),
        "versions": dispatch.versions,
        "cases": dispatch.cases,
        "trials": dispatch.trials,
        "held_out_speedup": dispatch.held_out,
        "speedup": comparison and comparison.gain,
        **(interval_document(comparison) if comparison else {"interval": None, "confidence": None}),
    }
