"""Judging variants on a weighted sample of real calls, without running the program for each."""

import math
import time
from collections.abc import Sequence

from loopwright.measure.baseline import Baseline, Version
from loopwright.measure.build import Binary
from loopwright.measure.images import compare
from loopwright.measure.inplace.host import Host, library_of
from loopwright.measure.inplace.stops import Rehearsal, Stage
from loopwright.measure.outcome import Cause, Failed, Outcome, Timed
from loopwright.measure.probe import Counts
from loopwright.measure.process import GiveUp, never
from loopwright.measure.referee import Referee

_FORK_SECONDS = 0.02
_SLICED_SECONDS = 1.5
_SLOWER_ON_A_SLICE = 1.25


class SampledReferee(Referee):
    """Only its trials differ. The strict check and the confirmation are of real builds, as ever."""

    def __init__(self, host: Host, baseline: Baseline, original: Version, stage: Stage) -> None:
        super().__init__(host.program, baseline, original, stage.stops[0].region, threaded=False, host=host)
        self.batch = stage.batch
        self._stage = stage
        self._rerun: set[Binary] = set()
        self._ahead: dict[Binary, Rehearsal | Failed] = {}
        self._leader = original
        self._leaders_slice: float | None = None
        self._judged = 0

    def original_cost(self, give_up: GiveUp = never) -> float:
        return self._counts.seconds

    @property
    def original_seconds(self) -> float:
        """A batch is timed against the original anyway."""
        return math.inf if self.batch else sum(stop.seconds + _FORK_SECONDS for stop in self._stage.stops)

    def time_original(self, give_up: GiveUp = never) -> Outcome:
        assert self._host
        started, library = time.monotonic(), self._host.original(self._region)
        (rehearsal,) = self._stage.rehearse([library], recorded=False, limit=math.inf, give_up=give_up)
        if isinstance(rehearsal, Failed):
            return rehearsal
        rehearsal.discard()
        return self._timed(rehearsal, started)

    def build(self, variants: Sequence[Version], give_up: GiveUp = never) -> list[Binary | Failed]:
        """Replaced code may do what cannot be undone, so the program is run for it, as for another build."""
        binaries = super().build(variants, give_up)
        for variant, binary in zip(variants, binaries, strict=True):
            if isinstance(binary, Binary) and (variant.unproved or variant.commands):
                self._rerun.add(binary)
        return binaries

    def prepare(self, binaries: Sequence[Binary], give_up: GiveUp = never) -> None:
        if self.batch and (binaries := [binary for binary in binaries if binary not in self._rerun]):
            libraries = [library_of(binary, self._region) for binary in binaries]
            rehearsals = self._stage.rehearse(libraries, recorded=True, limit=math.inf, give_up=give_up)
            self._ahead = dict(zip(binaries, rehearsals, strict=True))

    def judge(self, variant: Version, binary: Binary, best: float, give_up: GiveUp = never) -> Outcome:
        if binary in self._rerun:
            return super().judge(variant, binary, best, give_up)
        self._judged += 1
        on_slice = self._race_on_slice(variant, best, give_up)
        if isinstance(on_slice, Failed):
            return on_slice
        started, rehearsal = time.monotonic(), self._rehearse(binary, self._cost_limit(best), give_up, recorded=True)
        if isinstance(rehearsal, Failed):
            return rehearsal
        outcome = self._timed(rehearsal, started)
        difference = compare(rehearsal.reference, rehearsal.images, [stop.call for stop in self._stage.stops])
        rehearsal.discard()
        judged = self._lack_of_variant(variant, outcome) or self._screened(variant, outcome, difference, best, give_up)
        if isinstance(judged, Timed) and judged.cost < best:
            self._leader, self._leaders_slice = variant, on_slice
        return judged

    def time(self, binary: Binary, best: float, give_up: GiveUp = never) -> Outcome:
        if binary in self._rerun:
            return super().time(binary, best, give_up)
        started, rehearsal = time.monotonic(), self._rehearse(binary, self._cost_limit(best), give_up)
        if isinstance(rehearsal, Failed):
            return rehearsal
        rehearsal.discard()
        return self._timed(rehearsal, started)

    def close(self) -> None:
        self._stage.close()

    def _rehearse(self, binary: Binary, limit: float, give_up: GiveUp, recorded: bool = False) -> Rehearsal | Failed:
        if binary in self._ahead:
            return self._ahead.pop(binary)
        library = library_of(binary, self._region)
        return self._stage.rehearse([library], recorded=recorded, limit=limit, give_up=give_up)[0]

    def _timed(self, rehearsal: Rehearsal, started: float) -> Timed:
        cost, ran, fell_back = rehearsal.cost(self._stage.stops), rehearsal.variant_calls, rehearsal.fallback_calls
        counts = Counts(cost, len(ran) + len(fell_back), 0, len(ran), len(fell_back), min(ran, default=0))
        return Timed(cost, counts, time.monotonic() - started)

    def _race_on_slice(self, variant: Version, best: float, give_up: GiveUp) -> float | Failed | None:
        """While even the leader's calls are long, a variant that is clearly behind on a part of them goes no further.

        The first guess runs in full, since it often makes the calls short.
        """
        seconds = sum(stop.seconds for stop in self._stage.stops) * best / self._counts.seconds
        if self.batch or self._judged == 1 or seconds < _SLICED_SECONDS:
            return None
        self._leaders_slice = self._leaders_slice or self._slice_cost(self._leader, math.inf, give_up)
        if not self._leaders_slice:
            return None
        limit = _SLOWER_ON_A_SLICE * self._leaders_slice
        if (cost := self._slice_cost(variant, limit, give_up)) == math.inf:
            return Failed(Cause.CUT_SHORT, "on a slice of the iterations", at_least=_SLOWER_ON_A_SLICE * best)
        return cost

    def _slice_cost(self, version: Version, limit: float, give_up: GiveUp) -> float | None:
        """Infinite past the limit. A slice computes nothing of use, so its failing says nothing about the variant."""
        assert self._host
        texts = version.sliced()
        if texts is None or isinstance(binary := self._host.loading(self._region, texts, give_up), Failed):
            return None
        rehearsal = self._rehearse(binary, limit, give_up)
        binary.discard()
        if isinstance(rehearsal, Failed):
            return math.inf if rehearsal.cause is Cause.CUT_SHORT else None
        rehearsal.discard()
        return None if rehearsal.fallback_calls else rehearsal.cost(self._stage.stops)
