"""A space in which nearly every change from the defaults is illegal."""

from random import Random

from loopwright.search import Invalid, Search, sample


def space(choose):
    values = [choose.one_of(f"factor{number}", range(1, 31)) for number in range(12)]
    if max(values[:6]) > 1:
        raise Invalid
    return values


def test_a_sample_is_found():
    assert len({tuple(sample(space, Random(seed))[0]) for seed in range(9)}) > 3


def test_the_default_strategy_finds_points():
    search = Search(space, seed=1)
    assert sum(search.try_next() is not None for _ in range(500)) >= 8
