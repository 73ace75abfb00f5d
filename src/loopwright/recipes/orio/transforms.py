"""Orio's transforms. Each is proved as any step is, and so may raise `Refusal`."""

from __future__ import annotations

import inspect
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from loopwright import steps
from loopwright.deploy.languages import spelt
from loopwright.ir.errors import Refusal, Span
from loopwright.recipes.blame import suggestion
from loopwright.recipes.recipe import RecipeError
from loopwright.steps.attempts import regrouping
from loopwright.steps.naming import in_range, loops_in, require_model
from loopwright.transform.legality import Violation
from loopwright.transform.lowering.device.offload import lowerable
from loopwright.transform.nest import Nest
from loopwright.transform.tree import loops

Place = tuple[int, int]
"""A line, counted from the region's marker, and a column."""
Scope = tuple[Place, Place]
"""Where the statement starts and ends that a transform stands before."""
Counter = str | Sequence[str]
"""Of several, the first that there is."""

MOST_COPIES = 256
_ALL: Scope = ((0, 0), (1 << 30, 0))


@dataclass(frozen=True, slots=True)
class _Loop:
    """`stride` is how many of the source's iterations one of its own stands for."""

    counter: str
    place: Place
    stride: int = 1


class Orio:
    """A nest as transforms change it. Each names loops by their counters, and hits all of that name in its scope."""

    def __init__(self, nest: Nest) -> None:
        require_model(nest)
        self.nest = nest
        self._copies = dict[str, int]()
        self._loops = {
            name: _Loop(nest.model.counted_by[name], (span.line - nest.context.line, span.column))
            for name, span in nest.model.loops.items()
        }

    def holds(self, scope: Scope) -> bool:
        return bool(self._within(scope))

    def composite(
        self, scope: Scope = _ALL, *, tile: Any = (), permut: Any = (), arrcopy: Any = (), regtile: Any = ((), ()),
        unrolljam: Any = ((), ()), scalarreplace: Any = (False,), boundreplace: Any = (), pragma: Any = (),
        openmp: Any = (False, ""), vector: Any = (False, ""), cuda: Any = (),
    ) -> None:  # fmt: skip
        """The keys apply in this order. With `cuda`, that comes first, and threads and vectors are the GPU's."""
        if cuda and cuda[0]:
            self.cuda(scope, threadCount=cuda[0], cacheBlocks=any(cuda[1:2]))
            openmp = vector = (False,)
        for counter, size, new in tile:
            self._tile(scope, self._named(scope, counter), size, new)
        for order in permut:
            self.permut(scope, seq=order)
        for copy in arrcopy:
            is_on, reference, sizes, *_ = list[Any]([True, *copy] if isinstance(copy[0], str) else copy)
            if is_on:
                self.arr_copy(scope, aref=reference, dimsizes=sizes)
        for lists in filter(None, (regtile, unrolljam)):
            is_older_form = all(len(each) == 2 and isinstance(each[1], int) for each in lists)
            counters, factors = zip(*lists, strict=True) if is_older_form else lists
            self.reg_tile(scope, loops=counters, ufactors=factors)
        if scalarreplace is True or (scalarreplace and scalarreplace[0]):
            self.scalar_replace(scope)
        for counter, texts in pragma:
            self._pragmas(self._named(scope, counter), texts)
        if openmp[0]:
            self._pragmas(self._outermost(scope), openmp[1])
        if vector[0]:
            self._pragmas(self._innermost(scope), vector[1])

    def unroll(
        self, scope: Scope = _ALL, *, ufactor: int, parallelize: bool = False, init_cleanup_loop: bool = False
    ) -> None:
        self._unroll(self._outermost(scope), ufactor, jam=False)
        self._pragmas(self._outermost(scope), ["omp parallel for"] * parallelize)

    def unroll_jam(self, scope: Scope = _ALL, *, ufactor: int, parallelize: bool = False) -> None:
        self._unroll(self._outermost(scope), ufactor)
        self._pragmas(self._outermost(scope), ["omp parallel for"] * parallelize)

    def reg_tile(self, scope: Scope = _ALL, *, loops: Sequence[Counter], ufactors: Sequence[int]) -> None:
        if len(loops) != len(ufactors) or len({*map(repr, loops)}) < len(loops):
            raise ValueError("each loop is named once, and has one factor")
        factors = {name: n for each, n in zip(loops, ufactors, strict=True) for name in self._named(scope, each)}
        for name in (each for each in self._within(scope) if each in factors):
            self._unroll([name], factors[name])

    def pragma(self, scope: Scope = _ALL, *, pragma_str: str | Sequence[str]) -> None:
        self._pragmas(self._outermost(scope), pragma_str)

    def tile(self, scope: Scope = _ALL, *, tsize: int, tindex: str) -> None:
        self._tile(scope, self._outermost(scope), tsize, tindex)

    def permut(self, scope: Scope = _ALL, *, seq: Sequence[Counter]) -> None:
        counters = [each if isinstance(each, str) else each[0] for each in seq]
        for inner in self._innermost(scope):
            chain = [name for name in self._within(scope) if name in (*self.nest.around(inner), inner)]
            order = [name for each in counters for name in chain if self._counts(name, each)]
            self.nest = regrouping(steps.permute, self.nest, order) if order[1:] else self.nest

    def arr_copy(
        self, scope: Scope = _ALL, *, aref: str, dimsizes: Sequence[int], suffix: str = "", dtype: str = ""
    ) -> None:
        """The copy is made for each tile, so it stands before the outermost loop over one of the subscripts."""
        array, *counters = re.findall(r"[A-Za-z_]\w*", self._spelt(aref))
        moving = [name for name in self._within(scope) if self._loops[name].counter in counters]
        for name in moving if max(dimsizes, default=1) > 1 else ():
            uses = any(array in each.arrays for each in self.nest.statements_in(name))
            if uses and not {*moving} & {*self.nest.around(name)}:
                self.nest = steps.pack(self.nest, array, name)

    def scalar_replace(self, scope: Scope = _ALL, *, dtype: str = "", prefix: str = "") -> None:
        for name in self._innermost(scope):
            self.nest = steps.scalar_replace(self.nest, name)

    def bound_replace(self, scope: Scope = _ALL, *, lprefix: str = "", uprefix: str = "") -> None:
        """Generated code has its bounds in variables anyway."""

    def cuda(
        self, scope: Scope = _ALL, *, threadCount: int = 32, blockCount: int | None = None, cacheBlocks: bool = False,
        unrollInner: int = 0, dataOnDevice: bool = False, pinHostMem: bool = False, streamCount: int = 1,
        preferL1Size: int = 0, domain: str = "",
    ) -> None:  # fmt: skip
        """Each iteration of the outermost loop gets a thread. The last four arguments have no effect."""
        if dataOnDevice:
            raise self.nest.refusal("the data must be in the host's memory, where the original can use it")
        for name in self._outermost(scope):
            strips = steps.strip_mine(self.nest, name, threadCount)
            self.nest = steps.to_gpu(strips, strips.around(name)[-1:], [name], blockCount)
            for array in steps.arrays(self.nest) if cacheBlocks else ():
                with suppress(Refusal):
                    self.nest = lowerable(steps.to_shared(self.nest, array, name))
            del self._loops[name]
        self._unroll(self._innermost(scope), unrollInner or 1, jam=False)

    def pack(self, scope: Scope = _ALL, *, prefetch: str | Sequence[str] = (), prefetch_distance: int = 0) -> None:
        for array in [prefetch] if isinstance(prefetch, str) else prefetch:
            for name in self._innermost(scope) if array and prefetch_distance else ():
                self.nest = steps.prefetch(self.nest, array, name, prefetch_distance)

    def poly_syn(
        self, scope: Scope = _ALL, *, parallel: bool = False, tiles: Sequence[int] = (), l1_tiles: Sequence[int] = (),
        unroll_factors: Sequence[int] = (), scalar_replace: bool = False, vectorize: bool = False, **_: object,
    ) -> None:  # fmt: skip
        """isl takes Pluto's place. Its loops are others, so it has one tile size: the first that is not 1."""
        self.nest = steps.schedule(self.nest, next((size for size in (*tiles, *l1_tiles) if size != 1), None))
        self._loops = {name: _Loop(name, scope[0]) for name in steps.loops(self.nest)}
        band = steps.band(self.nest)
        if parallel and (free := next((name for name in band[:-1] if steps.is_parallel(self.nest, name)), None)):
            self._pragmas([free], "omp parallel for")
        for name, factor in reversed(list(zip(reversed(band), reversed(unroll_factors), strict=False))):
            self._unroll([name], factor)
        if scalar_replace:
            self.scalar_replace(scope)
        for name in self._innermost(scope) if vectorize else ():
            with suppress(Refusal):
                self.nest = steps.pragma(self.nest, name, "ivdep")

    def or_til(self, scope: Scope = _ALL, *, counters: Sequence[str], tiles: Sequence[Sequence[int]]) -> None:
        """`tiles` has a list of sizes for each level, the outermost first. Each nest is tiled at its deepest."""
        if stray := [each for each in counters if not self._named(scope, each)]:
            raise ValueError(f"no loop counts with {stray[0]}")
        for top in self._outermost(scope):
            own = [name for name in self._within(scope) if self._loops[name].counter in counters]
            chains = ([each for each in own if each in (*self.nest.around(name), name)] for name in own)
            chain = max((each for each in chains if top in (*self.nest.around(each[0]), each[0])), key=len, default=[])
            for level in tiles:
                size_of = dict(zip(counters, level, strict=True))
                sizes = {name: size for name in chain if (size := size_of[self._loops[name].counter]) > 1}
                self.nest = steps.tile(self.nest, [*sizes], [*sizes.values()]) if sizes else self.nest

    def _spelt(self, name: str) -> str:
        return spelt(name, self.nest.model.span.path)

    def _counts(self, loop: str, counter: str) -> bool:
        return self._loops[loop].counter == self._spelt(counter)

    def _within(self, scope: Scope) -> list[str]:
        """The outer ones first."""
        present = (loop.name for loop, _ in loops(self.nest.tree) if loop.name in self._loops)
        return [name for name in present if scope[0] <= self._loops[name].place < scope[1]]

    def _outermost(self, scope: Scope) -> list[str]:
        own = self._within(scope)
        return [name for name in own if not {*own} & {*self.nest.around(name)}]

    def _innermost(self, scope: Scope) -> list[str]:
        return [name for name in self._within(scope) if not loops_in(self.nest.loop(name).body)]

    def _named(self, scope: Scope, counters: Counter) -> list[str]:
        """Where one of the loops has no tiles around it, the next name stands for that one."""
        found: list[str] = []
        for counter in [counters] if isinstance(counters, str) else counters:
            taken = {self._loops[name].place for name in found}
            own = (name for name in self._within(scope) if self._counts(name, counter))
            found += [name for name in own if self._loops[name].place not in taken]
        return found

    def _tile(self, scope: Scope, names: Sequence[str], size: int, counter: str) -> None:
        for name in names if in_range(self.nest, "a tile's size", size) > 1 else ():
            loop = self._loops[name]
            if size % loop.stride:
                raise self.nest.refusal(f"tiles of {size} cannot hold whole tiles of {loop.stride}")
            if size > loop.stride:
                self.nest = steps.strip_mine(self.nest, name, size // loop.stride)
                self._loops[self.nest.around(name)[-1]] = replace(loop, counter=self._spelt(counter), stride=size)

    def _unroll(self, names: Sequence[str], factor: int, jam: bool = True) -> None:
        for name in names:
            step = steps.unroll_and_jam if jam and loops_in(self.nest.loop(name).body) else steps.unroll
            for inner in self._innermost(_ALL):
                if name in (inner, *self.nest.around(inner)):
                    self._copies[inner] = self._copies.get(inner, 1) * factor
            if max(self._copies.values(), default=1) > MOST_COPIES:
                raise self.nest.refusal(f"these factors make more than {MOST_COPIES} copies of a statement")
            self.nest = regrouping(step, self.nest, name, factor)

    def _pragmas(self, names: Sequence[str], texts: str | Sequence[str]) -> None:
        """Threads are for `--threads` to give."""
        for name, text in _pairs(names, [texts] if isinstance(texts, str) else texts):
            if self.nest.context.target.threads > 1 or not text.startswith("omp parallel"):
                self.nest = _with_pragma(self.nest, name, text)


def _with_pragma(nest: Nest, name: str, text: str) -> Nest:
    """Where `ivdep` is untrue of a sum, explicit vectors do what it is there for."""
    try:
        return steps.pragma(nest, name, text)
    except Violation:
        if "ivdep" not in text:
            raise
    return steps.vectorize(nest, name)


def _pairs(names: Sequence[str], texts: Sequence[str]) -> Iterator[tuple[str, str]]:
    return ((name, text.strip()) for name in names for text in texts if text.strip())


def method_for(transform: str) -> str:
    return re.sub(r"(?<=[a-z])([A-Z])", r"_\1", transform).lower()


_TRANSFORMS = (
    "Composite Unroll UnrollJam RegTile Pragma Tile Permut ArrCopy ScalarReplace BoundReplace Pack PolySyn CUDA"
)


def require_known(transform: str, arguments: Collection[str], span: Span) -> None:
    if transform not in _TRANSFORMS.split():
        raise RecipeError(
            f"the transform {transform} is not supported", span, suggestion(transform, _TRANSFORMS.split())
        )
    try:
        inspect.signature(getattr(Orio, method_for(transform))).bind(None, _ALL, **dict.fromkeys(arguments))
    except TypeError as error:
        raise RecipeError(f"{transform}: {error}", span) from None


def aligned(nest: Nest, arrays: Sequence[str]) -> Nest:
    """Start one version for when all of them are."""
    special = nest
    for array in arrays:
        special = steps.align(replace(special, general=None), array, 16)
    return replace(special, general=replace(nest, earlier=()))
