"""The programs print their cost, so that no winner depends on timing."""

import json
import os
import subprocess

import pytest
from support.programs import need
from support.recipes import COST, SCALE, python_recipe

import loopwright
from loopwright.deploy import Language
from loopwright.tuning import examining
from loopwright.tuning.errors import UsageError
from loopwright.tuning.parameters.safe_flags import offered

SCRIPT = 'echo "answer $(( $1 == 64 ))"; echo "cost $(( 1000 - $1 * $2 ))"; echo same > made\n'
PLAIN = """\
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) { printf("answer\\ncost %d\\n", 100 - BLOCK - atoi(argv[1])); }
"""


def tune(*given, **options):
    return loopwright.tune(*given, **{"metric": COST, "strategy": "exhaustive", **options})


def snapshot(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir() if path.is_file()}


def test_a_script_is_tuned_and_a_second_run_resumes(project):
    project.write(SCRIPT, "job.sh")
    before = snapshot(project.folder)
    words = ["tune", "--param", "B=16..64*2", "--param", "T=1..3", "--require", "B*T<=64", "--metric", COST]
    words += ["--run", "sh job.sh {B} {T}"]
    summary, _ = project.run(*words)
    assert "best       B=32 T=2" in summary and "Run it with: sh job.sh 32 2" in summary
    assert "rejected   B=64 T=1: line 1 of standard output has '1' for '0'" in summary
    assert "the same in the file made, standard output" in summary and "5 variants" in summary
    document = json.loads(project.run(*words, "--json")[0])
    found, (region,) = document["parameters"], document["regions"]
    assert (found["defaults"], found["values"]) == ({"B": "16", "T": "1"}, {"B": "32", "T": "2"})
    assert (found["speedup"], region["trials"], region["recalled"]) == (984 / 936, 0, 5)
    assert snapshot(project.folder) == before and not project.variants()


def test_trials_goal_and_a_changed_script_count(project, monkeypatch):
    monkeypatch.setenv("CC", "absent-cc")
    project.write(SCRIPT, "job.sh")
    options = {"params": {"T": range(1, 9)}, "run": "T={T}; sh job.sh 10 $T"}
    assert len(tune(**options, trials=2).regions[0].trials) == 2
    assert tune(**options, goal=950).parameters.values == {"T": "5"}
    project.write(SCRIPT + "\n", "job.sh")
    assert tune(**options, trials=1).regions[0].recalled == 0


def test_a_check_judges_in_place_of_the_output(project):
    options = {"params": "N=5,4,3", "run": "echo size {N}; echo cost {N}"}
    found = tune(**options, check="grep -q 'size [45]'").parameters
    assert (found.values, [each.values for each in found.rejected]) == ({"N": "4"}, [{"N": "3"}])
    with pytest.raises(loopwright.LoopwrightError, match="with the default values, the check"):
        tune(**options, check="false")


def test_a_coarse_printed_time_is_no_part_of_the_answer(project):
    run = "start=$(date +%s%N); sleep 0.3; echo took $(( ($(date +%s%N) - start) / 1000000000 + {N} )) s; echo cost {N}"
    found = tune(params="N=9,1", run=run).parameters
    assert (found.values, found.comparing.masked) == ({"N": "1"}, 1)


def test_without_a_metric_the_whole_run_is_timed(project):
    result = tune(params="S=0.2,0,60", run="sleep {S}; echo done", metric=None)
    (region,) = result.regions
    assert result.basis == "program" and region.original_cost >= 0.2
    assert [getattr(trial.outcome, "cause", None) for trial in region.trials][-1] == "cut short"


def test_source_files_get_flags_and_arguments(project):
    project.write(PLAIN)
    params = {"BLOCK": [1, 8], "T": "1..2", "MORE": ["", "-ffast-math -g"]}
    result = tune("main.c", ["{T}"], params=params, require="T > 1", cflags="-O1 -DBLOCK={BLOCK} {MORE}")
    found = result.parameters
    assert (found.defaults["T"], found.build, found.run) == ("2", "gcc main.c -O1 -DBLOCK=8 -lm", "./a.out 2")
    assert all("--reassociate" in each.reason for each in found.rejected) and found.rejected
    assert "cost 90" in subprocess.getoutput(f"{found.build} && {found.run}")


def test_make_builds_anew_for_other_flags_and_not_for_other_arguments(project, tmp_path):
    project.write('#include "block.h"\n' + PLAIN)
    rules = f"app: main.c block.h\n\tgcc main.c -o app\n\techo >> {tmp_path}/builds\n"
    project.write(rules + "block.h:\n\techo '#define BLOCK $(B)' > $@\n", "Makefile")
    subprocess.run([need("make"), "-s", "B=1"], check=True)
    before = snapshot(project.folder)
    found = tune(params=["B=1,8", "T=1..3"], build="make B={B}", run="./app {T}").parameters
    assert (found.build, found.run) == ("make B=8", "./app 3")
    assert (tmp_path / "builds").read_text().count("\n") == 1 + 2
    assert snapshot(project.folder) == before


def test_a_build_that_writes_outside_the_project_is_refused(project, tmp_path):
    with pytest.raises(loopwright.LoopwrightError, match="all points would share"):
        tune(params="N=2,1", build=f"echo cost {{N}} > {tmp_path}/made", run=f"cat {tmp_path}/made")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"run": "job ${BLOCK}"}, "BLOCK is used nowhere"),
        ({"run": "job {BLOCK} {blokc}"}, "did you mean {BLOCK}"),
        ({"run": "job {BLOCK} {TILE}"}, "no parameter is called TILE"),
        ({"run": "job {BLOCK}", "require": "BLOCK > 9"}, "no combination"),
        ({"run": "job {BLOCK}", "require": "__import__('os')"}, "cannot be read"),
        ({"run": "job {BLOCK}", "params": ["BLOCK=1", "BLOCK=2"]}, "declared twice"),
        ({"run": "job {BLOCK}", "params": {"BLOCK": []}}, "has no values"),
        ({"run": "job `echo {BLOCK}`", "params": "BLOCK=1,a b"}, "needs quotes"),
        ({"run": "job {BLOCK}", "check": "test {BLOCK}"}, "no placeholders"),
        ({"run": "job", "cflags": "-D{BLOCK}"}, "need source files"),
        ({"build": "make {BLOCK}"}, "needs --run"),
        ({"arguments": "{BLOCK}"}, "give --run"),
    ],
)
def test_a_slip_is_a_usage_error(project, options, message):
    with pytest.raises(UsageError, match=message):
        tune(**{"params": "BLOCK=1,2", **options})
    assert os.listdir() == ["main.c"]


def test_parameters_are_searched_with_a_recipe_and_stay_with_its_variant(project):
    source = SCALE.replace("main(void)", "main(int argc, char **argv)").replace("    fill();", "fill(); cost -= argc;")
    project.write(source)
    step = "return steps.interchange(nest, 'i', 'j') if choose.flag('swap') else nest"
    project.write(python_recipe(step), "recipe.py")
    params = {"CC": ["gcc"], "C": [8, 4], "A": ["", "x"]}
    options = {"recipe": "recipe.py", "cc": "{CC}", "cflags": "-O1 -DCOST={C}"}
    result = tune("main.c", ["{A}"], params=params, require="A == '' or C == 4", **options)
    assert (result.parameters.values, result.parameters.speedup) == ({"CC": "gcc", "C": "4", "A": "x"}, 7 / 2)
    stored = json.loads(project.variants()[0].read_text())
    assert stored["recipe"].endswith("CC=gcc C=4 A=x") and stored["build"]["run"] == "./a.out x"
    assert [(each.verdict, each.winner.speedup) for each in examining.verify()] == [("verified", 7 / 2)]
    project.write(source.replace("3 * a", "5 * a"))
    assert [(each.verdict, each.winner.speedup) for each in examining.refresh()] == [("stored", 7 / 2)]


def test_marked_regions_join_the_search_under_the_automatic_recipe(project):
    project.write(SCALE.replace("enum { N = 40 };", "enum { N = 40 };\nint unused[COST];"))
    words = ["--param", "C=8,2", "--cflags", "-O1 -DCOST={C}", "--metric", COST, "--trials", "4", "--seed", "1"]
    summary, _ = project.run("tune", "main.c", *words, "--strategy", "random")
    assert "best       C=2" in summary and "cc gcc -O1 -DCOST=2 main.c" in summary and project.variants()


@pytest.mark.parametrize(
    ("compiler", "language", "lacks"),
    [("gcc", "C", None), ("g++", "C++", None), ("gfortran", "Fortran", None), ("clang", "C", "-ftracer")],
)
def test_only_the_flags_that_a_compiler_takes_are_offered(compiler, language, lacks):
    flags = [flag for group in offered((((need(compiler),), Language(language)),)).values() for flag in group]
    assert "-funroll-loops" in flags and ("-ftracer" in flags) == (lacks is None)
    assert ("-ftree-vectorize" in flags) == (language != "Fortran")


def test_the_safe_flags_follow_the_compiler_and_keep_every_bit(project):
    project.write(
        SCALE.replace("#pragma loopwright loop=scale\n", "").replace("cost = COST", "cost = 8 - __OPTIMIZE__")
    )
    params, flags = {"CC": ["gcc", need("clang")]}, "-O1 {SAFE_FLAGS}"
    (region,) = tune("main.c", params=params, cc="{CC}", cflags=flags, trials=4, strategy="random", seed=2).regions
    assert [trial.outcome.cost for trial in region.trials] == [7] * 4
    tracing = {each["param.CC"] == "gcc": "flag.tracer" in each for each in (t.trace.as_dict() for t in region.trials)}
    assert tracing == {True: True, False: False}


@pytest.mark.parametrize("check", [None, "grep -q 'answer 42'"])
def test_a_point_that_is_wrong_only_in_its_confirming_runs_is_rejected(project, tmp_path, check):
    (log := tmp_path / "runs").write_text("")
    later = f"[ $1 = 1 ] && echo >> {log} && [ $(wc -l < {log}) -gt 3 ]"
    project.write(f"r=42; {later} && r=41; echo answer $r; echo cost $1\n", "job.sh")
    found = tune(params="N=2,1", run="sh job.sh {N}", check=check).parameters
    assert (found.values, [each.values for each in found.rejected]) == ({"N": "2"}, [{"N": "1"}])


def test_a_log_with_a_varying_name_hides_no_result(project):
    project.write("echo started > log.$$; [ $1 = 1 ] || echo 42 > result; echo cost $1\n", "job.sh")
    found = tune(params="N=3,2,1", run="sh job.sh {N}").parameters
    assert found.values == {"N": "2"} and "writes the file result" in found.rejected[0].reason


def test_a_file_that_cannot_be_compared_is_named(project):
    run = "printf '\\0' > packed; date +%N >> packed; echo cost {N}"
    summary, _ = project.run("tune", "--param", "N=2,1", "--metric", COST, "--run", run)
    assert "unchecked  the file packed" in summary


def test_a_recalled_winner_that_has_become_wrong_is_named(project):
    project.write(". ./conf; echo answer $(( $1 == BAD )); echo cost $1\n", "job.sh")
    for bad, best, rejected in ((0, "1", []), (1, "2", [{"N": "1"}])):
        project.write(f"BAD={bad}\n", "conf")
        found = tune(params="N=2,1", run="sh job.sh {N}").parameters
        assert (found.values, [each.values for each in found.rejected]) == ({"N": best}, rejected)


def test_loose_flags_in_a_response_file_are_seen(project):
    for name, text in {"main.c": PLAIN, "1.rsp": "-DBLOCK=1", "2.rsp": "-DBLOCK=2 -ffast-math"}.items():
        project.write(text, name)
    found = tune(params="F=1,2", build="gcc @{F}.rsp main.c -o app", run="./app 0").parameters
    assert found.values == {"F": "1"} and "--reassociate" in found.rejected[0].reason
