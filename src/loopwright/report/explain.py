"""What `loopwright explain` shows: loops, dependences, strides, guards, and what is refused."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from loopwright.analysis.dependences import dependences, describe_element
from loopwright.recipes.automatic.reuse import run_time_stride, stride
from loopwright.recipes.automatic.trips import is_short
from loopwright.report.refusals import refusal_document
from loopwright.search import Invalid, first_guess
from loopwright.transform.legality import carries
from loopwright.transform.lowering.variant import guards
from loopwright.transform.nest import Nest
from loopwright.transform.tree import loops
from loopwright.tuning.plan import Plan

Json = dict[str, Any]
_STRIDES = {
    "NONE": "invariant",
    "UNIT": "contiguous",
    "SHORT": "short stride",
    "LONG": "long stride",
    "RUN_TIME": "run-time stride",
}
MAX_LISTED = 40


def explanation(plans: Sequence[Plan]) -> list[Json]:
    return [_region(plan) for plan in plans]


def _region(plan: Plan) -> Json:
    try:
        rewrite, trace = first_guess(plan.space)
        guesses = rewrite.nests
        choices = [{**made, "why": choice.offer.why} for made, choice in zip(trace.to_json(), trace, strict=True)]
    except Invalid:
        guesses, choices = plan.nests, []
    return {
        "region": plan.region.name,
        "file": plan.region.span.path,
        "line": plan.region.span.line,
        "nests": [_nest(nest, guess) for nest, guess in zip(plan.nests, guesses, strict=True)],
        "build_conditions": list(plan.region.conditions),
        "choices": choices,
        "refusals": [refusal_document(refusal) for refusal in plan.refusals],
    }


def _nest(nest: Nest, guess: Nest) -> Json:
    model = nest.model
    found = (
        f"line {d.source.span.line} to {d.sink.span.line}: {d.describe(model.assumed)}"
        for d in dependences(model.statements)
        if (d.pairs & model.assumed).possible
    )
    return {
        "line": model.span.line,
        "loops": [_loop(nest, loop.name, len(around)) for loop, around in loops(nest.tree)],
        "dependences": list(dict.fromkeys(found)),
        "guards": list(
            dict.fromkeys(g.purpose for each in guess.versions or [guess] for g in guards(each) if g.purpose)
        ),
        "relied_on": list(model.relied_on),
        "kept_in_order": [refusal_document(note) for note in model.kept],
        "first_guess": guess.story,
    }


def _loop(nest: Nest, name: str, depth: int) -> Json:
    elements = dict.fromkeys(element for leaf, _ in nest.leaves_in(name) for element in leaf.statement.elements)
    return {
        "name": name,
        "line": nest.model.loops[name].line,
        "depth": depth,
        "carries_dependence": carries(nest, name),
        "short": is_short(nest, name),
        "strides": {
            describe_element(e): _STRIDES["RUN_TIME" if run_time_stride(nest, e, name) else stride(e, name).name]
            for e in elements
            if not nest.model.arrays[e.array].temporary
        },
    }


def explanation_text(plans: Sequence[Plan]) -> str:
    return "\n\n".join("\n".join(_lines(region)) for region in explanation(plans))


def _lines(region: Json) -> Iterator[str]:
    yield f"{region['file']}:{region['line']}  {region['region']}"
    for nest in region["nests"]:
        yield f"  nest at line {nest['line']}"
        for loop in nest["loops"]:
            order = "carries a dependence" if loop["carries_dependence"] else "iterations are independent"
            order += "; short, says the marker" if loop["short"] else ""
            yield f"    {'  ' * loop['depth']}loop {loop['name']} (line {loop['line']}): {order}"
            kinds = {kind: [e for e, k in loop["strides"].items() if k == kind] for kind in _STRIDES.values()}
            yield from (
                f"    {'  ' * loop['depth']}    {kind}: {', '.join(found)}" for kind, found in kinds.items() if found
            )
        yield from _listed("dependences", nest["dependences"], "none")
        yield from _listed("the original runs unless", nest["guards"], "")
        yield from _listed("relied on, without a test", nest["relied_on"], "")
        yield from _listed("kept in order", [_refusal_text(note) for note in nest["kept_in_order"]], "")
        yield f"    first guess: {', '.join(nest['first_guess']) or 'leave it as it is'}"
    if region["choices"]:
        yield "  choices of the first guess:"
        yield from (f"    {_choice_text(choice)}" for choice in region["choices"])
    if region["build_conditions"]:
        yield f"  variants hold in builds where: {' and '.join(region['build_conditions'])}"
    yield from (f"  refused: {_refusal_text(refusal)}" for refusal in region["refusals"])


def _listed(title: str, items: Sequence[str], instead: str) -> Iterator[str]:
    if items or instead:
        yield f"    {title}:{'' if items else ' ' + instead}"
    yield from (f"      {item}" for item in items[:MAX_LISTED])
    if len(items) > MAX_LISTED:
        yield f"      and {len(items) - MAX_LISTED} more, which --json lists"


def _choice_text(choice: Json) -> str:
    value = choice["value"] if isinstance(choice["value"], str) else json.dumps(choice["value"])
    return f"{choice['name']} = {value}{': ' + choice['why'] if choice['why'] else ''}"


def _refusal_text(refusal: Json) -> str:
    way_out = f" (way out: {refusal['way_out']})" if refusal["way_out"] else ""
    return f"{refusal['file']}:{refusal['line']}: {refusal['reason']}{way_out}"
