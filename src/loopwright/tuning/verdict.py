"""Choosing what to store once a search has ended."""

from collections.abc import Sequence
from dataclasses import dataclass

from loopwright.measure.baseline import Version
from loopwright.measure.confirm import SMALLEST_GAIN
from loopwright.measure.metric import Metric, ratio
from loopwright.measure.outcome import Cause, Failed, Timed
from loopwright.measure.referee import Confirmation, Referee
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.results import Basis, Note, Progress, Step, Winner

NONE_FASTER = "no variant was faster than the original"
_MOST_ATTEMPTS = 5


@dataclass(frozen=True, slots=True)
class Confirmed:
    candidate: Candidate
    trial: Timed
    confirmation: Confirmation

    def winner(self, metric: Metric | None) -> Winner:
        candidate, counts, commands = self.candidate, self.confirmation.counts, self.candidate.version.commands
        return Winner(
            recipe=candidate.rewrite.recipe or "the original text",
            trace=candidate.trace,
            regrouped=candidate.version.regrouped,
            difference=self.trial.difference,
            basis=Basis.METRIC if metric else Basis.PROGRAM if counts is None else Basis.REGION,
            comparison=self.confirmation.comparison,
            counts=counts or self.trial.counts,
            maximize=metric is not None and metric.maximize,
            figures=self.trial.figures,
            unproved=candidate.rewrite.unproved,
            build=commands.as_dict() if commands else {},
        )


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


def promising(ranking: Sequence[Candidate], original_cost: float, referee: Referee) -> list[Candidate]:
    """Those that are worth the final checks."""
    margin = 1 if referee.by_metric else SMALLEST_GAIN
    return [candidate for candidate in ranking if ratio(original_cost, candidate.cost) > margin][:_MOST_ATTEMPTS]


def decide(contenders: Sequence[Candidate], original: Version, referee: Referee, progress: Progress) -> Confirmed | str:
    """Return the best candidate that is right and really faster, or the reason why there is none.

    One whose gain is mere noise ends the attempts, because trying again until the test passes would find a gain in
    any noise.
    """
    while not isinstance(candidate := first_right(contenders, referee, progress), str):
        progress(Step("confirming against the original"))
        if isinstance(result := referee.confirm(original, candidate.version), Confirmation):
            return confirmed(candidate, result)
        _reject(candidate, result, progress)
    return candidate


def first_right(contenders: Sequence[Candidate], referee: Referee, progress: Progress) -> Candidate | str:
    """The first to pass the strict check, or the reason why none does. One that fails has its outcome replaced."""
    for candidate in contenders:
        if isinstance(candidate.outcome, Timed):
            progress(Step(f"checking {referee.final_check}: {candidate.description}"))
            if not (failed := referee.check_strictly(candidate.version, candidate.variant_call)):
                return candidate
            if failed.cause is Cause.UNREPEATABLE:
                candidate.outcome = failed
                return str(failed)
            _reject(candidate, failed, progress)
    return f"no faster variant passed the final checks; the last: {contenders[-1].outcome}"


def confirmed(candidate: Candidate, confirmation: Confirmation) -> Confirmed | str:
    assert isinstance(candidate.outcome, Timed)
    if confirmation.comparison.faster:
        return Confirmed(candidate, candidate.outcome, confirmation)
    gain = confirmation.comparison.gain
    interval = confirmation.comparison.interval
    figure = f" ({gain:.2f}x in fresh runs, between {interval[0]:.3g}x and {interval[1]:.3g}x)" if interval else ""
    return f"the best variant's gain is within the noise{figure}"


def _reject(candidate: Candidate, failed: Failed, progress: Progress) -> None:
    candidate.outcome = failed
    progress(Note(f"rejected {candidate.description}: {failed}"))
