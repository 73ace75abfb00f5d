"""Versions of a nest for values that are known only at run time, each behind a guard."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from loopwright.analysis.build import specialised
from loopwright.analysis.formula import TRUE
from loopwright.analysis.model import Model, Role, Shape
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Call
from loopwright.ir.stmt import If
from loopwright.ir.walk import Node, walk
from loopwright.recipes.automatic.storage import with_free_storage
from loopwright.recipes.automatic.versions.measured import LEAST_SHARE, Case, usual_cases
from loopwright.recipes.automatic.versions.strided import Shaping, by_strides, run_time_strides
from loopwright.search import Chooser
from loopwright.search.space import guessing
from loopwright.transform.nest import Nest
from loopwright.transform.rewrites.merging import with_components_merged

# For each role: the values on offer, of which 0 is no version, the first of them, and the reason.
_LIKELY = {
    Role.STRIDE: ((0, 1), 1, "windows usually move by one element, and vectors can then load them as they lie"),
    Role.STRIDE_OR_PITCH: ((0, 1), 0, "it may be the step of a window, but may as well be the length of a row"),
    Role.WINDOW: ((0, 2, 3, 5, 7), 0, "with lanes across the results, a window of any length runs about as fast"),
    Role.CHANNELS: ((0, 1, 2, 3, 4), 3, "the commonest number of interleaved channels, too few for a vector"),
    Role.SIDE: ((0, 2, 3, 4, 5, 6, 8), 0, "nothing says how large the square matrices are"),
    Role.ROW: ((0, 2, 3, 4), 3, "a row beside a branch or a root is often a point in space"),
}


def has_versions(nest: Nest) -> bool:
    return bool(run_time_strides(nest)) or any(_shapes(nest)) or _merged(nest) is not None or any(_usual(nest))


def in_versions(nest: Nest, choose: Chooser, shape: Shaping) -> Nest:
    """For a nest that is as written, with free storage."""
    if (merged := _merged(nest)) and choose.flag("merge_components", why="a vector then spans several elements"):
        nest = _afresh(nest, merged, choose, "merge_components")
    if usual := _usual(nest):
        cases = [each for each in usual if choose.flag(f"usual({each.title})", why=f"{each.share:.0%} of the time")]
    else:
        cases = _guessed(nest, choose)
    # A version that seldom runs keeps its first guess and takes no trials.
    rest = guessing() if sum(case.share for case in cases) > 1 - LEAST_SHARE else choose
    general, known = by_strides(nest, rest, shape) if run_time_strides(nest) else shape(nest, rest), []
    for case in cases:
        with suppress(Refusal):
            assert nest.model.source
            model, own = specialised(nest.model.source, case.values), choose.within(case.title if usual else "known")
            version = shape(_afresh(nest, with_components_merged(model), own, f"specialize({case.title})"), own)
            known.append(replace(version, earlier=(), general=None))
    return replace(general, earlier=(*nest.earlier, *known, *general.earlier[len(nest.earlier) :]))


def _usual(nest: Nest) -> list[Case]:
    return usual_cases(nest) if _can_restart(nest) and nest.model.source else []


def _guessed(nest: Nest, choose: Chooser) -> list[Case]:
    """Windows with other strides are taken to be rare."""
    given = {each: value for each in _shapes(nest) if (value := _likely(each, choose))}
    if not (given and nest.model.source):
        return []
    title = ", ".join(f"{each.label}={value}" for each, value in given.items())
    share = float(any(each.role is Role.STRIDE for each in given))
    return [Case(tuple((each.key, value) for each, value in given.items()), title, share)]


def _likely(shape: Shape, choose: Chooser) -> int:
    values, first, why = _LIKELY[shape.role]
    return choose.one_of(f"usual_{shape.label}", values, first=first, why=why)


def _shapes(nest: Nest) -> Iterator[Shape]:
    """Any matrix has rows, so those count only where a short one would let a branch or a root become vector code."""
    if _can_restart(nest):
        deepest = max(len(statement.counters) for statement in nest.model.statements)
        beside = [s for s in nest.model.statements if len(s.counters) == deepest - 1 and not s.keeps_last_value]
        is_branchy = any(_is_awkward(node) for statement in beside for node in walk(statement.body))
        yield from (shape for shape in nest.model.shapes if shape.role is not Role.ROW or is_branchy)


def _is_awkward(node: Node) -> bool:
    """A mere clamp of a result is not."""
    return isinstance(node, If) or (isinstance(node, Call) and "sqrt" in node.function)


def _merged(nest: Nest) -> Model | None:
    """Only under inner loops: where the components' loop is the innermost, compilers do as well."""
    if not (_can_restart(nest) and nest.model.source and any(shape.role is Role.WINDOW for shape in nest.model.shapes)):
        return None
    model = specialised(nest.model.source, ())
    return merged if (merged := with_components_merged(model)) is not model else None


def _can_restart(nest: Nest) -> bool:
    """No earlier step has assumed anything in terms of this model."""
    return nest.assumed == TRUE and not (nest.premises or nest.waived or nest.general)


def _afresh(nest: Nest, model: Model, choose: Chooser, step: str) -> Nest:
    return with_free_storage(replace(nest.restarted(model), steps=(step,)), choose)
