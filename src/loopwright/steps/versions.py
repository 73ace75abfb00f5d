"""Steps that make a version for the cases in which a test passes."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from struct import pack, unpack

from loopwright.analysis.formula import Formula, between, equal, every
from loopwright.analysis.parameters import LIMIT
from loopwright.ir.affine import Affine
from loopwright.ir.build import add, helper, multiply
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Binary, Cast, Const, Element, Expr, Index, Member, Var
from loopwright.ir.stmt import Body
from loopwright.ir.types import ADDRESS, DOUBLE, FLOAT, INDEX, INT, Array, Pointer
from loopwright.ir.walk import Node, children, names_in, rewrite
from loopwright.steps import queries
from loopwright.steps.naming import in_range, one_of, require_model
from loopwright.transform.nest import Nest, Premise
from loopwright.transform.tree import Leaf, map_leaves

MAX_VERSIONS = 16


def specialize(nest: Nest, name: str, value: int | float, up_to: int | None = None) -> Nest:
    """Start a version for when a variable has this value, or lies from it `up_to` another. Later steps shape it.

    for k in 0..n - 1: S   ->   if n == 3: {for k in 0..2: S} else: the nest as it was before this step
    """
    require_model(nest)
    read = (variable for statement in nest.model.statements for variable in _variables(statement.body))
    sums = {accumulator.variable for accumulator in nest.model.accumulators}
    reals = {variable.name: variable for variable in read if variable.type in (FLOAT, DOUBLE) and variable not in sums}
    integers = specialisable(nest)
    one_of(nest, "unchanging number", name, {*integers, *reals})
    if name not in integers:
        if up_to is not None or not math.isfinite(value) or (reals[name].type == FLOAT and abs(value) > 3e38):
            raise nest.refusal(f"{name} is a real number, which is specialised for one finite value")
        if any(premise.value == reals[name] for premise in nest.premises):
            reason = f"this version has a value for {name} already"
            raise Refusal(reason, nest.model.span, "finish it with otherwise() first")
        return _with_premise(nest, _has_value(reals[name], float(value)), f"specialize({name}={value})")
    low = in_range(nest, f"a value of {name}", value, -LIMIT, LIMIT)
    high = low if up_to is None else in_range(nest, f"the last value of {name}", up_to, low, LIMIT)
    values = str(low) if up_to is None else f"{low}..{high}"
    if any(each.name == integers[name] and each.is_flag for each in nest.model.parameters):
        low, high = int(not low <= 0 <= high), int(not low == 0 == high)
    narrow = assuming(branched(nest), between(low, integers[name], high))
    if not narrow.tree:
        raise nest.refusal(f"nothing in the nest can run with {name} = {values}")
    return narrow.noting(f"specialize({name}={values})")


def specialisable(nest: Nest) -> dict[str, str]:
    """The integers and flags that decide its bounds, strides and branches, each with its name in formulas."""
    named = {each.label: each.name for each in nest.model.parameters if each.label}
    return named | {label: size.name for label, size in nest.model.sizes.items()}


def otherwise(nest: Nest) -> Nest:
    """Finish the version that the last `specialize` or `align` started. Later steps shape the one for other cases.

    if n == 3: A   ->   if n == 3: A else: B
    """
    if nest.general is None:
        raise nest.refusal("there is no specialised version to finish")
    finished = replace(nest, earlier=(), general=None)
    return replace(nest.general, earlier=(*nest.earlier, finished))


def align(nest: Nest, array: str, boundary: int | None = None) -> Nest:
    """Start a version for when an array starts on a boundary, by default a vector's, and tell the compiler so.

    a[i]   ->   if a % 32 == 0: assume_aligned(a, 32)[i] else: the nest as it was before this step
    """
    require_model(nest)
    if nest.context.portable:
        raise nest.refusal("standard Fortran has no way to tell the compiler of an alignment")
    one_of(nest, "array", array, queries.arrays(nest))
    size = in_range(nest, "the boundary", nest.context.target.vector_bytes if boundary is None else boundary, 2, 4096)
    if size & (size - 1):
        raise nest.refusal(f"a boundary is a power of two, not {size}")
    elements = (e for statement in nest.model.statements for e in statement.elements if e.array == array)
    start = _start(next(elements).place)
    if start is None:
        raise nest.refusal(f"cannot align {array}: each of its rows has a pointer of its own")
    rest = Binary("%", Cast(start, ADDRESS), Const(size, ADDRESS), ADDRESS)
    meaning = helper("aligned", start, Affine.of(size), result=start.type) if isinstance(start.type, Pointer) else start
    premise = Premise(Binary("==", rest, Const(0, ADDRESS), INT), f"{array} is aligned", start, meaning)
    return _with_premise(nest, premise, f"align({array}={size})")


def with_strides(nest: Nest, values: Mapping[str, int]) -> Nest:
    """The nest for calls in which these parameters, which bound no loop, have these values. Its subscripts say so."""
    known = {name: Affine.of(value) for name, value in values.items()}

    def subscript(index: Expr) -> Expr:
        if isinstance(index, Binary) and index.op in "+*" and index.type == INDEX and names_in(index) & known.keys():
            return (add if index.op == "+" else multiply)(subscript(index.left), subscript(index.right))
        return index.substitute(known) if isinstance(index, Affine) else rewrite(index, rule)

    def rule(node: Node) -> Node | None:
        return Index(rewrite(node.base, rule), subscript(node.index)) if isinstance(node, Index) else None

    statements = tuple(replace(statement, body=rewrite(statement.body, rule)) for statement in nest.model.statements)
    assumed = every([nest.assumed, *(equal(name, value) for name, value in values.items())])
    narrow = replace(nest.remodelled(replace(nest.model, statements=statements)), assumed=assumed)
    return narrow.noting(f"specialize({', '.join(f'{name}={value}' for name, value in values.items())})")


def pinned(nest: Nest, names: Collection[str]) -> Nest:
    """The nest for builds in which the macros among these parameters keep their values."""
    sizes = nest.model.sizes.values()
    return assuming(nest, every(equal(s.name, s.value) for s in sizes if s.name in names and s.value is not None))


def assuming(nest: Nest, condition: Formula) -> Nest:
    def narrowed(leaf: Leaf) -> Leaf:
        return replace(leaf, domain=(leaf.domain & condition).simplified())

    tree = map_leaves(nest.tree, narrowed)
    tree = map_leaves(tree, lambda leaf: leaf if (leaf.domain & nest.known).possible else None)
    return replace(nest, tree=tree, assumed=nest.assumed & condition)


def branched(nest: Nest) -> Nest:
    if len(nest.versions) >= MAX_VERSIONS:
        raise nest.refusal(f"a nest has {MAX_VERSIONS} versions at most")
    return replace(nest, general=replace(nest, earlier=()))


def _with_premise(nest: Nest, premise: Premise, step: str) -> Nest:
    return replace(branched(nest), premises=(*nest.premises, premise)).noting(step)


def _variables(tree: Node | Body) -> Iterator[Var]:
    """Those outside elements, which the nest never changes."""
    for child in children(tree):
        if isinstance(child, Var):
            yield child
        elif not isinstance(child, Element):
            yield from _variables(child)


def _has_value(variable: Var, value: float) -> Premise:
    is_single = variable.type == FLOAT
    constant = Const(unpack("f", pack("f", value))[0] if is_single else value, FLOAT if is_single else DOUBLE)
    # -0.0 passes the test for 0.0, so there the variable stays.
    meaning = constant if constant.value else variable
    return Premise(Binary("==", variable, constant, INT), f"{variable.name} is {value}", variable, meaning)


def _start(place: Expr) -> Var | None:
    if isinstance(place, Var):
        return place if isinstance(place.type, Pointer | Array) else None
    return _start(place.base) if isinstance(place, Index | Member) else None
