"""The rule that removes the dependences that come only from reusing a variable."""

from loopwright.analysis.model import Model
from loopwright.ir.target import Target
from loopwright.ir.types import Kind
from loopwright.recipes.automatic.reuse import best_innermost
from loopwright.search import Chooser
from loopwright.transform.nest import Nest, leaves
from loopwright.transform.privatize import keep_in_destination, privatize
from loopwright.transform.regroup import regroup
from loopwright.transform.stamp import stamp


def free_storage(model: Model, target: Target, choose: Chooser, reassociate: bool) -> Nest:
    steps = []
    accesses = [access for statement in model.statements for access in statement.accesses]
    written = {access.element.array: access.element for access in accesses if access.written}
    # In the order of first use, so that a maximum comes before its position.
    for array in dict.fromkeys(access.element.array for access in accesses if access.element.array in written):
        storage = model.arrays[array]
        if (storage.type.kind is not Kind.REAL or reassociate) and (summed := regroup(model, array)) is not model:
            model = summed
            steps.append(f"regroup({array})")
        elif (private := privatize(model, array)) is not model:
            # A scratch array is worth its copies only where something else then moves across its loop.
            is_scratch = written[array].subscripts and not storage.temporary
            if not is_scratch or choose.flag(f"privatize_{array}", first=target.threads > 1):
                model = private
        elif (stamped := stamp(model, array)) is not model and choose.flag(
            f"stamp_{array}", _crosses_rows(model, array)
        ):
            model = stamped
    for array, storage in model.arrays.items():
        depths = {len(statement.counters) for statement in model.statements if array in statement.arrays}
        if storage.temporary and len(depths) > 1:
            model = keep_in_destination(model, array)
    return Nest.of(model, tuple(steps))


def _crosses_rows(model: Model, array: str) -> bool:
    """The loops around its use would be better in another order."""
    nest = Nest.of(model)
    path = next(path for leaf, path in leaves(nest.tree) if array in leaf.statement.arrays)
    beside = [placed for placed in leaves(nest.tree) if placed[1] == path]
    return bool(path) and best_innermost(nest, path[0], beside) != path[-1]
