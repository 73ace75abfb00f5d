"""Pinning timed runs, except those of a program that would then lose threads or processes that work side by side."""

import os
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from loopwright.measure import sessions
from loopwright.measure.cores import Cores, Reading
from loopwright.measure.process import Ending
from loopwright.measure.timing import TimingOptions

_OWN_BINDINGS = ("OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")
_PARALLEL = 1.2
_OVERHEAD_SECONDS = 0.01
_WIDE = "the program runs its own threads or processes"


@dataclass(slots=True)
class Seats:
    """`cores` are those of each copy, and empty for a run that is not pinned. The caller sets the `ending`."""

    cores: list[list[int]]
    is_watched: bool
    workers: int = 1
    ending: Ending | None = None

    def look(self, session: int) -> None:
        if self.is_watched:
            self.workers = max(self.workers, sessions.workers(session))


class Placement:
    """The first run of each kind is left free, to see how many cores it uses.

    `pinned` is the number of cores that each copy got in the last run to be pinned.
    """

    def __init__(self, options: TimingOptions) -> None:
        self.cores = Cores()
        self.pinned = 0
        self._copies = options.copies
        own = next((name for name in _OWN_BINDINGS if name in os.environ), None)
        self._forbidden = "as asked" if not options.pin else own and f"{own} is set"
        self._obstacle = "each kind of run was made only once"
        self._is_wide: dict[Hashable, bool] = {}
        self._start: Reading | None = Reading.now()

    @property
    def unpinned(self) -> str | None:
        """Why no run was pinned."""
        return None if self.pinned else self._forbidden or self._obstacle

    @contextmanager
    def seats(self, kind: Hashable, threads: int) -> Iterator[Seats]:
        """For one run of all copies. The first also tells of the load since the start, as it may be too brief."""
        is_new = kind not in self._is_wide
        with self.claimed(0 if self._is_wide.get(kind, True) else threads) as cores:
            each = [cores[number * threads : (number + 1) * threads] for number in range(self._copies)]
            seats, before = Seats(each, is_new and not self._forbidden), Reading.now()
            yield seats
            after = Reading.now()
        start, self._start = self._start or before, None
        # The processor time of what we killed is lost.
        if seats.ending and seats.ending.status is not None:
            self.cores.observe(start, after, cores or self.cores.allowed)
            most = _PARALLEL * threads * self._copies * (after.wall - before.wall) + _OVERHEAD_SECONDS
            self._is_wide.setdefault(kind, seats.workers > threads or after.children - before.children > most)
            self._obstacle = _WIDE if self._is_wide[kind] else self._obstacle

    @contextmanager
    def claimed(self, threads: int) -> Iterator[list[int]]:
        """The cores for all copies, or none."""
        count = 0 if self._forbidden else threads * self._copies
        with self.cores.claimed(count) as cores:
            if cores:
                self.pinned = threads
            elif count:
                self._obstacle = "too few cores were free"
            yield cores
