"""From the statements of a nest to its model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from loopwright.analysis.bounded import BoundedLayout, is_bounded
from loopwright.analysis.cells import with_cells
from loopwright.analysis.dependences import dependences_between
from loopwright.analysis.extract import Extraction
from loopwright.analysis.finals import final_values
from loopwright.analysis.flags import with_flags_off
from loopwright.analysis.formula import limited_effort
from loopwright.analysis.layout import Layout
from loopwright.analysis.local import local_subscripts
from loopwright.analysis.model import Guard, Model, Source, Statement, Storage
from loopwright.analysis.overlap import guards_in_order, is_private, overlap_guards, relied_on
from loopwright.analysis.parameters import Point, fall_back_unless, split_at_exits
from loopwright.analysis.places import Reference
from loopwright.analysis.shapes import shapes
from loopwright.analysis.strides import as_grid
from loopwright.analysis.swaps import without_swaps
from loopwright.analysis.values import Values
from loopwright.analysis.variables import Variables
from loopwright.analysis.watching import watch
from loopwright.ir.affine import Affine
from loopwright.ir.build import NO, ZERO, all_of, compare
from loopwright.ir.errors import Refusal, Span
from loopwright.ir.expr import Element, Expr, Symbol, Var
from loopwright.ir.names import fresh
from loopwright.ir.region import Distinct
from loopwright.ir.stmt import Assign, Body, While
from loopwright.ir.types import INDEX, Scalar
from loopwright.ir.walk import Node, Tree, children, find, rewrite

MAX_DEPTH = 16
MAX_ASSIGNMENTS = 1000
MAX_ACCESS_PAIRS = 50_000


def build_model(body: Body, span: Span, wrapping: bool = False, distinct: Distinct = ()) -> Model:
    """Raises `Refusal` if the nest cannot be described exactly."""
    if _depth(body) > MAX_DEPTH:
        raise Refusal(f"the nest is more than {MAX_DEPTH} loops deep", span)
    if sum(1 for _ in find(body, Assign)) > MAX_ASSIGNMENTS:
        raise Refusal(f"the nest has more than {MAX_ASSIGNMENTS} assignments", span)
    return specialised(Source(with_flags_off(body), span, wrapping, distinct), ())


@lru_cache(maxsize=32)
def specialised(source: Source, given: tuple[tuple[str, int], ...]) -> Model:
    """The model for the calls in which the shapes with these keys have these values."""
    span = source.span
    unswapped, before, after = without_swaps(source.body)
    body, cells = with_cells(unswapped)
    variables = Variables(body, cells)
    with limited_effort(span):
        while True:
            variables.withdrawn = False
            found = Extraction(Values(variables, source.wrapping, span, dict(given)))
            try:
                found.run(body, Point())
                _withdraw_stale_loads(found)
            except Refusal as refusal:
                if not variables.withdrawn:
                    refusal.span = refusal.span or found.values.span
                    raise
            if not variables.withdrawn:
                model = _assemble(found, body, span, source.distinct)
                return replace(model, source=source, finals=(*before, *model.finals, *after))


def _spelled(reference: Reference) -> str:
    place = reference.place
    return "_".join([next(find(place.root, Var)).name, *filter(None, place.shape)]).replace("_elements()", "")


def _depth(tree: Node | Body) -> int:
    inner = (child for child in children(tree) if hasattr(child, "body") or hasattr(child, "otherwise"))
    return isinstance(tree, While) + max(map(_depth, inner), default=0)


def _written(found: Extraction) -> list[Reference]:
    targets = (a.target for statement in found.statements for a in find(statement.body, Assign))
    return [found.values.reference_of(target) for target in targets if isinstance(target, Element)]


def _withdraw_stale_loads(found: Extraction) -> None:
    """A load is moved, to before the nest or to where an index is used, only if the nest never writes its array."""
    values = found.values
    written = {reference.key for reference in _written(found)}
    for reference, place in values.hoisted:
        if reference.key in written:
            values.variables.reload(place)
    for variable, element in found.forwarded:
        if values.reference_of(element).key in written:
            values.variables.give_up(variable)


def _assemble(found: Extraction, body: Body, span: Span, distinct: Distinct) -> Model:
    values, parameters = found.values, found.values.parameters
    live = [s for s in found.statements if (s.domain & parameters.assumed).possible]
    if not found.statements:
        raise Refusal("the loops here do no work on memory", span)
    if not live:
        raise Refusal("no statement of the nest can run without an index wrapping around or a loop being endless", span)
    found.statements = live
    layouts, temporaries = _group(found)
    elements: dict[Reference, _Resolved] = {
        reference: (name, local_subscripts(values, reference, found.scopes))
        for name, references in temporaries.items()
        for reference in references
    }
    for layout in layouts:
        elements |= {r: (layout.name, s) for r, s in zip(layout.references, layout.subscripts, strict=True)}
    statements = tuple(_resolve(values, statement, elements) for statement in live)
    checks = tuple(_resolve(values, check, elements) for check in found.checks)
    _refuse_past_limit(statements, span)
    checks = _look_ahead(statements, checks, frozenset(temporaries))

    hoisted = {layout.name for layout in layouts if any(r.key == layout.key for r, _ in values.hoisted)}
    hoisted |= {array for check in checks for array in check.arrays}
    hoisted |= {elements[values.reference_of(element)][0] for _, element in found.forwarded}
    in_range = tuple(_no_wrapping(values))
    tests = [Guard(code) for layout in layouts for code in layout.survey()]
    for layout in layouts:
        if layout.written:
            tests += fall_back_unless(
                all_of([layout.ascending(), layout.one_to_one()]), f"subscripts of {layout.name} stay in their rows"
            )
    spans, overlaps = overlap_guards(layouts, hoisted, values.names, distinct, live)
    written = [layout for layout in layouts if layout.written]
    counters = {elements[reference][0] for reference in _reachable_counters(found)}
    has_rows = layouts and any(statement.has_loop for statement in statements)
    in_order = guards_in_order(layouts, hoisted | counters, values.names, distinct, live) if has_rows else None
    reachable = [layout for layout in written if not is_private(layout)]
    watched = tuple(code for layout in reachable for code in (*layout.survey(), *watch(layout, layouts, live)))
    arrays = {
        name: Storage(_type_of(uses[0]), temporary=True, label=_spelled(uses[0])) for name, uses in temporaries.items()
    }
    for layout in layouts:
        root = layout.place.root
        arrays[layout.name] = Storage(
            _type_of(layout.references[0]), per_thread=isinstance(root, Var) and root.per_thread
        )
    early, late = split_at_exits(
        parameters.guards, found.guards_before_checks if checks else len(parameters.guards), checks
    )
    return Model(
        span=span,
        statements=statements,
        arrays=arrays,
        loops=found.loops,
        names=frozenset(values.names.taken),
        early=tuple(early),
        checks=checks,
        late=(*late, *in_range),
        memory=(*tests, *spans),
        symbols=tuple(dict.fromkeys(symbol for symbol in find(body, Symbol) if symbol.text.isidentifier())),
        overlaps=tuple(overlaps),
        assumed=parameters.facts,
        finals=final_values(found.updates, values),
        watch=watched,
        watch_tests=tuple(code for layout in reachable for code in _extent_tests(layout)),
        results=tuple(root for layout in written if is_private(layout) and isinstance(root := layout.place.root, Var)),
        kept=tuple(found.kept),
        sizes=parameters.sizes,
        parameters=parameters.at_run_time,
        counted_by=found.counted_by,
        variables=found.counted_values,
        relied_on=relied_on(layouts, distinct),
        moved=frozenset(hoisted | counters),
        in_order=in_order,
        shapes=shapes(values, statements, _references(layouts), _references(written)),
    )


def _extent_tests(layout: Layout) -> Body:
    return *layout.survey(), *(guard.code for guard in fall_back_unless(layout.has_extent(), "no stride is negative"))


def _references(layouts: Sequence[Layout]) -> list[Reference]:
    return [reference for layout in layouts for reference in layout.references]


def _type_of(reference: Reference) -> Scalar:
    """Tables of pointers are only ever read, and count as tables of addresses."""
    of = reference.place.spelled(lambda _: ZERO).type
    return of if isinstance(of, Scalar) else INDEX


def _reachable_counters(found: Extraction) -> list[Reference]:
    """The followed variables that a pointer or another thread may see."""
    values, variables = found.values, dict.fromkeys(update.variable for update in found.updates)
    exposed = sorted((v for v in variables if v.exposed or v.per_thread), key=lambda v: v.serial)
    return [values.reference_of(values.element(values.place(v, Point()), Point())) for v in exposed]


def _group(found: Extraction) -> tuple[list[Layout], dict[str, list[Reference]]]:
    """The references of each array outside the nest, and of each variable declared in it."""
    values = found.values
    code = tuple(statement for unit in (*found.checks, *found.statements) for statement in unit.body)
    used = {element: values.reference_of(element) for element in find(code, Element)}
    used |= {element: values.reference_of(element) for _, element in found.forwarded}
    counters = _reachable_counters(found)
    written = {reference.key for reference in (*_written(found), *counters)}
    sure = [reference for reference in used.values() if reference.point.certain]
    inspectable = frozenset(element for element, r in used.items() if r.key not in written and _is_sure(r, sure))
    groups: dict[Hashable, dict[Reference, None]] = {}
    for reference in (*used.values(), *(r for r, _ in values.hoisted), *counters):
        groups.setdefault(reference.key, {})[reference] = None
    layouts: list[Layout] = []
    temporaries = {}
    for key, group in groups.items():
        references = list(group)
        place = references[0].place
        name = _spelled(references[0])
        if place.root in values.variables.declared:
            temporaries[values.names.new(name)] = references
        else:
            name = fresh(name, {*temporaries, *(layout.name for layout in layouts)})
            values.names.taken.add(name)
            kind = BoundedLayout if is_bounded(place) else Layout
            layouts.append(kind(name, values, tuple(references), key in written, inspectable))
    return layouts, temporaries


def _is_sure(reference: Reference, sure: Sequence[Reference]) -> bool:
    """The original uses this place throughout the domain, if not here then elsewhere."""
    place = reference.key, reference.row, reference.place.subscripts
    same = (other for other in sure if (other.key, other.row, other.place.subscripts) == place)
    around = reference.point.counters
    return reference.point.certain or any(
        reference.point.domain.implies(other.point.domain.exists(set(other.point.counters) - set(around)))
        for other in same
    )


_Resolved = tuple[str, tuple[Affine | None, ...]]


def _resolve(values: Values, statement: Statement, elements: dict[Reference, _Resolved]) -> Statement:
    def resolve(tree: Tree) -> Tree:
        return rewrite(tree, rule)

    def rule(node: Node) -> Element | None:
        if not isinstance(node, Element):
            return None
        reference = values.reference_of(node)
        array, subscripts = elements[reference]
        is_local = reference.place.root in values.variables.declared
        return Element(array, subscripts, Var(array, node.type) if is_local else resolve(node.place))

    body = resolve(statement.body)
    mentioned = (s.names for element in find(body, Element) for s in element.subscripts if s is not None)
    hidden = frozenset().union(*mentioned) & frozenset(values.unknowns.names)
    return replace(statement, body=body, hidden=hidden, definitions=values.unknowns.definitions(hidden))


def _refuse_past_limit(statements: Sequence[Statement], span: Span) -> None:
    accesses = [access for statement in statements for access in statement.accesses]
    uses = Counter(access.element.array for access in accesses)
    if sum(uses[access.element.array] for access in accesses if access.written) > MAX_ACCESS_PAIRS:
        raise Refusal(
            f"the nest has more than {MAX_ACCESS_PAIRS} pairs of accesses that may depend on each other", span
        )


def _look_ahead(
    statements: Sequence[Statement], checks: Sequence[Statement], temporaries: frozenset[str]
) -> tuple[Statement, ...]:
    """The exit tests, with the statements that compute local scalars for them; none may need the nest's results."""
    needed = list(checks)
    for sink in needed:
        for source in statements:
            if source not in needed and any(d.kind == "flow" for d in dependences_between(source, sink)):
                own = tuple(map(Affine.of, source.counters))
                written = (access.element for access in source.accesses if access.written)
                if not all(element.array in temporaries and element.subscripts == own for element in written):
                    reason = "whether the nest is left here depends on what it has computed, so its order must stay"
                    raise Refusal(reason, checks[-1].span, "test the results after the loops")
                needed.append(source)
    return tuple(sorted(needed, key=lambda statement: statement.rank))


def _no_wrapping(values: Values) -> Iterator[Guard]:
    for value, point, of in dict.fromkeys(values.unwrapped):
        grid, (low, high) = as_grid(values, [(value, point)]), of.limits
        test: Expr = NO
        if grid:
            extent = grid.extent()
            above = [compare(extent.first, ">=", Affine.of(low))] if of.size < INDEX.size or not low else []
            below = [compare(extent.last, "<=", Affine.of(high))] if of.size < INDEX.size else []
            test = all_of([grid.ascending(), *above, *below])
        yield from fall_back_unless(test, f"no index wraps around in {of.name}")
