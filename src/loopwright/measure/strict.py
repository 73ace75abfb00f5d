"""The check that comes before storing: built without fused or regrouped arithmetic, both write the same bits."""

import time
from dataclasses import replace

from loopwright.measure.baseline import SAMPLE_BYTES, Baseline, Version
from loopwright.measure.build import Binary, Mode
from loopwright.measure.images import compare
from loopwright.measure.outcome import Cause, Failed
from loopwright.measure.probe import Orders
from loopwright.measure.process import GiveUp, never
from loopwright.measure.program import Limits, Program, Run


class StrictCheck:
    """Runs the strict original once, when it is first needed. `reference_seconds` is the time that went into that."""

    def __init__(self, program: Program, baseline: Baseline, original: Version, region: int, serial: bool) -> None:
        self._program = program
        self._baseline = baseline
        self._original = original
        self._region = region
        self._serial = serial
        self._binary: Binary | Failed | None = None
        self._references: dict[int, Run] = {}
        self._repeatable = False
        self.reference_seconds = 0.0

    def __call__(self, variant: Version, variant_call: int, give_up: GiveUp = never) -> Failed | None:
        """`variant_call` is a call in which the guards are known to pass; it joins the sample."""
        binary = self._program.build(variant.probed, Mode.STRICT, give_up, self._baseline.build_limit)
        if isinstance(binary, Failed):
            return binary
        with self._run(binary, variant_call, give_up) as run:
            binary.discard()
            if run.ending.status is None:
                return run.failure
            if variant_call not in self._references:
                reference = self._run_original(variant_call)
                if isinstance(reference, Failed):
                    return reference
                self._references[variant_call] = reference
            reference = self._references[variant_call]
            if mismatch := self._mismatch(reference, run, variant.regrouped):
                return self._blame(mismatch, variant_call)
            return self._lack_of_evidence(reference, run)

    def _run(self, binary: Binary, call: int, give_up: GiveUp = never) -> Run:
        limits = Limits(self._baseline.wall_limit(10 * self._program.toolchain.target.threads))
        orders = {self._region: Orders(SAMPLE_BYTES, call)}
        return self._program.run(binary, orders, limits, serial=self._serial, give_up=give_up)

    def _run_original(self, call: int) -> Run | Failed:
        started = time.monotonic()
        self._binary = self._binary or self._program.build(self._original.probed, Mode.STRICT)
        if isinstance(self._binary, Failed):
            return Failed(Cause.UNCHECKED, f"the original does not build with strict arithmetic: {self._binary.detail}")
        run = self._run(self._binary, call)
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

    def _blame(self, mismatch: Failed, call: int) -> Failed:
        """Run the original a second time, since a program that draws random data differs from every variant."""
        if not self._repeatable:
            again = self._run_original(call)
            if isinstance(again, Failed):
                return again
            with again:
                if self._mismatch(self._references[call], again, regrouped=False):
                    return Failed(Cause.UNREPEATABLE, "two runs write different values; give the program a fixed seed")
            self._repeatable = True
        if self._program.workload.build:
            return replace(mismatch, detail=f"{mismatch.detail}, which the flags of --build may have overridden")
        return mismatch

    def _lack_of_evidence(self, reference: Run, run: Run) -> Failed | None:
        images = run.images[self._region]
        compared = images.calls.keys() & reference.images[self._region].calls.keys()
        if any(images.calls[call][0].variant_ran and images.evidence(call) for call in sorted(compared)):
            return None
        return Failed(Cause.UNCHECKED, "in the sampled calls where its guards passed, it wrote only zeros or NaN")
