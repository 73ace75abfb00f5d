import json
from itertools import permutations
from random import Random

import pytest

from loopwright.search import Invalid, Trace, first_guess, replay, sample
from loopwright.search.orders import Orders


def blocked(choose):
    tile = choose.one_of("tile", [16, 32, 64], first=30)
    inner = choose.within("inner")
    jam = inner.one_of("jam", [j for j in (1, 2, 4, 32) if j <= tile], first=32)
    order = inner.within("loops").one_of("order", [("i", "j", "k"), ("k", "j", "i")])
    return tile, jam, order, choose.flag("pack")


def test_first_guess_takes_the_nearest_to_first():
    value, trace = first_guess(blocked)
    assert value == (32, 32, ("i", "j", "k"), True)
    assert list(trace.as_dict()) == ["tile", "inner.jam", "inner.loops.order", "pack"]
    assert trace.choices[0].offer.values == (16, 32, 64)


def test_replay_takes_the_nearest_on_offer():
    wanted = {"tile": 16, "inner.jam": 32, "inner.loops.order": ("k", "j"), "pack": "perhaps", "unknown": 1}
    assert replay(blocked, wanted)[0] == (16, 4, ("k", "j", "i"), True)


@pytest.mark.parametrize("seed", range(5))
def test_a_trace_survives_json_and_replays(seed):
    value, trace = sample(blocked, Random(seed))
    restored = Trace.from_json(json.loads(json.dumps(trace.to_json())))
    assert restored == trace
    assert replay(blocked, restored) == (value, trace)


def test_a_repeated_name_is_a_new_choice():
    def space(choose):
        return [choose.one_of("x", range(5)) for _ in range(3)]

    assert replay(space, {"x": 1, "x#3": 4})[0] == [1, 0, 4]


def test_an_unknown_first_category_gives_the_first_value():
    assert first_guess(lambda choose: choose.one_of("x", "ab", first="c"))[0] == "a"


def test_sample_retries_invalid_points():
    def space(choose):
        return choose.one_of("y", [x for x in [choose.one_of("x", range(100))] if x == 71])

    assert sample(space, Random(0))[0] == 71


@pytest.mark.parametrize(("size", "runs"), [(3, 3), (1000, 10)])
def test_sample_gives_up(size, runs):
    seen = []

    def space(choose):
        seen.append(choose.one_of("x", range(size)))
        raise Invalid("never")

    with pytest.raises(Invalid, match="never"):
        sample(space, Random(0), attempts=10)
    assert len(set(seen)) == len(seen) == runs


def test_fixed_choices_take_the_nearest_value_and_are_not_recorded():
    def rule(choose):
        return [choose.one_of("size", [8, 16, 32]), choose.one_of("size", [8, 16, 32]), choose.within("i").flag("on")]

    def space(choose):
        own = choose.within("a")
        return rule(own.fixing({"size": 30, "i.on": False})), rule(own.fixing({"size#2": 16}))

    values, trace = first_guess(space)
    assert values == ([32, 8, False], [8, 16, True])
    assert list(trace.as_dict()) == ["a.size#2", "a.size#3", "a.i.on#2"]


@pytest.mark.parametrize("items", ["", "a", "dbca"])
def test_orders_are_the_permutations(items):
    orders, listed = Orders(tuple(items)), list(permutations(items))
    assert [orders[number] for number in range(len(orders))] == list(orders) == listed
    assert [orders.index(order) for order in listed] == list(range(len(listed)))


def test_a_permutation_follows_what_it_can_of_a_wanted_order():
    def space(choose):
        return choose.permutation("order", "abcdefghijkl", first="lk")

    assert "".join(first_guess(space)[0]) == "lkabcdefghij"
    assert "".join(replay(space, {"order": 3})[0]) == "lkabcdefghij"
    value, trace = replay(space, {"order": tuple("czca")})
    assert "".join(value) == "cabdefghijkl"
    assert Trace.from_json(json.loads(json.dumps(trace.to_json()))) == trace


@pytest.mark.parametrize(
    ("wanted", "taken"),
    [(-5, 10), (1e99, 10**12), (104, 100), (106.5, 110), (500.0, 500), ("x", 10**12), (True, 10**12)],
)
def test_a_long_range_gives_its_nearest_value(wanted, taken):
    value, trace = replay(lambda choose: choose.one_of("n", range(10**12, 0, -10)), {"n": wanted})
    assert (value, type(value)) == (taken, int)
    assert Trace.from_json(trace.to_json()) == trace


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (lambda choose: choose.permutation("p", "aba"), "must differ"),
        (lambda choose: choose.permutation("p", range(21)), "at most 20 items"),
        (lambda choose: choose.one_of("n", range(2**64)), "has more than"),
    ],
)
def test_an_offer_that_cannot_be_numbered_is_refused(space, message):
    with pytest.raises(ValueError, match=message):
        first_guess(space)
