"""For several sizes: time each one's winner at all of them and between them, and join those that a tree chooses."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from loopwright.algebra.signature import Signature
from loopwright.learn.growing import Sample, grow
from loopwright.learn.tree import compacted
from loopwright.measure.build import Binary
from loopwright.measure.outcome import Failed, TrialFailed
from loopwright.tuning.kernels.bench import Bench
from loopwright.tuning.kernels.cases import Case
from loopwright.tuning.kernels.joining import joined, size_names
from loopwright.tuning.results import Dispatch, Step

_LONGEST_SPECIALISED = 32
_PASSES = 3
_STEPS_BETWEEN = 3


@dataclass(frozen=True, slots=True)
class Entrant:
    """A C file. It is right at all sizes, but one that is `special` is fast only in that case."""

    title: str
    text: str
    special: Case | None = None


def specialising(signature: Signature, case: Case) -> dict[str, int]:
    sizes = _sizes(signature, case)
    return sizes if max(sizes.values(), default=0) <= _LONGEST_SPECIALISED else {}


def dispatched(
    signature: Signature,
    cases: Sequence[Case],
    entrants: Sequence[Entrant],
    bench_for: Callable[[Sequence[Case], Sequence[float]], Bench],
) -> tuple[Dispatch, str]:
    """The C has the tree, or else is the best single entrant. Each case counts alike. Raises `TrialFailed`."""
    timed = [*cases, *_between(cases)]
    bench = bench_for(timed, [1.0] * len(timed))
    bench.runners.progress(Step("timing the leaders at every size, and at sizes between"))
    times = _times(bench, entrants)
    least = list(map(min, zip(*times, strict=True)))
    samples = [
        Sample(
            _features(signature, case),
            [
                own[at] / least[at] if each.special in (None, case) else math.inf
                for each, own in zip(entrants, times, strict=True)
            ],
            float(case in cases),
        )
        for at, case in enumerate(timed)
    ]
    grown = grow(samples, list(size_names(signature)))
    tree, used = compacted(grown.tree, entrants)
    best = entrants[min(range(len(entrants)), key=lambda at: sum(each.costs[at] for each in samples))]
    titles, single = tuple(each.title for each in used), best.text
    found = Dispatch(tree, titles, len(timed), held_out=grown.held_out, single=best.title)
    if isinstance(tree, int):
        return replace(found, reason="one variant is the best at every size"), single

    text = joined(signature, tree, [each.text for each in used], titles)
    bench = bench_for(timed, [1e-3 / each for each in least])
    bench.runners.progress(Step("racing the decision tree against the best single variant"))
    if isinstance(race := bench.referee.confirm(bench.version(single), bench.version(text)), Failed):
        return replace(found, reason=f"it failed: {race}"), single
    if not race.comparison.faster:
        return replace(found, comparison=race.comparison, reason="it did not beat the best single variant"), single
    return replace(found, comparison=race.comparison), text


def _times(bench: Bench, entrants: Sequence[Entrant]) -> list[list[float]]:
    """Of each entrant in each case."""
    binaries = bench.referee.build([bench.version(each.text) for each in entrants])
    passes = [[_run(bench, binary) for binary in binaries] for _ in range(_PASSES)]
    return [[min(case) for case in zip(*own, strict=True)] for own in zip(*passes, strict=True)]


def _run(bench: Bench, binary: Binary | Failed) -> list[float]:
    if isinstance(found := binary if isinstance(binary, Failed) else bench.harness.times(binary), Failed):
        raise TrialFailed(found)
    return found


def _between(cases: Sequence[Case]) -> Iterator[Case]:
    found = list(cases)
    for small, large in pairwise(sorted(cases, key=lambda case: math.prod(case.values()))):
        for step in range(1, _STEPS_BETWEEN + 1):
            share = step / (_STEPS_BETWEEN + 1)
            case = {size: round(n ** (1 - share) * large[size] ** share) for size, n in small.items()}
            if case not in found:
                found.append(case)
                yield case


def _sizes(signature: Signature, case: Case) -> dict[str, int]:
    return {str(signature.extent(size)): length for size, length in case.items() if not size.fixed}


def _features(signature: Signature, case: Case) -> dict[str, int]:
    sizes = _sizes(signature, case)
    return sizes | {"*".join(sizes): math.prod(sizes.values())}
