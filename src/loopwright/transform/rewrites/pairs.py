"""Taking two terms of an integer sum at once, where its factors have 16 bits or fewer. Such sums are exact."""

from __future__ import annotations

from dataclasses import dataclass, replace

from loopwright.analysis.bounds import scan
from loopwright.analysis.formula import equal
from loopwright.analysis.model import Statement, written_arrays
from loopwright.ir.affine import Affine
from loopwright.ir.build import compare, convert, helper
from loopwright.ir.expr import Binary, Cast, Const, Element, Expr, Select
from loopwright.ir.stmt import Assign
from loopwright.ir.types import INT, Kind, Scalar, integer, is_integer
from loopwright.ir.walk import names_in, substitute
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import recounted
from loopwright.transform.tree import Leaf, leaves

_WORD = integer(4, Kind.UNSIGNED)


@dataclass(frozen=True, slots=True)
class Products:
    """`result` gains the product of the `factors` in each iteration of the statement's innermost loop."""

    result: Element
    factors: tuple[Element, Element]
    first: Affine
    last: Affine


def narrow_products(nest: Nest, leaf: Leaf, loop: str) -> Products | None:
    """If `loop` is the statement's own innermost one, holds nothing else, and is as long for every result."""
    statement = leaf.statement
    if not statement.counters or statement.hidden or nest.loop(loop).body != (leaf,):
        return None
    match statement.assignment:
        case Assign(target=Element() as result, value=Binary(op="+", left=old, right=Binary(op="*") as product)):
            x, y = _narrow(product.left), _narrow(product.right)
        case _:
            return None
    counter = statement.counters[-1]
    written = written_arrays(nest.model.statements)
    if not x or not y or old != result or {result.type, product.type} != {INT} or counter in names_in(result):
        return None
    if not written.isdisjoint([x.array, y.array]) or leaf.counters[-1] != Affine.of(loop):
        return None
    if not (statement.is_exact(x) and statement.is_exact(y) and len(statement.elements) == 3):
        return None
    values, holds = scan(statement.domain, counter)
    if not isinstance(values.first, Affine) or not isinstance(values.last, Affine):
        return None
    is_whole = (leaf.domain.exists([loop]) & holds.substitute(leaf.binding)).implies(leaf.domain)
    is_fixed = (values.first.names | values.last.names).isdisjoint(statement.counters)
    is_only = sum(other.statement is statement for other, _ in leaves(nest.tree)) == 1
    return Products(result, (x, y), values.first, values.last) if is_whole and is_fixed and is_only else None


def in_pairs(nest: Nest, statement: Statement, loop: str, products: Products) -> tuple[Nest, Statement]:
    """The loop takes every other iteration, and the new statement does the work of two. An odd last term pairs with 0.

    for k: s += x[k] * y[k]   ->   for k: s += pair_products(x[2*k] | x[2*k+1] << 16, y[2*k] | y[2*k+1] << 16)
    """
    counter = statement.counters[-1]
    following = Affine.of(counter) + 1

    def both(factor: Element) -> Element:
        """It counts as an element, so that it is what gets packed."""
        low = Binary("&", Cast(factor.place, _WORD), Const(0xFFFF, _WORD), _WORD)
        high = Binary("<<", Cast(substitute(factor.place, {counter: following}), _WORD), Const(16, _WORD), _WORD)
        return replace(
            factor, place=Select(compare(following, "<=", products.last), Binary("|", low, high, _WORD), low)
        )

    terms = helper("pair_products", *map(both, products.factors), result=_WORD)
    total = convert(Binary("+", Cast(products.result, _WORD), terms, _WORD), INT)
    leading = equal(counter, products.first + Affine.of("_pair") * 2).exists(["_pair"])
    paired = replace(statement, domain=statement.domain & leading, body=(Assign(products.result, total),))
    model = replace(
        nest.model,
        statements=tuple(paired if each is statement else each for each in nest.model.statements),
        reshaped=nest.model.reshaped | {factor.array for factor in products.factors},
    )
    return recounted(nest.remodelled(model), loop, products.first + Affine.of(loop) * 2).noting(f"pair({loop})"), paired


def _narrow(value: Expr) -> Element | None:
    """The element, if this is one that was widened from what fits in 16 signed bits."""
    while isinstance(value, Cast) and value.type == INT:
        value = value.operand
    if not isinstance(value, Element) or not isinstance(of := value.type, Scalar) or not is_integer(of):
        return None
    return value if of.limits[0] >= -(1 << 15) and of.limits[1] < 1 << 15 else None
