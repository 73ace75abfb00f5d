"""The rule that removes the dependences that come only from reusing a variable."""

from loopwright.analysis.model import Model
from loopwright.ir.target import Target
from loopwright.ir.types import Kind
from loopwright.search import Chooser
from loopwright.transform.nest import Nest
from loopwright.transform.privatize import keep_in_destination, privatize
from loopwright.transform.regroup import regroup


def free_storage(model: Model, target: Target, choose: Chooser, reassociate: bool) -> Nest:
    steps = []
    written = {a.element.array: a.element for s in model.statements for a in s.accesses if a.written}
    for array, element in written.items():
        storage = model.arrays[array]
        if (storage.type.kind is not Kind.REAL or reassociate) and (summed := regroup(model, array)) is not model:
            model = summed
            steps.append(f"regroup({array})")
        elif (private := privatize(model, array)) is not model:
            # A scratch array is worth its copies only where something else then moves across its loop.
            is_scratch = element.subscripts and not storage.temporary
            if not is_scratch or choose.flag(f"privatize_{array}", first=target.threads > 1):
                model = private
    for array, storage in model.arrays.items():
        depths = {len(statement.counters) for statement in model.statements if array in statement.arrays}
        if storage.temporary and len(depths) > 1:
            model = keep_in_destination(model, array)
    return Nest.of(model, tuple(steps))
