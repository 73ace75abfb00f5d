from random import Random

import pytest

from loopwright.measure.confirm import confirm


def noisy(random, cost, noise):
    return lambda: cost * random.lognormvariate(0, noise)


def test_equal_programs_rarely_show_a_gain():
    random = Random(1)
    claims = sum(confirm(noisy(random, 1, 0.1), noisy(random, 1, 0.1)).faster for _ in range(2000))
    assert claims <= 20


def test_a_gain_of_a_tenth_is_found():
    random = Random(2)
    assert sum(confirm(noisy(random, 1.1, 0.04), noisy(random, 1, 0.04)).faster for _ in range(200)) >= 190


def test_a_huge_gain_needs_two_pairs_in_alternating_order():
    order = []
    comparison = confirm(lambda: order.append("old") or 15 + len(order) / 10, lambda: order.append("new") or 0.2)
    assert comparison.faster
    assert order == ["old", "new", "new", "old"]


def test_a_steady_but_tiny_gain_does_not_count():
    assert not confirm(lambda: 1.01, lambda: 1.0).faster


def disturbed(random, cost, share=0.35):
    """Heavy tails: a good part of the runs take longer, a few of them many times longer."""
    return lambda: cost * random.lognormvariate(0, 0.02) * (random.paretovariate(2) if random.random() < share else 1)


def two_speeds(random, cost):
    return lambda: cost * random.lognormvariate(0, 0.003) * random.choice((1, 2))


@pytest.mark.parametrize("noise", [disturbed, two_speeds])
def test_heavy_tails_neither_fake_a_gain_nor_hide_one(noise):
    random = Random(3)

    def claims(gain, count):
        return sum(confirm(noise(random, gain), noise(random, 1), run_seconds=0.2).faster for _ in range(count))

    assert claims(1, 500) <= 5
    assert claims(1.1, 200) >= 190


@pytest.mark.parametrize("gain", [1, 1.1, 5])
@pytest.mark.parametrize("noise", [disturbed, lambda random, cost: noisy(random, cost, 0.05)])
def test_the_interval_holds_the_gain_wherever_the_test_stops(noise, gain):
    random = Random(4)
    found = [confirm(noise(random, gain), noise(random, 1)) for _ in range(300)]
    assert sum(not each.interval[0] <= gain <= each.interval[1] for each in found) <= 9
    assert all(each.interval[0] <= each.gain <= each.interval[1] for each in found)


def test_more_spread_means_more_runs_within_what_can_be_afforded():
    def runs(noise, **options):
        random, made = Random(5), []
        confirm(lambda: made.append(1) or noisy(random, 1.1, noise)(), noisy(random, 1, noise), **options)
        return len(made)

    assert runs(0.001, run_seconds=0.2) == 5
    assert runs(0.1, run_seconds=0.2) > 30
    assert runs(0.1, most_pairs=3) <= 8


def test_costs_across_zero_have_no_interval():
    assert confirm(lambda: 3.0, lambda: -1.0).interval is None
