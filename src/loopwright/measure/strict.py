"""The check that comes before storing: built without fused or regrouped arithmetic, both write the same bits."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

from loopwright.measure import output
from loopwright.measure.baseline import SAMPLE_BYTES, Baseline, Version
from loopwright.measure.build import LOOSE_FLAGS, Binary
from loopwright.measure.images import ROUNDING, UNTELLING, compare
from loopwright.measure.outcome import Cause, Failed
from loopwright.measure.output import Coverage, Noise, Output
from loopwright.measure.probe import Orders
from loopwright.measure.process import GiveUp, never
from loopwright.measure.program import Program
from loopwright.measure.run import Limits, Run
from loopwright.measure.sources import Mode, Texts

LOOSE = "its flags change the arithmetic, which needs --reassociate"
_DELAY_SECONDS = 1.1
"""Long enough to show in any time that a program prints."""
_UNKNOWN_ROUNDING = 1e-6
_FURTHER_RUNS = 2


@dataclass(frozen=True, slots=True)
class _Kind:
    """What a run of the original must share with the variant's, to be compared with it.

    `calls` join the sample, one for each region. `all_files` are built strictly, not only the regions'.
    `whole`: the output is kept.
    """

    calls: tuple[int, ...]
    all_files: bool
    whole: bool


class StrictCheck:
    """Runs the strict original once, when it is first needed. `reference_seconds` is the time that went into that.

    `blank` is given for a region whose memory cannot be watched: the files with that region left out.
    `whole`: the user's check is run for every variant, or if there is none, the output is compared.
    """

    def __init__(
        self,
        program: Program,
        baseline: Baseline,
        original: Version,
        regions: Sequence[int],
        serial: bool,
        blank: Texts | None = None,
        whole: bool = False,
    ) -> None:
        self._program = program
        self._baseline = baseline
        self._original = original
        self._regions = regions
        self._serial = serial
        self._blank = blank
        self._whole = whole
        self._binaries: dict[bool, Binary | Failed] = {}
        self._references: dict[_Kind, Run | Failed] = {}
        self._blank_runs: dict[_Kind, Run | Failed] = {}
        self._repeatable = False
        self._outputs: list[Output] = []
        self._compared: Output | None = None
        self.noise = Noise()
        self.reference_seconds = 0.0

    def __call__(self, variant: Version, *variant_calls: int, give_up: GiveUp = never) -> Failed | None:
        """For each region, a call in which the guards are known to pass; it joins the sample. 0 is for none."""
        rebuilt = variant.commands is not None
        by_output = (self._whole or rebuilt) and not self._program.workload.check
        kind = _Kind(variant_calls, rebuilt, by_output or variant.unproved or self._blank is not None)
        texts, limit = self._texts(variant.probed, kind), self._baseline.build_limit
        binary = self._program.build(texts, self._mode(variant), give_up, limit, variant.commands)
        if isinstance(binary, Failed):
            loose = Failed(Cause.WRONG_ANSWER, LOOSE)
            return loose if LOOSE_FLAGS in binary.detail else binary
        try:
            return self._verdict(variant, binary, kind, give_up)
        finally:
            binary.discard()

    @property
    def coverage(self) -> Coverage:
        return self.noise.coverage(self._compared) if self._compared else Coverage()

    def of_output(self, run: Run, regrouped: bool) -> Failed | None:
        """For a run of a program with no probes, whose builds are all alike."""
        kind = _Kind((0,), all_files=True, whole=True)
        reference = self._reference(kind)
        return reference if isinstance(reference, Failed) else self._other_output(reference, run, kind, regrouped)

    def blindness(self) -> Failed | None:
        """Why the output, all that there is to check a region by if it cannot be watched, would prove nothing."""
        kind = _Kind((0,), all_files=False, whole=True)
        reference = self._reference(kind)
        return reference if isinstance(reference, Failed) else self._blind_output(reference, kind, regrouped=False)

    def _verdict(self, variant: Version, binary: Binary, kind: _Kind, give_up: GiveUp) -> Failed | None:
        with self._run(binary, kind, give_up=give_up) as run:
            if run.ending.status is None:
                return run.failure
            failed = self._program.check(binary, run) if self._whole or kind.all_files else None
            if isinstance(reference := self._reference(kind), Failed):
                return reference
            if failed:
                return failed
            if mismatch := self._mismatch(reference, run, variant.regrouped):
                return self._blame(mismatch, reference, kind)
            failed = self._other_output(reference, run, kind, variant.regrouped) if kind.whole else None
            is_proved = not (variant.unproved or variant.commands)
            if failed and not (is_proved and self._agrees_at_times(reference, binary, kind, variant.regrouped)):
                return failed
            if not variant.rewritten:
                return None
            if self._blank is not None:
                return self._blind_output(reference, kind, variant.regrouped)
            return self._lack_of_evidence(reference, run, kind, variant.unproved)

    def _agrees_at_times(self, reference: Run, binary: Binary, kind: _Kind, regrouped: bool) -> bool:
        """A coarse time, or the order in which ranks print, may have happened to vary only in the variant's run."""
        for _ in range(_FURTHER_RUNS):
            with self._run(binary, kind) as run:
                if self._mismatch(reference, run, regrouped):
                    return False
                if not self._first_difference(reference, run, regrouped):
                    return True
        return False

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
        count, threads = len(self._regions), self._program.toolchain.team
        limits = Limits(self._baseline.wall_limit(10 * threads) + delay * count)
        orders = {
            region: Orders(SAMPLE_BYTES // count, call, delay=delay, late_call=self._baseline.late_calls.get(region, 0))
            for region, call in zip(self._regions, kind.calls, strict=True)
        }
        return self._program.run(
            binary, orders, limits, timed=False, serial=self._serial, give_up=give_up, keep_output=kind.whole
        )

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
        if self._whole and not delay and (failed := self._program.check(binary, run)):
            return Failed(Cause.UNCHECKED, f"with strict arithmetic, for the original too, {failed.detail}")
        return run

    def _mismatch(self, reference: Run, run: Run, regrouped: bool) -> Failed | None:
        if run.ending.status != reference.ending.status:
            return run.failure or Failed(Cause.WRONG_ANSWER, f"with strict arithmetic the original {reference.ending}")
        for ours, theirs in ((reference.images[region], run.images[region]) for region in self._regions):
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
        return mismatch

    def _other_output(self, reference: Run, run: Run, kind: _Kind, regrouped: bool) -> Failed | None:
        """Before a difference counts, further runs of the original show what differs anyway.

        The first of them is held up inside the regions, so that a printed time differs however coarse it is.
        """
        if not self._first_difference(reference, run, regrouped):
            return None
        for delay in (_DELAY_SECONDS, 0, 0) if not self._outputs else (0,):
            if isinstance(again := self._run_original(kind, delay), Failed):
                return again
            with again:
                assert reference.written and again.written
                self._outputs = self._outputs or [reference.written]
                if output.mismatch(self._outputs[0], again.written, self.noise, None, 0.0):
                    self._outputs.append(again.written)
                self.noise = output.noise(*self._outputs)
        difference = self._first_difference(reference, run, regrouped)
        return Failed(Cause.WRONG_ANSWER, difference) if difference else None

    def _first_difference(self, reference: Run, run: Run, regrouped: bool) -> str | None:
        assert reference.written and run.written
        self._compared = reference.written
        watched = {r.kind for images in reference.images.values() for ranges in images.calls.values() for r in ranges}
        rounding = max((ROUNDING[kind] for kind in watched if kind), default=_UNKNOWN_ROUNDING)
        workload, tolerance = self._program.workload, rounding if regrouped else 0.0
        return output.mismatch(reference.written, run.written, self.noise, workload.metric, tolerance, workload.further)

    def _blind_output(self, reference: Run, kind: _Kind, regrouped: bool) -> Failed | None:
        """An output that stays the same when the region is left out would let any replacement pass."""
        kind = replace(kind, calls=(0,))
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

    def _lack_of_evidence(self, reference: Run, run: Run, kind: _Kind, unproved: bool) -> Failed | None:
        for region in compress(self._regions, kind.calls):
            images = run.images[region]
            compared = images.calls.keys() & reference.images[region].calls.keys()
            ran = [call for call in compared if any(each.variant_ran for each in images.calls[call])]
            if not images.are_telling(ran, proved=not unproved):
                return Failed(Cause.UNCHECKED, f"in the sampled calls where its guards passed, {UNTELLING}")
        return None
