"""The rule for long bodies with branches, helpers and short loops: each lane takes one element."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from loopwright.ir.expr import COMPARISONS, Binary, Call, Element, Select, Var
from loopwright.ir.stmt import Assign, Body, Declare, If, Stmt, While
from loopwright.ir.types import INDEX, INT, Kind, Scalar
from loopwright.ir.walk import Node, children, find, names_in, rewrite, walk
from loopwright.recipes.automatic.reuse import Stride, stride
from loopwright.recipes.automatic.shapes import code_of, working
from loopwright.recipes.automatic.trips import leaf_trips
from loopwright.recipes.automatic.way import Improve, Opening, Way
from loopwright.search import Chooser
from loopwright.steps import unroll_fully
from loopwright.transform.legality import Placed, carries, checked
from loopwright.transform.lowering.vectors.certainty import Sure, is_index, needs_masks
from loopwright.transform.lowering.vectors.functions import exact_function, has_vector_form
from loopwright.transform.lowering.vectors.holding import Holding
from loopwright.transform.lowering.vectors.narrowing import HALF_WORD, in_half_words
from loopwright.transform.marking import marked
from loopwright.transform.marks import Vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.rewrites.scratch import privatize_where_set
from loopwright.transform.tree import Leaf, Loop, band, loops

MAX_NODES = 4000
MAX_SHORT = 8
OPERATIONS_FOR_A_MOVE = 2
NODES_WRITTEN_OUT = 300
# Machines with narrower vectors have no masked loads and stores.
MASKED_BYTES = 32


@dataclass(frozen=True, slots=True)
class _Plan:
    """Lanes run along `lane` in `nest`, once the `short` loops are written out."""

    nest: Nest
    lane: str
    short: tuple[str, ...]
    opening: Opening


def _opening(nest: Nest, name: str) -> Opening | None:
    plan = _plan(nest, name)
    return plan.opening if plan else None


def _take(nest: Nest, name: str, choose: Chooser, _: Improve) -> Nest:
    plan = _plan(nest, name)
    assert plan
    nest = plan.nest
    for short in plan.short:
        nest = unroll_fully(nest, short)
    code, is_narrow = code_of(working(nest, plan.lane)), _fits_half_words(nest, plan.lane)
    most = max(2, nest.context.target.vector_bytes // (HALF_WORD.size if is_narrow else _widest(code)))
    why = "they fill a vector with the widest type that is computed with"
    lanes = choose.one_of("lanes", sorted({max(2, most // 2), most}), first=most, why=why)
    inside = nest.leaves_in(plan.lane)
    streams = (e for e in find(code_of(inside), Element) if not nest.model.arrays[e.array].temporary)
    is_repeated = any(loop.name not in plan.short for loop, _ in loops(nest.loop(plan.lane).body))
    if not is_repeated and all(stride(e, plan.lane) in (Stride.NONE, Stride.UNIT) for e in streams):
        return _along_rows(nest, plan.lane, lanes, code, choose)
    # Held elements would be missed by a second name for their array.
    model = replace(nest.model, reshaped=nest.model.reshaped | {element.array for element in _stored(nest, inside)})
    holding = marked(replace(nest, model=model), plan.lane, Holding(lanes))
    return checked(holding, f"vectorize({plan.lane})", nest.statements_in(plan.lane))


def _along_rows(nest: Nest, lane: str, lanes: int, code: Body, choose: Chooser) -> Nest:
    """Only a small body is worth writing out again, for each end and for each outcome of a fixed test."""
    mark = Vectorize(lanes)
    if sum(1 for _ in walk(code)) <= NODES_WRITTEN_OUT and not any(find(code, While)):
        if nest.context.portable:
            why = "scalar iterations up to an aligned vector pay only in a long row"
            mark = replace(mark, peeled=choose.flag("peel_start", False, why))
        else:
            why = "a scalar end would guess its branches wrongly, and the vectors between the ends are aligned"
            mark = replace(mark, overlapping=choose.flag("overlap_ends", True, why))
    return checked(marked(nest, lane, mark), f"vectorize({lane}{' aligned' * mark.peeled})", nest.statements_in(lane))


def _plan(nest: Nest, name: str) -> _Plan | None:
    """The innermost long loop if its iterations are independent, or else the one around it."""
    if not any(map(_is_costly, walk(code_of(nest.leaves_in(name))))):
        return None
    short = tuple(loop.name for loop, _ in loops([nest.loop(name)]) if _is_short(nest, loop.name))
    long = [loop.name for loop in band(nest.loop(name)) if loop.name not in short]
    for lane in reversed(long[-2:]):
        within = [loop.name for loop, _ in loops(nest.loop(lane).body)]
        repeats = [loop for loop in within if loop not in short]
        if not (opening := _judged(nest, lane, repeats)):
            continue
        free = _with_private_scratch(nest, lane)
        if not carries(free, lane) and all(carries(free, loop) for loop in repeats):
            return _Plan(free, lane, tuple(loop for loop in within if loop in short), opening)
    return None


def _is_short(nest: Nest, name: str) -> bool:
    return all((leaf_trips(nest, leaf, name) or MAX_SHORT + 1) <= MAX_SHORT for leaf, _ in nest.leaves_in(name))


def _is_costly(node: Node) -> bool:
    if isinstance(node, Binary):
        return node.op in ("/", "&&", "||", *COMPARISONS) and not is_index(node.left)
    return isinstance(node, If | Select | While | Call)


def _fits_half_words(nest: Nest, lane: str) -> bool:
    """No value needs more than 16 bits, and no element a mask, for which small types have no instruction."""

    def written_out(nodes: Sequence[Loop | Leaf]) -> Iterator[Stmt]:
        for node in nodes:
            if isinstance(node, Loop):
                count = max(leaf_trips(nest, leaf, node.name) or 1 for leaf, _ in nest.leaves_in(node.name))
                yield from tuple(written_out(node.body)) * count
            elif not node.statement.keeps_last_value:
                yield from node.here(node.statement.body)

    def as_lowered(node: Node) -> Node | None:
        if not isinstance(node, Element):
            return None
        return own.setdefault(node.array, Var(node.array, node.type)) if arrays[node.array].temporary else node.place

    inner = (loop.name for loop, _ in loops(nest.loop(lane).body))
    if nest.context.portable or not all(_is_short(nest, name) for name in inner):
        return False
    arrays, own = nest.model.arrays, dict[str, Var]()
    elements = [e for e in find(code_of(working(nest, lane)), Element) if not arrays[e.array].temporary]
    if any(stride(e, lane) not in (Stride.NONE, Stride.UNIT) or _bytes(e) > HALF_WORD.size for e in elements):
        return False
    body = rewrite(tuple(written_out(nest.loop(lane).body)), as_lowered)
    sure = Sure.of(body)
    return (
        all(map(sure.may_read, (element.place for element in elements if lane in names_in(element))))
        and all(isinstance(a.target, Var) or a.target in sure.written for a in find(body, Assign))
        and in_half_words((*map(Declare, own.values()), *body)) is not None
    )


def _bytes(element: Element) -> int:
    return element.type.size if isinstance(element.type, Scalar) else INDEX.size


def _judged(nest: Nest, lane: str, repeats: Sequence[str]) -> Opening | None:
    """`repeats` are the long loops inside, which all lanes would have to take together."""
    inside = working(nest, lane)
    depth = max((len(set(path) & set(repeats)) for _, path in inside), default=0)
    busy = [(leaf, path) for leaf, path in inside if len(set(path) & set(repeats)) == depth]
    code, portable = code_of(busy), nest.context.portable
    streams = [e for e in find(code, Element) if not nest.model.arrays[e.array].temporary and lane in names_in(e)]
    if sum(1 for _ in walk(code)) > MAX_NODES or not all(has_vector_form(e.type) for e in _stored(nest, busy)):
        return None
    bounds = (
        c.value.names for leaf, _ in inside for p in leaf.domain.pieces for c in p if len(leaf.domain.pieces) == 1
    )
    if any(lane in names and not names.isdisjoint(repeats) for names in bounds):
        return None
    if any(stride(e, lane) is not Stride.UNIT and not names_in(e).isdisjoint(repeats) for e in streams):
        return None
    indirect = [e for e in streams if None in e.subscripts or any(find(e.place, Element))]
    if indirect and any(find(code, While)):
        return None
    calls = [exact_function(call, portable) for call in find(code, Call) if lane in names_in(call)]
    branches = any(isinstance(node, If | Select) for node in walk(code))
    if None in calls:
        return Opening(False, "each lane would still call a function of the maths library by itself")
    if portable and nest.context.target.vector_bytes < MASKED_BYTES and (branches or any(find(code, While))):
        return Opening(False, "with vectors this narrow, Fortran's masks cost more than its branches")
    if repeats:
        is_heavy = bool(calls) or branches or any(_divides(node) for node in find(code, Binary))
        return (
            Opening(True, f"the sums along {repeats[0]} keep their order if each lane has its own")
            if is_heavy
            else None
        )
    if any(stride(e, lane) is Stride.LONG and e not in indirect and len(e.subscripts) > 1 for e in streams):
        return None
    if _is_mostly_scattered(code, [e for e in streams if e not in indirect], lane):
        return Opening(False, "the branch does little but move elements that lie apart, which masks make dearer")
    if any(find(code, While)):
        return Opening(True, "iterations that take different numbers of steps can take them side by side")
    if _fits_half_words(nest, lane):
        return Opening(True, "every value fits 16 bits, and compilers would compare them in 32")
    if needs_masks(code):
        return Opening(True, "compilers leave a loop scalar if a branch guards real arithmetic")
    if not portable and not set(calls) <= {"abs", "copysign"}:
        return Opening(True, "compilers leave a loop scalar if it calls sqrt, floor, fmin or fmax")
    return Opening(False, "compilers vectorise branches like these themselves") if branches else None


def _is_mostly_scattered(code: Body, streams: Sequence[Element], lane: str) -> bool:
    """Gathering and scattering what only a branch uses would cost more than all the arithmetic."""
    if any(isinstance(node, While | Call) or (isinstance(node, Binary) and _divides(node)) for node in walk(code)):
        return False
    sure = Sure.of(rewrite(code, lambda node: node.place if isinstance(node, Element) else None))
    apart = {e for e in streams if stride(e, lane) is not Stride.UNIT and not sure.may_read(e.place)}
    return bool(apart) and OPERATIONS_FOR_A_MOVE * len(apart) >= sum(map(_is_real, find(code, Binary)))


def _divides(operation: Binary) -> bool:
    return operation.op == "/" and _is_real(operation)


def _is_real(operation: Binary) -> bool:
    return isinstance(operation.type, Scalar) and operation.type.kind is Kind.REAL


def _stored(nest: Nest, inside: Sequence[Placed]) -> Iterator[Element]:
    """The elements of the user's arrays that are written."""
    written = (access.element for leaf, _ in inside for access in leaf.statement.accesses if access.written)
    return (element for element in written if element.subscripts and not nest.model.arrays[element.array].temporary)


def _with_private_scratch(nest: Nest, lane: str) -> Nest:
    accesses = (access for leaf, _ in nest.leaves_in(lane) for access in leaf.statement.accesses)
    for array in dict.fromkeys(
        a.element.array for a in accesses if a.written and not (a.certain or a.element.subscripts)
    ):
        if (model := privatize_where_set(nest.model, array)) is not nest.model:
            nest = nest.remodelled(model)
    return nest


def _widest(tree: Node | Body) -> int:
    """The bytes of the largest type outside subscripts, and at least those of an `int`."""
    inner = max([INT.size, *map(_widest, () if isinstance(tree, Element) else children(tree))])
    if isinstance(tree, tuple | Stmt) or not isinstance(tree.type, Scalar):
        return inner
    return max(inner, tree.type.size) if has_vector_form(tree.type) and not is_index(tree) else inner


ELEMENTS = Way("across_elements", _opening, _take)
