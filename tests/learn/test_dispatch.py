"""A tree from `tune` to the build. The tree's shape and the verdicts of races are given, so no time decides."""

import json
import math
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from support.algebra import WARNINGS, load
from support.programs import need
from support.verdicts import every_race_is

from loopwright import tuning
from loopwright.ir.build import YES
from loopwright.ir.expr import Var
from loopwright.ir.names import DONE
from loopwright.ir.stmt import Assign
from loopwright.ir.types import INT
from loopwright.learn.growing import Grown
from loopwright.learn.tree import Branch
from loopwright.store.history import History
from loopwright.tuning import examining
from loopwright.tuning.dispatch import features, learning
from loopwright.tuning.errors import UsageError
from loopwright.tuning.kernels import dispatching

C = """\
#include <stdio.h>
#include <stdlib.h>
static double a[90000], b[90000], c[90000];
__attribute__((noinline)) void product(int m, int n, const double *x, const double *y, double *z) {
#pragma loopwright loop=product
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                z[i * n + j] += x[i * n + k] * y[k * n + j];
}
int main(int argc, char **argv) {
    int small = atoi(argv[1]), large = atoi(argv[2]);
    double sum = 0;
    for (int e = 0; e < 90000; e++) a[e] = 1.0 / (1 + e % 13), b[e] = 1.0 / (2 + e % 7);
    for (int r = 0; r < 60000; r++) product(small, small, a, b, c);
    for (int r = 0; r < 6; r++) product(large + 9 * r, large + r, a, b, r == 5 && argc > 3 ? a + 1 : c);
    for (int e = 0; e < 90000; e++) sum += c[e] * (e % 5) + a[e];
    printf("%a\\n", sum);
}
"""
FORTRAN = """\
subroutine product(m, n, x, y, z)
  integer :: m, n, i, j, k
  real(8) :: x(n, m), y(n, n), z(n, m)
  !$loopwright loop=product
  do i = 1, m
    do j = 1, n
      do k = 1, n
        z(j, i) = z(j, i) + x(k, i) * y(j, k)
      end do
    end do
  end do
end subroutine
program main
  real(8), save :: a(90000), b(90000), c(90000)
  integer :: sizes(2)
  character(9) :: word
  external :: product
  do k = 1, 2
    call get_command_argument(k, word)
    read (word, *) sizes(k)
  end do
  do k = 1, 90000
    a(k) = 1d0 / (1 + mod(k, 13))
    b(k) = 1d0 / (2 + mod(k, 7))
  end do
  do k = 1, 60000
    call product(sizes(1), sizes(1), a, b, c)
  end do
  do k = 0, 5
    call product(sizes(2) + 9 * k, sizes(2) + k, a, b, c)
  end do
  print '(z16)', sum(c * a)
end program
"""
MEMBERS = "  type size\n    integer :: m, n\n  end type\n  type(size) :: d\n  d = size(m, n)\n"
LANGUAGES = {"main.c": (C, "gcc"), "main.cpp": (C, "g++"), "main.f90": (FORTRAN, "gfortran")}
FEATURE = "min(m, 500) * n * 8 / (cache1 / 1024 + 1) + cores - threads"


@pytest.fixture
def grown(monkeypatch):
    """The commonest case gets its own version, the next two the original, and the rest a general version."""
    seen = []

    def grow(samples, identifying):
        seen.extend(samples)
        common, costs = samples[0], list(zip(*(each.costs for each in samples), strict=True))
        special = next(at for at, own in enumerate(costs) if own[0] < math.inf and math.inf in own)
        general = max(at for at, own in enumerate(costs) if math.inf not in own)
        feature = next((name for name in common.features if name not in identifying), identifying[0])
        rest = Branch(((feature, "<=", sorted(each.features[feature] for each in samples)[2]),), 0, general)
        return Grown(Branch(tuple((name, "==", common.features[name]) for name in identifying), special, rest), 1.5)

    monkeypatch.setattr(learning, "grow", grow)
    every_race_is(True, monkeypatch)
    return seen


def outputs(project, compiler, name, *flags):
    command = [compiler, "-O2", "-march=native", "-ffp-contract=off", *flags, name, "-o", "built"]
    subprocess.run(command, cwd=project.folder, check=True)
    sizes = ["6 120", "6 121 overlapping", "5 1", "0 0", "7 200", "-1 6"]
    return [subprocess.check_output(["./built", *each.split()], cwd=project.folder) for each in sizes]


@pytest.mark.parametrize("name", LANGUAGES)
def test_a_tree_is_stored_deployed_and_refreshed_and_is_right_at_other_sizes(name, project, grown):
    text, compiler = LANGUAGES[name][0], need(LANGUAGES[name][1])
    project.write(text, name)
    (region,) = tuning.tune(name, "6 120", trials=3, cc=compiler, features=FEATURE, seed=1).regions
    assert (region.status, region.dispatch.reason, region.winner.recipe) == ("tuned", "", "dispatch(3 versions)")
    assert [(each.features["m"], each.features["n"]) for each in grown[:1]] == [(6, 6)] and len(grown) == 7
    assert region.dispatch.versions[0].startswith("specialize(") and region.dispatch.versions[1] == "the original"
    assert [each.options["given"] for each in History().searches() if each.options["given"]] == [{"m": 6, "n": 6}]
    assert f"else if {FEATURE} <= " in project.run("store", "show", "product")[0]

    for edit in ("", "2 * "):
        project.write(re.sub(r"(\+=?) x([\[(])", rf"\1 {edit}x\2", text), name)
        assert [each.verdict for each in examining.refresh()] == ["stored"] * bool(edit)
        project.run("apply", name, "--strict", "-o", f"new_{name}")
        assert re.search(r"if \(lw_m2? == 6 (&&|\.and\.) lw_n2? == 6\)", project.read(f"new_{name}"))
        assert outputs(project, compiler, f"new_{name}", "-Wall", "-Werror") == outputs(project, compiler, name)
    assert json.loads(project.variants()[0].read_text())["dispatch"]["versions"][0]["given"] == {"m": 6, "n": 6}


def test_members_are_features_and_a_refresh_drops_a_version_whose_size_is_gone(project, grown):
    text = re.sub(r"(do \w = 1,) ([mn])\n", r"\1 d%\2\n", FORTRAN).replace("  !$loop", MEMBERS + "  !$loop")
    project.write(text, "main.f90")
    (region,) = tuning.tune("main.f90", "6 120", trials=3, features="d_m * d_n", seed=1).regions
    assert region.dispatch.versions[0].startswith("specialize(") and grown[0].features["d_m * d_n"] == 36
    project.write(text.replace("+ x", "+ 2 * x").replace("sizes(1), sizes(1)", "7, sizes(1) + 1"), "main.f90")
    assert [each.verdict for each in examining.refresh()] == ["stored"]
    versions = json.loads(project.variants()[0].read_text())["dispatch"]["versions"]
    assert [each["recipe"] == "the original" for each in versions] == [True, True, False]
    assert "interval 3.5 to 4.75" in project.run("store", "show", "product")[0]
    assert "In place of version 2, the original runs unless" in project.run("report", "-o", "-")[0]


def test_a_tree_that_loses_its_race_is_not_stored(project, grown, monkeypatch):
    project.write(C)
    every_race_is(False, monkeypatch)
    (region,) = tuning.tune("main.c", "6 120", trials=2, dispatch=True).regions
    assert region.dispatch.reason == "it did not beat the best single variant" and not project.variants()


def test_a_leaf_with_a_wrong_answer_is_caught(project, grown, monkeypatch):
    project.write(C)
    ask = learning.Focus.ask

    def idle(focus, deadline):
        """It says that it has run, and does nothing."""
        if (leaf := ask(focus, deadline)) and focus.given:
            object.__setattr__(leaf, "piece", replace(leaf.piece, variant=(Assign(Var(DONE, INT), YES),)))
        return leaf

    monkeypatch.setattr(learning.Focus, "ask", idle)
    (region,) = tuning.tune("main.c", "6 120", trials=2, dispatch=True).regions
    assert "wrong answer" in region.dispatch.reason
    assert not any("dispatch" in json.loads(each.read_text()) for each in project.variants())


def test_workloads_are_told_apart_by_their_sizes_and_threads(project):
    project.write(C)
    runs = ["--run", "./a.out 4", "--run", "OMP_NUM_THREADS=2 ./a.out 4", "--run", "./a.out 9"]
    (region,) = project.regions("tune", "main.c", "--cflags", "-O1 -fopenmp", "--trials", "2", *runs, "--", "20")
    assert region["dispatch"]["cases"] == 15 and region["dispatch"]["tree"] is not None
    assert {count for each in History().searches() for count in each.sizes.get("threads", ())} == {1, 2}


def test_a_row_that_moves_from_call_to_call_is_no_mix_of_sizes(project):
    project.write(
        """#include <stdio.h>
        double a[40][5000];
        __attribute__((noinline)) void row(int r, int n) {
        #pragma loopwright loop=row
            for (int j = 0; j < n; j++) a[r][j] += j;
        }
        int main(int n, char **_) { for (int k = 0; k < 400; k++) row(k % 40, 4999 + n); printf("%g", a[3][9]); }"""
    )
    assert "sizes" not in project.run("tune", "main.c", "--budget", "1s")[1]


def test_a_short_search_and_a_single_size_get_no_tree(project):
    assert project.regions("tune", "main.c", "--trials", "1", "--dispatch", "--", "60")[0]["dispatch"] is None
    project.write(C)
    assert project.regions("tune", "main.c", "--trials", "1", "--", "6", "120")[0]["dispatch"] is None


@pytest.mark.parametrize(
    "text", ["", "m +", "m ** 2", "1.5", "f(m)", "m; system(0)", "m */ 2", "2" * 30, "m+" * 99 + "m"]
)
def test_a_feature_is_only_arithmetic(text):
    with pytest.raises(UsageError, match="--feature"):
        features.check(text)


@pytest.mark.parametrize(
    "words",
    ["--dispatch --keep 2", "--feature n --no-dispatch", "--feature n --metric (.*)", "--run a --run b --metric (.*)"],
)
def test_what_rules_a_tree_out_is_wrong_usage(words, project):
    assert words.split()[-1].strip("(.*)2") in project.run("tune", "main.c", *words.split(), status=2)[1]


def test_a_kernel_with_several_sizes_calls_one_of_its_versions(project, monkeypatch):
    def grow(samples, identifying):
        assert [each.features for each in samples[:3]] == [{"m": m, "n": 5, "m*n": 5 * m} for m in (4, 300, 12)]
        assert [each.costs[0] < math.inf for each in samples] == [True, False, False, False, False]
        return Grown(Branch((("m", "==", 4), ("n", "==", 5)), 0, Branch((("m*n", "<=", 99),), 2, 1)), 1.5)

    monkeypatch.setattr(dispatching, "grow", grow)
    every_race_is(True, monkeypatch)
    project.write("k in A : matrix(row), x : vector out y : vector { y = A' * (A * x) }", "k.m")
    made = tuning.kernel("k.m", size=["A=4x5", "A=300x5"], trials=2)
    assert [case["A"] for case in made.cases] == [(4, 5), (300, 5)] and len(made.dispatch.versions) == 3
    project.write(made.source, "k.c")
    for compiler in ("gcc", "clang"):
        subprocess.run([need(compiler), *WARNINGS, "-O2", "-march=native", "-c", "k.c"], check=True)
    (project.folder / "libk.so").write_bytes(made.shared_library())
    project.write(made.numpy("libk.so"), "k.py")
    for shape in [(4, 5), (5, 4), (9, 11), (10, 10), (300, 77), (1, 1)]:
        a, x = np.random.default_rng(0).random(shape), np.random.default_rng(1).random(shape[1])
        np.testing.assert_allclose(load(project.folder / "k.py").k(a, x), a.T @ (a @ x), 1e-13)
