import itertools
import math
import time

import pytest

from loopwright import Invalid, minimize
from loopwright.search import STRATEGIES, Search


def small(choose):
    tile = choose.one_of("tile", [1, 2, 4, 8], first=4)
    jam = choose.one_of("jam", range(1, tile + 1)) if choose.flag("jammed") else 0
    if jam == 3:
        raise Invalid
    return tile, jam


def wide(first):
    return lambda choose: tuple(choose.one_of(f"x{n}", range(10), first) for n in range(6))


def bowl(point):
    return 1 + sum((x - centre) ** 2 for x, centre in zip(point, (4, 6, 5, 3, 5, 7), strict=True))


@pytest.mark.parametrize("strategy", [name for name in STRATEGIES if name != "exhaustive"])
def test_a_huge_invalid_space_is_given_up(strategy):
    def space(choose):
        if choose.one_of("x", range(10**9)):
            raise Invalid
        return 0

    assert len(minimize(space, abs, seed=0, strategy=strategy).trials) == 1


def test_exhaustive_keeps_the_order_of_the_offers():
    trials = minimize(small, sum, strategy="exhaustive", trials=6).trials
    assert [trial.value for trial in trials] == [(4, 1), (1, 0), (1, 1), (2, 0), (2, 1), (2, 2)]


def test_exhaustive_comes_back_to_the_stretches_that_it_put_off():
    def space(choose):
        point = 50 * choose.one_of("high", range(40)) + choose.one_of("low", range(50))
        if point < 1900 and point != 777:
            raise Invalid
        return point

    found = [trial.value for trial in minimize(space, abs, strategy="exhaustive").trials]
    assert sorted(found) == [777, *range(1900, 2000)]


def test_goal_budget_and_deadline_stop_the_search():
    costs = [trial.cost for trial in minimize(wide(None), bowl, goal=12, seed=0).trials]
    assert costs[-1] <= 12 < min(costs[:-1])
    assert minimize(small, sum, budget=0).trials == ()
    search = Search(small)
    assert search.ask(3, deadline=time.monotonic()) == []
    assert search.ask(1)[0].value == (4, 1)


def test_costs_that_are_not_finite_are_failures():
    result = minimize(small, lambda point: {1: math.nan, 2: -math.inf}.get(point[0], sum(point)), seed=0)
    assert (result.value, result.cost) == ((4, 0), 4)


def test_misuse_is_named():
    with pytest.raises(ValueError, match="'best'; choose from model, random, exhaustive"):
        Search(small, "best")
    search = Search(small)
    (point,) = search.ask(1)
    search.tell(point, 1.0)
    with pytest.raises(ValueError, match="told before"):
        search.tell(point, 1.0)


def test_early_trials_stay_beside_the_best_so_far():
    trials = minimize(wide(5), bowl, trials=6, seed=0).trials
    for number, trial in enumerate(trials[1:], 1):
        best = min(trials[:number], key=lambda each: each.cost)
        steps = [abs(a - b) for a, b in zip(trial.value, best.value, strict=True)]
        assert max(steps) == 1
        assert sum(steps) <= 2


def test_an_edit_keeps_the_guesses_that_depend_on_it():
    def space(choose):
        rows = choose.one_of("rows", [2, 4, 6], first=4)
        return rows, choose.one_of("tile", range(1, 100), first=10 * rows)

    trials = minimize(space, sum, trials=6, seed=0).trials
    assert any(rows != 4 and tile == 10 * rows for rows, tile in (trial.value for trial in trials))


@pytest.mark.parametrize("first", [None, 5])
def test_the_model_beats_random_sampling(first):
    def total(strategy):
        return sum(minimize(wide(first), bowl, trials=50, seed=seed, strategy=strategy).cost for seed in range(3))

    assert total("model") < total("random") / 2


def test_the_model_orders_permutations():
    def space(choose):
        return choose.one_of("order", itertools.permutations("abcdef"))

    def displacement(order):
        return sum(abs(order.index(letter) - place) for place, letter in enumerate("dbface"))

    assert minimize(space, displacement, trials=50, seed=0).value == tuple("dbface")
