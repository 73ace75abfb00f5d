"""The check that comes before storing: built without fused or regrouped arithmetic, both write the same bits."""

import time
from dataclasses import dataclass, replace
from functools import cached_property

from loopwright.deploy import Language, language_of
from loopwright.measure import output
from loopwright.measure.baseline import SAMPLE_BYTES, Baseline, Version
from loopwright.measure.build import LOOSE_FLAGS, Binary
from loopwright.measure.images import ROUNDING, compare
from loopwright.measure.outcome import Cause, Failed
from loopwright.measure.output import Noise
from loopwright.measure.probe import Orders
from loopwright.measure.process import GiveUp, never
from loopwright.measure.program import Limits, Program, Run
from loopwright.measure.sources import Mode, Texts

_DELAY_SECONDS = 1.1
"""Long enough to show in any time that a program prints."""
_UNKNOWN_ROUNDING = 1e-6


@dataclass(frozen=True, slots=True)
class _Kind:
    """What a run of the original must share with the variant's, to be compared with it.

    `call` joins the sample. `all_files` are built strictly, not only the region's. `whole`: the output is kept.
    """

    call: int
    all_files: bool
    whole: bool


class StrictCheck:
    """Runs the strict original once, when it is first needed. `reference_seconds` is the time that went into that.

    `blank` is given for a region whose memory cannot be watched: the files with that region left out.
    """

    def __init__(
        self, program: Program, baseline: Baseline, original: Version, region: int, serial: bool, blank: Texts | None
    ) -> None:
        self._program = program
        self._baseline = baseline
        self._original = original
        self._region = region
        self._serial = serial
        self._blank = blank
        self._binaries: dict[bool, Binary | Failed] = {}
        self._references: dict[_Kind, Run | Failed] = {}
        self._blank_runs: dict[_Kind, Run | Failed] = {}
        self._noise: Noise | None = None
        self._repeatable = False
        self.reference_seconds = 0.0

    def __call__(self, variant: Version, variant_call: int, give_up: GiveUp = never) -> Failed | None:
        """`variant_call` is a call in which the guards are known to pass; it joins the sample."""
        rebuilt = variant.commands is not None
        kind = _Kind(variant_call, rebuilt, variant.unproved or rebuilt or self._blank is not None)
        texts, limit = self._texts(variant.probed, kind), self._baseline.build_limit
        binary = self._program.build(texts, self._mode(variant), give_up, limit, variant.commands)
        if isinstance(binary, Failed):
            loose = Failed(Cause.WRONG_ANSWER, "its flags change the arithmetic, which needs --reassociate")
            return loose if LOOSE_FLAGS in binary.detail else binary
        with self._run(binary, kind, give_up=give_up) as run:
            binary.discard()
            if run.ending.status is None:
                return run.failure
            if isinstance(reference := self._reference(kind), Failed):
                return reference
            if mismatch := self._mismatch(reference, run, variant.regrouped):
                return self._blame(mismatch, reference, kind)
            if kind.whole and (failed := self._other_output(reference, run, kind, variant.regrouped)):
                return failed
            if not variant.rewritten:
                return None
            if self._blank is not None:
                return self._blind_output(reference, kind, variant.regrouped)
            return self._lack_of_evidence(reference, run)

    def blindness(self) -> Failed | None:
        """Why the output, all that there is to check a region by if it cannot be watched, would prove nothing."""
        kind = _Kind(0, all_files=False, whole=True)
        reference = self._reference(kind)
        return reference if isinstance(reference, Failed) else self._blind_output(reference, kind, regrouped=False)

    def _mode(self, variant: Version) -> Mode:
        """Strict flags must not hide what chosen flags do to the arithmetic, unless the user's own do the same."""
        if variant.commands is None or self._own_flags_are_loose:
            return Mode.STRICT
        return Mode.UNFUSED if variant.regrouped else Mode.EXACT

    @cached_property
    def _own_flags_are_loose(self) -> bool:
        binary = self._program.build(self._original.probed, Mode.EXACT)
        if isinstance(binary, Failed):
            return LOOSE_FLAGS in binary.detail
        binary.discard()
        return False

    def _texts(self, texts: Texts, kind: _Kind) -> Texts:
        return {**self._program.sources(), **texts} if kind.all_files else texts

    def _run(self, binary: Binary, kind: _Kind, delay: float = 0, give_up: GiveUp = never) -> Run:
        limits = Limits(self._baseline.wall_limit(10 * self._program.toolchain.target.threads) + delay)
        orders = {self._region: Orders(SAMPLE_BYTES, kind.call, delay=delay)}
        return self._program.run(binary, orders, limits, serial=self._serial, give_up=give_up, keep_output=kind.whole)

    def _reference(self, kind: _Kind) -> Run | Failed:
        if kind not in self._references:
            self._references[kind] = self._run_original(kind)
        return self._references[kind]

    def _run_original(self, kind: _Kind, delay: float = 0) -> Run | Failed:
        started = time.monotonic()
        if kind.all_files not in self._binaries:
            self._binaries[kind.all_files] = self._program.build(self._texts(self._original.probed, kind), Mode.STRICT)
        if isinstance(binary := self._binaries[kind.all_files], Failed):
            return Failed(Cause.UNCHECKED, f"the original does not build with strict arithmetic: {binary.detail}")
        run = self._run(binary, kind, delay)
        self.reference_seconds += time.monotonic() - started
        if run.ending.status is None:
            return Failed(Cause.UNCHECKED, f"with strict arithmetic the original {run.ending}")
        return run

    def _mismatch(self, reference: Run, run: Run, regrouped: bool) -> Failed | None:
        if run.ending.status != reference.ending.status:
            return run.failure or Failed(Cause.WRONG_ANSWER, f"with strict arithmetic the original {reference.ending}")
        ours, theirs = reference.images[self._region], run.images[self._region]
        # Regrouped sums may change how soon an iteration converges, and so the number of calls.
        calls = ours.calls.keys() & theirs.calls.keys() if regrouped else ours.calls.keys() | theirs.calls.keys()
        for call in sorted(calls):
            difference = compare(ours, theirs, [call])
            if difference.excess > 1 or not (difference.identical or regrouped):
                return Failed(Cause.WRONG_ANSWER, f"call {call} writes other values with strict arithmetic")
        return None

    def _blame(self, mismatch: Failed, reference: Run, kind: _Kind) -> Failed:
        """Run the original a second time, since a program that draws random data differs from every variant."""
        if not self._repeatable:
            again = self._run_original(kind)
            if isinstance(again, Failed):
                return again
            with again:
                if self._mismatch(reference, again, regrouped=False):
                    return Failed(Cause.UNREPEATABLE, "two runs write different values; give the program a fixed seed")
            self._repeatable = True
        by_pragma = any(language_of(path) is not Language.FORTRAN for path in self._original.probed)
        if self._program.workload.build and not kind.whole and by_pragma:
            return replace(mismatch, detail=f"{mismatch.detail}, which the flags of --build may have overridden")
        return mismatch

    def _other_output(self, reference: Run, run: Run, kind: _Kind, regrouped: bool) -> Failed | None:
        """Before a difference counts, further runs of the original show what differs anyway.

        The first of them is held up inside the region, so that a printed time differs however coarse it is.
        """
        if not self._first_difference(reference, run, regrouped):
            return None
        for delay in (_DELAY_SECONDS, 0, 0) if self._noise is None else (0,):
            if isinstance(again := self._run_original(kind, delay), Failed):
                return again
            with again:
                assert reference.written and again.written
                self._noise = output.noise(reference.written, again.written).union(self._noise or ())
        difference = self._first_difference(reference, run, regrouped)
        return Failed(Cause.WRONG_ANSWER, difference) if difference else None

    def _first_difference(self, reference: Run, run: Run, regrouped: bool) -> str | None:
        assert reference.written and run.written
        watched = {each.kind for ranges in reference.images[self._region].calls.values() for each in ranges}
        rounding = max((ROUNDING[kind] for kind in watched if kind), default=_UNKNOWN_ROUNDING)
        ignored, metric = self._noise or frozenset(), self._program.workload.metric
        return output.mismatch(reference.written, run.written, ignored, metric, rounding if regrouped else 0.0)

    def _blind_output(self, reference: Run, kind: _Kind, regrouped: bool) -> Failed | None:
        """An output that stays the same when the region is left out would let any replacement pass."""
        kind = replace(kind, call=0)
        if first := kind not in self._blank_runs:
            self._blank_runs[kind] = self._run_blank(kind)
        if isinstance(blank := self._blank_runs[kind], Failed):
            return Failed(Cause.UNCHECKED, f"the program does not build without the region: {blank.detail}")
        if blank.ending.status != reference.ending.status:
            return None
        if first:
            self._other_output(reference, blank, kind, regrouped)
        if self._first_difference(reference, blank, regrouped):
            return None
        assert reference.written
        if not any(reference.written.streams.values()):
            return Failed(Cause.UNCHECKED, "its memory cannot be watched, and the program prints and writes nothing")
        return Failed(
            Cause.UNCHECKED,
            "its memory cannot be watched, and nothing that the program prints or writes depends on it, "
            "apart from the metric and what changes from run to run",
        )

    def _run_blank(self, kind: _Kind) -> Run | Failed:
        assert self._blank is not None
        binary = self._program.build(self._texts(self._blank, kind), Mode.STRICT)
        if isinstance(binary, Failed):
            return binary
        with self._run(binary, kind) as run:
            binary.discard()
            return run

    def _lack_of_evidence(self, reference: Run, run: Run) -> Failed | None:
        images = run.images[self._region]
        compared = images.calls.keys() & reference.images[self._region].calls.keys()
        if any(images.calls[call][0].variant_ran and images.evidence(call) for call in sorted(compared)):
            return None
        return Failed(Cause.UNCHECKED, "in the sampled calls where its guards passed, it wrote only zeros or NaN")
