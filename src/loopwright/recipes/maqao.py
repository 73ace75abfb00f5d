"""The recipe that ASSIST's directives make for a region. Each is carried out by a step, and so is checked."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from loopwright import steps
from loopwright.analysis.formula import equal
from loopwright.analysis.model import Model
from loopwright.analysis.parameters import LIMIT
from loopwright.ir.errors import Refusal
from loopwright.recipes.python import PythonRecipe
from loopwright.recipes.recipe import Recipe
from loopwright.search import Chooser
from loopwright.source.maqao import Condition, Request
from loopwright.steps.short import extent_of
from loopwright.steps.values import computed_integers
from loopwright.steps.versions import assuming, specialisable
from loopwright.transform.nest import Nest
from loopwright.transform.tree import loops

_TILE = 8


def recipe_of(requests: Sequence[Request]) -> Recipe:
    return PythonRecipe(partial(_directed, requests))


def loop_of(request: Request, model: Model) -> str | None:
    """The counter of the loop that it stands above, or for a loop that is not modelled, nothing."""
    places = ((name, span) for name, span in model.loops.items() if span.path == request.span.path)
    return next((name for name, span in places if span.line == request.line), None)


def _directed(requests: Sequence[Request], nest: Nest, _: Chooser) -> Nest:
    """A function's copy drops the plain directives on its loops, and a loop's copy keeps them."""
    own = [each for each in requests if each.heading is not None or loop_of(each, nest.model)]
    plain = [each for each in own if not (each.conditions or each.tag)]
    inner = [each for each in own if _is_on_computed_value(each, nest)]
    for request in (each for each in own if each.conditions and each not in inner):
        known = [each for each in request.conditions if request.heading is None or each.variable in specialisable(nest)]
        name = "_".join(each.tag for each in request.conditions)
        inside = [each for each in own if (each.tag in name if each.tag else each in plain and request.heading is None)]
        if known:
            special = _blamed(request, partial(_specialised, nest, known))
            nest = steps.otherwise(_carried_out(special, [each for each in inside if not each.conditions]))
    for request in inner:
        (condition,) = request.conditions
        assert condition.low is not None
        nest = _blamed(request, partial(steps.specialize_inside, nest, condition.variable, condition.low))
    return _carried_out(nest, plain)


def _is_on_computed_value(request: Request, nest: Nest) -> bool:
    if len(request.conditions) != 1 or (condition := request.conditions[0]).variable in specialisable(nest):
        return False
    return condition.low == condition.high and condition.variable in computed_integers(nest)


def _specialised(nest: Nest, conditions: Sequence[Condition]) -> Nest:
    """One version, in which all of them hold."""
    special = nest
    for each in conditions:
        low, high = -LIMIT if each.low is None else each.low, LIMIT if each.high is None else each.high
        special = steps.specialize(replace(special, general=None), each.variable, low, None if low == high else high)
    step = f"specialize({', '.join(each.text for each in conditions)})"
    return replace(special, general=replace(nest, earlier=()), steps=(*nest.steps, step))


def _carried_out(nest: Nest, requests: Sequence[Request]) -> Nest:
    """A loop that a version has dropped needs nothing."""
    for request in requests:
        if (name := loop_of(request, nest.model)) in {loop.name for loop, _ in loops(nest.tree)}:
            nest = _blamed(request, partial(_STEPS[request.keyword], nest, name, request.number))
    return nest


def _blamed(request: Request, step: Callable[[], Nest]) -> Nest:
    try:
        return step()
    except Refusal as refusal:
        raise Refusal(f"{request.keyword}: {refusal.reason}", request.span, refusal.way_out) from refusal


def _unrolled_fully(nest: Nest, name: str, trips: int | None) -> Nest:
    """A trip count that is only asserted is tested as the program runs."""
    if trips is not None:
        length = extent_of(nest, name)[1]
        if length.names & set(nest.around(name)) or not (equal(length, trips) & nest.known).possible:
            raise nest.refusal(f"the loop {name} does not always have {trips} iterations")
        nest = assuming(nest, equal(length, trips))
    return steps.unroll_fully(nest, name)


def _interchanged(nest: Nest, name: str, depth: int | None) -> Nest:
    band, depth = steps.band(nest, name), 2 if depth is None else depth
    if not 2 <= depth <= len(band):
        raise nest.refusal(f"there is no loop at depth {depth}, where {name} is at depth 1")
    return steps.interchange(nest, name, band[depth - 1])


def _tiled(nest: Nest, name: str, size: int | None) -> Nest:
    band = steps.band(nest, name)
    return steps.tile(nest, band, [_TILE if size is None else size] * len(band))


def _tiled_inside(nest: Nest, name: str, size: int | None) -> Nest:
    *outer, inner = steps.band(nest, name)
    strips = steps.strip_mine(nest, inner, _TILE if size is None else size)
    return steps.permute(strips, [strips.around(inner)[-1], *outer]) if outer else strips


_STEPS: dict[str, Callable[..., Nest]] = {
    "UNROLL": steps.unroll,
    "UNROLL_AND_JAM": steps.unroll_and_jam,
    "FULLUNROLL": _unrolled_fully,
    "INTERCHANGE": _interchanged,
    "TILE": _tiled,
    "TILE_INNER": _tiled_inside,
    "STRIP_MINING": steps.strip_mine,
    "STRIP_MINIG": steps.strip_mine,
    "SHORTVEC": steps.vectorize_short,
    "GENSHORTVEC": steps.vectorize_short,
}
