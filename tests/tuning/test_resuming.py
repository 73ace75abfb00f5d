"""The metric is the unroll factor's distance from 5, so no result depends on timing."""

import os
from pathlib import Path

import pytest
from support.postgres import PASSWORD, running_server
from support.programs import need

from loopwright import History, tune
from loopwright.tuning.results import Note, Status, TrialEnded

SOURCE = """\
#include <stdio.h>
#include "step.h"
double y[99];
int main(int argc, char **argv)
{
    int n = 30 + argc;
#pragma loopwright loop=fill
    for (int i = 0; i < n; i++)
        y[i] += i * STEP;
    printf("%a\\n", y[7]);
    return 0;
}
"""
RECIPE = """\
from loopwright.steps import unroll

def recipe(nest, choose):
    return unroll(nest, "i", choose.one_of("factor", FACTORS))
"""
# Factor 3 crashes. Factor 4 finds the disk full while FULL is set.
RUN = """\
factor=$(sed -n 's/.*loopwright: unroll[^0-9]*\\([0-9]*\\).*/\\1/p' main.c)
echo "${factor:-0}" >> "$RUNS"
./app
[ "$factor" = 3 ] && exit 1
[ "$factor" = 4 ] && [ -n "$FULL" ] && echo "No space left on device" && exit 1
echo cost $(( 1 + (${factor:-0} - 5) * (${factor:-0} - 5) ))
"""


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setenv("RUNS", str(tmp_path / "runs"))
    files = {"main.c": SOURCE, "step.h": "#define STEP 0.5\n", "run.sh": RUN, "input": "1"}
    for name, text in {**files, "recipe.py": RECIPE.replace("FACTORS", "[2, 3, 4, 5, 6]")}.items():
        Path(name).write_text(text)


def tuned(trials, **options):
    """The region's result, and the factors that were run."""
    Path(os.environ["RUNS"]).write_text("")
    usual = {"build": "gcc main.c -o app", "run": "sh run.sh input", "metric": r"^cost (\d+)", "recipe": "recipe.py"}
    (region,) = tune("main.c", trials=trials, strategy="exhaustive", **{**usual, **options}).regions
    return region, set(map(int, Path(os.environ["RUNS"]).read_text().split())) - {0}


def test_a_rerun_measures_only_the_finalists_and_what_is_unknown(monkeypatch):
    def kill(event):
        if isinstance(event, TrialEnded) and event.number == 4:
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setenv("FULL", "1")
        tuned(5, progress=kill)
    assert [trial.outcome for trial in History().trials()] == ["timed", "crashed", "crashed", "timed"]

    region, run = tuned(5)
    assert (run, region.recalled, len(region.trials)) == ({4, 5, 6}, 3, 2)
    assert (region.status, region.winner.choices) == (Status.TUNED, {"factor": 5})
    finalist, *new = list(History().trials())[4:]
    assert (finalist.recalled, finalist.cost, [each.recalled for each in new]) == (True, 1, [False, False])
    assert {timing.stage for timing in finalist.timings} >= {"trial", "confirmation"}
    assert {(each.stage, each.value) for each in finalist.search.timings} >= {("trial", 26), ("confirmation", 26)}
    assert (finalist.search.sizes, finalist.counters["variant_calls"]) == ({"n": [31]}, 1)

    region, run = tuned(3)
    assert (run, region.recalled, region.trials, region.status) == ({5}, 5, (), Status.KEPT)

    Path("recipe.py").write_text(RECIPE.replace("FACTORS", "[2, 7, 3, 5]"))
    region, run = tuned(9)
    assert (region.recalled, [trial.trace.as_dict() for trial in region.trials]) == (3, [{"factor": 7}])
    assert 3 not in run


def test_a_recipe_with_no_file_is_checked_trace_by_trace():
    from loopwright.steps import unroll

    def recipe(factors):
        return lambda nest, choose: unroll(nest, "i", factors[choose.one_of("which", [0, 1, 2])])

    tuned(3, recipe=recipe([2, 3, 5]))
    region, run = tuned(3, recipe=recipe([2, 6, 5]))
    assert (run, region.recalled, len(region.trials)) == ({5, 6}, 2, 1)


def test_other_conditions_are_measured_anew():
    def recalled(**options):
        return tuned(1, **options)[0].recalled

    Path("recipe.py").write_text(RECIPE.replace("FACTORS", "[3]"))
    assert (recalled(), recalled(), recalled(afresh=True)) == (0, 1, 0)
    for name in ("step.h", "input"):
        Path(name).write_text(Path(name).read_text() + "\n")
        assert recalled() == 0
    with open("step.h") as data:
        assert recalled(stdin=data.fileno()) == 0
    assert recalled(metric=r"^cost (\d*)") == recalled(build="gcc -O1 main.c -o app") == 0
    assert recalled() == 1


def test_the_search_outlives_its_server():
    notes = []
    with running_server() as server:
        address = server.new_database()

        def progress(event):
            notes.extend([event.text] if isinstance(event, Note) else [])
            if isinstance(event, TrialEnded) and event.number == 1:
                assert len(list(History(address).trials())) == 1
                server.stop()

        assert tuned(3, history=address, progress=progress)[0].status is Status.TUNED
        (note,) = (note for note in notes if "history" in note)
        assert "the trials go to" in note and PASSWORD not in note
        assert PASSWORD.encode() not in b"".join(each.read_bytes() for each in Path().rglob("*") if each.is_file())
        server.start()
        assert History(address).merge(History()) == 2
        assert tuned(3, history=address)[0].recalled == 3


def test_sizes_are_seen_in_fortran():
    need("gfortran")
    loop = "do n = 40, 41\ncall fill(n, y)\nend do\nprint *, y(7)\nend program\n"
    fill = "subroutine fill(n, y)\nreal y(n)\n!$loopwright loop=fill\ndo i = 1, n\ny(i) = y(i) + i\nend do\nend\n"
    Path("main.f90").write_text(f"program main\nreal :: y(99) = 0\n{loop}{fill}")
    tune("main.f90", trials=1, recipe="recipe.py", cflags="-O0")
    assert [search.sizes for search in History().searches()] == [{"n": [40, 41]}]
