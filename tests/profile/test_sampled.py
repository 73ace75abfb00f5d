"""Whole runs under both samplers. The work differs many times over, so that no ranking depends on a quiet machine."""

import json
import os

import pytest
from support.programs import missing, need

from loopwright.ir.errors import LoopwrightError
from loopwright.profile.perf import Perf

KERNELS = """\
#include <math.h>
#include <stdlib.h>

void smooth(int n, double *a)
{
    for (int i = 1; i < n; i++)
        a[i] = 1 / (2 + a[i - 1]);
}

void waves(int n, double *a)
{
    for (int i = 0; i < n; i++)
        a[i] = sin(a[i] + i);
}

void noise(int n, double *a)
{
    for (int i = 0; i < n; i++)
        a[i] = lgamma(a[i] + i + 2) + tgamma(2 + a[i]) + (i ? 0 : rand());
}
"""

MAIN = """\
#include <stdio.h>
void smooth(int, double *), waves(int, double *), noise(int, double *), clear(int, double *);
static double a[20000];

int main(void)
{
    clear(10, a);
    for (int step = 0; step < 400; step++) {
        noise(10000, a);
        waves(20000, a);
        for (int pass = 0; pass < 12; pass++)
            smooth(20000, a);
    }
    printf("%g\\n", a[100]);
}
"""

COLD = "void clear(int n, double *a)\n{\n    for (int i = 0; i < n; i++)\n        a[i] = 0;\n}\n"


@pytest.fixture(params=["builtin", "perf"], scope="module")
def sampler(request, tmp_path_factory):
    if request.param == "perf":
        need("perf")
        try:
            Perf(tmp_path_factory.mktemp("perf")).rehearse()
        except LoopwrightError:
            missing("a perf that may sample")
    return ["--sampler", request.param]


def profile(project, *words):
    output, errors = project.run("profile", "--json", *words)
    document = json.loads(output)
    return document, {(nest["file"], nest["line"]): nest for nest in document["nests"]}, errors


def test_nests_are_ranked_with_calls_reasons_and_their_libraries(project, sampler):
    for name, text in {"main.c": MAIN, "kernels.c": KERNELS, "cold.c": COLD}.items():
        project.write(text, name)
    commands = ["--build", "gcc -O2 main.c kernels.c cold.c -o app -lm", "--run", "true && ./app | cat"]
    document, nests, errors = profile(project, *sampler, *commands)
    smooth, waves, noise = (nests["kernels.c", line] for line in (6, 12, 18))
    assert document["nests"][0] == smooth
    assert [(n["calls"], n["tunable"]) for n in (smooth, waves, noise)] == [(4800, True), (400, True), (400, False)]
    assert "may do anything" in noise["refusals"][0]["reason"]
    assert smooth["in_libraries"] == 0 and waves["in_libraries"] > waves["share"] / 2
    assert document["libraries"]["libm"] > waves["in_libraries"] / 2
    assert document["most_gain"] == pytest.approx(1 / (1 - smooth["share"] - waves["share"]), rel=0.2)
    assert "reading kernels.c" in errors and "cold.c" not in errors


def test_perf_takes_a_short_run_again_more_finely(project):
    need("perf")
    project.write(KERNELS, "kernels.c")
    project.write(MAIN.replace("step < 400", "step < 20") + COLD)
    document, nests, errors = profile(project, "--sampler", "perf", "--no-calls", "main.c", "kernels.c")
    assert document["samples"] >= 50 and "rough" not in errors and ("kernels.c", 6) in nests


def test_a_failing_perf_gives_way_to_the_builtin_sampler(project, tmp_path, monkeypatch):
    (tmp_path / "perf").symlink_to(need("false"))
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    output, _ = project.run("profile", "--no-calls", "--cflags", "-O1", "main.c", "--", "400")
    assert "by the built-in sampler" in output
    assert output.splitlines()[3].split()[1:] == ["-", "main.c:6", "product", "yes"]
    assert "use --sampler builtin" in project.run("profile", "--sampler", "perf", "main.c", status=1)[1]


def test_a_failing_program_is_reported_with_its_status(project, sampler):
    project.write('#include <stdio.h>\nint main(void) { puts("no input"); return 3; }\n')
    assert "exited with status 3:\nno input" in project.run("profile", *sampler, "main.c", status=1)[1]


def test_threads_and_forks_are_sampled_and_no_sleep_is_cut_short(project, sampler):
    project.write(KERNELS, "kernels.c")
    project.write("""\
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
void smooth(int, double *), waves(int, double *);
static double a[20000];
static void *work(void *unused) { for (int n = 0; n < 1000; n++) smooth(20000, a); return unused; }
int main(void)
{
    pthread_t thread;
    struct sigaction fault;
    int status, woken;
    pthread_create(&thread, 0, work, 0);
    woken = nanosleep(&(struct timespec){0, 100000000}, 0);
    pthread_join(thread, 0);
    if (!fork()) {
        for (int n = 0; n < 400; n++) waves(20000, a);
        _exit(0);
    }
    wait(&status);
    sigaction(SIGSEGV, 0, &fault);
    return woken || status || fault.sa_handler != SIG_DFL;
}
""")
    _, nests, _ = profile(project, *sampler, "--no-calls", "--cflags", "-O2 -pthread", "main.c", "kernels.c")
    assert {("kernels.c", 6), ("kernels.c", 12)} <= set(nests)


def test_wrong_unwinding_tables_do_not_crash_the_program(project):
    if os.uname().machine != "x86_64":
        pytest.skip("the program is in x86-64 assembly")
    project.write(r"""
void spin(long);
__asm__(".text\nspin: .cfi_startproc\n.cfi_def_cfa %rdi, 8\n1: dec %rdi\njnz 1b\nret\n.cfi_endproc");
int main(void) { spin(200000000); }
""")
    assert profile(project, "--sampler", "builtin", "main.c")[0]["samples"] > 0


def test_a_template_in_a_header_and_an_inlined_small_loop(project):
    need("g++")
    header = """\
template <class T> inline T chain(const T *c, T x)
{
    for (int k = 0; k < 4; k++)
        x = c[k] / (x + 2);
    return x;
}

template <class T> void decay(int n, T *a)
{
    for (int i = 1; i < n; i++)
        a[i] = 1 / (2 + a[i - 1]);
}
"""
    project.write(header, "include/kernels.hpp")
    source = """\
#include "kernels.hpp"
double a[20000], c[4] = {1, 2, 3, 4};
__attribute__((noinline)) void fractions(int n)
{
    for (int i = 1; i < n; i++)
        a[i] = chain(c, a[i - 1]);
}
extern "C" int getchar();
int main()
{
    for (int step = 0; step < 300; step++)
        fractions(20000), decay(20000, a), getchar();
}
"""
    project.write(source, "main.cpp")
    _, nests, _ = profile(project, "--cflags", "-O2 -Iinclude", "main.cpp")
    assert set(nests) == {("include/kernels.hpp", 10), ("main.cpp", 5)}
    assert nests["main.cpp", 5]["tunable"] and nests["main.cpp", 5]["calls"] == 300


def test_fortran_with_openmp_leaves_out_the_idle_threads(project, monkeypatch):
    need("gfortran")
    monkeypatch.setenv("OMP_WAIT_POLICY", "active")
    source = """\
program main
  real(8) :: a(20000, 8)
  integer :: i, j
  a = 1
  !$omp parallel do private(i)
  do j = 1, 8000
    do i = 2, 2000
      a(i, 1 + (j - 1) / 1000) = 1 / (2 + a(i - 1, 1 + (j - 1) / 1000))
    end do
  end do
  print *, a(9, 2)
  do j = 1, 2000
    do i = 2, 20000
      a(i, 1) = 1 / (2 + a(i - 1, 1))
    end do
  end do
  print *, a(9, 1)
end
"""
    project.write(source, "main.f90")
    document, _, _ = profile(project, "--threads", "2", "--cflags", "-O2", "main.f90")
    serial, parallel = document["nests"]
    assert (serial["line"], serial["calls"], parallel["line"], parallel["calls"]) == (12, 1, 6, 1)
    assert document["libraries"].get("libgomp", 0) < serial["share"]


def test_waiting_for_another_rank_counts_as_mpi(project, sampler, monkeypatch):
    need("mpicc")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
    project.write(KERNELS, "kernels.c")
    project.write("""\
#include <mpi.h>
void smooth(int, double *);
static double a[20000];
int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 3000; step++)
        smooth(rank ? 200 : 20000, a);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
""")
    # Yielding puts the wait into the C library, out of which only the built-in sampler is sure to unwind.
    yielding = int("builtin" in sampler)
    run = f"mpirun --oversubscribe --mca btl self,vader --mca mpi_yield_when_idle {yielding} -n 2 ./app"
    document, nests, _ = profile(project, *sampler, "--build", "mpicc -O2 main.c kernels.c -o app -lm", "--run", run)
    busy, idle = document["mpi_by_rank"]
    assert idle > 0.5 and busy < idle
    assert sum(document["libraries"].values()) < document["mpi"]
    assert nests["kernels.c", 6]["calls"] == 3000
    assert document["tunable_share"] > nests["kernels.c", 6]["share"]
