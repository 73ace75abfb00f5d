"""Regions that have OpenMP loops already, with more than one thread to tune for."""

import os
import subprocess

import pytest

from loopwright.measure.toolchain import find_toolchain
from loopwright.tuning.rewriting import transform

PROGRAM = """\
#include <stdio.h>
static double a[300][300], b[300][300];
static int order[300];
static void f(int steps, int n) {
    int t, i = -1, j = -2;
    double v = -3, total = 0;
#pragma loopwright loop=nest
    for (t = 0; t < steps; t++) {
#pragma omp parallel for collapse(2) \\
        private(v) CLAUSE
        for (i = 1; i < n - 1; i++)
            for (j = 1; j < n - 1; j++) {
                v = a[i - 1][j] + a[i + 1][j] + a[i][j + 1];
                b[ROW][j] = v / 4 + b[ROW][j] / 4;
            }
#ifdef _OPENMP
#pragma omp parallel for private(j)
#endif
        for (i = 1; i < n - 1; i++)
            for (j = 1; j < n - 1; j++) a[i][j] = b[i][j];
    }
    for (int k = 0; k < n * n; k++) total = total / 2 + a[k / n][k % n] * k;
    printf("%d %d %d %a %a\\n", t, i, j, v, total);
}
int main(int argc, char **argv) {
    for (int k = 0; k < 90000; k++) a[k / 300][k % 300] = k % 103 * k % 101 / 7., order[k / 300] = k / 300;
    f(9 * argc, 300 * argc);
    return !argv;
}
"""


def transformed(folder, clause="schedule(dynamic, 4)", row="i", threads=3):
    path = folder / "main.c"
    path.write_text(PROGRAM.replace("CLAUSE", clause).replace("ROW", row))
    return path, transform(path, threads=threads, cflags="-O2 -fopenmp")


def output(path, *flags):
    subprocess.run(["gcc", "-O1", "-ffp-contract=off", *flags, path, "-o", path.with_suffix("")], check=True)
    done = subprocess.run([path.with_suffix("")], env={**os.environ, "OMP_NUM_THREADS": "3"}, capture_output=True)
    return done.stdout, done.stderr


def test_plain_directives_give_way_to_the_rules_and_private_variables_stay_untouched(tmp_path):
    path, result = transformed(tmp_path)
    [region] = result.regions
    assert "time_tile(" in region.recipe
    assert "parallelize(waves(" in region.recipe
    assert "#pragma omp parallel for collapse(2) \\\n        private(v)" in result.text
    new = tmp_path / "new.c"
    new.write_text(result.text.replace("lw_done = 1;", 'lw_done = 1; fputs("ran", stderr);'))
    assert output(new, "-fopenmp") == (output(path, "-fopenmp")[0], b"ran")
    assert output(new) == output(path)


@pytest.mark.parametrize(
    "case", [{"clause": "num_threads(2)"}, {"clause": "lastprivate(j)"}, {"row": "order[i]"}, {"threads": 1}], ids=str
)
def test_other_directives_stay(tmp_path, case):
    [region] = transformed(tmp_path, **case)[1].regions
    assert "parallelize" not in (region.recipe or "")


COUNTERS = """\
#include <stdio.h>
#define MINE j
static double a[300][300], b[300][300];
int main(int argc, char **argv) {
    int n = 300 * argc, i = -1, j = -2;
#pragma loopwright loop=nest
OUTER
    for (i = 0; i < n; i++) {
INNER
        for (j = 0; j < n; j++) a[i][j] += b[j][i];
    }
    printf("%d %d\\n", i, j);
    return !argv;
}
"""


@pytest.mark.parametrize(
    ("outer", "inner", "left"),
    [
        ("", "// #pragma omp parallel for private(j)", b"300 300\n"),
        ("", "/*\n#pragma omp parallel for\n*/", b"300 300\n"),
        ("", "#if 0\n#pragma omp parallel for\n#endif", b"300 300\n"),
        ("#ifdef THREADS\n#pragma omp parallel for private(j)\n#endif", "", b"300 300\n"),
        ("#pragma omp parallel for private(MINE)", "", b"-1 -2\n"),
        ("#pragma omp parallel for default(firstprivate) shared(a, b)", "", b"-1 -2\n"),
    ],
    ids=["comment", "long comment", "never", "switched off", "macro", "default"],
)
def test_counters_end_as_the_compiler_reads_the_directives(tmp_path, outer, inner, left):
    path, new = tmp_path / "main.c", tmp_path / "new.c"
    path.write_text(COUNTERS.replace("OUTER", outer).replace("INNER", inner))
    new.write_text(transform(path, threads=3, cflags="-O2 -fopenmp").text)
    assert output(new, "-fopenmp")[0] == left


def test_an_openmp_program_is_timed_with_its_own_threads(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "5,2")
    teams = [find_toolchain(None, flags, threads).team for flags, threads in ((["-fopenmp"], 1), ([], 1), ([], 3))]
    assert teams == [5, 1, 3]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("switch", ["#ifdef THREADS", "#if defined _OPENMP && THREADS", "#ifndef THREADS\n#else"])
@pytest.mark.parametrize("place", ["OUTER", "INNER"])
def test_a_directive_that_is_switched_off_counts_only_in_the_builds_that_have_it(tmp_path, place, switch, threads):
    path, new = tmp_path / "main.c", tmp_path / "new.c"
    text = COUNTERS.replace(place, f"{switch}\n#pragma omp parallel for private(j)\n#endif")
    path.write_text(text.replace("OUTER", "").replace("INNER", ""))
    result = transform(path, threads=threads, cflags="-O2")
    assert result.regions[0].recipe and not result.regions[0].refusals
    new.write_text(result.text.replace("lw_done = 1", 'lw_done = fputs("variant", stderr) >= 0'))
    assert output(new, "-fopenmp") == (b"300 300\n", b"variant")
    assert output(new, "-fopenmp", "-DTHREADS") == output(path, "-fopenmp", "-DTHREADS")
