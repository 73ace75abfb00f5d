"""Choosing the cores for a timed run, and seeing how much of them other processes take."""

from __future__ import annotations

import fcntl
import os
import resource
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_CPUS = Path("/sys/devices/system/cpu")
_MEMORY_SECONDS = 1.0
_TOO_BRIEF_SECONDS = 0.3
"""The kernel counts idle time in hundredths of a second."""
_BUSY = 0.25


@dataclass(frozen=True, slots=True)
class Reading:
    """Clocks in seconds. `children` is the processor time of the commands that have ended, and `own` is the tuner's."""

    wall: float
    own: float
    children: float
    idle: dict[int, float]

    @staticmethod
    def now() -> Reading:
        used, tick, idle = resource.getrusage(resource.RUSAGE_CHILDREN), os.sysconf("SC_CLK_TCK"), {}
        with suppress(OSError), open("/proc/stat") as lines:
            for name, *ticks in (line.split() for line in lines if line.startswith("cpu") and line[3].isdigit()):
                idle[int(name[3:])] = (int(ticks[3]) + int(ticks[4])) / tick
        # Some sandboxes show only zeros.
        idle = idle if any(idle.values()) else {}
        return Reading(time.monotonic(), time.process_time(), used.ru_utime + used.ru_stime, idle)


class Cores:
    """Those of the affinity mask."""

    def __init__(self) -> None:
        self.allowed = sorted(os.sched_getaffinity(0))
        self._recent_load = defaultdict[int, float](float)
        self._seconds = self._taken_seconds = 0.0
        self._last: Collection[int] = ()

    @property
    def load(self) -> float | None:
        """The share that other processes have taken, if it is known to be enough to disturb."""
        share = self._taken_seconds / self._seconds if self._seconds > _TOO_BRIEF_SECONDS else 0.0
        return min(share, 1.0) if share >= _BUSY else None

    def observe(self, before: Reading, after: Reading, ours: Collection[int]) -> None:
        """What was neither idle nor our work, which was done on the cores `ours`, was another's."""
        seconds, work = after.wall - before.wall, after.own + after.children - before.own - before.children
        known = [core for core in self.allowed if core in before.idle and core in after.idle]
        busy = {core: seconds - after.idle[core] + before.idle[core] for core in known}
        shared = sum(max(busy[core], 0) for core in known if core in ours)
        weight = seconds / (seconds + _MEMORY_SECONDS)
        for core in known:
            taken = busy[core] - (work * max(busy[core], 0) / shared if core in ours and shared else 0)
            self._recent_load[core] += weight * (taken / seconds - self._recent_load[core])
        self._seconds += seconds
        self._taken_seconds += (sum(busy.values()) - work) / len(known) if known else 0

    @contextmanager
    def claimed(self, count: int) -> Iterator[list[int]]:
        """The least busy ones, or none if there are too few. No other tuner gets them within the block."""
        with ExitStack() as locks:
            chosen: list[int] = []
            waiting = sorted(self.allowed, key=self._preference) if count <= len(self.allowed) else []
            while waiting and len(chosen) < count:
                core = waiting.pop(0)
                if _lock(core, locks):
                    chosen.append(core)
                    self._last = chosen
                if siblings := _siblings(core):
                    waiting.sort(key=siblings.__contains__)
            if len(chosen) < count:
                locks.close()
            yield sorted(chosen) if len(chosen) == count else []

    def _preference(self, core: int) -> tuple[int, bool]:
        """A small difference in load is no reason to move."""
        load = sum(max(self._recent_load[each], 0) for each in (core, *_siblings(core)))
        return int(load / _BUSY), core not in self._last


@cache
def _siblings(core: int) -> frozenset[int]:
    """The other hardware threads of the same physical core."""
    try:
        mask = int((_CPUS / f"cpu{core}/topology/thread_siblings").read_text().replace(",", ""), 16)
    except (OSError, ValueError):
        return frozenset()
    return frozenset(each for each in range(mask.bit_length()) if mask >> each & 1) - {core}


def _lock(core: int, locks: ExitStack) -> bool:
    """The lock is on the core's folder in /sys, which every user may open, and it ends with the process."""
    try:
        folder = os.open(_CPUS / f"cpu{core}", os.O_RDONLY)
        locks.callback(os.close, folder)
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True
