from dataclasses import replace
from statistics import geometric_mean

import numpy as np
import pytest
from support.histories import search_of, trial_of
from support.project import PRODUCT, scored

from loopwright import minimize, tuning
from loopwright.learn.likeness import likeness, outline_of, precedents
from loopwright.search import LIBRARIES, STRATEGIES, Invalid, Precedent, Search
from loopwright.search.precedent import TRUSTED
from loopwright.store.history import History


def space(choose):
    return tuple(choose.one_of(f"x{number}", range(1, 13)) for number in range(5))


def bowl(centre):
    return lambda point: 1 + sum(abs(x - c) for x, c in zip(point, centre, strict=True))


def found(trials, earlier=()):
    here = bowl((9, 2, 7, 11, 4))
    return geometric_mean(minimize(space, here, trials, seed, earlier=earlier).cost for seed in range(4))


def test_a_like_history_saves_trials_and_a_misleading_one_does_little_harm():
    like, unlike = (minimize(space, bowl(c), 400, 0, "random").trials for c in ((9, 3, 7, 10, 4), (1, 12, 1, 1, 12)))
    assert found(15, like) < 0.6 * found(15)
    assert found(60, unlike) <= found(30)


@pytest.mark.parametrize("strategy", [*STRATEGIES, LIBRARIES[-1]])
def test_every_strategy_starts_at_the_best_of_the_history_and_measures_it_again(strategy):
    earlier = [({"x0": 3, "x1": 40, "gone": "a"}, 0.001), ({"x0": 5}, 2.0), ({"x0": 7}, None), ({}, float("nan"))]
    result = minimize(space, bowl((1,) * 5), 12, 0, strategy, earlier=earlier)
    assert (result.trials[0].value, result.trials[0].cost) == ((3, 12, 1, 1, 1), 14)
    assert len({each.value for each in result.trials}) == 12


@pytest.mark.parametrize(
    "earlier", [[({"x0": 1}, None)], [({}, 1.0)], [({"y": [1, 2]}, -3), ({"y": "b"}, 0)], [({"x0": 12}, 1)] * 30]
)
def test_a_history_that_says_nothing_or_is_invalid_here_is_harmless(earlier):
    def narrow(choose):
        if (point := space(choose))[0] == 12:
            raise Invalid
        return point

    assert len(minimize(narrow, bowl((3,) * 5), 25, 0, earlier=earlier).trials) == 25


def test_a_start_comes_before_the_history_and_an_unlike_machine_gets_no_trial():
    def opening(weight):
        search = Search(space, seed=0, start={"x0": 2}, precedents=[Precedent.of([({"x0": 9}, 1)], weight)])
        return [point.value for point in search.ask(2)]

    assert opening(1) == [(2, 1, 1, 1, 1), (9, 1, 1, 1, 1)] and (9, 1, 1, 1, 1) not in opening(0.3)


def test_likeness_falls_with_each_difference():
    own = search_of()
    platform = replace(own.key.platform, cpu="other", instruction_set="aarch64 neon")
    others = [own, search_of(file="other.c"), search_of(original_cost=0.002), search_of(on=platform)]
    weights = [likeness(own, each) for each in others]
    assert weights == sorted({*weights}, reverse=True) and weights[0] == 1 and weights[-1] < TRUSTED
    assert likeness(own, search_of(metric="score")) == 0


def test_the_structure_overlooks_names_and_sizes_but_not_the_accesses(project):
    def outline(text):
        project.write(text)
        return outline_of(each.model for each in tuning.explain("main.c", region="product").plans[0].excerpts)

    renamed = outline(
        PRODUCT.replace("int k = 0; k < n; k++", "int p = 1; p < n; p++").replace("+ k] * b[k", "+ p] * b[p")
    )
    assert renamed["structure"] == outline(PRODUCT)["structure"] and renamed["names"][:3] == ["i", "j", "p"]
    assert outline(PRODUCT.replace("b[k * n + j]", "b[j * n + k]"))["structure"] != renamed["structure"]


def test_a_nest_of_the_same_structure_in_another_project_is_a_precedent_in_this_ones_names(tmp_path):
    def search(project, structure, names):
        return search_of(file=f"{project}.c", project=project, options={"structure": structure, "names": names})

    history, trace = (
        History(tmp_path),
        minimize(lambda c: (c.one_of("i.tile_j", [8]), c.one_of("size", ["j"])), len, 1).trace,
    )
    for other in (search("theirs", "abc", ["i", "j"]), search("unrelated", "xyz", ["i", "j"])):
        history.add(other, [trial_of(other, 1, trace=trace)])
    (precedent,) = precedents(history, search("ours", "abc", ["j", "row"]))
    assert precedent.best == {"j.tile_row": 8, "size": "row"}


RECIPE = """\
from loopwright import steps
def recipe(nest, choose):
    return steps.unroll(nest, 3, choose.one_of("times", range(2, 10), first=2))
"""


def test_tune_tries_what_won_at_another_size_right_after_its_first_guess(project):
    project.write(RECIPE, "mine.py")
    cost = scored("$(grep -q 'loopwright: unroll(k=7)' main.c && echo 1 || echo 4)")

    def tried(store, size, *words):
        cost[3] = f"./app {size};" + cost[3].partition(";")[2]
        project.run("tune", "main.c", "--recipe", "mine.py", "--store", store, "--history", "all.db", *cost, *words)
        *_, last = History("all.db").searches()
        return [each.choices["times"] for each in History("all.db").trials_of(last)]

    assert 7 in tried("first", 20, "--trials", "8", "--goal", "1", "--strategy", "exhaustive")
    assert tried("second", 30, "--trials", "2", "--strategy", "exhaustive") == [2, 7]
    assert tried("third", 40, "--trials", "2", "--strategy", "exhaustive", "--afresh") == [2, 3]


def test_earlier_trials_may_be_none_or_hold_arrays_and_values_that_no_choice_offers():
    def space(choose):
        return choose.permutation("order", range(3)), choose.one_of("n", range(50))

    earlier = [({"order": np.array([2, 0, 1]), "n": np.int64(31), "other": {"a": 1}}, 1.0), ({"n": [{}]}, 2.0)]
    first = minimize(space, lambda point: point[1], 8, earlier=earlier).trials
    assert first[0].value == ((2, 0, 1), 31) and minimize(space, lambda _: 1, 2, earlier=None).cost == 1
    assert Precedent.of(first).best["n"] == min(each.cost for each in first)
