"""Choosing what to store once a search has ended."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from loopwright.measure.baseline import Version
from loopwright.measure.confirm import SMALLEST_GAIN
from loopwright.measure.metric import ratio
from loopwright.measure.outcome import Cause, Failed, Timed
from loopwright.measure.referee import Confirmation, Referee
from loopwright.tuning.results import Note, Progress, Step
from loopwright.tuning.trials import Candidate

_MOST_ATTEMPTS = 5


@dataclass(frozen=True, slots=True)
class Confirmed:
    candidate: Candidate
    trial: Timed
    confirmation: Confirmation


def with_incumbent(
    ranking: Sequence[Candidate], incumbent: Candidate | None, referee: Referee, progress: Progress
) -> list[Candidate]:
    """Keep the stored variant in front unless the leader beats it in fresh runs."""
    if incumbent is None or incumbent not in ranking or incumbent is ranking[0]:
        return list(ranking)
    progress(Step("racing the leader against the stored variant"))
    result = referee.confirm(incumbent.version, ranking[0].version)
    front = [ranking[0], incumbent] if isinstance(result, Confirmation) and result.comparison.faster else [incumbent]
    return front + [candidate for candidate in ranking if candidate not in front]


def loses_to(stored: Version, winner: Candidate, referee: Referee, progress: Progress) -> bool:
    """For a stored variant that is no point of this space. It has no probes, so whole programs are timed."""
    progress(Step("racing the winner against the stored variant"))
    result = referee.confirm(winner.version, stored, whole=True)
    return isinstance(result, Confirmation) and result.comparison.faster


def decide(
    ranking: Sequence[Candidate], original: Version, original_cost: float, referee: Referee, progress: Progress
) -> Confirmed | str:
    """Return the best candidate that is right and really faster, or the reason why there is none.

    A candidate that fails here has its outcome replaced. One whose gain is mere noise ends the attempts, because
    trying again until the test passes would find a gain in any noise.
    """
    reason = "no variant was faster than the original"
    margin = 1 if referee.by_metric else SMALLEST_GAIN
    promising = [candidate for candidate in ranking if ratio(original_cost, candidate.cost) > margin]
    for candidate in promising[:_MOST_ATTEMPTS]:
        trial = candidate.outcome
        assert isinstance(trial, Timed)
        progress(Step(f"checking with strict arithmetic: {candidate.description}"))
        result: Failed | Confirmation | None = referee.check_strictly(
            candidate.version, trial.counts.first_variant_call
        )
        if result is None:
            progress(Step("confirming against the original"))
            result = referee.confirm(original, candidate.version)
        if isinstance(result, Confirmation):
            if result.comparison.faster:
                return Confirmed(candidate, trial, result)
            gain = result.comparison.gain
            figure = f" ({gain:.2f}x in fresh runs)" if 0 < gain < math.inf else ""
            return f"the best variant's gain is within the noise{figure}"
        candidate.outcome = result
        if result.cause is Cause.UNREPEATABLE:
            return str(result)
        reason = f"no faster variant passed the final checks; the last: {result}"
        progress(Note(f"rejected {candidate.description}: {result}"))
    return reason
