"""A nest as a call of one function for the GPU, which leaves all as it was if it fails."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from loopwright.analysis.bounds import as_test, only_if
from loopwright.analysis.formula import some
from loopwright.analysis.model import FALL_BACK
from loopwright.ir.build import NO, negate
from loopwright.ir.device import CALL, DeviceProgram, Sum
from loopwright.ir.expr import AddressOf, Expr, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Body, Declare, If, Offload
from loopwright.ir.target import Gpu
from loopwright.ir.types import INT, Scalar
from loopwright.transform.lowering.device.arrays import Mirror
from loopwright.transform.lowering.device.boundary import Boundary
from loopwright.transform.lowering.device.launches import Launches
from loopwright.transform.lowering.memory.buffers import Memory
from loopwright.transform.lowering.memory.copies import stage
from loopwright.transform.lowering.memory.temporaries import place_temporary
from loopwright.transform.lowering.tree import Part, Repeat, Scope, Unit, instantiate, repeats, units
from loopwright.transform.marks import OnGrid
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Path


def offloaded(nest: Nest, names: Names) -> Body:
    parts, boundary = _with_private_storage(nest, names), Boundary(names, nest.context.portable)
    used = {
        e.array
        for unit, _ in units(parts)
        for each in unit.elements.values()
        for e in each
        if isinstance(e.type, Scalar)
    }
    mirrors = {array: Mirror.of(nest, array, boundary) for array in nest.model.arrays if array in used}
    arrays = tuple(each.device for each in mirrors.values())
    sums = tuple(Sum(boundary.value(each.variable), str(each.op)) for each in nest.model.accumulators)
    own = (CALL, *(each.parts for each in sums), *(v for a in arrays for v in (a.record, a.host, *a.parts.values())))
    boundary.own |= {each.name for each in own if each}
    launches = Launches(nest.context.target.gpu or Gpu(), mirrors, sums, boundary)
    survey, gather, work, scatter = map(
        boundary.crossed,
        (
            _joined(each.survey() for each in mirrors.values()),
            _joined(each.gather() for each in mirrors.values()),
            launches.of(parts, nest.known.hull()),
            _joined(each.scatter() for each in mirrors.values()),
        ),
    )
    values = tuple(boundary.passed.values())
    program = DeviceProgram(values, arrays, sums, tuple(launches.kernels), survey, gather, work, scatter)
    return _call(program, boundary, list(mirrors.values()))


def lowerable(nest: Nest) -> Nest:
    """Raises the `Refusal` that would else come only once all steps are taken."""
    offloaded(nest, Names(nest.names))
    return nest


def _joined(codes: Iterable[Body]) -> Body:
    return tuple(statement for code in codes for statement in code)


def _call(program: DeviceProgram, boundary: Boundary, mirrors: Sequence[Mirror]) -> Body:
    """All goes by its address, which is the same in every language. A plain variable may have none, so it is copied."""
    status = Var(boundary.names.new("on_gpu"), INT)
    tests = (If(negate(each), (FALL_BACK,)) for each in dict.fromkeys(boundary.tests))
    before: Body = (*tests, *_joined(each.home.setup for each in mirrors if each.home), Declare(status, NO))
    places: list[Expr] = [status]
    after: Body = ()
    for given, value in boundary.passed.items():
        places.append(Var(value.name, given.type))
        before += () if isinstance(given, Var) and not given.serial else (Declare(Var(value.name, given.type), given),)
    for mirror in mirrors:
        if mirror.home and isinstance(variable := mirror.home.origin, Var) and not variable.exposed:
            copy = Var(boundary.names.new(f"{variable.name}_copy"), variable.type)
            before += (Declare(copy, variable if mirror.device.is_read or mirror.device.has_marks else None),)
            if mirror.writes:
                is_set = some(each.domain.exists(each.counters) for each, _ in mirror.writes)
                after += only_if(as_test(is_set.given(mirror.known)), (Assign(variable, copy),))
            places.append(copy)
        elif mirror.home:
            places.append(mirror.home.origin)
    return *before, Offload(program, tuple(map(AddressOf, places))), If(negate(status), (FALL_BACK,)), *after


def _with_private_storage(nest: Nest, names: Names) -> tuple[Part, ...]:
    """A temporary that does not fit into one thread stays, and gets memory on the device as an array does."""
    memory = Memory(names)
    parts = tuple(_held(instantiate(node), memory, ()) for node in nest.tree)
    if memory.blocks or memory.sizes:
        raise nest.refusal("what a thread is to keep in registers has no fixed size, or is too large")
    for array in (name for name, storage in nest.model.arrays.items() if storage.temporary):
        placed = place_temporary(parts, array, memory := Memory(names))
        parts = parts if memory.blocks or memory.sizes or _spans_threads(placed) else placed
    return parts


def _spans_threads(parts: Sequence[Part]) -> bool:
    outer = (part for part in parts if any(loop.has(OnGrid) for loop in repeats([part])))
    return any(isinstance(part, Scope) or (isinstance(part, Repeat) and _spans_threads(part.body)) for part in outer)


def _held(part: Part, memory: Memory, around: Path) -> Part:
    if isinstance(part, Unit):
        return part
    if isinstance(part, Repeat) and part.promoted:
        rest = replace(part, promoted=part.promoted[1:])
        staged = stage(rest, part.promoted[0], "held", memory, around, in_threads=False, pad=False)
        return staged.around(_held(staged.loop, memory, around))
    inside = (*around, part.name) if isinstance(part, Repeat) else around
    return replace(part, body=tuple(_held(each, memory, inside) for each in part.body))
