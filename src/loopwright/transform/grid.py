"""What the loops of a nest must look like for a GPU, beyond keeping their dependences."""

from __future__ import annotations

from loopwright.analysis.model import written_arrays
from loopwright.ir.errors import Refusal
from loopwright.transform.marks import Copy, InShared, OnGrid, Unroll, UnrollHint
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Loop, band, loops

_IN_A_KERNEL = OnGrid, InShared, Unroll, UnrollHint, Copy


def is_on_gpu(nest: Nest) -> bool:
    return any(loop.has(OnGrid) for loop, _ in loops(nest.tree))


def kernel_around(nest: Nest, name: str) -> Loop | None:
    return next((loop for loop in map(nest.loop, (*nest.around(name), name)) if loop.has(OnGrid)), None)


def check_kernels(nest: Nest, step: str) -> None:
    """A kernel is a perfect nest of mapped loops, so that each thread runs the rest by itself."""

    def refuse(reason: str, way_out: str | None = None) -> Refusal:
        return Refusal(f"cannot {step}: {reason}", nest.model.span, way_out)

    for loop, _ in loops(nest.tree):
        kernel = kernel_around(nest, loop.name)
        for mark in loop.marks:
            if isinstance(mark, Copy) and mark.op:
                raise refuse(f"threads can share a sum only if it is the whole nest's, and {mark.element.array} is not")
            if (isinstance(mark, Copy) and not mark.registers) or not isinstance(mark, _IN_A_KERNEL):
                raise refuse(f"what the loop {loop.name} is marked with is for a CPU", "map the loops first")
            if not kernel or (loop.has(OnGrid) and not isinstance(mark, OnGrid | InShared)):
                raise refuse(f"the loop {loop.name} is not one that a thread of the GPU runs")
            if isinstance(mark, InShared) and mark.array in written_arrays(nest.statements_in(kernel.name)):
                raise refuse(f"the kernel writes {mark.array}, and shared memory is only for what it reads")
        if kernel is loop:
            leading = [each.has(OnGrid) for each in band(loop)]
            if sum(each.has(OnGrid) for each, _ in loops([loop])) != [*leading, False].index(False):
                raise refuse(f"the loops of the kernel at {loop.name} are not perfectly nested")
    if any(not each.op for each in nest.model.accumulators):
        raise refuse("all iterations compete for one result")
    if own := next((name for name, storage in nest.model.arrays.items() if storage.per_thread), None):
        raise refuse(f"each thread of the CPU has its own {own}")
