"""What the constructs and directives around a statement allow to be put in its place."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from loopwright.source.fortran.directives import Directive
from loopwright.source.fortran.patterns import parts
from loopwright.source.fortran.scopes import Scope
from loopwright.source.fortran.structure import CONCURRENT, Node


@dataclass(frozen=True, slots=True)
class Context:
    """`bound` counts the loops from here inwards that belong to the directive `binder`.

    `offloaded` are the macros of the builds in which this code runs on a device.
    """

    parent: Node | None = None
    threaded: bool = False
    bound: int = 0
    binder: Directive | None = None
    offloaded: frozenset[str] = frozenset()


Placed = tuple[Node, Context]


def offloaded_by(directives: Sequence[Directive]) -> frozenset[str]:
    return frozenset(macro for directive in directives if (macro := directive.offload_macro))


def top_run(unit: Scope) -> list[Placed]:
    directives = [Directive(node.head) for scope in unit.outwards() for node in scope.body if node.sort == "directive"]
    routines = [directive for directive in directives if not {"routine", "declare"}.isdisjoint(directive.words)]
    return _placed(unit.body, Context(threaded=is_pure(unit), offloaded=offloaded_by(routines)))


def is_pure(unit: Scope) -> bool:
    return any(scope.prefixes and "impure" not in scope.prefixes for scope in unit.outwards())


def inner_runs(node: Node, context: Context) -> list[list[Placed]]:
    if node.sort in ("where", "forall"):
        return []
    above = [*node.above, *node.guarded]
    threaded = any(directive.family == "omp" for directive in above) or bool(parts(CONCURRENT, node.text))
    context = replace(context, threaded=context.threaded or threaded)
    for directive in above:
        if directive.loops > context.bound:
            context = replace(context, bound=directive.loops, binder=directive)
    if node.sort == "do" and context.bound:
        has_loop = any(inner.sort == "do" for child in node.children for inner in child.walk())
        context = replace(context, bound=context.bound - 1 if has_loop else 0)
    context = replace(context, parent=node, offloaded=context.offloaded | offloaded_by(node.above))
    return [_placed(arm.body, context) for arm in node.arms if arm.body]


def runs_within(run: list[Placed]) -> Iterator[list[Placed]]:
    yield run
    for node, context in run:
        for inner in inner_runs(node, context):
            yield from runs_within(inner)


def _placed(nodes: Sequence[Node], context: Context) -> list[Placed]:
    placed = []
    opened: list[Directive] = []
    for node in nodes:
        sharing = next((directive for directive in opened if "workshare" in directive.words), None)
        own = replace(
            context,
            threaded=context.threaded or any(directive.family == "omp" for directive in opened),
            offloaded=context.offloaded | offloaded_by(opened),
        )
        placed.append((node, replace(own, bound=1, binder=sharing) if sharing else own))
        if node.sort == "directive":
            directive = Directive(node.head)
            if directive.opens_block:
                opened.append(directive)
            elif opened and directive.closes(opened[-1]):
                opened.pop()
    return placed
