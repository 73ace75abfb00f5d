"""The step that tells the compiler what a run has shown. It cannot change the answer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from loopwright.ir.errors import Span
from loopwright.ir.stmt import If, While
from loopwright.ir.walk import Node, map_children
from loopwright.steps.naming import name_of, require_model
from loopwright.transform.lowering.tallies import steered
from loopwright.transform.marking import marked
from loopwright.transform.marks import UsualTrips
from loopwright.transform.nest import Nest


def hint(
    nest: Nest,
    trips: Mapping[str, float] | None = None,
    steered_trips: Sequence[float | None] = (),
    taken: Sequence[float | None] = (),
) -> Nest:
    """Give the mean `trips` of counted loops and of those that data steers, and how often each branch is `taken`.

    for k: if x[k] < 0: S   ->   for k, about 4 times: if x[k] < 0, in 1% of its tests: S

    The last two lists are in the order of the text, with None where nothing is known.
    """
    require_model(nest)
    for loop, mean in (trips or {}).items():
        nest = marked(nest, name_of(nest, loop), UsualTrips(_figure(nest, "a trip count", mean, math.inf)))
    changes: dict[tuple[type, Span], dict[str, Any]] = {}
    kinds = (While, "steered loops", "trips", steered_trips, math.inf), (If, "branches", "taken", taken, 1)
    for kind, title, field, figures, most in kinds:
        spans = [span for node, span in steered(nest.model) if isinstance(node, kind)]
        if len(figures) > len(spans):
            raise nest.refusal(f"{len(figures)} figures are given for its {title}, of which it has {len(spans)}")
        known = ((span, figure) for span, figure in zip(spans, figures, strict=False) if figure is not None)
        changes |= {(kind, span): {field: _figure(nest, f"a figure for {title}", each, most)} for span, each in known}

    def hinted(node: Node) -> Node:
        node = map_children(node, hinted)
        own = changes.get((type(node), node.span)) if isinstance(node, While | If) and node.span else None
        return replace(node, **own) if own else node

    statements = tuple(replace(each, body=map_children(each.body, hinted)) for each in nest.model.statements)
    return nest.remodelled(replace(nest.model, statements=statements)).noting("hint")


def _figure(nest: Nest, what: str, value: object, most: float) -> float:
    if not (isinstance(value, int | float) and math.isfinite(value) and 0 <= value <= most):
        limits = "from 0" if most == math.inf else f"from 0 to {most}"
        raise nest.refusal(f"{what} must be a number {limits}, not {value!r}")
    return float(value)
