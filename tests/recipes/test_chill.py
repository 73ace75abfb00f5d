"""CHiLL scripts: the loops that each asks for, and the original's answer."""

import json
import re

import pytest
from support.nests import Program
from support.project import Project
from support.verdicts import every_race_is

from loopwright import recipes, tuning
from loopwright.ir.errors import LoopwrightError
from loopwright.recipes.chill import as_python
from loopwright.search import Invalid
from loopwright.transform.marks import Unroll
from loopwright.transform.tree import Leaf
from loopwright.tuning import examining

PRODUCT = (
    """\
static void product(int m, int n, double c[][SIDE], double a[][SIDE], double b[][SIDE]) {
#pragma loopwright loop=product
    for (int i = 0; i < m; i++)
        for (int j = 1; j < n; j++) {
            c[i][j] *= 0.5;
            for (int k = 0; k < n; k++)
                c[i][j] += a[i][k] * b[k][j];
        }
}""",
    "for (int n = 0; n < 40; n += 13) product(n + 2, n, (void *)D[0], (void *)D[1], (void *)D[2]);",
)
SWEEPS = (
    """\
static void sweeps(int n, double *a, double *b) {
#pragma loopwright loop=sweeps
    for (int t = 0; t < 9; t++) {
        int last = n - 1;
        for (int i = 1; i < last; i++) b[i] = (a[i - 1] + a[i + 1]) / 3;
        for (int i = 1; i < last; i++) a[i] = b[i];
    }
}""",
    "for (int n = 0; n < 90; n += 17) sweeps(n, D[0], D[1]);",
)
STRIDED = (
    """\
static void strided(int n, double a[][SIDE]) {
#pragma loopwright loop=strided
    for (int i = 3; i < n; i += 4)
        for (int j = 0; j < 5; j++) a[i][j] = a[i][j] / 3 + j;
}""",
    "strided(2, (void *)D[0]); strided(61, (void *)D[0]);",
)


def shape(nodes):
    """Such as `i(j(s *(s)))`: loops by their stems, with a star for one that is written out."""

    def shown(node):
        if isinstance(node, Leaf):
            return "s"
        return f"{'*' if node.has(Unroll) else re.sub(r'[0-9]', '', node.name)}({shape(node.body)})"

    return " ".join(map(shown, nodes))


def program(folder, kernel, text, name="it.script"):
    (folder / name).write_text(text)
    return Program(folder, *kernel, recipe=recipes.load(folder / name))


@pytest.mark.parametrize(
    ("kernel", "script", "wanted"),
    [
        (PRODUCT, "permute([3,1,2])", "k(i(j(s s)))"),
        (PRODUCT, "distribute([0,1], 1)\npermute(1, 2, [3,2])", "i(j(s)) i(k(j(s)))"),
        (PRODUCT, "distribute([0,1], 2)\npermute([0], [2,1])", "j(i(s)) i(j(k(s)))"),
        (PRODUCT, "tile(0, 2, 8)\ntile(0, 2, 4, 2, counted, 1, 4)", "j_tile(i_tile(i(j(s k(s)))))"),
        (PRODUCT, "tile(1, 2, 0)\nunroll(1, 4, 2)", "level(i(j(s k(*(s)))))"),
        (PRODUCT, "unroll(0, 1, 2)\nunroll_extra(1, 3, 3)\nunroll(0, 2, 0)", "i(j(*(s) k(*(*(s)))))"),
        (PRODUCT, "split(0, 2, L2 >= 5)\nreverse([2,3], 2)\nunroll(2, 2, 2)", "i(j(*(s) k(*(s))) j(s k(s)))"),
        (PRODUCT, "peel(1, 3, -2)\ndistribute([0,1], 3)\nshift([3], 3, 4)", "i(j(s k(s) k(s) k(s)))"),
        (
            PRODUCT,
            "B = ceil(15/2)\ntile(0, 1, B)\nsplit(0, 1, L1 < B)\nunroll(0, 2, 0)",
            "i_tile(i(j(*(s) k(*(s))))) i_tile(i(j(s k(s))))",
        ),
        (PRODUCT, "distribute([0,1], 1)\nscale([0], 2, 3)\nshift_to(1, 2, -3)\nfuse([0,1], 1)", "i(j(s) j(k(s)))"),
        (PRODUCT, "tile(1, 3, 16)\ndatacopy(1, 2, b, false, 0)\ndatacopy([[1,2]], 3)", "k_tile(i(j(s k(s))))"),
        (PRODUCT, "known(n > 12 && m >= 2)\nknown(other == 1)\npragma(1, 3, 'GCC unroll 2')", "i(j(s k(s)))"),
        (SWEEPS, "shift([2], 2, 1)\nfuse([1,2], 2)\nskew([1,2], 2, [2,1])\ntile(1, 2, 32)", "i_tile(t(i(s s)))"),
        (STRIDED, "nonsingular([[1,1,5],[-1,1,0]])", "i(j(s))"),
        (STRIDED, "unroll(0, 2, 0)\nsplit(0, 1, L1 <= 11)\nunroll(0, 1, 0)", "*(*(s)) i(*(s))"),
    ],
)
def test_a_script_gives_its_loops_and_the_same_answer(kernel, script, wanted, tmp_path):
    made = program(tmp_path, kernel, script)
    rewrite = made.first_guess()
    assert shape(rewrite.nests[0].tree) == wanted and made.agrees(rewrite)
    converted = program(tmp_path, kernel, as_python(tmp_path / "it.script"), "converted.py")
    assert converted.first_guess().code() == rewrite.code()


def test_a_fact_is_tested_as_the_program_runs(tmp_path):
    made = program(tmp_path, PRODUCT, "known(n > 20)\npeel(1, 3, 2)")
    assert made.agrees(made.first_guess()) == 2


def test_levels_have_the_values_of_the_sources_variables(tmp_path):
    first, _ = program(tmp_path, STRIDED, "split(0, 1, L1 <= 11)").first_guess().nests[0].tree
    leaf = first.body[0].body[0]
    assert leaf.domain.maximum(leaf.counters[0]) == 2


def test_both_syntaxes_mean_the_same_however_they_are_saved(tmp_path):
    old = "\ufeff# note\nformat : rose\n  T = 17 / 2\nknown (n > T)\ntile (0, 2, T) # tile\nprint code\nexit\npeel(9,9)"
    old = old.replace("\n", "\r\n")
    new = "from chill import *\nT = 17 / 2\nprint 'x'\nknown(['n > 8'])\ntile(0,\n  2, T)\nprint_code()"
    codes = {program(tmp_path, PRODUCT, *each).first_guess().code() for each in [(old,), (new, "it.py")]}
    assert len(codes) == 1 and "tile(j=8" in codes.pop()


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("reverse([1], 3)", "dependence"),
        ("tile(2, 1, 4)", "no statement has the number 2"),
        ("unroll(0, 1, 2)\npeel(2, 1)", "those that unroll and datacopy make"),
        ("tile(1, 4, 4)", "no level 4"),
        ("permute([1,3])", "no order of neighbouring levels"),
        ("nonsingular([[1,1],[2,2]])", "no inverse"),
        ("datacopy(1, 3, z)", "references to one array"),
        ("tile(0, 1, 4 / 0)", "no value"),
        ("tile(0, 1)", "missing a required argument"),
        ("tile([0], 1, 4)", "must be a whole number"),
        ("fuse(0, 1)", "cannot take these values"),
        ("tiel(0, 1, 4)", "did you mean tile"),
        ("stencil_temp(0)", "not supported"),
        ("x = __import__('os').getpid()", "cannot be worked out"),
        ("for x in [1]: tile(0, 1, x)", "read and not run"),
        ("tile(0, 1", "no line of a CHiLL script"),
        ("procedure: 0\nloop: 0", "must be named"),
    ],
)
def test_what_cannot_be_done_is_refused_at_its_line(script, reason, tmp_path):
    with pytest.raises((LoopwrightError, Invalid), match=reason) as caught:
        program(tmp_path, PRODUCT, script).first_guess()
    assert "it.script:" in str(caught.value)


UNMARKED = """\
#include <stdio.h>
double a[300][300], b[300][300];
void other(void) { for (int i = 0; i < 300; i++) a[i][0] = 1; }
void work(int n) {
    for (int i = 0; i < n; i++) b[i][i] = i;
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) a[i][j] += 1.0 / (1 + i + j);
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) b[i][j] += a[i][j];
}
int main(int count, char **words) { other(); work(299 + count / 3); printf("%a\\n", b[7][7] + b[298][3]); }
"""


def test_a_header_picks_loops_whose_free_names_are_tuned_stored_and_refreshed(tmp_path, monkeypatch):
    project = Project(tmp_path)
    monkeypatch.chdir(project.folder)
    every_race_is(True, monkeypatch)
    project.write(UNMARKED)
    project.write("procedure: work\nloop: 1-2\nfuse([0,1],1)\nfuse([0,1],2)\ntile(0,2,T)\nunroll(0,2,U)\n", "it.script")
    (region,) = json.loads(project.run("transform", "main.c", "--recipe=it.script", "--set=T=48", "--json")[0])[
        "regions"
    ]
    assert (region["name"], "tile(i=48 at level 1), jam(j=2)" in region["recipe"]) == ("work.loop1-2", True)

    options = {"params": ["T=0,8,16", "U=1..3"], "require": "T * U == 16", "cflags": "-O1"}
    (region,) = tuning.tune("main.c", recipe="it.script", trials=5, **options).regions
    assert {tuple(each.trace.as_dict().values()) for each in region.trials} == {(8, 2), (16, 1)}
    project.write(UNMARKED.replace("1.0 /", "2.0 /"))
    assert [each.verdict for each in examining.refresh()] == ["stored"]
    project.run("apply", "main.c", "--strict", "-o", "new.c")
    assert project.answer("new.c") == project.answer("main.c")

    project.run("convert", "it.script", "-o", "it.py")
    assert len({project.run("transform", "main.c", "--recipe", each)[0] for each in ("it.py", "it.script")}) == 1
    project.write("procedure: work\nloop: 3\noriginal()", "it.script")
    assert "work.loop3 matches no region" in project.run("transform", "main.c", "--recipe", "it.script", status=1)[1]
