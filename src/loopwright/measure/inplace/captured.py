"""Judging variants when saved calls are all that there is of the application."""

import math
from dataclasses import replace

from loopwright.measure.baseline import Baseline, Version
from loopwright.measure.build import Binary
from loopwright.measure.confirm import confirm
from loopwright.measure.images import UNTELLING, compare
from loopwright.measure.inplace.host import Host, library_of
from loopwright.measure.inplace.referee import SampledReferee
from loopwright.measure.inplace.stops import Rehearsal, Stage
from loopwright.measure.outcome import Cause, Failed, Timed, TrialFailed, or_raise
from loopwright.measure.process import GiveUp, never
from loopwright.measure.race import PATIENCE_SECONDS
from loopwright.measure.referee import Confirmation
from loopwright.measure.sources import Mode


class CapturedReferee(SampledReferee):
    """The final checks, too, are of libraries on the saved calls."""

    def __init__(self, host: Host, baseline: Baseline, original: Version, stage: Stage) -> None:
        super().__init__(host, baseline, original, stage)
        self._counts = replace(self._counts, seconds=sum(stop.weight for stop in stage.stops))
        self._original = original

    def check_strictly(self, variant: Version, variant_call: int, give_up: GiveUp = never) -> Failed | None:
        try:
            ours, theirs = (self._strictly(version, give_up) for version in (self._original, variant))
        except TrialFailed as error:
            return error.failed
        difference = compare(ours.images, theirs.images, [stop.call for stop in self._stage.stops])
        telling = theirs.images.are_telling(theirs.variant_calls, proved=not variant.unproved)
        ours.discard()
        theirs.discard()
        if difference.excess > 1 or not (difference.identical or variant.regrouped):
            return Failed(Cause.WRONG_ANSWER, "it writes other values with strict arithmetic")
        return None if telling else Failed(Cause.UNCHECKED, f"where its guards passed, {UNTELLING}")

    def confirm(self, old: Version, new: Version, *, whole: bool = False) -> Confirmation | Failed:
        if whole:
            return Failed(Cause.UNCHECKED, "a capture has no whole program to run")
        seen: list[Timed] = []
        seconds = self.original_seconds

        def cost(binary: Binary) -> float:
            seen.append(or_raise(self.time(binary, math.inf)))
            return seen[-1].cost

        try:
            olds, news = (self._built(version, Mode.WATCHED, never) for version in (old, new))
            comparison = confirm(
                lambda: cost(olds), lambda: cost(news), most_pairs=PATIENCE_SECONDS / (2 * seconds), run_seconds=seconds
            )
            cost(news)
        except TrialFailed as error:
            return error.failed
        found = Confirmation(comparison, seen[-1].counts)
        self.confirmations.append((old, new, found))
        return found

    def close(self) -> None:
        """The final checks still need the stage."""

    def _built(self, version: Version, mode: Mode, give_up: GiveUp) -> Binary:
        assert self._host
        if (texts := version.outlined()) is None:
            raise TrialFailed(Failed(Cause.UNCHECKED, "a capture cannot be built in another way"))
        return or_raise(self._host.loading(self._region, texts, give_up, mode))

    def _strictly(self, version: Version, give_up: GiveUp) -> Rehearsal:
        library = library_of(self._built(version, Mode.STRICT, give_up), self._region)
        (rehearsal,) = self._stage.rehearse([library], recorded=True, limit=math.inf, give_up=give_up)
        return or_raise(rehearsal)
