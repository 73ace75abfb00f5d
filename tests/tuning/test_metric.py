import json

import pytest
from support.recipes import COST, SCALE, python_recipe

import loopwright

FUNCTION = """\
def score(stdout, stderr):
    print("this must not spoil the document")
    return {"metric": 2 * float(stderr.split()[1]), "unit": "points", "desc": "", "exps": []}
"""


def offering(project, *costs):
    """The first of the costs is the original's."""
    project.write(SCALE)
    setup = f"cflags='-DCOST=%d' % choose.one_of('cost', {costs})"
    project.write(python_recipe("return nest", setup=setup), "recipe.py")


@pytest.mark.parametrize(
    ("costs", "maximize", "best", "speedup"),
    [
        ((4, 0, 9), False, 0, None),
        ((0, -3, 2), False, -3, None),
        ((-2, -8, -1), False, -8, 4),
        ((2, 6, 1), True, 6, 3),
        ((-4, -9, 5), True, 5, None),
        ((1000, 999), False, 999, 1000 / 999),
    ],
)
def test_any_number_is_a_metric(project, costs, maximize, best, speedup):
    offering(project, *costs)
    (region,) = loopwright.tune("main.c", recipe="recipe.py", metric=COST, maximize=maximize).regions
    assert (region.original_cost, region.winner.cost, region.winner.speedup) == (costs[0], best, speedup)
    assert sorted(trial.outcome.cost for trial in region.trials) == sorted(costs[1:])


def test_a_function_in_a_file_is_maximised_up_to_the_goal(project):
    offering(project, *range(-5, 20))
    project.write(
        SCALE.replace('\\ncost %d\\n", sum, extra, cost);', '", sum, extra); fprintf(stderr, "is %d", cost);')
    )
    project.write(FUNCTION, "judge.py")
    flags = ["--metric", "judge.py:score", "--maximize", "--goal", "-6", "--strategy", "exhaustive"]
    document = json.loads(project.run("tune", "main.c", "--recipe", "recipe.py", "--json", *flags)[0])
    (region,) = document["regions"]
    assert document["maximize"] and region["original_cost"] == -10
    assert region["trials"] <= 5 and -6 <= region["winner"]["costs"][0] <= 0
    assert not (project.folder / "__pycache__").exists()


def test_the_summary_says_higher(project):
    offering(project, 2, 6)
    assert "3x higher" in project.run("tune", "main.c", "--recipe", "recipe.py", "--metric", COST, "--maximize")[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"maximize": True}, "no metric to maximise"),
        ({"goal": -1}, "positive amount"),
        ({"metric": "absent.py:f"}, "no such file"),
        ({"metric": "recipe.py:f"}, "no function f"),
        ({"metric": r"speed (\d+)"}, "finds no number"),
        ({"metric": lambda out, err: 1 / 0}, "ZeroDivisionError"),
    ],
)
def test_a_metric_that_cannot_work_is_an_error(project, options, message):
    offering(project, 1)
    with pytest.raises(loopwright.LoopwrightError, match=message):
        loopwright.tune("main.c", **options)
