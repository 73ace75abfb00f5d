"""What `advise` reports."""

from dataclasses import dataclass

from loopwright.measure.confirm import Comparison
from loopwright.tuning.advice.proposals import Proposal
from loopwright.tuning.hot import HotNest, HotNests

Gain = Comparison | str
"""Against the original, or else why there is no figure."""


def is_faster(gain: Gain | None) -> bool:
    return isinstance(gain, Comparison) and gain.faster


@dataclass(frozen=True, slots=True)
class Advice:
    """The `gain` is in the region's time."""

    proposal: Proposal
    gain: Gain
    accepted: bool = False


@dataclass(frozen=True, slots=True)
class NestAdvice:
    """The best comes first. `counters` are the kernel's, for the region in a run of the original."""

    nest: HotNest
    advice: tuple[Advice, ...]
    counters: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True, slots=True)
class AdviceResult:
    """The gains are of the whole program: with `hints` on all its profiled nests, with all that was accepted
    `together`, as a profile-`guided` build, and as that with `both`. `recipe` is Python, if anything was accepted.
    """

    profile: HotNests
    nests: tuple[NestAdvice, ...]
    hints: Gain | None = None
    hints_accepted: bool = False
    together: Gain | None = None
    guided: Gain | None = None
    both: Gain | None = None
    recipe: str | None = None
