"""Running a loop that gathers, tests and sums in three stages, a strip of iterations at a time.

    for k: {d = x[i] - x[c[k]]; if (d < r) {f = 1 / d; s += f * d}}
    ->   for strips: {n = 0; for k: {d = ...; D[n] = d; n += d < r}; for t < n: F[t] = 1 / D[t]; for t < n: s += ...}

The first stage has no branch to mispredict, the second is dense and carries nothing, and the third keeps the order of
the updates. Every operation is one that the original does too.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace

from loopwright.analysis.laziness import is_lazy
from loopwright.analysis.ragged import bare
from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE, ZERO, add, all_of, compare, least
from loopwright.ir.expr import AddressOf, Binary, Call, Expr, Index, Lanes, Member, Select, Slice, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Block, Body, Declare, Escape, Evaluate, For, If, Leave, Stmt, While
from loopwright.ir.types import INDEX, Array, Kind, Scalar, is_integer
from loopwright.ir.walk import Node, Tree, find, names_in, rewrite, substitute, walk
from loopwright.transform.lowering.footprints import key_of, used, written
from loopwright.transform.lowering.vectors.functions import exact_function
from loopwright.transform.lowering.vectors.loop import vector_loop
from loopwright.transform.nest import Context

# Few iterations are selected, and wider vectors would leave more of them over.
WIDEST_BYTES = 32
_OBSTACLES = (For, While, Escape, Leave, Declare, Evaluate, AddressOf, Slice, Lanes)


@dataclass(frozen=True, slots=True)
class Cut:
    """A loop's body, of which the `work` can wait. With a `branch`, that is its one side which is not empty."""

    before: Body
    branch: If | None
    work: Body
    after: Body

    @property
    def is_costly(self) -> bool:
        return _is_costly(self.work)


def cut_of(loop: For | While) -> Cut | None:
    """Where to part the body, so that nothing outside the work uses what the work writes."""
    body, test = _flat(loop.body), loop.condition if isinstance(loop, While) else ZERO
    if (isinstance(loop, While) and loop.prelude) or any(isinstance(node, _OBSTACLES) for node in walk(body)):
        return None
    for cut in _cuts(body, used(test)):
        front = (*cut.before, *cut.after)
        outside = used(front) | used(test) | used(cut.branch.condition if cut.branch else ZERO)
        arrays = {key_of(a.target) for a in find(front, Assign) if not isinstance(bare(a.target), Var)}
        if outside.isdisjoint(written(cut.work)) and arrays.isdisjoint(used(cut.work)):
            return cut
    return None


def _cuts(body: Body, tested: set[Hashable]) -> Iterator[Cut]:
    for position, statement in enumerate(body):
        is_filter = isinstance(statement, If) and not (statement.then and statement.otherwise)
        if isinstance(statement, If) and is_filter and used(statement.condition):
            yield Cut(body[:position], statement, statement.then or statement.otherwise, body[position + 1 :])
    costly = (k for k, statement in enumerate(body) if isinstance(statement, Assign) and _is_costly(statement))
    if (start := next(costly, None)) is not None:
        end = next((k for k in range(start, len(body)) if written(body[k]) & tested), len(body))
        if start < end:
            yield Cut(body[:start], None, body[start:end], body[end:])


def in_stages(loop: For, width: int, names: Names, context: Context) -> For:
    """The loop in stages, or else the loops in it whose bounds are loaded; unchanged where that cannot be done."""
    declared = {declaration.variable for declaration in find(loop.body, Declare)}
    if loop.first and loop.step == 1 and (cut := cut_of(loop)):
        stages = _Stages(cut, width, names, context, declared, loop.counter)
        strip = Affine.of(names.new(f"{loop.counter}_strip"))
        selecting = For(loop.counter, strip, least([loop.last, strip + (width - 1)]), stages.selecting)
        return For(str(strip), loop.first, loop.last, stages.strip(selecting, loop.body), width, loop.threads)

    def staged(inner: Node) -> While | None:
        if not isinstance(inner, While) or not (cut := cut_of(inner)):
            return None
        rest = rewrite(loop.body, lambda node: () if node is inner or _is_plain_declaration(node) else None)
        stages = _Stages(cut, width, names, context, declared - set(find(rest, Var)), "")
        has_room = all_of([compare(Affine.of(stages.count.name), "<", Affine.of(width)), inner.condition])
        return While((), inner.condition, stages.strip(While((), has_room, stages.selecting), inner.body))

    return replace(loop, body=rewrite(loop.body, staged))


@dataclass
class _Stages:
    """Nothing outside the loop uses the `private` variables. `counter` is empty for a loop with loaded bounds."""

    cut: Cut
    width: int
    names: Names
    context: Context
    private: set[Var]
    counter: str
    _buffers: list[Var] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.count, self._slot = Var(self.names.new("selected"), INDEX), self.names.new("slot")
        saves, work = self._gathered()
        branch = self.cut.branch
        step = Select(branch.condition, *((ONE, ZERO) if branch.then else (ZERO, ONE))) if branch else ONE
        self.selecting = (*self.cut.before, *saves, Assign(self.count, add(self.count, step)), *self.cut.after)
        self._computing, self._updating = self._computed_first(work)

    def strip(self, selecting: Stmt, original: Body) -> Body:
        variables = (*dict.fromkeys(find(original, Declare)), *map(Declare, self._buffers))
        updating = (self._for_selected(self._updating),) if self._updating else ()
        return (*variables, Declare(self.count, ZERO), selecting, *self._in_vectors(self._computing), *updating)

    def _in_vectors(self, body: Body) -> Body:
        """Compilers see to it themselves, unless a C function might set errno."""
        variables = dict.fromkeys(each.target for each in find(body, Assign) if isinstance(each.target, Var))
        functions = [exact_function(call, portable=False) for call in find(body, Call)]
        if self.context.portable or not self.private.issuperset(variables) or not functions or not all(functions):
            return (self._for_selected(body),) if body else ()
        own = {variable: Var(self.names.new(variable.name), variable.type) for variable in variables}
        body = (
            *map(Declare, own.values()),
            *rewrite(body, lambda node: own.get(node) if isinstance(node, Var) else None),
        )
        size = max(call.type.size for call in find(body, Call) if isinstance(call.type, Scalar))
        lanes = max(2, min(self.context.target.vector_bytes, WIDEST_BYTES) // size)
        return vector_loop(self._for_selected(body), lanes, (), self.names, portable=False)

    def _for_selected(self, body: Body) -> For:
        return For(self._slot, ZERO, Affine.of(self.count.name) - 1, body)

    def _cell(self, value: Expr) -> Index:
        label = next((variable.name for variable in find(value, Var)), "value")
        buffer = Var(self.names.new(f"{label}_staged"), Array(value.type, Affine.of(self.width)), exposed=True)
        self._buffers.append(buffer)
        return Index(buffer, Affine.of(self._slot))

    def _gathered(self) -> tuple[Body, Body]:
        """Stores of what the work needs from the first stage, and the work in terms of them."""
        cut, cells = self.cut, dict[Expr, Index]()
        changing, updated = written((*cut.before, *cut.after)), written(cut.work)
        is_certain = not cut.branch and all(isinstance(statement, Assign) for statement in cut.work)
        is_certain = is_certain and not any(map(is_lazy, walk(cut.work)))

        def saved(node: Node) -> Index | None:
            match node:
                case Var() if key_of(node) in changing:
                    pass
                case Affine() if self.counter in node.names:
                    pass
                case Index() | Member() if is_certain and isinstance(node.type, Scalar):
                    moves = self.counter in names_in(node) or used(node) & changing
                    if not moves or used(node) & updated:
                        return None
                case _:
                    return None
            return cells.get(node) or cells.setdefault(node, self._cell(node))

        work = rewrite(cut.work, saved)
        end = {self._slot: Affine.of(self.count.name)}
        return tuple(Assign(substitute(cell, end), value) for value, cell in cells.items()), work

    def _computed_first(self, work: Body) -> tuple[Body, Body]:
        """The statements that carry nothing from one iteration to the next, and the updates."""
        carried = _carried(work)
        own = written(work) - carried
        computing: list[Stmt] = []
        updating: list[Stmt] = []

        def passed_on(node: Node) -> Index | None:
            if not isinstance(node, Var | Binary | Call) or used(node) & carried:
                return None
            if key_of(node) in own or (_is_costly(node) and is_certain):
                if (key := repr(node)) not in cells:  # Equality would overlook the sign of a zero.
                    cells[key] = self._cell(node)
                    computing.append(Assign(cells[key], node))
                return cells[key]
            return None

        cells: dict[str, Index] = {}
        for statement in work:
            if written(statement) & own:
                computing.append(statement)
                cells.clear()
            else:
                is_certain = isinstance(statement, Assign) and not any(map(is_lazy, walk(statement)))
                updating.append(rewrite(statement, passed_on))
        return tuple(computing), tuple(updating)


def _carried(work: Body) -> set[Hashable]:
    """What the work writes, except the variables that each iteration sets anew from nothing that is carried."""
    carried: set[Hashable] = set()
    fresh: set[Hashable] = set()
    plain = [s for s in work if isinstance(s, Assign) and isinstance(s.target, Var)]
    for statement in work:
        if isinstance(statement, Assign) and statement in plain:
            carried |= used(statement.value) - fresh
            fresh.add(key_of(statement.target))
        else:
            carried |= written(statement) | (used(statement) - fresh)
    carried &= written(work)
    while more := {key_of(each.target) for each in plain if used(each.value) & carried} - carried:
        carried |= more
    return carried


def _flat(body: Body) -> Body:
    """Without the scopes, and the declarations that give no value."""

    def rule(node: Node) -> Body | None:
        if isinstance(node, Block):
            return _flat(node.body)
        return () if _is_plain_declaration(node) else None

    return rewrite(body, rule)


def _is_plain_declaration(node: Node) -> bool:
    return isinstance(node, Declare) and node.value is None


def _is_costly(tree: Tree) -> bool:
    """It divides real numbers or calls a function."""
    return any(
        (isinstance(node, Call) and not node.function.startswith("."))
        or (isinstance(node, Binary) and node.op == "/" and not is_integer(node.type))
        for node in walk(tree)
        if isinstance(node, Binary | Call) and isinstance(node.type, Scalar) and node.type.kind is Kind.REAL
    )
