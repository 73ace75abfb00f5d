"""A Gaussian process that predicts costs, and learns as it goes which choices matter."""

from collections.abc import Mapping, Sequence
from math import erfc

import numpy as np
from threadpoolctl import ThreadpoolController

from loopwright.search.ledger import Ledger, Observation
from loopwright.search.model.codebook import Codebook, Codes
from loopwright.search.model.features import Array, gaps
from loopwright.search.model.forecast import Forecast

MAX_OBSERVATIONS = 100
FITTING_STEPS = 4

Aspect = tuple[str, str]
"""A choice's name and one way in which its values can differ."""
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

# A forecast's slope before any evidence, how far that may be off, and the trials after which it no longer counts.
FIRST_TRUST = 0.7
TRUST_SPREAD = 0.4
TRUSTING_TRIALS = 22


class Surrogate:
    """Keeps the logarithm of each aspect's weight between calls, so that a few steps of fitting are enough."""

    def __init__(self, forecast: Forecast | None = None) -> None:
        self._forecast = forecast
        self._log_weights: dict[Aspect, float] = {}
        self._libraries = ThreadpoolController()

    def promise(self, ledger: Ledger, book: Codebook, candidates: Codes) -> list[float]:
        """Return the logarithm of each candidate's expected improvement on the best cost so far."""
        observations = _most_telling(ledger.observations)
        targets = _targets(observations)
        # Counting a pending point as mediocre spreads out a batch.
        pending = ledger.pending[-MAX_OBSERVATIONS:]
        targets = np.concatenate([targets, np.full(len(pending), np.median(targets))])
        known = book.rows([each.trace for each in observations] + pending)
        tables = {name: gaps(book.values(name), codes) for name, codes in zip(book.names, known.T, strict=True)}
        among = {
            (name, label): table[codes]
            for name, codes in zip(book.names, known.T, strict=True)
            for label, table in tables[name].items()
        }
        rows = np.vstack([known, candidates])
        foreseen = self._forecast.at(book, rows) if self._forecast else None
        # Idle BLAS threads spin, which would disturb the timing that comes next.
        with self._libraries.limit(limits=1):
            weights = self._fit(among, targets)
            squared = np.zeros((len(rows), len(known)))
            for name, codes in zip(book.names, rows.T, strict=True):
                squared += np.sum([weights[name, label] * table for label, table in tables[name].items()], 0)[codes]
            likeness, trend = _matern(squared), np.zeros(len(rows))
            if foreseen is not None:
                trend = _trend(foreseen, likeness[: len(known)], targets, weights[NOISE])
            mean, deviation = _predict(likeness, targets - trend[: len(known)], weights[NOISE])
            mean += trend[len(known) :]
        return list(_log_expected_improvement(targets.min() - mean, deviation).tolist())

    def _fit(self, among: Mapping[Aspect, Array], targets: Array) -> dict[Aspect, float]:
        """Climb the marginal likelihood. Returns the weight of each aspect, and the variance of the noise."""
        aspects = [*among, NOISE]
        prior = np.array([_prior(aspect, among) for aspect in aspects])
        logs = np.array([self._log_weights.get(aspect, start) for aspect, start in zip(aspects, prior, strict=True)])
        count = len(targets)
        apart = np.array([block.ravel() for block in among.values()])
        for _ in range(FITTING_STEPS):
            weights, noise = np.exp(logs[:-1]), np.exp(logs[-1])
            scaled = np.sqrt(3 * weights @ apart).reshape(count, count)
            decay = np.exp(-scaled)
            inverse = np.linalg.inv((1 + scaled) * decay + noise * np.eye(count))
            solved = inverse @ targets
            sensitivity = (np.outer(solved, solved) / _amplitude(targets, solved) - inverse) / 2
            slopes = -1.5 * weights * (apart @ (sensitivity * decay).ravel())
            logs += 0.3 * np.tanh(np.append(slopes, noise * np.trace(sensitivity)) - (logs - prior) / PRIOR_SPREAD**2)
        self._log_weights.update(zip(aspects, logs, strict=True))
        return dict(zip(aspects, np.exp(logs), strict=True))


def _prior(aspect: Aspect, among: Mapping[Aspect, Array]) -> float:
    name, label = aspect
    if aspect == NOISE:
        return PRIOR_NOISE
    if label == "identity":
        return PRIOR_IDENTITY_OF_NUMBER if (name, "size") in among else PRIOR_CATEGORY
    return PRIOR_POWER_OF_TWO if label == "power of two" else PRIOR_SIZE


def _most_telling(observations: Sequence[Observation]) -> list[Observation]:
    """Keep the latest and the best, so that the time to choose a point stops growing."""
    older, latest = observations[: -MAX_OBSERVATIONS // 2], observations[-MAX_OBSERVATIONS // 2 :]
    best = sorted(older, key=lambda each: each.estimate)
    return [*best[: MAX_OBSERVATIONS // 2], *latest]


def _targets(observations: Sequence[Observation]) -> Array:
    """Standardise the costs, with the bad ones pressed together: how bad they are matters little."""
    costs = np.array([each.estimate for each in observations])
    excess = costs - costs.min()
    worse = excess[np.isfinite(excess) & (excess > 0)]
    merit = 1 / (1 + excess / (HALF_MERIT * np.median(worse) if len(worse) else 1))
    return np.asarray((merit.mean() - merit) / (merit.std() or 1) - PESSIMISM)


def _trend(foreseen: Array, likeness: Array, targets: Array, noise: float) -> Array:
    """The share of a forecast that this search bears out. It fades out, since the optimum may lie elsewhere."""
    known = foreseen[: len(targets)] - foreseen[: len(targets)].mean()
    solved = np.linalg.solve(likeness + noise * np.eye(len(targets)), known)
    slope = (solved @ targets + FIRST_TRUST / TRUST_SPREAD**2) / (solved @ known + 1 / TRUST_SPREAD**2)
    fading = np.clip(2 - 2 * len(targets) / TRUSTING_TRIALS, 0, 1)
    return np.asarray(fading * max(slope, 0) * (foreseen - foreseen[: len(targets)].mean()))


def _matern(squared: Array) -> Array:
    scaled = np.sqrt(3 * squared)
    return np.asarray((1 + scaled) * np.exp(-scaled))


def _amplitude(targets: Array, solved: Array) -> float:
    return max(float(targets @ solved) / len(targets), 1e-6)


def _predict(likeness: Array, targets: Array, noise: float) -> tuple[Array, Array]:
    """`likeness` has a column for each known point, and a row for each of those and then for each unknown one."""
    known, unknown = np.split(likeness, [len(targets)])
    inverse = np.linalg.inv(known + noise * np.eye(len(targets)))
    solved = inverse @ targets
    unexplained = np.maximum(1 - ((unknown @ inverse) * unknown).sum(1), 1e-9)
    return unknown @ solved, np.sqrt(unexplained * _amplitude(targets, solved))


def _log_expected_improvement(gain: Array, deviation: Array) -> Array:
    z = np.maximum(gain / deviation, -25)
    below = np.array(list(map(erfc, (-z / 2**0.5).tolist()))) / 2
    return np.asarray(np.log(deviation * (z * below + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))))
