"""What a program declares, and the values of it that a search tries."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import exp, log

from loopwright.search import Chooser, Space

_MOST_INTEGERS = 256
_INTERVALS = 100
# A positive range whose ends are this many times apart is divided by ratios, not by differences.
_WIDE = 100


@dataclass(frozen=True, slots=True)
class Integer:
    name: str
    default: int
    low: int
    high: int
    step: int

    def values(self) -> list[int]:
        declared = range(self.low, self.high + 1, self.step)
        if len(declared) <= _MOST_INTEGERS:
            return sorted({self.default, *declared})
        spread = (declared[round((each - self.low) / self.step)] for each in _spread(self.low, declared[-1]))
        powers = (1 << bit for bit in range(31) if 1 << bit in declared)
        return sorted({self.default, *spread, *powers})


@dataclass(frozen=True, slots=True)
class Real:
    name: str
    default: float
    low: float
    high: float

    def values(self) -> list[float]:
        digits = 3 if _is_wide(self.low, self.high) else 12
        rounded = (float(f"{each:.{digits}g}") for each in _spread(self.low, self.high))
        return sorted({self.default, self.low, self.high, *(each for each in rounded if self.low < each < self.high)})


@dataclass(frozen=True, slots=True)
class Word:
    name: str
    default: str
    words: tuple[str, ...]

    def values(self) -> list[str]:
        return list(self.words)


Parameter = Integer | Real | Word
Values = tuple[Hashable, ...]
"""One for each parameter, in the order of their declarations."""


def space_of(parameters: Sequence[Parameter]) -> Space[Values]:
    offers: list[tuple[str, Sequence[Hashable], Hashable]] = [(p.name, p.values(), p.default) for p in parameters]

    def space(choose: Chooser) -> Values:
        return tuple(choose.one_of(name, values, first=default) for name, values, default in offers)

    return space


def spelt(parameters: Sequence[Parameter], values: Values) -> str:
    return " ".join(f"{parameter.name}={value}" for parameter, value in zip(parameters, values, strict=True))


def _is_wide(low: float, high: float) -> bool:
    return low > 0 and high >= _WIDE * low


def _spread(low: float, high: float) -> list[float]:
    def between(start: float, end: float) -> list[float]:
        return [start * (1 - i / _INTERVALS) + end * (i / _INTERVALS) for i in range(1, _INTERVALS)]

    inner = map(exp, between(log(low), log(high))) if _is_wide(low, high) else between(low, high)
    return [low, *inner, high]
