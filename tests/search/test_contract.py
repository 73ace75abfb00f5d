"""What every strategy promises, the libraries' too."""

import json
from random import Random
from statistics import fmean

import pytest

from loopwright import Invalid, minimize
from loopwright.search import LIBRARIES, STRATEGIES, Search, Trace, replay

BLIND = ("random", "exhaustive")


@pytest.fixture(params=[*STRATEGIES, *LIBRARIES])
def strategy(request):
    return request.param


def small(choose):
    tile = choose.one_of("tile", [1, 2, 4, 8], first=4)
    jam = choose.one_of("jam", range(1, tile + 1)) if choose.flag("jammed") else 0
    if jam == 3:
        raise Invalid
    return tile, jam


SMALL = sorted((tile, jam) for tile in (1, 2, 4, 8) for jam in range(tile + 1) if jam != 3)


def digits(count):
    return lambda choose: tuple(choose.one_of(f"x{n}", range(10)) for n in range(count))


def bowl(point):
    return 1 + sum((x - 6) ** 2 for x in point)


def values(result):
    return [trial.value for trial in result.trials]


@pytest.mark.parametrize("cost", [sum, lambda point: None, lambda point: 0, lambda point: -sum(point)])
def test_every_valid_point_comes_once_and_the_guess_first(strategy, cost):
    found = values(minimize(small, cost, strategy=strategy, seed=0))
    assert found[0] == (4, 1)
    assert sorted(found) == SMALL


def test_choices_of_every_sort_are_exhausted(strategy):
    def space(choose):
        if choose.one_of("kind", ["ordered", "mixed"]) == "ordered":
            return choose.permutation("shape", "ijk")
        return choose.one_of("shape", [None, 2, (1, 2), 0.5, "all"]), choose.one_of("order", [(0, 1), (1, 0)])

    found = values(minimize(space, lambda point: len(repr(point)), strategy=strategy, seed=0))
    assert len(found) == len(set(found)) == 16


def test_batches_need_no_results_in_between_and_take_them_in_any_order(strategy):
    search, random, found, waiting = Search(small, strategy, seed=0), Random(0), [], []
    while points := search.ask(5):
        assert len(points) == min(5, len(SMALL) - len(found))
        found += [point.value for point in points]
        waiting += points
        random.shuffle(waiting)
        while len(waiting) > 2:
            point = waiting.pop()
            search.tell(point, sum(point.value), at_least=point.value[0] == 8)
    assert sorted(found) == SMALL
    assert search.ended


def test_a_large_batch_needs_no_result_at_all(strategy):
    assert len({point.value for point in Search(digits(3), strategy, seed=0).ask(30)}) == 30


def test_the_start_comes_first(strategy):
    found = values(minimize(small, sum, strategy=strategy, seed=0, trials=4, start={"tile": 7, "jam": 6}))
    assert found[0] == (8, 6)
    assert len(set(found)) == 4


def test_an_invalid_start_is_passed_over(strategy):
    assert set(values(minimize(small, sum, strategy=strategy, seed=0, trials=3, start={"jam": 3}))) < set(SMALL)


def test_recalled_points_are_not_handed_out(strategy):
    search = Search(small, strategy, seed=0)
    for jam in (1, 2, 4):
        search.recall(replay(small, {"jam": jam})[1], jam)
    assert sorted([(4, 1), (4, 2), (4, 4), *(point.value for point in search.ask(100))]) == SMALL


def test_a_seed_fixes_the_search(strategy):
    first, second, other = (minimize(digits(3), bowl, trials=24, seed=seed, strategy=strategy) for seed in (3, 3, 4))
    assert first == second
    assert (first == other) == (strategy == "exhaustive")
    assert len(set(values(first))) == 24
    assert first.cost == bowl(first.value) == min(trial.cost for trial in first.trials)


@pytest.mark.parametrize("count", [8, 12])
def test_long_permutations(strategy, count):
    def space(choose):
        return choose.permutation("order", range(count))

    start = [*range(count)][::-1]
    result = minimize(space, lambda order: order.index(0), trials=16, seed=0, strategy=strategy, start={"order": start})
    assert values(result)[0] == tuple(start)
    assert len(set(values(result))) == 16
    assert all(sorted(order) == sorted(start) for order in values(result))


def test_a_range_of_a_trillion_values(strategy):
    def space(choose):
        return choose.one_of("n", range(5, 3 * 10**12, 3))

    result = minimize(space, lambda n: abs(n - 10**12), trials=24, seed=0, strategy=strategy)
    assert len({n for n in values(result) if n % 3 == 2 and 5 <= n < 3 * 10**12}) == 24
    assert replay(space, Trace.from_json(json.loads(json.dumps(result.trace.to_json())))) == (
        result.value,
        result.trace,
    )


@pytest.mark.parametrize("is_valid", [lambda x: x[:2] == (9, 9), lambda x: hash(x) % 100 == 1], ids=["last", "strewn"])
def test_one_point_in_a_hundred_of_a_trillion_is_valid(strategy, is_valid):
    runs = []

    def space(choose):
        runs.append(point := digits(12)(choose))
        assert len(runs) < 3000
        if not is_valid(point):
            raise Invalid
        return point

    assert len(minimize(space, sum, trials=4, seed=0, strategy=strategy).trials) == 4
    assert len(set(runs)) == len(runs)


def test_spaces_of_one_point_and_of_none(strategy):
    assert minimize(lambda choose: "only", len, strategy=strategy).cost == 4
    assert minimize(lambda choose: choose.one_of("x", []), len, strategy=strategy).trials == ()


def test_a_goal_stops_the_search(strategy):
    costs = [trial.cost for trial in minimize(digits(2), bowl, goal=30, seed=0, strategy=strategy).trials]
    assert costs[-1] <= 30 < min(costs[:-1])


def test_time_stops_the_search(strategy, monkeypatch):
    calls = []
    for module in ("engine", "objective"):
        monkeypatch.setattr(f"loopwright.search.{module}.monotonic", lambda: len(calls))
    assert len(minimize(digits(12), calls.append, budget=4.5, seed=0, strategy=strategy).trials) == 5
    assert Search(small, strategy).ask(3, deadline=0) == []


@pytest.mark.parametrize("strategy", [name for name in (*STRATEGIES, *LIBRARIES) if name not in BLIND])
@pytest.mark.parametrize("told", [(None, False), (0.5, True)], ids=["failed", "cut short"])
def test_bad_trials_teach_where_not_to_go(strategy, told):
    """70% of the space is bad. A cut-short trial reports less than any other, so its cost alone would attract."""

    def space(choose):
        return [choose.one_of(name, range(100), first=25 if name == "x" else None) for name in "xyzw"]

    search, bad = Search(space, strategy, seed=0), []
    for _ in range(60):
        (point,) = search.ask()
        bad.append(point.value[0] >= 30)
        search.tell(point, *(told if bad[-1] else (0.6 + sum(abs(x - 50) for x in point.value[1:]) / 1000, False)))
    assert fmean(bad[20:]) < 0.55
