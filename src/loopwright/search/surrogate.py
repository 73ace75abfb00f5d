"""A Gaussian process that predicts costs, and learns as it goes which choices matter."""

from collections.abc import Hashable, Mapping, Sequence
from math import erfc

import numpy as np
from threadpoolctl import ThreadpoolController

from loopwright.search.features import Array, Aspect, embed
from loopwright.search.ledger import Ledger, Observation

MAX_OBSERVATIONS = 100
FITTING_STEPS = 6
NOISE: Aspect = ("", "noise")

# Logarithms: where the weight of each sort of aspect starts, and how far the data may be expected to move it.
PRIOR_SIZE = 0.7
PRIOR_CATEGORY = -0.3
PRIOR_POWER_OF_TWO = -1.0
PRIOR_IDENTITY_OF_NUMBER = -2.0
PRIOR_NOISE = -4.0
PRIOR_SPREAD = 1.2

# A cost has half the merit of the best one when it lies this fraction of the way to the median.
HALF_MERIT = 0.6
# Trials cluster around good points, so an unknown point is expected to be this many deviations worse than their mean.
PESSIMISM = 0.3


class Surrogate:
    """Keeps the logarithm of each aspect's weight between calls, so that a few steps of fitting are enough."""

    def __init__(self) -> None:
        self._log_weights: dict[Aspect, float] = {}
        self._libraries = ThreadpoolController()

    def promise(self, ledger: Ledger, candidates: Sequence[Mapping[str, Hashable]]) -> list[float]:
        """Return the logarithm of each candidate's expected improvement on the best cost so far."""
        observations = _most_telling(ledger.observations)
        targets = _targets(observations)
        # Counting a pending point as mediocre spreads out a batch.
        pending = ledger.pending[-MAX_OBSERVATIONS:]
        targets = np.concatenate([targets, np.full(len(pending), np.median(targets))])
        traces = [each.trace for each in observations] + pending
        offers = {choice.name: choice.offer for trace in traces for choice in trace}
        blocks = embed([*(trace.as_dict() for trace in traces), *candidates], len(traces), offers)
        if not blocks:
            return [0.0] * len(candidates)
        # Idle BLAS threads spin, which would disturb the timing that comes next.
        with self._libraries.limit(limits=1):
            *weights, noise = self._fit({aspect: block[: len(traces)] for aspect, block in blocks.items()}, targets)
            vectors = np.hstack([block * weight**0.5 for block, weight in zip(blocks.values(), weights, strict=True)])
            mean, deviation = _predict(vectors[: len(traces)], targets, noise, vectors[len(traces) :])
        return list(_log_expected_improvement(targets.min() - mean, deviation))

    def _fit(self, blocks: Mapping[Aspect, Array], targets: Array) -> Array:
        """Climb the marginal likelihood. Returns the weight of each aspect, then the variance of the noise."""
        aspects = [*blocks, NOISE]
        prior = np.array([_prior(aspect, blocks) for aspect in aspects])
        logs = np.array([self._log_weights.get(aspect, start) for aspect, start in zip(aspects, prior, strict=True)])
        count = len(targets)
        gaps = np.array([_squared_distances(block, block).ravel() for block in blocks.values()])
        for _ in range(FITTING_STEPS):
            weights, noise = np.exp(logs[:-1]), np.exp(logs[-1])
            squared = (weights @ gaps).reshape(count, count)
            inverse = np.linalg.inv(_matern(squared) + noise * np.eye(count))
            solved = inverse @ targets
            sensitivity = (np.outer(solved, solved) / _amplitude(targets, solved) - inverse) / 2
            slope = -1.5 * np.exp(-np.sqrt(3 * squared))
            gradient = np.append(weights * (gaps @ (sensitivity * slope).ravel()), noise * np.trace(sensitivity))
            logs += 0.3 * np.tanh(gradient - (logs - prior) / PRIOR_SPREAD**2)
        self._log_weights.update(zip(aspects, logs, strict=True))
        return np.asarray(np.exp(logs))


def _prior(aspect: Aspect, blocks: Mapping[Aspect, Array]) -> float:
    name, label = aspect
    if aspect == NOISE:
        return PRIOR_NOISE
    if label == "identity":
        return PRIOR_IDENTITY_OF_NUMBER if (name, "size") in blocks else PRIOR_CATEGORY
    return PRIOR_POWER_OF_TWO if label == "power of two" else PRIOR_SIZE


def _most_telling(observations: Sequence[Observation]) -> list[Observation]:
    """Keep the latest and the best, so that the time to choose a point stops growing."""
    older, latest = observations[: -MAX_OBSERVATIONS // 2], observations[-MAX_OBSERVATIONS // 2 :]
    best = sorted(older, key=lambda each: np.inf if each.cost is None else each.cost)
    return [*best[: MAX_OBSERVATIONS // 2], *latest]


def _targets(observations: Sequence[Observation]) -> Array:
    """Standardise the costs, with the bad ones pressed together: how bad they are matters little."""
    costs = np.array([np.inf if each.cost is None else each.cost for each in observations])
    excess = costs - costs.min()
    worse = excess[np.isfinite(excess) & (excess > 0)]
    merit = 1 / (1 + excess / (HALF_MERIT * np.median(worse) if len(worse) else 1))
    merit[[each.at_least for each in observations]] /= 2
    return np.asarray((merit.mean() - merit) / (merit.std() or 1) - PESSIMISM)


def _squared_distances(rows: Array, columns: Array) -> Array:
    return np.asarray(np.maximum((rows**2).sum(1)[:, None] + (columns**2).sum(1) - 2 * rows @ columns.T, 0))


def _matern(squared: Array) -> Array:
    scaled = np.sqrt(3 * squared)
    return np.asarray((1 + scaled) * np.exp(-scaled))


def _amplitude(targets: Array, solved: Array) -> float:
    return max(float(targets @ solved) / len(targets), 1e-6)


def _predict(known: Array, targets: Array, noise: float, unknown: Array) -> tuple[Array, Array]:
    inverse = np.linalg.inv(_matern(_squared_distances(known, known)) + noise * np.eye(len(known)))
    likeness = _matern(_squared_distances(unknown, known))
    solved = inverse @ targets
    unexplained = np.maximum(1 - ((likeness @ inverse) * likeness).sum(1), 1e-9)
    return likeness @ solved, np.sqrt(unexplained * _amplitude(targets, solved))


def _log_expected_improvement(gain: Array, deviation: Array) -> Array:
    z = np.maximum(gain / deviation, -25)
    below = np.array([erfc(-each / 2**0.5) / 2 for each in z])
    return np.asarray(np.log(deviation * (z * below + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))))
