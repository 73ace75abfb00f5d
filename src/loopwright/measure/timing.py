"""The circumstances in which a program is timed."""

from dataclasses import dataclass
from enum import StrEnum

MOST_COPIES = 1024


class Cache(StrEnum):
    WARM = "warm"
    COLD = "cold"


@dataclass(frozen=True, slots=True)
class TimingOptions:
    """`pin`: timed runs stay on their cores. `cache` is "warm" or "cold". `copies` of the program run at once."""

    pin: bool = True
    cache: str = Cache.WARM.value
    copies: int = 1

    @property
    def is_cold(self) -> bool:
        return self.cache == Cache.COLD

    @property
    def needs_whole_runs(self) -> bool:
        """A call that is repeated in a lone copy of the process would not be timed as asked."""
        return self.is_cold or self.copies > 1


@dataclass(frozen=True, slots=True)
class Circumstances:
    """How the runs so far were timed.

    `cores` is how many each was pinned to, or else `unpinned` says why not. `load` is the share of the allowed cores
    that other processes took, if that was enough to disturb. `no_counters` says why no hardware counter was read.
    """

    options: TimingOptions
    cores: int
    unpinned: str | None
    load: float | None
    counters: tuple[str, ...]
    no_counters: str | None
