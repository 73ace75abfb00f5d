"""What `tune` takes from a profile unasked. A metric picks the winner, so no verdict depends on a time."""

import json

import pytest
from support.project import scored

from loopwright import tuning
from loopwright.store.history import History

ROWS = """\
#include <stdio.h>
__attribute__((noinline)) void rows(int m, const int *len, const int *restrict x, int *restrict y) {
#pragma loopwright loop=rows
    for (int i = 0; i < m; i++) {
        int n = len[i], sum = 0;
        for (int j = 0; j < n; j++)
            sum += x[j];
        y[i] = sum;
    }
}
int main(void) {
    static int x[4000], y[5000], len[5000];
    for (int e = 0; e < 5000; e++) x[e %% 4000] = 1 + e %% 13, len[e] = %s;
    for (int k = 0; k < 60; k++) rows(5000, len, x, y);
    printf("%%d %%d\\n", y[0], y[4999]);
}
"""
INSIDE = "specialise for len=3 inside the nest"


def test_a_value_that_the_nest_loads_is_specialised_for_and_survives_an_edit(project):
    project.write(ROWS % "e % 10 ? 3 : e % 7")
    cost = scored("$(grep -q 'loopwright: .*specialize_inside' main.c && echo 1 || echo 4)")
    (region,) = project.regions("tune", "main.c", "--trials", "20", "--goal", "1", *cost)
    assert "specialize_inside(len=3)" in region["winner"]["recipe"]
    tried = [trial.choices["advice"] for trial in History(project.folder / ".loopwright").trials()]
    assert tried[:2] == ["apply the automatic recipe", INSIDE]

    project.write(project.read("main.c").replace("sum += x[j]", "sum += 2 * x[j]"))
    project.run("store", "refresh")
    assert "specialize_inside(len=3)" in json.loads(project.variants()[0].read_text())["recipe"]
    project.run("apply", "main.c", "-o", "new.c", "--strict")
    assert project.answer("new.c") == project.answer("main.c")


def test_a_short_search_spends_nothing_on_a_profile(project):
    project.write(ROWS % "3")
    assert "record values" not in project.run("tune", "main.c", "--trials", "2")[1]


@pytest.mark.parametrize(("lengths", "is_dropped"), [("e % 2500 ? 0 : 4000", True), ("100 + e % 7", False)])
def test_a_hint_that_costs_a_long_loop_its_vectors_is_dropped(lengths, is_dropped, project, monkeypatch):
    """The mean trip count is under 2 in the first case, though all the work is in long rows."""
    project.write(ROWS % lengths)
    monkeypatch.chdir(project.folder)
    events = []
    tuning.tune("main.c", trials=20, goal=1000, cc="gcc", progress=events.append)
    assert (
        any("dropped 'give hints': the compiled loop loses its vectors" in str(each) for each in events) == is_dropped
    )
    (trial, *_) = History().trials()
    offered = [title for choice in trial.trace if choice.name == "advice" for title in choice.offer.values]
    assert ("give hints" in offered) != is_dropped
