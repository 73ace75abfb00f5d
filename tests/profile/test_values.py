import json
import subprocess

import pytest
from support.programs import need
from support.project import ANY_VARIANT_WINS, PRODUCT

import loopwright

C = """\
#include <stdio.h>
#include <stdlib.h>
typedef struct { int n, taps, stride; } shape;
__attribute__((noinline)) void filter(const shape *s, int adding, const float *w, const float *in, float *out) {
#pragma loopwright loop=filter
    for (int i = 0; i < s->n; i++) {
        float sum = 0;
        for (int k = 0; k < s->taps; k++)
            sum += w[k] * in[i * s->stride + k];
        if (adding) out[i] += sum; else out[i] = sum;
    }
}
__attribute__((noinline)) void rows(const int *__restrict start, const float *__restrict x, float *__restrict y) {
#pragma loopwright loop=rows
    for (int i = 0; i < 1000; i++)
        for (int k = start[i]; k < start[i + 1]; k++) {
            if (x[k] < 0) break;
            y[i] += x[k];
        }
}
__attribute__((noinline)) void triangle(int n, const float *x, float *y) {
#pragma loopwright loop=triangle
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++)
            y[i] += x[j];
}
int main(int argc, char **argv) {
    static float w[9], in[13000], x[3400], out[4000];
    static int start[1001];
    int rounds = argc > 1 ? atoi(argv[1]) : 6000, taps = argc > 2 ? atoi(argv[2]) : 3;
    for (int i = 0; i < 1000; i++) start[i + 1] = start[i] + (i % 10 ? 3 : 7);
    for (int i = 0; i < 13000; i++) w[i % 9] = in[i] = i % 11 / 7.f, x[i % 3400] = i % 34 == 6 ? -1 : 1;
    for (int r = 0; r < rounds; r++) {
        shape s = {4000, r % 10 ? taps : 5, r % 10 ? 1 : 2};
        filter(&s, 0, w, in, out);
        for (int again = 0; again < 3; again++) rows(start, x, out);
        triangle(1 + r % 300, in, out);
    }
    printf("%a %a %a\\n", out[5], out[777], out[3999]);
}
"""
FORTRAN = """\
subroutine mix(nc, np, count, a, b)
  integer :: nc, np, count(np), p, c, k
  real(8) :: a(nc, np), b(np)
  !$loopwright loop=mix
  do p = 1, np
    do c = 1, nc
      b(p) = b(p) + a(c, p)
    end do
    k = 0
    do while (k < count(p))
      if (k == 1) b(p) = b(p) / 2
      k = k + 1
    end do
  end do
end subroutine
program main
  real(8) :: a(5, 2000) = 1, b(2000) = 0
  integer :: count(2000), r
  count = [(2 + 4 * (mod(r, 4) / 3), r = 1, 2000)]
  do r = 1, 9000
    call mix(3 + mod(r, 3), 2000, count, a, b)
  end do
  print *, sum(b)
end program
"""


def values_of(project, *words):
    output, errors = project.run("profile", "--json", "--no-calls", *words)
    assert "could not" not in errors
    return {nest["name"]: values for nest in json.loads(output)["nests"] for values in nest["values"]}


def trips(loop):
    return loop["least"], loop["greatest"], loop["mean"]


def common(listed):
    return [each["value"] for each in listed]


@pytest.mark.parametrize("name", ["main.c", "main.cpp"])
def test_trips_parameters_and_branches(name, project):
    project.write(C, name)
    found = values_of(project, name, "--cflags", "-O1")
    parameters, (outer, taps) = found["filter"]["parameters"], found["filter"]["loops"]
    assert (trips(outer), trips(taps)) == ((4000, 4000, 4000), (3, 5, pytest.approx(3.2, 0.02)))
    assert {name: set(common(seen)) for name, seen in parameters.items()} == {
        "n": {4000},
        "taps": {3, 5},
        "stride": {1, 2},
        "adding": {0},
    }
    cases = [dict(zip(parameters, case, strict=True)) for case in common(found["filter"]["together"])]
    assert {(case["taps"], case["stride"]) for case in cases} == {(3, 1), (5, 2)}
    # The rows of 7 are left at their last element.
    inner, (branch,) = found["rows"]["loops"][1], found["rows"]["branches"]
    assert (inner["line"], trips(inner), common(inner["commonest"])) == (16, (3, 7, pytest.approx(3.4)), [3, 7])
    assert (branch["line"], branch["taken"]) == (17, pytest.approx(1 / 34))
    rows, along = map(trips, found["triangle"]["loops"])
    assert (rows, along) == ((1, 300, pytest.approx(150, 0.15)), (1, 300, pytest.approx(100, 0.15)))


@pytest.mark.parametrize("compiler", ["gfortran", "flang"])
def test_the_same_in_fortran(compiler, project):
    project.write(FORTRAN, "main.f90")
    found = values_of(project, "main.f90", "--cc", need(compiler), "--cflags", "-O2")["mix"]
    assert list(map(trips, found["loops"])) == [(2000, 2000, 2000), (3, 5, pytest.approx(4, 0.02)), (2, 6, 3)]
    assert set(common(found["parameters"]["nc"])) == {3, 4, 5}
    assert [each["taken"] for each in found["branches"]] == [pytest.approx(1 / 3)]


def test_tune_makes_a_version_for_the_usual_values_and_is_right_on_others(project, monkeypatch):
    project.write(C.replace("r % 10 ? taps : 5, r % 10 ? 1 : 2", "taps, 2"))
    monkeypatch.chdir(project.folder)
    (region,) = loopwright.tune("main.c", "20 4", region="filter", trials=1).regions
    assert region.trials[0].recipe.startswith("specialize(taps=4, stride=2, adding=0)")
    flags = [word.replace("./app;", "./app 20 4;") for word in ANY_VARIANT_WINS]
    (stored,) = project.regions("tune", "main.c", "--region", "filter", "--trials", "1", *flags)
    assert stored["winner"]["choices"]["usual(taps=4, stride=2, adding=0)"]
    project.run("apply", "main.c", "--strict", "-o", "tuned.c")
    for name in ("main", "tuned"):
        command = ["gcc", "-O2", "-march=native", "-ffp-contract=off", f"{name}.c", "-o", name]
        subprocess.run(command, cwd=project.folder, check=True)
    for taps in ("0", "1", "3", "4", "9"):
        assert len({subprocess.check_output([f"./{name}", "3", taps]) for name in ("main", "tuned")}) == 1


def test_a_file_may_be_named_by_its_absolute_path(project):
    _, errors = project.run("profile", "--no-memory", str(project.folder / "main.c"), "--", "500")
    assert "record values" in errors and "could not" not in errors


ROWS = """\
__attribute__((noinline)) void rows(const int *restrict p, const float *restrict x, float *restrict y) {
#pragma loopwright loop=rows
    for (int i = 0; i < 3000; i++) {
        int k = p[i];
        do y[i] += x[k]; while (++k, k < p[i + 1]);
        for (k = 0; k < p[i] % 2; k++) y[i] *= 0.5f;
    }
}
int main(void) {
    static int p[3001];
    static float x[15005], y[3000];
    for (int i = 0; i <= 3000; i++) p[i] = 5 * i, x[i] = i;
    for (int r = 0; r < 3000; r++) rows(p, x, y);
    return y[5] < 0;
}
"""


def test_a_loop_that_tests_last_has_all_its_trips_and_no_rare_value_seems_common(project):
    project.write(ROWS)
    found = values_of(project, "main.c", "--cflags", "-O1")["rows"]
    assert trips(found["loops"][1]) == (5, 5, 5)
    assert max(each["share"] for each in found["computed"]["p"]) < 0.03


def test_a_few_long_calls_among_very_many_short_ones_are_all_seen(project):
    calls = "for (int r = 1; r < 2000000; r++) product(r % 500000 ? 2 : n + r / 500000, a, b, c);"
    text = PRODUCT.replace("product(n, a, b, c);", calls).replace("n * n + 1", "200000")
    project.write(text)
    found = values_of(project, "main.c", "--cflags", "-O1 -fno-inline", "--", "200")["product"]
    assert {each["value"] for each in found["parameters"]["n"]} == {2, 201, 202, 203}
