"""Generating the loops of a tree, with separate code for blocks that are full."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from loopwright.analysis.bounds import as_test, only_if, scan
from loopwright.analysis.formula import Formula, every, some
from loopwright.analysis.model import Accumulator
from loopwright.analysis.ragged import bare
from loopwright.ir.affine import Affine
from loopwright.ir.build import NO, ONE, YES, add, all_of, compare, greatest, least, subtract
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Element, Expr, Select
from loopwright.ir.stmt import Block, Body, Declare, For, If, Threads
from loopwright.ir.types import Array
from loopwright.ir.walk import find, names_in, substitute
from loopwright.transform.abreast import Abreast
from loopwright.transform.lowering.bands.band import in_band
from loopwright.transform.lowering.bands.lockstep import Band
from loopwright.transform.lowering.hazards import must_stay_scalar
from loopwright.transform.lowering.hoisting import unswitched
from loopwright.transform.lowering.memory.buffers import Memory
from loopwright.transform.lowering.memory.copies import guarded_update, stage
from loopwright.transform.lowering.memory.edges import (
    Edges,
    around_fringes,
    as_loops,
    before_last_pass,
    by_width,
    in_narrower_vectors,
    without_last_copy,
)
from loopwright.transform.lowering.prefetches import asking_once, requests, thinned
from loopwright.transform.lowering.tidy import is_index_test
from loopwright.transform.lowering.tree import (
    MAX_SHORT,
    Part,
    Repeat,
    Scope,
    Unit,
    filled_out,
    map_units,
    partial_blocks,
    reach,
    reaches,
    repeats,
    short_loops,
    units,
    within,
)  # fmt: skip
from loopwright.transform.lowering.vectors.ends import with_overlapping_ends, with_peeled_start
from loopwright.transform.lowering.vectors.holding import Holding
from loopwright.transform.lowering.vectors.loop import fills_own_buffer, shared_sums, trip_count, vector_loop
from loopwright.transform.marks import (
    Directive,
    EveryLength,
    Hoist,
    KeepScalar,
    Parallel,
    Prefetch,
    Unroll,
    UnrollHint,
    UsualTrips,
    Vectorize,
)
from loopwright.transform.tree import Path


@dataclass(frozen=True)
class Position:
    """What is known where a part is generated.

    `whole` lists short loops that run their full range here, and `settled` says that no more versions are wanted.
    """

    known: Formula
    around: Path = ()
    in_threads: bool = False
    settled: bool = False
    whole: Mapping[str, range] = field(default_factory=dict)
    buffers: Mapping[Element, Formula] = field(default_factory=dict)
    prefetches: tuple[Prefetch, ...] = ()

    def knowing(self, more: Formula) -> Position:
        return replace(self, known=self.known & more)


@dataclass(frozen=True)
class Generator:
    memory: Memory
    accumulators: tuple[Accumulator, ...]
    portable: bool
    keeps_elements: bool = False

    def parts(self, parts: Sequence[Part], at: Position) -> Body:
        return asking_once(tuple(statement for part in parts for statement in self._part(part, at)))

    def _part(self, part: Part, at: Position) -> Body:
        if not any(_may_run(unit.domain, at.known) for unit, _ in units([part])):
            return ()
        if isinstance(part, Unit):
            code = (*requests(part.body, at.prefetches), *part.body)
            return only_if(_test(part.domain, at.known), code if self.keeps_elements else bare(code))
        if isinstance(part, Scope):
            body = self.parts(part.body, at)
            return (Block((*part.declarations, *body)),) if part.declarations else body
        wanted = tuple(mark for mark in part.marks if isinstance(mark, Prefetch) and mark not in at.prefetches)
        at = replace(at, prefetches=at.prefetches + wanted)
        if not part.packed and (mark := part.mark(Abreast)):
            return self._band(part, mark, at)
        if part.has(EveryLength) and not part.has(Unroll):
            return self._by_width(part, at)
        if part.packed:
            return self._packed(part, at)
        if part.promoted:
            used = {element for unit, _ in units([part]) for found in unit.elements.values() for element in found}
            part = replace(part, promoted=tuple(element for element in part.promoted if element in used))
        if part.promoted and not at.settled and (split := around_fringes(part) or before_last_pass(part)):
            before, steady, after = split
            held = self._block(steady, at) if _may_run(reach([steady]), at.known) else ()
            return *self.parts(before, at), *held, *self.parts(after, at)
        if part.promoted or (not at.settled and part.has(Unroll, Vectorize) and part.name in short_loops([part])):
            return self._block(part, at)
        return self._loop(part, at)

    def _band(self, loop: Repeat, mark: Abreast, at: Position) -> Body:
        lane, inside = replace(self, keeps_elements=True), replace(at, around=(*at.around, loop.name))
        band = Band(loop.name, mark, self.memory, self.accumulators, self.portable)
        return in_band(loop, band, at.known, lambda parts, more: lane.parts(parts, inside.knowing(more)))

    def _by_width(self, loop: Repeat, at: Position) -> Body:
        copies = ((sizes, self.parts(copy, at.knowing(sizes.hull()))) for sizes, copy in by_width(loop))
        return tuple(statement for sizes, code in copies for statement in only_if(_test(sizes, at.known), code))

    def _packed(self, loop: Repeat, at: Position) -> Body:
        element, *others = loop.packed
        if not any(element in unit.elements.get(element.array, ()) for unit, _ in units([loop])):
            return self._part(replace(loop, packed=tuple(others)), at)
        staged = stage(
            replace(loop, packed=tuple(others)), element, "packed", self.memory, at.around, at.in_threads, pad=True
        )
        return self._part(staged.scope, replace(at, buffers={**at.buffers, staged.cell: staged.filled}))

    def _block(self, loop: Repeat, at: Position) -> Body:
        """Full blocks are written out and kept in registers. Partial ones are padded, or else stay loops."""
        short = short_loops([loop])
        partial = partial_blocks(loop, short)
        full = (~partial).given(at.known & reach([loop]))
        test = as_test(full) if ((reach([loop]) & at.known) - partial).possible else NO
        fast = self._full(loop, short, at.knowing(full.hull()), partial) if test != NO else ()
        if test == YES:
            return fast
        if shorter := without_last_copy(loop, short, partial & at.known):
            slow = self._part(shorter, at)
        elif padded := Edges(self.memory, at.around, at.in_threads, at.buffers).padded(loop, short):
            slow = self._part(padded, replace(at, settled=True, prefetches=()))
        else:
            slow = self._part(as_loops(replace(loop, promoted=())), replace(at, settled=True))
        return slow if test == NO else (If(test, fast, slow),)

    def _full(self, loop: Repeat, short: Mapping[str, range], at: Position, partial: Formula | None = None) -> Body:
        def fill(unit: Unit, path: Path) -> Unit | None:
            absent = partial is not None and (unit.domain & at.known).implies(partial)
            return None if absent else filled_out(unit, path, short)

        [filled] = map_units([loop], fill)
        assert isinstance(filled, Repeat)
        used = {element for unit, _ in units([filled]) for element in find(unit.body, Element)}
        at = replace(at, settled=True, whole={**at.whole, **short})
        promoted = tuple(element for element in filled.promoted if element in used)
        return self._part(self._staged(replace(filled, promoted=promoted), at), at)

    def _staged(self, loop: Repeat, at: Position) -> Part:
        if not loop.promoted:
            return loop
        element = loop.promoted[0]
        # Only what has changed goes back, and that is sorted out in memory. The buffer for that is held in its turn.
        rest = loop.promoted if guarded_update(loop, element) else loop.promoted[1:]
        staged = stage(replace(loop, promoted=rest), element, "held", self.memory, at.around, at.in_threads, pad=False)
        return staged.around(self._staged(staged.loop, at))

    def _loop(self, loop: Repeat, at: Position) -> Body:
        domain = some(reached for reached in reaches(loop.body) if _may_run(reached, at.known))
        if loop.name in at.whole:
            domain = domain.exists([loop.name]) & within(loop.name, at.whole[loop.name])
        values, holds = scan(domain, loop.name, at.known)
        needed = domain.exists([loop.name]).hull().given(at.known & holds.exists([loop.name]).hull())
        parallel = loop.mark(Parallel)
        inside = replace(
            at.knowing(holds & needed), around=(*at.around, loop.name), in_threads=at.in_threads or bool(parallel)
        )
        body = self.parts(loop.body, inside)
        if isinstance(values.first, Affine) and values.first == values.last:
            return only_if(as_test(needed), substitute(body, {loop.name: values.first}))
        plain = For(loop.name, values.first, values.last, body)
        vectors = loop.mark(Vectorize)
        if vectors and loop.name in at.whole and (trip_count(plain) or 0) % vectors.lanes:
            return only_if(as_test(needed), self._in_narrower_vectors(plain, loop, vectors))
        if (steady := _steady(loop, inside.known)) is not None and not parallel and not at.settled:
            return only_if(as_test(needed), self._around_steady(plain, loop, steady, at.known & needed, inside))
        return only_if(as_test(needed), self._carried_out(plain, loop))

    def _in_narrower_vectors(self, plain: For, loop: Repeat, mark: Vectorize) -> Body:
        """No scalar loop is left over, which would keep a block out of registers."""
        code: Body = ()
        for run, lanes in in_narrower_vectors(plain, mark.lanes):
            code += self._carried_out(
                run, replace(loop, marks=(replace(mark, lanes=lanes) if lanes > 1 else Unroll(),))
            )
        return code

    def _around_steady(self, plain: For, loop: Repeat, steady: Formula, known: Formula, inside: Position) -> Body:
        """Three loops, so that the long one in the middle tests nothing."""
        assert plain.first
        values, holds = scan(steady, loop.name, known)
        occurs = steady.exists([loop.name]).hull().given(known)
        first, last = greatest([plain.first, values.first]), least([plain.last, values.last])
        is_long = all_of([as_test(occurs), compare(first, "<=", last)])
        middle = For(loop.name, first, last, self.parts(loop.body, inside.knowing(holds & occurs)))
        before = replace(plain, last=Select(is_long, subtract(first, ONE), plain.last))
        return before, *only_if(is_long, (*self._carried_out(middle, loop), replace(plain, first=add(last, ONE))))

    def _carried_out(self, plain: For, loop: Repeat) -> Body:
        match plain.body:
            case ():
                return ()
            case (If(condition=test) as branch,) if is_index_test(test) and loop.name not in names_in(test):
                then, otherwise = (
                    self._carried_out(replace(plain, body=side), loop) for side in (branch.then, branch.otherwise)
                )
                return (If(test, then, otherwise),)
        if Hoist(branches=True) in loop.marks:
            others = replace(loop, marks=tuple(mark for mark in loop.marks if mark != Hoist(branches=True)))
            return unswitched(plain, lambda version: self._carried_out(version, others))
        if parallel := loop.mark(Parallel):
            sums = tuple((str(a.op), a.variable) for a in shared_sums(plain, self.accumulators))
            return (replace(_with_pragmas(plain, loop), threads=Threads(parallel.schedule, sums)),)
        if vectors := loop.mark(Vectorize):
            return self._in_vectors(plain, vectors)
        first, trips = plain.first, trip_count(plain)
        if loop.has(Unroll) and isinstance(first, Affine) and trips is not None and trips <= MAX_SHORT:
            return tuple(s for offset in range(trips) for s in substitute(plain.body, {loop.name: first + offset}))
        hints = (mark.factor for mark in loop.marks if isinstance(mark, UnrollHint))
        scalar = loop.has(KeepScalar) or must_stay_scalar(loop)
        usual = next((mark.mean for mark in loop.marks if isinstance(mark, UsualTrips)), None)
        plain = replace(_with_pragmas(plain, loop), unroll=max(hints, default=1), scalar=scalar, trips=usual)
        # What is left over of unrolled copies is too short, and a portable language has no requests to thin.
        if loop.has(Unroll) or self.portable:
            return (plain,)
        return thinned(plain, min((mark.every for mark in loop.marks if isinstance(mark, Prefetch)), default=1))

    def _in_vectors(self, plain: For, mark: Vectorize) -> Body:
        def usual(loop: For) -> Body:
            holding = isinstance(mark, Holding)
            return vector_loop(loop, mark.lanes, self.accumulators, self.memory.names, self.portable, holding)

        # The rounding of a regrouped sum must not depend on an address.
        if mark.peeled and not shared_sums(plain, self.accumulators):
            return with_peeled_start(plain, mark.lanes, usual, self.memory.names)
        return with_overlapping_ends(plain, mark.lanes, usual, self.memory.names) if mark.overlapping else usual(plain)


def _steady(loop: Repeat, known: Formula) -> Formula | None:
    """Where all statements of an innermost loop run, if their ranges differ. Those that run once do not count."""
    domains = list(dict.fromkeys(unit.domain for unit, _ in units(loop.body)))
    if len(domains) < 2 or any(repeats(loop.body)):
        return None
    ranging = [domain for domain in domains if _is_long(domain, loop.name, known)]
    steady = every(ranging)
    differ = any(loop.name in domain.given(known).names for domain in ranging)
    return steady if differ and _is_long(steady, loop.name, known) else None


@lru_cache(maxsize=1024)
def _is_long(domain: Formula, name: str, known: Formula) -> bool:
    runs = domain & known
    return len(domain.pieces) == 1 and (runs & runs.substitute({name: Affine.of(name) + 1})).possible


def _with_pragmas(plain: For, loop: Repeat) -> For:
    directives = [mark for mark in loop.marks if isinstance(mark, Directive)]
    if not all(directive.harmless for directive in directives):
        has_array = any(isinstance(declaration.variable.type, Array) for declaration in find(plain.body, Declare))
        if has_array or fills_own_buffer(plain):
            reason = f"the iterations of {loop.name} reuse a buffer, which its pragma would deny"
            raise Refusal(reason, way_out="leave the pragma out, or vectorize the loop instead")
    return replace(plain, pragmas=tuple(directive.text for directive in directives))


@lru_cache(maxsize=1024)
def _may_run(domain: Formula, known: Formula) -> bool:
    return (domain & known).possible


@lru_cache(maxsize=1024)
def _test(domain: Formula, known: Formula) -> Expr:
    return as_test(domain.given(known))
