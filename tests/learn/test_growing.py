import json
from math import inf
from random import Random

import pytest

from loopwright.learn.growing import Sample, grow
from loopwright.learn.tree import Branch, from_json, leaf_for, outline, stored_outline, to_json

SIZES = [2, 3, 5, 8, 12, 20, 90, 130, 200, 310, 500, 800]


def samples(costs, sizes=SIZES):
    return [Sample({"n": n, "m": 7 * n % 11}, costs(n), 1 / (2 * len(sizes))) for n in sizes]


def test_a_threshold_is_round_and_lies_between_the_sizes_that_differ():
    grown = grow(samples(lambda n: (1, 2) if n < 50 else (2, 1)), ["n", "m"])
    assert grown.tree == Branch((("n", "<=", 40),), 0, 1) and grown.held_out == pytest.approx(1.5)


def test_the_lost_time_decides_and_not_the_number_of_cases():
    assert grow(samples(lambda n: (1, 1.005) if n < 400 else (3, 1)), ["n"]).tree == 1


def test_three_ranges_get_three_leaves():
    tree = grow(samples(lambda n: [1 if (n > 6) + (n > 150) == each else 3 for each in range(3)]), ["n"]).tree
    assert [leaf_for(tree, {"n": n, "m": 0}) for n in (1, 4, 15, 100, 400, 10**9)] == [0, 0, 1, 1, 2, 2]


def test_noise_seldom_makes_a_branch():
    def noisy(seed):
        chance = Random(seed)
        return grow(samples(lambda n: [chance.uniform(1, 1.15) for _ in range(4)]), ["n", "m"]).tree

    assert sum(isinstance(noisy(seed), Branch) for seed in range(40)) <= 2


def test_a_specialised_version_is_reached_only_by_its_exact_values():
    common = Sample({"n": 4, "m": 9}, (5, 6, 1), 0.5)
    tree = grow([common, *samples(lambda n: (1, 2, inf))], ["n", "m"]).tree
    assert tree == Branch((("n", "==", 4), ("m", "==", 9)), 2, 0)


def test_two_cases_cannot_vouch_for_a_threshold():
    grown = grow([Sample({"threads": 1}, (1, 2), 0.5), Sample({"threads": 8}, (3, 1), 0.5)], ["threads"])
    assert (grown.tree, grown.held_out) == (Branch((("threads", "==", 1),), 0, 1), None)


def test_a_tree_survives_json_and_reads_as_lines():
    tree = Branch((("n", "<=", 9),), Branch((("m", "==", 2), ("n", "==", 1)), 0, 1), Branch((("m", "<=", 5),), 1, 2))
    assert from_json(json.loads(json.dumps(to_json(tree))), 3) == tree
    assert list(outline(tree, "abc")) == [
        "if n <= 9:", "  if m == 2 and n == 1: a", "  else: b", "else if m <= 5: b", "else: c"
    ]  # fmt: skip
    for damaged in (7, None, {"if": [["n", ">", 1]], "then": 0, "else": 0}, {"if": []}):
        assert stored_outline({"tree": damaged, "versions": [{"recipe": "a"}]}) == []
