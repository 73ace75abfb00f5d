from itertools import combinations
from math import dist, inf
from random import Random
from statistics import fmean

import pytest

from loopwright import minimize
from loopwright.search import Offer, Search
from loopwright.search.box import Box
from loopwright.search.local import nelder_mead, rank_order
from loopwright.search.local.simplex import Vertex, _around

every_local = pytest.mark.parametrize("strategy", ["simplex", "annealing", "pro"])


def cube(choose):
    return [choose.one_of(name, range(100)) for name in "xyz"]


def bowl(point):
    return dist(point, (61, 30, 77))


class Exact:
    """Measures positions as they are, and keeps each batch."""

    def __init__(self, cost):
        self.cost, self.batches = cost, []

    def measure(self, positions, likely_next=()):
        self.batches.append([tuple(round(100 * share) for share in position) for position in positions])
        yield from ()
        return [
            Vertex(self.cost(*cells), position) for cells, position in zip(self.batches[-1], positions, strict=True)
        ]


def only(costs):
    return lambda *cells: ({(50, 50): 1, (58, 50): 2, (50, 58): 3} | costs).get(cells, inf)


@pytest.mark.parametrize(
    ("method", "costs", "batches"),
    [
        (nelder_mead, {(58, 42): 0}, [[(58, 42)], [(62, 34)]]),
        (nelder_mead, {(58, 42): 1.5}, [[(58, 42)]]),
        (nelder_mead, {(58, 42): 2.5, (56, 46): 2.5}, [[(58, 42)], [(56, 46)]]),
        (nelder_mead, {}, [[(58, 42)], [(52, 54)], [(54, 50), (50, 54)]]),
        (rank_order, {(50, 42): 0.5}, [[(42, 50), (50, 42)], [(50, 34)]]),
        (rank_order, {(50, 42): 0.5, (50, 34): 0}, [[(42, 50), (50, 42)], [(50, 34)], [(34, 50), (50, 34)]]),
        (rank_order, {(50, 42): 1}, [[(42, 50), (50, 42)], [(54, 50), (50, 54)]]),
    ],
)
def test_a_step_reflects_expands_contracts_or_shrinks(method, costs, batches):
    gauge = Exact(only(costs))
    list(method.step([Vertex(1, (0.5, 0.5)), Vertex(2, (0.58, 0.5)), Vertex(3, (0.5, 0.58))], gauge))
    assert gauge.batches == batches


def test_the_first_simplex_is_regular_and_inside_the_box():
    axes = Box(Offer(name, tuple(range(100))) for name in "wxyz").axes
    vertices = _around((0.0, 0.5, 0.5, 1.0), axes, Random(0))
    centre = [fmean(shares) for shares in zip(*vertices, strict=True)]
    assert [dist(vertex, centre) for vertex in vertices] == pytest.approx([0.25] * 5)
    assert len({round(dist(a, b), 9) for a, b in combinations(vertices, 2)}) == 1
    assert centre[1:3] == pytest.approx([0.5, 0.5])
    assert all(0 <= share <= 1 + 1e-9 for vertex in vertices for share in vertex)


@every_local
@pytest.mark.parametrize("batch", [1, 4])
def test_the_bottom_of_a_bowl_is_reached(strategy, batch):
    search, least = Search(cube, strategy, seed=0), inf
    for _ in range(300 // batch):
        for point in reversed(search.ask(batch)):
            search.tell(point, bowl(point.value))
            least = min(least, bowl(point.value))
    assert least <= 2


@every_local
def test_a_restart_leaves_the_valley_of_the_start(strategy):
    def space(choose):
        return [choose.one_of(name, range(30)) for name in "xy"]

    def valleys(point):
        return min(2 + dist(point, (3, 3)), dist(point, (24, 24)))

    assert minimize(space, valleys, trials=300, goal=0, seed=0, strategy=strategy, start={"x": 3, "y": 3}).cost == 0


@every_local
def test_a_long_permutation_is_put_nearly_in_order(strategy):
    def disorder(order):
        return sum(a > b for a, b in combinations(order, 2))

    def best(strategy):
        return minimize(lambda choose: choose.permutation("p", range(9, -1, -1)), disorder, 300, 0, strategy).cost

    assert best(strategy) < best("random")
