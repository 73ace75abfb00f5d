"""CUDA-CHiLL's commands, which name loops by their counters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from loopwright import steps
from loopwright.ir.errors import Refusal
from loopwright.recipes.chill.commands import Chill
from loopwright.search import Chooser
from loopwright.steps.naming import height, one_of
from loopwright.steps.versions import pinned
from loopwright.transform.marks import OnGrid, Unroll
from loopwright.transform.nest import Nest


class CudaChill(Chill):
    """A mapped loop then stands for the place that it had: just outside the next loop that a thread runs."""

    def __init__(self, nest: Nest, choose: Chooser | None = None) -> None:
        super().__init__(nest, choose)
        self._counters = {counter: name for name, counter in reversed([*nest.model.counted_by.items()])}

    def permute(self, *arguments: int | Sequence[int] | Sequence[str]) -> None:
        """Also takes a statement and an order of counters."""
        match arguments:
            case [int(), [str(), *_] as order]:
                self._take(steps.permute(self._nest, self._named(list(map(str, order)))))
            case _:
                super().permute(*arguments)  # type: ignore[arg-type]

    def tile_by_index(
        self, counters: Sequence[str], sizes: Sequence[int], names: Mapping[str, str], order: Sequence[str],
        method: int | None = None,
    ) -> None:  # fmt: skip
        """`names` has `l1_control` for the loop over the first counter's tiles, and `l1_tile` for that within one."""
        for number, (counter, size) in enumerate(zip(counters, sizes, strict=True), start=1):
            (name,) = self._named([counter])
            self._take(steps.strip_mine(self._nest, name, size))
            self._counters[names[f"l{number}_control"]] = self._nest.around(name)[-1]
            self._counters[names.get(f"l{number}_tile", counter)] = name
        self._take(steps.permute(self._nest, self._named(order)))

    def normalize_index(self, counter: str) -> None:
        """Mapped loops may start anywhere."""
        self._named([counter])

    def cudaize(
        self, statement: int, kernel: str, sizes: Mapping[str, int], blocks: Sequence[str], threads: Sequence[str],
        parameters: Sequence[str] = (),
    ) -> None:  # fmt: skip
        """The arrays' `sizes` and the kernel's `parameters` are worked out, and so is its name."""
        outer, inner = self._named(blocks), self._named(threads)
        limits = {name for each in inner for leaf, _ in self._nest.leaves_in(each) for name in leaf.domain.names}
        is_tiled = all(any(each.startswith(f"{name}_") for each in self._nest.around(name)) for name in inner)
        before = self._nest if is_tiled else pinned(self._nest, limits)
        self._take(steps.to_gpu(before, outer, inner))
        for prefix, names in (("b", outer), ("t", inner)):
            self._counters |= {prefix + axis: name for axis, name in zip("xyz", names, strict=False)}
        for counter, name in self._counters.items():
            if name in (*outer, *inner):
                inside = steps.loops(replace(before, tree=(before.loop(name),)))
                self._counters[counter] = next((each for each in inside if each not in (*outer, *inner)), name)

    def copy_to_shared(self, counter: str, array: str, alignment: int = 1) -> None:
        self._take(steps.to_shared(self._nest, array, self._named([counter])[0]))

    def copy_to_registers(self, counter: str, array: str) -> None:
        self._take(steps.to_registers(self._nest, array, *self._named([counter])))

    def unroll_to_depth(self, depth: int) -> None:
        """Write out the short loops that have fewer than `depth` loops inside."""
        for name in reversed(steps.loops(self._nest)):
            loop = self._nest.loop(name)
            if not loop.has(OnGrid, Unroll) and height(loop) <= depth:
                with suppress(Refusal):
                    self._take(steps.unroll_fully(self._nest, name))

    def _named(self, counters: Sequence[str]) -> list[str]:
        return [self._counters[one_of(self._nest, "counter", each, self._counters)] for each in counters]
