"""Steps that turn variables into constants, for the cases in which they have their usual values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from loopwright.analysis.build import specialised
from loopwright.analysis.computed import computed, deciding, label_of
from loopwright.analysis.model import Statement
from loopwright.analysis.parameters import LIMIT
from loopwright.ir.build import all_of, convert
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Binary, Cast, Const, Element, Expr
from loopwright.ir.stmt import Assign, If, While
from loopwright.ir.types import INDEX, INT, Scalar, is_integer
from loopwright.ir.walk import Node, find, names_in, rewrite
from loopwright.steps.attempts import proved
from loopwright.steps.naming import in_range, one_of, require_model
from loopwright.steps.storage import with_private_scalars
from loopwright.steps.versions import branched
from loopwright.transform.lowering.tallies import steered
from loopwright.transform.marking import marked
from loopwright.transform.marks import Hoist
from loopwright.transform.nest import Nest
from loopwright.transform.tree import leaves, loops

MOST_TRIPS = 32


def specialize_for(nest: Nest, values: Mapping[str, int]) -> Nest:
    """Start a version for when these integers and flags all have these values, and analyse it anew.

    for i: y[i] = x[s*i]   ->   if s == 2: {for i: y[i] = x[2*i]} else: the nest as it was

    Unlike `specialize`, it shows later steps the strides that were unknown, and so it comes before them.
    """
    require_model(nest)
    if nest.steps or not nest.model.source:
        raise Refusal("cannot analyse the nest anew: it has been changed", nest.model.span, "do it before other steps")
    keys = {each.label: each.key for each in nest.model.parameters if each.label}
    given = tuple(
        (
            keys[one_of(nest, "unchanging integer", name, keys)],
            in_range(nest, f"a value of {name}", value, -LIMIT, LIMIT),
        )
        for name, value in values.items()
    )
    title = ", ".join(f"{name}={value}" for name, value in values.items())
    if not (model := specialised(nest.model.source, given)).statements:
        raise nest.refusal(f"nothing in the nest can run with {title}")
    return with_private_scalars(branched(nest).restarted(model)).noting(f"specialize({title})")


def specialize_inside(nest: Nest, name: str, value: int) -> Nest:
    """Copy the loops and branches that an integer decides which the nest loads or computes, for one value of it.

    for i: for r: for j < len[i]: S   ->   for i: if len[i] == 3: {for r: for j < 3: S} else: ...

    The test stands as far out as that integer stays the same.
    """
    require_model(nest)
    arrays = computed_integers(nest)
    array = arrays[one_of(nest, "computed integer", name, arrays)]
    constant = Const(in_range(nest, f"a value of {name}", value, -LIMIT, LIMIT), INDEX)
    statements = tuple(_with_copies(each, array, constant) for each in nest.model.statements)
    nest = nest.remodelled(replace(nest.model, statements=statements, reshaped=nest.model.reshaped | {array}))
    for loop in list(_keeping(nest, array)):
        nest = marked(nest, loop, Hoist(branches=True))
    return proved(nest, f"specialize_inside({name}={value})")


def specialize_trips(nest: Nest, steered_trips: Sequence[int | None]) -> Nest:
    """Write out the loops whose bounds the nest loads or computes, for the entries in which they have so many trips.

    for k in first[i]..first[i + 1] - 1: S(k)   ->   if there are 2: {S(k); S(k + 1)} else: the loop

    The list is in the order of the text, with None for a loop that stays as it is.
    """
    require_model(nest)
    found = [(node, span) for node, span in steered(nest.model) if isinstance(node, While)]
    if len(steered_trips) > len(found):
        raise nest.refusal(f"{len(steered_trips)} counts are given for its steered loops, of which it has {len(found)}")
    given = ((span, trips) for (_, span), trips in zip(found, steered_trips, strict=False) if trips is not None)
    counts = {span: in_range(nest, "a trip count", trips, 1, MOST_TRIPS) for span, trips in given}
    relied_on = set[str]()

    def written_out(node: Node) -> Node | None:
        if not (isinstance(node, While) and node.span in counts):
            return None
        relied_on.update(each.array for each in find(node.condition, Element))
        return If(_has_trips(node, counts[node.span]), node.body * counts[node.span], (node,))

    statements = tuple(replace(each, body=rewrite(each.body, written_out)) for each in nest.model.statements)
    nest = nest.remodelled(replace(nest.model, statements=statements, reshaped=nest.model.reshaped | relied_on))
    return proved(nest, f"specialize_trips({', '.join(map(str, counts.values()))})")


def _has_trips(loop: While, trips: int) -> Expr:
    test, changes = loop.condition, [each for each in find(loop.body, Assign) if isinstance(each.target, Element)]
    counter = test.left if isinstance(test, Binary) and test.op in ("<", "<=") else None
    if isinstance(test, Binary) and isinstance(counter, Element) and isinstance(own := counter.type, Scalar):
        step = Assign(counter, Binary("+", counter, Const(1, own), own))
        used = {each.array for each in find(test, Element)}
        steps = [each for each in changes if isinstance(each.target, Element) and each.target.array in used]
        is_counted = is_integer(own) and steps == [step] and loop.body[-1] == step
        is_fixed = all(each.array != counter.array for each in find(test.right, Element))
        if is_counted and is_fixed and not (loop.prelude or any(find(loop.body, While))):
            of = own if own.size == INDEX.size else INDEX
            first = Binary("-", convert(test.right, of), Const(trips - (test.op == "<="), of), of)
            return all_of([test, Binary("==", convert(counter, of), first, INT)])
    raise Refusal("cannot write this loop out: it is no innermost one that counts up by 1 to a fixed end", loop.span)


def computed_integers(nest: Nest) -> dict[str, str]:
    """Their names in the source, and in the model."""
    return {label_of(nest.model, array): array for array in computed(nest.model)}


def _with_copies(statement: Statement, array: str, value: Const) -> Statement:
    def copied(node: Node) -> Node | None:
        element = next((each for each in deciding(statement, node) if each.array == array), None)
        if element is None or not isinstance(node, If | While):
            return None
        special = rewrite(node, lambda part: Cast(value, element.type) if part == element else None)
        return If(Binary("==", Cast(element, INDEX), value, INT), (special,), (node,))

    return replace(statement, body=rewrite(statement.body, copied))


def _keeping(nest: Nest, array: str) -> Iterator[str]:
    """The outermost loops in which what is used of the array stays the same."""
    found = set[str]()
    for loop, around in loops(nest.tree):
        inside = {each.name for each, _ in loops([loop])}
        uses = [(leaf, a) for leaf, _ in leaves([loop]) for a in leaf.statement.accesses if a.element.array == array]
        changes = any(access.written or inside & names_in(leaf.here(access.element)) for leaf, access in uses)
        if uses and not changes and found.isdisjoint(around):
            found.add(loop.name)
            yield loop.name
