"""The rule that removes the dependences that come only from reusing a variable."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from loopwright.analysis.formula import TRUE
from loopwright.analysis.model import Model, Statement
from loopwright.ir.affine import Affine
from loopwright.ir.expr import Element
from loopwright.ir.types import Kind
from loopwright.ir.walk import names_in
from loopwright.recipes.automatic.contractions.finding import is_contraction, roles_of
from loopwright.recipes.automatic.lanes.recurrences import with_scratch_of_recurrences
from loopwright.recipes.automatic.reuse import best_innermost
from loopwright.search import Chooser
from loopwright.steps.versions import assuming
from loopwright.transform.legality import carries
from loopwright.transform.nest import Nest
from loopwright.transform.rewrites.inlining import inlined
from loopwright.transform.rewrites.privatize import keep_in_destination, privatize
from loopwright.transform.rewrites.regroup import regroup
from loopwright.transform.rewrites.stamp import stamp
from loopwright.transform.tree import leaves, loops


def is_as_written(nest: Nest) -> bool:
    """Its loops are the source's, though they may be specialised for some sizes."""
    inside = list(leaves(nest.tree))
    ranks = [leaf.statement.rank for leaf, _ in inside]
    return (
        all(path == leaf.statement.counters and leaf.counters == tuple(map(Affine.of, path)) for leaf, path in inside)
        and all(earlier < later for earlier, later in pairwise(ranks))
        and not any(loop.marks for loop, _ in loops(nest.tree))
    )


def with_free_storage(nest: Nest, choose: Chooser) -> Nest:
    """For a nest that is as written. What was given copies before stays as it is."""
    context, steps = nest.context, []
    # Starting from the model as read gives the same code whether or not a recipe's scalars were privatised for it.
    model = start = nest.model if nest.steps or not context.as_read else context.as_read
    model, for_lanes = with_scratch_of_recurrences(model)
    accesses = [access for statement in model.statements for access in statement.accesses]
    written = {access.element.array: access.element for access in accesses if access.written}
    # In the order of first use, so that a maximum comes before its position.
    for array in dict.fromkeys(access.element.array for access in accesses if access.element.array in written):
        if array in start.reshaped:
            continue
        storage = model.arrays[array]
        may_regroup = storage.type.kind is not Kind.REAL or context.reassociate
        if may_regroup and (summed := regroup(model, array)) is not model:
            model = summed
            steps.append(f"regroup({array})")
        elif (private := privatize(model, array)) is not model:
            # A scratch array is worth its copies only where something else then moves across its loop.
            is_scratch = written[array].subscripts and not storage.temporary
            if not is_scratch or choose.flag(
                f"privatize_{array}", *_copies_pay(nest.restarted(private), model, array in for_lanes)
            ):
                model = private
        elif (stamped := stamp(model, array)) is not model:
            crosses = _crosses_rows(nest.restarted(model), array)
            why = "its loops want another order, which this allows" if crosses else "its loops walk along rows already"
            if choose.flag(f"stamp_{array}", crosses, why):
                model = stamped
    model = _with_whole_updates(nest, model)
    for array, storage in model.arrays.items():
        depths = {len(statement.counters) for statement in model.statements if array in statement.arrays}
        if storage.temporary and len(depths) > 1:
            model = keep_in_destination(model, array)
    freed = replace(nest.restarted(model), steps=(*nest.steps, *steps), context=replace(context, as_read=None))
    return freed if nest.assumed == TRUE else assuming(freed, nest.assumed)


def _with_whole_updates(nest: Nest, model: Model) -> Model:
    """A loop's scalars are written out where that leaves a contraction."""
    updating = (s for s in model.statements if len(s.counters) > 1 and not s.incoming.isdisjoint(_results(s)))
    for counters in dict.fromkeys(statement.counters for statement in updating):
        if (shorter := inlined(model, counters)) is not model:
            whole = nest.restarted(shorter)
            if any(p[1] == counters and is_contraction(whole, counters[0], p) for p in leaves(whole.tree)):
                model = shorter
    return model


def _results(statement: Statement) -> Iterator[Element]:
    """What it writes again and again."""
    written = (access.element for access in statement.accesses if access.written)
    return (element for element in written if not names_in(element) >= set(statement.counters))


def _copies_pay(private: Nest, before: Model, for_lanes: bool) -> tuple[bool, str]:
    """Whether a scratch array is given copies at first, and why."""
    if private.context.target.threads > 1 and _frees_a_loop(private, private.restarted(before)):
        return True, "threads need a copy each"
    if for_lanes:
        return True, "with copies, independent recurrences can run side by side"
    copies = private.model.arrays.keys() - before.arrays.keys()
    users = (placed for placed in leaves(private.tree) if placed[1] and placed[0].statement.arrays & copies)
    if any(roles.row for placed in users for roles in roles_of(private, placed[1][0], placed)):
        return True, "with copies, several of its sums can share the operands that they load"
    return False, "nothing needs to move across the loop that reuses it"


def _frees_a_loop(private: Nest, before: Nest) -> bool:
    names = {loop.name for loop, _ in loops(before.tree)} & {loop.name for loop, _ in loops(private.tree)}
    return any(carries(before, name) and not carries(private, name) for name in sorted(names))


def _crosses_rows(nest: Nest, array: str) -> bool:
    """The loops around its use would be better in another order."""
    path = next(path for leaf, path in leaves(nest.tree) if array in leaf.statement.arrays)
    beside = [placed for placed in leaves(nest.tree) if placed[1] == path]
    return bool(path) and best_innermost(nest, path[0], beside) != path[-1]
