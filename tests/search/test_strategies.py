import itertools
import math
import time

import pytest

from loopwright import Invalid, minimize
from loopwright.search import STRATEGIES, Search

every_strategy = pytest.mark.parametrize("strategy", STRATEGIES)


def small(choose):
    tile = choose.one_of("tile", [1, 2, 4, 8], first=4)
    jam = choose.one_of("jam", range(1, tile + 1)) if choose.flag("jammed") else 0
    if jam == 3:
        raise Invalid
    return tile, jam


SMALL = {(tile, jam) for tile in (1, 2, 4, 8) for jam in range(tile + 1) if jam != 3}


def wide(first):
    return lambda choose: tuple(choose.one_of(f"x{n}", range(10), first) for n in range(6))


def bowl(point):
    return 1 + sum((x - centre) ** 2 for x, centre in zip(point, (4, 6, 5, 3, 5, 7), strict=True))


@every_strategy
@pytest.mark.parametrize("cost", [sum, lambda point: None, lambda point: 0, lambda point: -sum(point)])
def test_every_valid_point_comes_once_and_the_guess_first(strategy, cost):
    values = [trial.value for trial in minimize(small, cost, strategy=strategy, seed=0).trials]
    assert values[0] == (4, 1)
    assert sorted(values) == sorted(SMALL)


@every_strategy
def test_batches_need_no_results_in_between(strategy):
    search = Search(small, strategy, seed=0)
    points = search.ask(10)
    for point in points[:9]:
        search.tell(point, sum(point.value), at_least=point.value[0] == 8)
    points += search.ask(100)
    assert sorted(point.value for point in points) == sorted(SMALL)
    assert search.ask(1) == []


@every_strategy
def test_a_seed_fixes_the_search(strategy):
    first, second = (minimize(wide(None), bowl, trials=15, seed=3, strategy=strategy) for _ in range(2))
    assert first == second
    assert len(first.trials) == 15
    assert first.cost == bowl(first.value) == min(trial.cost for trial in first.trials)


@every_strategy
def test_few_valid_points_in_a_huge_space(strategy):
    def space(choose):
        point = [choose.one_of(f"x{n}", range(100)) for n in range(6)]
        if sum(point) % 100 != 17:
            raise Invalid
        return point

    assert len(minimize(space, sum, trials=12, seed=0, strategy=strategy).trials) == 12


@every_strategy
def test_spaces_of_one_point_and_of_none(strategy):
    assert minimize(lambda choose: "only", len, strategy=strategy).cost == 4
    assert minimize(lambda choose: choose.one_of("x", []), len, strategy=strategy).trials == ()


def test_a_huge_invalid_space_is_given_up():
    def space(choose):
        wide(None)(choose)
        raise Invalid

    assert minimize(space, sum, seed=0).value is None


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
