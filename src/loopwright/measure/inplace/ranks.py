"""Under MPI: every rank takes many variants through the sampled calls of one run, and undoes what each wrote."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loopwright.measure.baseline import Baseline
from loopwright.measure.images import Images
from loopwright.measure.inplace.host import Host
from loopwright.measure.inplace.sample import Stop
from loopwright.measure.inplace.stops import Action, Rehearsal, Result, image_number, read_results, write_stops
from loopwright.measure.outcome import Cause, Failed
from loopwright.measure.probe import Orders
from loopwright.measure.process import GiveUp
from loopwright.measure.run import Limits, Run

_FEWEST, _MOST = 6, 24
_BUILD_SECONDS = 0.4
_SLOWEST_VARIANT = 5
_REPETITIONS_SECONDS = 0.05


@dataclass(slots=True)
class Ranks:
    """The original is the first library of every run, so each run has its own reference and its own measure of time."""

    host: Host
    baseline: Baseline
    stops: Sequence[Stop]
    batch: int | None = field(init=False)
    _runs: list[Run] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.batch = min(max(round(self.baseline.run.ending.seconds / _BUILD_SECONDS), _FEWEST), _MOST)

    def rehearse(
        self, libraries: Sequence[Path], *, recorded: bool, limit: float, give_up: GiveUp
    ) -> list[Rehearsal | Failed]:
        """A library that ends the run is given up, and the others get another run. Images last until the next call."""
        self.close()
        outcomes: dict[Path, Rehearsal | Failed] = {}
        while waiting := [library for library in dict.fromkeys(libraries) if library not in outcomes]:
            outcomes |= self._run(waiting, recorded, give_up)
        return [outcomes[library] for library in libraries]

    def close(self) -> None:
        while self._runs:
            self._runs.pop().discard()

    def _run(self, libraries: Sequence[Path], recorded: bool, give_up: GiveUp) -> dict[Path, Rehearsal | Failed]:
        region, binary = self.stops[0].region, self.host.planned()
        trials = [self.host.original(region), *libraries]
        for number, library in enumerate(trials):
            (binary.directory / f"trial.{number}").symlink_to(library)
        write_stops(binary.directory, self.stops, Action.REHEARSE, trials=len(trials), recorded=recorded)
        size = 2 * len(self.stops) * len(trials) * self.baseline.run.counts[region].ranks
        work = sum(_SLOWEST_VARIANT * stop.seconds + _REPETITIONS_SECONDS for stop in self.stops) * len(trials)

        def is_complete() -> bool:
            return sum(1 for _ in read_results(binary.directory)) >= size

        limits = Limits(self.baseline.wall_limit() + 2 * work)
        run = self.host.program.run(
            binary, {region: Orders()}, limits, counted=False, give_up=give_up, until=is_complete
        )
        self._runs.append(run)
        results, failed = list(read_results(binary.directory)), None if is_complete() else run.failure
        binary.discard()
        if not failed and results:
            return {library: self._rehearsal(n, results, run.images[region]) for n, library in enumerate(trials) if n}
        last = {each.rank: each for each in results}.values()
        suspects = list({trials[each.trial] for each in last if each.trial and not each.seconds})
        failed = failed or Failed(Cause.CRASHED, "the program did not reach the same calls again")
        return self._blamed(suspects or libraries, failed, recorded, give_up)

    def _blamed(
        self, suspects: Sequence[Path], failed: Failed, recorded: bool, give_up: GiveUp
    ) -> dict[Path, Rehearsal | Failed]:
        """When one rank dies, the others are ended in whatever trial they are, so several suspects run apart."""
        if len(suspects) == 1:
            return {suspects[0]: failed}
        return self._run(suspects[: len(suspects) // 2], recorded, give_up)

    def _rehearsal(self, trial: int, results: Sequence[Result], images: Images) -> Rehearsal:
        own = [each for each in results if each.trial == trial and each.seconds]
        original = [each for each in results if each.trial == 0]
        speeds: dict[str, dict[int, float]] = {}
        for each in own:
            slowest = max((other.seconds for other in original if other.stop == each.stop), default=math.inf)
            speeds.setdefault(each.rank, {})[self.stops[each.stop].call] = each.seconds / slowest

        def by_call(number: int) -> Images:
            found = ((stop.call, images.calls.get(image_number(number, n))) for n, stop in enumerate(self.stops))
            return Images({call: ranges for call, ranges in found if ranges})

        return Rehearsal(
            speeds,
            tuple(self.stops[each.stop].call for each in own if each.variant_ran),
            tuple(self.stops[each.stop].call for each in own if each.fell_back),
            by_call(trial),
            by_call(0),
        )
