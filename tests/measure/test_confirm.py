from random import Random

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
