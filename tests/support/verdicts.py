"""Taking the clock out of a verdict. All is still built, run and checked."""

from loopwright.measure import race
from loopwright.measure.confirm import Comparison
from loopwright.measure.referee import Referee
from loopwright.tuning import verdict


def every_race_is(won, monkeypatch):
    def confirm(old, new, **_):
        old(), new()
        return Comparison((0.004,), (0.001,), won, (3.5, 4.75))

    monkeypatch.setattr(race, "confirm", confirm)
    monkeypatch.setattr(verdict, "SMALLEST_GAIN", 0)
    monkeypatch.setattr(Referee, "_cost_limit", lambda *_: float("inf"))
