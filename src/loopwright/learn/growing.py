"""Growing the tree that loses the least time. A wrong label costs what it loses, so near ties do not make branches."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from loopwright.learn.tree import Branch, Test, Tree, leaf_for

COMMON = 0.08
"""The share of the time from which a case may get a test of its own."""
_WORTH_A_TEST = 1.1
_WORTH_A_BRANCH = 0.015
_DEEPEST = 3
_FOLDS = 5
_WEIGHT_BEHIND_A_TEST = 0.25


@dataclass(frozen=True, slots=True)
class Sample:
    """One case, with its `share` of the time. It `costs` so much in each version: infinity in one not made for it."""

    features: Mapping[str, int]
    costs: Sequence[float]
    share: float


@dataclass(frozen=True, slots=True)
class Grown:
    """`held_out` is the gain of its thresholds over one version, on cases that they were not chosen by."""

    tree: Tree
    held_out: float | None


def grow(samples: Sequence[Sample], identifying: Collection[str]) -> Grown:
    """Exact tests of the `identifying` features come first, in the order of the `samples`, and then thresholds."""
    general = [all(each.costs[version] < math.inf for each in samples) for version in range(len(samples[0].costs))]

    def for_thresholds(sample: Sample) -> Sample:
        """A case with a version of its own still tells about its neighbours."""
        costs = [cost if is_general else math.inf for cost, is_general in zip(sample.costs, general, strict=True)]
        weight = _WEIGHT_BEHIND_A_TEST if min(costs) > _WORTH_A_TEST * min(sample.costs) else 1
        return replace(sample, costs=[weight * cost for cost in costs])

    grown = _validated(list(map(for_thresholds, samples)))
    tree = grown.tree
    varying = [name for name in identifying if len({each.features[name] for each in samples}) > 1]
    for sample in reversed(samples if varying else ()):
        best = _best([sample])
        if sample.share >= COMMON and _cost(grown.tree, [sample]) > _WORTH_A_TEST * sample.costs[best]:
            tree = Branch(tuple((name, "==", sample.features[name]) for name in varying), best, tree)
    return replace(grown, tree=tree)


def _validated(samples: Sequence[Sample]) -> Grown:
    """A deeper tree must do better on the cases that are left out of its training."""
    ordered = sorted(samples, key=lambda each: sorted(each.features.items()))
    folds = min(_FOLDS, len(ordered))

    def held_out_cost(depth: int) -> float:
        rests = ([each for at, each in enumerate(ordered) if at % folds != fold] for fold in range(folds))
        return sum(_cost(_greedy(rest, depth), ordered[fold::folds]) for fold, rest in enumerate(rests))

    if folds < 3:
        return Grown(_best(samples), None)
    costs, chosen = [_cost(_best(samples), samples), *map(held_out_cost, range(1, _DEEPEST + 1))], 0
    for depth, cost in enumerate(costs):
        chosen = depth if cost < (1 - _WORTH_A_BRANCH) * costs[chosen] else chosen
    return Grown(_greedy(samples, chosen), costs[0] / costs[chosen] if chosen else None)


def _greedy(samples: Sequence[Sample], depth: int, least_saving: float | None = None) -> Tree:
    leaf = _best(samples)
    whole = _cost(leaf, samples)
    least_saving = _WORTH_A_BRANCH * whole if least_saving is None else least_saving

    def merit(split: tuple[Test, float, Sequence[Sample], Sequence[Sample]]) -> tuple[float, float]:
        _, gap, *sides = split
        return round(1 - sum(_cost(_best(side), side) for side in sides) / whole, 9), gap

    split = max(_splits(samples), key=merit, default=None) if depth and whole else None
    if split is None or merit(split)[0] * whole <= least_saving:
        return leaf
    test, _, *sides = split
    return Branch((test,), *(_greedy(side, depth - 1, least_saving) for side in sides))


def _splits(samples: Sequence[Sample]) -> Iterator[tuple[Test, float, Sequence[Sample], Sequence[Sample]]]:
    """Each with the width of the gap that it lies in, as a share of its feature's range."""
    for name in samples[0].features:
        ordered = sorted(samples, key=lambda each: each.features[name])
        values = [each.features[name] for each in ordered]
        for at, (low, high) in enumerate(pairwise(values), start=1):
            if low < high:
                gap = (math.asinh(high) - math.asinh(low)) / (math.asinh(values[-1]) - math.asinh(values[0]) or 1)
                yield (name, "<=", _between(low, high)), gap, ordered[:at], ordered[at:]


def _between(low: int, high: int) -> int:
    """A round number near their geometric mean."""
    middle = math.isqrt(low * high) if low > 0 else (low + high) // 2
    return next((each for digits in (1, 2, 3) if low <= (each := int(float(f"{middle:.{digits}g}"))) < high), middle)


def _best(samples: Sequence[Sample]) -> int:
    return min(range(len(samples[0].costs)), key=lambda version: _cost(version, samples))


def _cost(tree: Tree, samples: Sequence[Sample]) -> float:
    return sum(each.costs[leaf_for(tree, each.features)] for each in samples)
