"""The loops that stay on the host, and a launch for each kernel in them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from math import prod

from loopwright.analysis.bounds import Range, as_test, only_if, scan
from loopwright.analysis.formula import Formula
from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE, constant, helper, least
from loopwright.ir.device import CALL, THREAD, Axis, Kernel, Sum
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Expr, Var
from loopwright.ir.stmt import Block, Body, Declare, Evaluate, For
from loopwright.ir.target import Gpu
from loopwright.ir.types import INDEX, VOID, Array, Scalar
from loopwright.ir.walk import find, names_in
from loopwright.transform.lowering.device.arrays import Mirror
from loopwright.transform.lowering.device.boundary import Boundary
from loopwright.transform.lowering.device.kernels import ThreadCode
from loopwright.transform.lowering.tidy import folded
from loopwright.transform.lowering.tree import Part, Repeat, constant_range, reach, repeats, within
from loopwright.transform.marks import InShared, OnGrid

_ANY_NUMBER = 1 << 40


@dataclass
class Launches:
    """It notes the `kernels` that it makes."""

    gpu: Gpu
    mirrors: Mapping[str, Mirror]
    sums: Sequence[Sum]
    boundary: Boundary
    kernels: list[Kernel] = field(default_factory=list)

    def of(self, parts: Sequence[Part], known: Formula) -> Body:
        """What lies between the kernels runs on one thread of the device, where its data is."""
        code: Body = ()
        for has_kernel, run in groupby(parts, key=lambda part: any(loop.has(OnGrid) for loop in repeats([part]))):
            if not has_kernel:
                code += self._launch(list(run), known)
                continue
            for part in run:
                assert isinstance(part, Repeat)
                code += self._launch([part], known) if part.has(OnGrid) else self._loop(part, known)
        return code

    def _loop(self, loop: Repeat, known: Formula) -> Body:
        if not (reach([loop]) & known).possible:
            return ()
        values, holds = scan(reach(loop.body), loop.name, known)
        needed = reach([loop]).hull().given(known)
        self.boundary.own.add(loop.name)
        body = self.of(loop.body, known & holds & needed)
        return only_if(as_test(needed), (For(loop.name, values.first, values.last, body),))

    def _launch(self, parts: Sequence[Part], known: Formula) -> Body:
        if not (reach(parts) & known).possible:
            return ()
        needed, band = reach(parts).hull().given(known), list[tuple[Repeat, OnGrid]]()
        while isinstance(loop := parts[0], Repeat) and (mark := loop.mark(OnGrid)):
            band, parts = [*band, (loop, mark)], loop.body
        known, counters, ends = known & needed, {loop.name for loop, _ in band}, list[Declare]()
        blocks, threads = list[Axis](), dict[str, range]()
        for loop, mark in sorted(band, key=lambda pair: pair[1].axis):
            runs = reach(parts).exists(counters - {loop.name})
            if mark.of_threads:
                threads[loop.name] = self._thread_range(loop.name, runs)
                known &= within(loop.name, threads[loop.name])
            else:
                values, holds = scan(runs, loop.name, known)
                blocks.append(Axis(loop.name, *(self._named(loop.name, e, ends) for e in (values.first, values.last))))
                known &= holds
        shared = [each for loop, _ in band for each in loop.marks if isinstance(each, InShared)]
        writer = ThreadCode(self.mirrors, threads, self.boundary.names)
        kernel = self._kernel(folded(writer.of(parts, shared, known)), blocks, threads, writer.tiles)
        self.kernels.append(replace(kernel, resident=max((mark.resident for _, mark in band), default=1)))
        most: list[Expr] = [Affine.of(min((mark.most_blocks or _ANY_NUMBER for _, mark in band), default=1))]
        if kernel.sums:
            most.append(helper("resident", CALL))
        counts = [*(Range(each.first, each.last).length for each in blocks), ONE, ONE, ONE][:3]
        sides = [*(Affine.of(len(each)) for each in threads.values()), ONE, ONE, ONE][:3]
        arguments = CALL, Var(kernel.name, VOID), least(most), *counts, *sides, *kernel.parameters
        return only_if(as_test(needed), (Block((*ends, Evaluate(helper("launch", *arguments, result=VOID)))),))

    def _kernel(self, body: Body, blocks: Sequence[Axis], threads: Mapping[str, range], tiles: Sequence[Var]) -> Kernel:
        local = {THREAD.name, *threads, *(each.counter for each in blocks), *(each.name for each in tiles)}
        self.boundary.own |= local | {name := self.boundary.names.new("kernel")}
        body = self.boundary.crossed(body)
        local |= {each.variable.name for each in find(body, Declare)} | {each.counter for each in find(body, For)}
        ends = tuple(Evaluate(end) for each in blocks for end in (each.first, each.last))
        sums = tuple(each for each in self.sums if each.value in find(body, Var))
        free = {name: Var(name, INDEX) for name in names_in((*body, *ends))}
        free |= {each.name: each for each in (*find(body, Var), *(each.parts for each in sums))}
        self._require_room(prod(map(len, threads.values())), tiles, sums)
        axes = tuple(Axis(name, Affine.of(each.start), Affine.of(each.stop - 1)) for name, each in threads.items())
        parameters = tuple(free[each] for each in sorted(free.keys() - local))
        return Kernel(name, parameters, tuple(blocks), axes, tuple(tiles), sums, body)

    def _named(self, counter: str, end: Expr, ends: list[Declare]) -> Affine:
        if isinstance(end, Affine) and constant(end) is not None:
            return end
        ends.append(Declare(Var(name := self.boundary.names.new(f"{counter}_end"), INDEX), end))
        self.boundary.own.add(name)
        return Affine.of(name)

    def _thread_range(self, name: str, runs: Formula) -> range:
        values = constant_range(Affine.of(name), runs)
        if not values or values.stop - values.start > self.gpu.threads:
            reason = f"the loop {name} is not known to have at most {self.gpu.threads} iterations, one for each thread"
            raise Refusal(reason, way_out="strip-mine it first")
        return values

    def _require_room(self, threads: int, tiles: Sequence[Var], sums: Sequence[Sum]) -> None:
        if threads > self.gpu.threads:
            raise Refusal(f"a block would have {threads} threads, and the GPU allows {self.gpu.threads}")
        needed = sum(map(_bytes, tiles)) + threads * sum(_bytes(each.value) for each in sums)
        if needed > self.gpu.shared_bytes:
            raise Refusal(f"a block would need {needed} bytes of shared memory, and has {self.gpu.shared_bytes}")


def _bytes(variable: Var) -> int:
    of = variable.type
    count, cell = (constant(of.length or ONE) or 0, of.of) if isinstance(of, Array) else (1, of)
    assert isinstance(cell, Scalar)
    return count * cell.size
