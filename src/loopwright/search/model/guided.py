"""Edit the best points so far, and let a model of the costs say which edit to try."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import heapify, heappop, heappush
from itertools import islice
from random import Random

from loopwright.search.blind import anywhere
from loopwright.search.edits import Edit, random_edits
from loopwright.search.ledger import Ledger
from loopwright.search.precedent import TRUSTED, Choices
from loopwright.search.trace import Pick, Trace, following

# Trials before the model takes over: small edits where the space makes guesses, random points where it does not.
OPENING_EDITS = 8
OPENING_SPREAD = 14
MISSES_BEFORE_RANDOM = 20
LEADERS = 5


def model_guided(ledger: Ledger, random: Random) -> Iterator[Pick]:
    # numpy is slow to import
    from loopwright.search.model.candidates import Candidates
    from loopwright.search.model.codebook import Codebook
    from loopwright.search.model.forecast import Forecast
    from loopwright.search.model.surrogate import TRUSTING_TRIALS, Surrogate

    forecast = Forecast(ledger.precedents) if ledger.precedents else None
    surrogate = Surrogate(forecast)
    if forecast and ledger.precedents[0].weight >= TRUSTED:
        yield from _predicted(forecast.spread(random), ledger)
    while True:
        handed_out = ledger.handed_out()
        leaders = ledger.leaders(LEADERS) or handed_out[:1]
        informed = bool(leaders) and _has_guesses(leaders[0])
        if len(ledger.observations) >= (OPENING_EDITS if informed else OPENING_SPREAD) and ledger.leaders(1):
            book = Codebook(ledger.offers)
            favourites = forecast.favourites if forecast and len(handed_out) < TRUSTING_TRIALS else ()
            candidates = Candidates(leaders, informed, book, random, favourites)
            yield from _best_first(candidates.edit, surrogate.promise(ledger, book, candidates.rows), ledger)
        elif informed and len(ledger.observations) < 2 * OPENING_EDITS:
            edits = list(random_edits(leaders[0], [1, 2] * 50, 0.0, random))
            yield from _best_first(edits.__getitem__, _novelty(edits, handed_out), ledger)
        if len(ledger.handed_out()) == len(handed_out):
            yield from anywhere(ledger, random)


def _predicted(points: Iterable[Choices], ledger: Ledger) -> Iterator[Pick]:
    """Where the space makes guesses, those are worth as much as a history, which therefore gets fewer trials."""
    for choices in islice(points, MISSES_BEFORE_RANDOM):
        handed_out = ledger.handed_out()
        if len(handed_out) >= (OPENING_EDITS // 2 if any(map(_has_guesses, handed_out[:1])) else OPENING_EDITS):
            return
        if not ledger.tree.has_seen(pick := following(choices)):
            yield pick


def _has_guesses(trace: Trace) -> bool:
    """Where the space makes guesses, good points lie near them and a random point is a wasted trial."""
    guessed = [choice.offer.first is not None for choice in trace if len(choice.offer.values) > 1]
    return 3 * sum(guessed) >= len(guessed)


def _novelty(edits: Sequence[Edit], tried: Sequence[Trace]) -> list[float]:
    """Favour edits of the choices that have varied least, to values that have not been tried."""
    seen = {item for trace in tried for item in trace.as_dict().items()}
    variety = Counter(name for name, _ in seen)

    def staleness(edit: Edit, name: str) -> int:
        return variety[name] + 2 * ((name, edit.values[name]) in seen)

    return [-max((staleness(edit, name) for name in edit.changed), default=0) for edit in edits]


def _best_first(edit_at: Callable[[int], Edit], scores: Sequence[float], ledger: Ledger) -> Iterator[Pick]:
    """Yield unseen edits until one is valid. One with a value that only rejected runs have had drops down the order."""
    queue = [(-score, number, 0) for number, score in enumerate(scores)]
    heapify(queue)
    while queue and ledger.misses_in_a_row < MISSES_BEFORE_RANDOM:
        rank, number, charged = heappop(queue)
        edit = edit_at(number)
        suspicion = ledger.suspicion(edit.values)
        if suspicion > charged:
            heappush(queue, (rank + suspicion - charged, number, suspicion))
        elif not ledger.tree.has_seen(pick := edit.pick()):
            yield pick
            if ledger.misses_in_a_row == 0:
                return
