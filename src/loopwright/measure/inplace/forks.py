"""The tuner's side of holder.h: copies of the program that wait at the sampled calls, and fork for each trial."""

from __future__ import annotations

import math
import os
import select
import shutil
import signal
import struct
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from loopwright.measure import sessions
from loopwright.measure.baseline import Baseline
from loopwright.measure.images import Images
from loopwright.measure.inplace.host import Host
from loopwright.measure.inplace.sample import Stop
from loopwright.measure.inplace.stops import Action, Rehearsal, read_results, write_stops
from loopwright.measure.memory import available_memory
from loopwright.measure.outcome import Abandoned, Cause, Failed, TrialFailed, or_raise
from loopwright.measure.probe import Board, Orders
from loopwright.measure.process import Ending, GiveUp
from loopwright.measure.run import Limits

_GREETING, _REQUEST, _STATUS = struct.Struct("4q"), struct.Struct("5q4000s"), struct.Struct("i")
_LOOK_MILLISECONDS = 25
_SLACK_SECONDS = 0.05
_LONG_SECONDS = 1.0
_LATE_SECONDS = 1.0
_COLD_SECONDS = 1e-5
_WARM_SPEED = 0.65
_LARGEST_FILLER = 128 << 20
_COPIES_NEEDED = 3
"""A trial copies the pages that it writes, and keeps their old contents too."""


class Holder:
    """`unsafe` says why its children cannot be trusted. `shares_memory`: the program has writable shared mappings."""

    def __init__(self, folder: Path, number: int) -> None:
        requests, replies = folder / f"requests.{number}", folder / f"replies.{number}"
        for path in (requests, replies):
            os.mkfifo(path)
        self._pipes = [os.open(requests, os.O_RDWR), os.open(replies, os.O_RDONLY | os.O_NONBLOCK)]
        self._poll = select.poll()
        self._poll.register(self._pipes[1])
        self._group = 0
        self._cores: Collection[int] = ()
        self.resident = 0
        self.shares_memory = False
        self.unsafe: str | None = "the program did not reach the same calls again"

    def greeted(self) -> bool:
        if not self.resident and self._poll.poll(0) and (greeting := os.read(self._pipes[1], _GREETING.size)):
            self._group, threads, kibibytes, shared = _GREETING.unpack(greeting)
            self.resident, self.shares_memory = max(kibibytes, 1) << 10, bool(shared)
            self.unsafe = "the program has threads of its own" if threads > 1 else None
        return bool(self.resident)

    def pin(self, cores: Collection[int]) -> None:
        """Its children inherit that."""
        if self._pipes and self._group and cores != self._cores:
            self._cores = cores
            for member in sessions.members(self._group):
                with suppress(OSError):
                    os.sched_setaffinity(member, cores)

    def rehearse(self, folder: Path, stop: int, image: int, limit: float, cold: bool, give_up: GiveUp) -> Failed | None:
        if self._pipes:
            nanoseconds = int(limit * 1e9) if limit < math.inf else 0
            os.write(self._pipes[0], _REQUEST.pack(stop, 0, image, nanoseconds, cold, os.fsencode(folder)))
            while not self._poll.poll(_LOOK_MILLISECONDS):
                if give_up():
                    self.close()
                    raise Abandoned
        if not (self._pipes and (reply := os.read(self._pipes[1], _STATUS.size))):
            return Failed(Cause.CRASHED, "the waiting copy of the program has ended")
        status = os.waitstatus_to_exitcode(*_STATUS.unpack(reply))
        if status == -signal.SIGALRM:
            return Failed(Cause.CUT_SHORT)
        return Failed(Cause.CRASHED, f"the call {Ending(status, 0)}") if status else None

    def close(self) -> None:
        # A holder that has hung up has ended, and the number of its group may be another's by now.
        if self._pipes and self._group and not any(event & select.POLLHUP for _, event in self._poll.poll(0)):
            with suppress(ProcessLookupError):
                os.killpg(self._group, signal.SIGKILL)
        while self._pipes:
            os.close(self._pipes.pop())


@dataclass(slots=True)
class Forks:
    """The stage of one region. `seconds` and `reference` are the original's, by call.

    The `cold` calls are run with their data outside the caches.
    """

    host: Host
    stops: Sequence[Stop]
    holders: Sequence[Holder]
    seconds: dict[int, float]
    reference: Images
    cold: set[int] = field(default_factory=set)
    batch: int | None = None

    def rehearse(
        self, libraries: Sequence[Path], *, recorded: bool, limit: float, give_up: GiveUp
    ) -> list[Rehearsal | Failed]:
        placement, is_serial = self.host.program.placement, self.host.program.toolchain.team == 1
        # The runtime of OpenMP has bound a team's threads already.
        with placement.claimed(int(is_serial)) as cores:
            for holder in self.holders if is_serial else ():
                holder.pin(cores or placement.cores.allowed)
            return [self._at(self.stops, library, recorded, limit, give_up) for library in libraries]

    def close(self) -> None:
        for holder in self.holders:
            holder.close()

    def learn_original(self, give_up: GiveUp) -> str | None:
        """Time and record it, or say why that fails. A long call that the first run has recorded is not run again."""
        shares_memory = any(holder.shares_memory for holder in self.holders)
        known = {s.call for s in self.stops if s.seconds > _LONG_SECONDS and not shares_memory}
        stops = [stop for stop in self.stops if stop.call not in known & self.reference.calls.keys()]
        try:
            first = self._original_speeds(stops, True, give_up)
            again = self._original_speeds([stop for stop in stops if stop.seconds < _LONG_SECONDS], False, give_up)
            speeds = {call: min(speed, again.get(call, speed)) for call, speed in first.items()}
            speeds |= self._find_cold(speeds, give_up)
        except TrialFailed as error:
            return "the region writes memory that it shares" if shares_memory else f"in a child, {error.failed.detail}"
        self.seconds = {call: seconds * speeds.get(call, 1) for call, seconds in self.seconds.items()}
        return None

    def _find_cold(self, warm: Mapping[int, float], give_up: GiveUp) -> dict[int, float]:
        """A call that is much faster when it is repeated had its data outside the caches, if it is as slow without."""
        suspects = [s for s in self.stops if _COLD_SECONDS < s.seconds < _LONG_SECONDS and warm[s.call] < _WARM_SPEED]
        self.cold = {stop.call for stop in suspects}
        speeds = self._original_speeds(suspects, False, give_up)
        self.cold = {call for call, speed in speeds.items() if speed * warm[call] < 1}
        return {call: speeds[call] for call in self.cold}

    def _original_speeds(self, stops: Collection[Stop], recorded: bool, give_up: GiveUp) -> Mapping[int, float]:
        rehearsal = or_raise(self._at(stops, self.host.original(self.stops[0].region), recorded, math.inf, give_up))
        self.reference = Images({**self.reference.calls, **rehearsal.images.calls})
        return rehearsal.speeds["0"]

    def _at(
        self, stops: Collection[Stop], library: Path, recorded: bool, limit: float, give_up: GiveUp
    ) -> Rehearsal | Failed:
        folder = self.host.program.new_folder("trial")
        (folder / "trial.0").symlink_to(library)
        board, left = Board(folder, {}), limit
        for number, (stop, holder) in enumerate(zip(self.stops, self.holders, strict=True)):
            if stop not in stops:
                continue
            seconds = left / stop.weight * self.seconds[stop.call] + _SLACK_SECONDS
            failed = holder.rehearse(
                folder, number, stop.call if recorded else 0, seconds, stop.call in self.cold, give_up
            )
            if not failed:
                *_, last = read_results(folder)
                left -= stop.weight * last.seconds / self.seconds[stop.call]
            if failed or left < 0:
                shutil.rmtree(folder)
                return failed if failed and failed.detail else Failed(Cause.CUT_SHORT, at_least=limit)
        done = {self.stops[each.stop].call: each for each in read_results(folder) if each.seconds}
        return Rehearsal(
            {"0": {call: each.seconds / self.seconds[call] for call, each in done.items()}},
            tuple(call for call, each in done.items() if each.variant_ran),
            tuple(call for call, each in done.items() if each.fell_back),
            board.images(self.stops[0].region),
            self.reference,
            folder,
        )


def hold(
    host: Host, baseline: Baseline, samples: Mapping[int, Sequence[Stop]], give_up: GiveUp
) -> dict[int, Forks | str]:
    """Run the program up to the last sampled call. Each region gets its stage, or the reason why forking is unsafe."""
    binary, stops = host.planned(), [stop for own in samples.values() for stop in own]
    write_stops(
        binary.directory, stops, Action.HOLD, filler=min(2 * max(host.program.toolchain.target.caches), _LARGEST_FILLER)
    )
    holders = {stop: Holder(binary.directory, number) for number, stop in enumerate(stops)}

    def settled() -> bool:
        arrived = [holder for holder in holders.values() if holder.greeted()]
        for holder in reversed(arrived):
            if not holder.unsafe and available_memory() < _COPIES_NEEDED * holder.resident:
                holder.unsafe = "there is too little memory for copies of the program"
            if holder.unsafe:
                holder.close()
        return len(arrived) == len(holders)

    try:
        orders, limits = dict.fromkeys(samples, Orders()), Limits(baseline.wall_limit())
        host.program.run(binary, orders, limits, timed=False, give_up=give_up, until=settled).discard()
        # The last holder may still be on its way when the program ends.
        deadline = time.monotonic() + _LATE_SECONDS
        while not settled() and time.monotonic() < deadline:
            time.sleep(_LOOK_MILLISECONDS / 1000)
        return {region: _stage(host, baseline, own, holders, give_up) for region, own in samples.items()}
    except BaseException:
        for holder in holders.values():
            holder.close()
        raise


def _stage(
    host: Host, baseline: Baseline, stops: Sequence[Stop], holders: Mapping[Stop, Holder], give_up: GiveUp
) -> Forks | str:
    """The calls that are held stand in for the others too, if they are at least half."""
    held = [stop for stop in stops if not holders[stop].unsafe]
    share = sum(stop.weight for stop in held) / sum(stop.weight for stop in stops)
    seconds, images = {stop.call: stop.seconds for stop in held}, baseline.run.images[stops[0].region]
    weighted = [replace(stop, weight=stop.weight / share) for stop in held]
    stage = Forks(host, weighted, [holders[stop] for stop in held], seconds, images)
    reason = next(filter(None, (holders[s].unsafe for s in stops))) if share < 0.5 else stage.learn_original(give_up)
    for stop in stops:
        if reason or stop not in held:
            holders[stop].close()
    return reason or stage
