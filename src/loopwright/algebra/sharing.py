"""Sharing a fused loop among threads although its iterations add to the same vector: each thread gets its own sums."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from loopwright.algebra.forms import Fold
from loopwright.algebra.fusion import Loop, Schedule, axis_of, leaves
from loopwright.algebra.naming import Spellings
from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE, ZERO, subtract
from loopwright.ir.expr import Const, Expr, Index, Var
from loopwright.ir.stmt import Assign, Body, For, Stmt
from loopwright.ir.types import Pointer, Scalar
from loopwright.ir.walk import Node, rewrite
from loopwright.search import Chooser


@dataclass(frozen=True, slots=True)
class Share:
    """One thread's work on its own `copies` of the sums: `start` them, run the `loop`, and `finish` in its turn."""

    copies: Mapping[str, Expr | None]
    start: Body
    loop: For
    finish: Body


def with_partial_sums(schedule: Schedule, threads: int, choose: Chooser) -> Schedule:
    """Other loops are left to the recipe, which shares those that are independent or carry only scalar sums."""
    tree, steps = list(schedule.tree), list(schedule.steps)
    for number, node in enumerate(tree if threads > 1 else ()):
        if isinstance(node, Loop) and _has_vector_sums(node):
            step = f"partial_sums({', '.join(sums_across(node))})"
            if choose.flag(step, why="the threads can then share the one pass"):
                tree[number] = replace(node, threads=threads)
                steps.append(step)
    return Schedule(tuple(tree), tuple(steps))


def sums_across(loop: Loop) -> dict[str, Fold]:
    """They are all that passes from one iteration to another, and nothing else in the loop uses them."""
    across = (leaf for leaf, _ in leaves([loop]) if axis_of(loop.counter, [leaf.target]) is None)
    return {leaf.target.array: leaf.task.fold for leaf in across if leaf.task.fold}


def _has_vector_sums(loop: Loop) -> bool:
    inside, sums = [leaf for leaf, _ in leaves([loop])], sums_across(loop)
    ranks = [sum(map(bool, leaf.target.subscripts)) for leaf in inside if leaf.target.array in sums]
    return max(ranks, default=0) == 1 and all(len(leaf.loops) < 3 for leaf in inside)


def share_of(loop: Loop, code: For, lengths: Mapping[str, Expr | None], real: Scalar, names: Spellings) -> Share:
    sums = sums_across(loop)
    own = {name: names.new(f"{name}_part") for name in sums}

    def to_own(node: Node) -> Node | None:
        return replace(node, name=own[node.name]) if isinstance(node, Var) and node.name in own else None

    def element(name: str) -> Expr:
        return Index(Var(name, Pointer(real)), Affine.of(code.counter)) if lengths[name] else Var(name, real)

    def each(name: str, assignment: Assign) -> Stmt:
        length = lengths[name]
        return For(code.counter, ZERO, subtract(length, ONE), (assignment,)) if length else assignment

    parts = {name: rewrite(element(name), to_own) for name in sums}
    start = (each(name, Assign(parts[name], Const(fold.start, real))) for name, fold in sums.items())
    finish = (each(n, Assign(element(n), fold.combine(element(n), parts[n]))) for n, fold in sums.items())
    return Share({own[name]: lengths[name] for name in sums}, tuple(start), rewrite(code, to_own), tuple(finish))
