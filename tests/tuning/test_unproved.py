import json

import pytest
from support.project import PRODUCT
from support.recipes import BLOCK, COST, RIGHT, SCALE, SKEWED, python_recipe

import loopwright
from loopwright import steps

SORTED = "for (int k = 0; k < 50; k++) keys[k] = k;"


def tuned(project, source, *codes, metric=COST, **options):
    project.write(source)

    def recipe(nest, choose):
        return steps.replace(nest, choose.one_of("code", codes))

    (region,) = loopwright.tune("main.c", recipe=recipe, metric=metric, cflags="-O1", trials=9, **options).regions
    return region


def causes(region):
    return {trial.trace.as_dict()["code"]: getattr(trial.outcome, "cause", "timed") for trial in region.trials}


def test_a_wrong_replacement_loses_however_it_goes_wrong(project):
    right = f"{RIGHT} cost = 5;"
    wrong = [
        f"{RIGHT} b[3][3] = 0; cost = 1;",
        f"{RIGHT} extra = 1; cost = 1;",
        f'{RIGHT} fclose(fopen("litter", "w")); cost = 1;',
        f'{RIGHT} puts("hello"); cost = 1;',
    ]
    region = tuned(project, SCALE, *wrong, right)
    assert causes(region) == {right: "timed", **dict.fromkeys(wrong, "wrong answer")}
    assert (region.winner.choices, region.winner.cost, region.winner.unproved) == (
        {"code": right},
        5,
        ("replaced code",),
    )


def test_a_block_is_checked_by_the_output_without_its_timings(project):
    right, wrong = f"{SORTED} cost = 4;", "cost = 1;"
    region = tuned(project, BLOCK, wrong, right)
    assert causes(region) == {wrong: "wrong answer", right: "timed"}
    assert "line 1 of standard output" in next(t.outcome.detail for t in region.trials)
    assert region.winner.speedup == 2


def test_a_block_is_checked_by_the_files_written_and_a_function_may_be_the_metric(project):
    writing = BLOCK.replace("keys[20]", "0").replace("    return 0;", 'fwrite(keys, 4, 50, fopen("keys", "wb"));')
    right, wrong = f"{SORTED} cost = 4;", f"{SORTED} keys[49] = 0; cost = 1;"
    region = tuned(project, writing, wrong, right, metric=lambda out, err: 100 / int(out.split()[-1]), maximize=True)
    assert causes(region) == {wrong: "wrong answer", right: "timed"}
    assert region.winner.cost == 25
    assert not (project.folder / "keys").exists()


@pytest.mark.parametrize(
    ("source", "metric", "reason"),
    [
        (BLOCK.replace("printf(", "if (0) printf("), None, "prints and writes nothing"),
        (BLOCK.replace("keys[20]", "25"), COST, "nothing that the program prints or writes depends on it"),
        ("int getpid(void);\n" + BLOCK.replace("keys[20]", "keys[20] + getpid()"), COST, "from run to run"),
    ],
    ids=["silent", "unrelated", "random"],
)
def test_a_block_that_leaves_no_evidence_is_refused(project, source, metric, reason):
    region = tuned(project, source, "cost = 1;", metric=metric)
    assert reason in region.reason and not region.trials and not project.variants()


def test_a_steady_state_cannot_vouch_for_a_replacement(project):
    steady = PRODUCT.replace("/ 7.0,", "* 0, c[i] = i + 1,")
    region = tuned(project, steady, ";", metric=None)
    assert region.steady and causes(region) == {";": "could not be checked"} and not project.variants()


def test_other_rounding_passes_only_under_reassociate(project):
    rounded = RIGHT.replace("3 * a[k / N][k % N]", "0.3 * a[k / N][k % N] * 10") + " cost = 1;"
    assert tuned(project, SCALE, rounded).winner is None
    region = tuned(project, SCALE, rounded, f"{rounded} extra = 1e-3; cost = 0;", reassociate=True)
    assert region.winner.regrouped and region.winner.cost == 1


def test_a_forced_step_that_changes_the_answer_loses(project):
    project.write(SKEWED)
    result = loopwright.tune("main.c", recipe=lambda nest, _: steps.force(steps.interchange, nest, "i", "j"))
    assert [trial.outcome.cause for trial in result.regions[0].trials] in (["wrong answer"], ["cut short"])
    assert not project.variants()


def test_every_report_says_what_is_not_proved(project):
    project.write(SCALE)
    project.write(python_recipe(f"return steps.replace(nest, '{RIGHT} cost = 2;')"), "own.py")
    summary, _ = project.run("tune", "main.c", "--recipe", "own.py", "--metric", COST)
    assert "not proved, checked by running only: replaced code" in summary and "same operations" not in summary
    assert json.loads(project.variants()[0].read_text())["unproved"] == ["replaced code"]
    assert "checked by running only" in project.run("apply", "main.c")[1]
    assert "not proved" in project.run("transform", "main.c", "--recipe", "own.py")[1]
    (region,) = project.regions("tune", "main.c", "--recipe", "own.py", "--metric", COST)
    assert (region["status"], region["winner"]["unproved"]) == ("kept", ["replaced code"])
