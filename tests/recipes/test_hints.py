"""`short` and `distinct` on a marker."""

from dataclasses import replace
from random import Random

import pytest
from support.nests import AVX2, Program
from support.project import ANY_VARIANT_WINS, Project

from loopwright.recipes.automatic.trips import is_short
from loopwright.report.explain import explanation, explanation_text
from loopwright.search import first_guess, sample
from loopwright.transform.marks import Parallel, Vectorize
from loopwright.transform.tree import loops

HEAD = "static void f(int n, int m, unsigned *y, unsigned *x, unsigned *w)"
FILTER = "for (int i = 0; i < n; i++) for (int k = 0; k < m; k++) y[i*4 + k] += w[k] * x[i];"
POINTS = "for (int i = 0; i < n; i++) for (int k = 0; k < %s; k++) y[i*m + k] += 3 * x[i*m + k];"
PLANES = "for (int k = 0; k < m; k++) for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) "
GATHER = "for (int k = 0; k < m; k++) for (int i = 0; i < n; i++) if (w[i] & 1) y[i*m + k] += x[w[i] % 9 * m + k];"
ROWS = "for (int j = 0; j < m; j++) for (int i = 0; i < n; i++) y[i][j] += x[i][j];"


def program(folder, hints, body, calls="f(30, 3, U[0], U[1], U[2]);", head=HEAD, marker="loop", **options):
    kernel = f"{head} {{\n#pragma loopwright {marker}=f {hints}\n{body}\n#pragma loopwright end{marker}\n}}"
    return Program(folder, kernel, calls, **options)


@pytest.mark.parametrize(
    ("body", "plain", "hinted"),
    [
        (FILTER, "promote(x)", "reverse(k), permute(k, i)"),
        (POINTS % "m", "", "unroll(k=2)"),
        (POINTS % "3", "", "unroll(k)"),
    ],
)
def test_a_short_loop_is_moved_outwards_or_unrolled(body, plain, hinted, tmp_path):
    assert program(tmp_path, "", body).first_guess().recipe == plain
    made = program(tmp_path, "short(k)", body)
    assert made.first_guess().recipe.startswith(hinted)
    assert made.agrees(made.first_guess()) == 1
    assert "loop k (line 13): iterations are independent; short" in explanation_text([made.plan])


@pytest.mark.parametrize(
    "body",
    [
        PLANES + "y[(k*n + i)*n + j] = x[(j*n + i)*m + k];",
        PLANES + "y[i*m + k] += x[i*n + j] * w[j*m + k];",
        PLANES + "y[i*n + j] += x[i*m + k] * w[k*n + j];",
        f"for (int k = 0; k < m; k++) w[k] = k;\n{FILTER}",
    ],
)
def test_no_point_tiles_vectorises_or_shares_a_short_loop(body, tmp_path):
    def offends(rewrite):
        [nest] = rewrite.nests
        nest = replace(nest, context=replace(nest.context, short=frozenset("k")))
        short = [loop for loop, _ in loops(nest.tree) if is_short(nest, loop.name)]
        return any(loop.has(Parallel, Vectorize) or loop.name.endswith(("_tile", "_panel")) for loop in short)

    def points(hints):
        made = program(tmp_path, hints, body, marker="block", target=replace(AVX2, threads=3), flags=["-fopenmp"])
        return made, [made.first_guess(), *(made.sample(seed) for seed in range(6))]

    assert any(map(offends, points("")[1]))
    made, rewrites = points("short(k)")
    assert not any(map(offends, rewrites))
    made.agrees(rewrites[0])
    made.agrees(rewrites[1])


@pytest.mark.parametrize("hints", ["", "distinct(y, w)", "distinct(y, w) distinct(x, w)"])
def test_distinct_relates_only_the_arrays_in_one_list(hints, tmp_path):
    made = program(tmp_path, hints, GATHER)
    assert not made.plan.tunable and "distinct(...)" in str(made.plan.refusals[0])


def test_distinct_stands_in_only_for_the_test_that_is_impossible(tmp_path):
    made = program(tmp_path, "distinct(y, x, w)", GATHER, "f(30, 3, U[0], U[1], U[2]); f(30, 3, U[0], U[1], U[0] + 4);")
    [nest] = explanation([made.plan])[0]["nests"]
    assert nest["relied_on"] == ["y and x are apart (distinct)"] and "y and w are apart" in nest["guards"]
    assert made.agrees(made.first_guess()) == 1


@pytest.mark.parametrize(("hints", "is_tunable"), [("distinct(g->y, h -> x)", True), ("distinct(g, h, h->x)", False)])
def test_distinct_on_a_structure_does_not_cover_what_its_members_point_at(hints, is_tunable, tmp_path):
    head = "struct S { unsigned *x, *y; };\nvoid f(int n, int m, struct S *g, struct S *h, unsigned *w)"
    body = GATHER.replace("y[", "g->y[").replace("x[", "h->x[").replace("w[i] & 1", "g->y[i*m + k] < h->x[0]")
    assert program(tmp_path, hints, body, "", head).plan.tunable == is_tunable


def test_rows_of_one_array_are_still_tested_against_each_other(tmp_path):
    calls = """unsigned *y[] = {U[0], U[1], U[2], U[2] + 1}, *x[] = {U[3], U[3], U[3], U[3]};
               f(3, 40, y, x); f(4, 40, y, x);"""
    made = program(tmp_path, "distinct(y, x)", ROWS, calls, "static void f(int n, int m, unsigned **y, unsigned **x)")
    assert made.model.relied_on
    assert made.agrees(made.first_guess()) == 1


@pytest.mark.parametrize(
    ("hints", "advice"),
    [
        ("shrot(k)", "did you mean 'short(k)'?"),
        ("short k", "did you mean 'short(k)'?"),
        ("short(k", "did you mean 'short(k)'?"),
        ("short()", "did you mean 'short(NAME)'?"),
        ("distinct(y x)", "did you mean 'distinct(y, x)'?"),
        ("short(kk)", "no loop kk, so that name is ignored; did you mean 'short(k)'? Its loops are i, k"),
        ("short(m)", "no loop m"),
        ("distinct(y, xs)", "no array xs, so that name is ignored; did you mean 'distinct(y, x)'?"),
        ("distinct(y)", "needs two arrays or more"),
    ],
)
def test_a_wrong_hint_is_reported_and_ignored(hints, advice, tmp_path):
    made = program(tmp_path, hints, FILTER)
    [note] = made.source.notes
    assert note.startswith(f"{tmp_path}/program.c:12:1: ") and advice in note
    assert not made.plan.region.short and all(len(names) < 2 for names in made.plan.region.distinct)


def test_hints_in_any_layout(tmp_path):
    made = program(tmp_path, "SHORT ( k,\\\n i ), distinct(y,x) /* why */ distinct(w, y)", FILTER)
    region = made.plan.region
    assert (region.name, region.short, region.distinct) == ("f", {"i", "k"}, ({"x", "y"}, {"w", "y"}))
    assert not made.source.notes and not region.is_block
    made.agrees(sample(made.plan.space, Random(0))[0])
    made.agrees(first_guess(made.plan.space)[0])


def test_changing_a_hint_makes_the_variant_stale(tmp_path):
    project = Project(tmp_path)
    text = project.read("main.c").replace("loop=product", "loop=product distinct(a, c)")
    project.write(text)
    project.run("tune", "main.c", "--trials", "1", *ANY_VARIANT_WINS)
    assert "loopwright: " in project.run("apply", "main.c", "--strict", "-o", "-")[0]
    for hint in ("distinct(a, b)", ""):
        project.write(text.replace("distinct(a, c)", hint))
        assert "stale because the region changed" in project.run("apply", "main.c", "--strict", status=1)[1]
