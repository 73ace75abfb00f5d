"""Checking builds of real generated code, right and wrong."""

import re
import shutil
from pathlib import Path

import pytest
from support.checking import build, edit_code, loopwright, run, store_first_guess
from support.programs import need

C = r"""#include <stdio.h>
#include <stdlib.h>
static double a[64 * 64], b[64 * 64];

long step(int n, double *x, double *y)
{
    int i, j = 0;
    long total = 0;
#pragma loopwright loop=walk
    for (i = 0; i < n; i++)
        for (j = 0; j < n; j++) {
            x[j * n + i] = x[j * n + i] * 0.5 + y[j * n + i];
            if (n < 0) goto next;
            total += 3;
        next:;
        }
    return total + i + j;
}

int main(int count, char **words)
{
    int call, calls = count > 1 ? atoi(words[1]) : 5;
    long total = 0;
    for (call = 0; call < 64 * 64; call++)
        b[call] = 1.0 / (call + 3);
    for (call = 1; call <= calls; call++)
        total += call == 2 ? step(8, a + 1, a) : step(call == calls - 1 ? 9 : 40, a, b);
    printf("%ld %.12g %.12g %.12g\n", total, a[5], a[1500], b[7]);
    exit(0);
}
"""
FREE = """module steps
contains
pure subroutine step(n, x, y, counters)
  integer, intent(in) :: n
  real(8), intent(inout) :: x(n, n)
  real(8), intent(in) :: y(n, n)
  integer, intent(out) :: counters
  integer :: i, j
!$loopwright loop=walk
  rows: do i = 1, n
    do j = 1, n
      x(i, j) = x(i, j) * 0.5d0 + y(i, j)
    end do
  end do rows
  counters = i + j
end subroutine
end module

program main
  use steps
  real(8) :: a(40, 40), b(40, 40)
  integer :: k, counters
  a = 0
  b = reshape([(1d0 / k, k = 1, 1600)], [40, 40])
  do k = 1, 5
    call step(40, a, b, counters)
  end do
  print *, counters, real(a(5, 1)), real(a(7, 30))
  stop
end program
"""
FIXED = """      PROGRAM MAIN
      DOUBLE PRECISION X(40, 40), Y(40, 40)
      DATA X /1600*1D0/, Y /1600*0.3D0/
C$LOOPWRIGHT LOOP=walk
      DO 30 K = 1, 5
         DO 10 I = 1, 40
         DO 10 J = 1, 40
            X(I, J) = X(I, J) * 0.5D0 + Y(I, J)
   10    CONTINUE
         PRINT *, K, I, J, REAL(X(2, 3))
         DO 20 I = 1, 40
         DO 20 J = 1, 40
   20    Y(I, J) = Y(I, J) - X(I, J) * 0.125D0
   30 CONTINUE
      END
"""
CPP = r"""#include <cstdio>
#include <vector>
void step(int n, std::vector<float> &x, const std::vector<float> &y)
{
#pragma loopwright loop=walk
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            x[j * n + i] = x[j * n + i] * 0.5f + y[j * n + i];
}

int main()
{
    std::vector<float> a(1600), b(1600, 0.3f);
    for (int call = 0; call < 5; call++)
        step(40, a, b);
    std::printf("%g\n", a[77]);
}
"""
SOURCES = {"walk.c": C, "walk.cpp": CPP, "walk.f90": FREE, "walk.f": FIXED}
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
BUILDS = [
    ("walk.c", "gcc", ["-std=c99", "-flto", *STRICT]),
    ("walk.c", "clang", ["-std=c11", *STRICT]),
    ("walk.cpp", "g++", ["-std=c++11", *STRICT]),
    ("walk.cpp", "clang++", []),
    ("walk.f90", "gfortran", ["-std=f2008", *STRICT]),
    ("walk.f90", "flang", []),
    ("walk.f", "gfortran", ["-flto"]),
    ("walk.f", "flang", []),
]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A folder with a source and its first guess, made once."""
    folders = {}

    def folder_of(name):
        if name not in folders:
            folders[name] = tmp_path_factory.mktemp("stored")
            (folders[name] / name).write_text(SOURCES[name])
            store_first_guess(folders[name] / name)
        return folders[name]

    return folder_of


class Project:
    def __init__(self, folder, name):
        self.folder, self.name = folder, name

    @property
    def variant(self):
        (file,) = self.folder.glob(".loopwright/variants/*/*.json")
        return file

    def build(self, compiler="gcc", *flags):
        """The link does not go through the launcher."""
        self.notes = build(self.folder, need(compiler), "-O2", *flags, "-c", self.name)
        run(self.folder, need(compiler), *flags, f"{Path(self.name).stem}.o", "-o", "checked")
        run(self.folder, need(compiler), "-O2", *flags, "-w", self.name, "-o", "plain")

    def report(self, *arguments, **variables):
        """The program's own output must be that of the plain build."""
        done = run(self.folder, "./checked", *arguments, **{"LOOPWRIGHT_CHECK_CALLS": "all", **variables})
        assert done.stdout == run(self.folder, "./plain", *arguments).stdout
        return done.stderr


@pytest.fixture
def project(stored, tmp_path):
    def copy_of(name):
        shutil.copytree(stored(name), tmp_path, dirs_exist_ok=True)
        return Project(tmp_path, name)

    return copy_of


def written(folder, name, text, **how):
    (folder / name).write_bytes(text.encode("latin-1"))
    store_first_guess(folder / name, **how)
    return Project(folder, name)


@pytest.mark.parametrize(("name", "compiler", "flags"), BUILDS)
def test_right_variant_passes_and_wrong_one_is_caught(project, name, compiler, flags):
    walk = project(name)
    walk.build(compiler, *flags)
    report = walk.report()
    assert not walk.notes
    assert set(re.findall(rf"^loopwright check: {name}: region walk.*: (.*)", report, re.M)) == {
        "same results, bit for bit"
    }
    assert "compared    5 of 5 calls" in report
    assert f"guards      passed in {4 if name == 'walk.c' else 5} of 5 sampled calls" in report
    assert re.search(r"time        original [\d.]+ .?s, variant [\d.]+ .?s", report)

    edit_code(
        walk.variant,
        *{"walk.c": ("+ y[lw_", "- y[lw_"), "walk.cpp": ("0.5f +", "0.5f -")}.get(name, ("_8 + ", "_8 - ")),
    )
    walk.build(compiler, *flags)
    assert re.search(r"region walk.*: looks WRONG.*\n.*\n  difference .* the variant has .* where the", walk.report())


HAND = r"""#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
static double x[64], y[64];
static int marks[64];
static const char *fault;
#define FAULT(name) (!strcmp(fault, name))

int main(int count, char **words)
{
    int i;
    double sum = 0;
    fault = words[1];
    for (i = 0; i < 64; i++)
        y[i] = i / 3.0;
    printf("buffered\n");
#pragma loopwright loop=fill
    for (i = 0; i < 60; i++) {
        x[i] = y[i] * 3;
        marks[i] = i;
        sum += y[i];
    }
    printf("%d %g %g %g %g\n", i, sum, x[0], x[61], y[3]);
}
"""
BY_HAND = """for (i = 0; i < 60; i++) { x[i] = y[i] * 3; marks[i] = i; sum += y[i]; }
if (FAULT("nan")) x[4] = NAN;
if (FAULT("zero")) x[0] = -0.0;
if (FAULT("last bit")) x[59] += 1e-14;
if (FAULT("integer")) marks[9]++;
if (FAULT("counter")) i--;
if (FAULT("scalar")) sum += 1;
if (FAULT("stray")) x[61] = y[3] = 7;
if (FAULT("crash")) raise(SIGSEGV);
if (FAULT("exit")) exit(3);
"""


@pytest.fixture(scope="module")
def by_hand(tmp_path_factory):
    fill = written(tmp_path_factory.mktemp("hand"), "fill.c", HAND, code=BY_HAND)
    fill.build()
    return fill


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("none", "same results(?s:.*)the variant has none"),
        ("nan", "looks WRONG(?s:.*)the variant has nan where the original has 4"),
        ("zero", "looks like rounding(?s:.*)the variant has -0 where the original has 0"),
        ("last bit", r"looks like rounding, as from fused(?s:.*)1.2e-16 of the largest result"),
        ("integer", "looks WRONG(?s:.*)differ, in 1 of 240 bytes"),
        ("counter", "looks WRONG(?s:.*)differ, in 1 of 4 bytes"),
        ("scalar", "looks WRONG(?s:.*)the variant has 591"),
        ("stray", "same results"),
        ("crash", r": WRONG(?s:.*)the variant crashed \(Segmentation fault\)"),
        ("exit", ": WRONG(?s:.*)left the region or ended the program"),
    ],
)
def test_no_fault_of_a_variant_reaches_the_program(by_hand, fault, said):
    assert re.search(said, by_hand.report(fault))


def test_any_difference_is_wrong_without_contraction(by_hand, tmp_path):
    fill = Project(shutil.copytree(by_hand.folder, tmp_path / "copy"), "fill.c")
    fill.build("gcc", "-ffp-contract=off")
    assert "region fill: WRONG" in fill.report("zero")
    assert "region fill: WRONG" in fill.report("last bit")


def test_report_goes_to_a_file_with_the_rank(by_hand, tmp_path):
    file = tmp_path / "a report"
    for rank in "01":
        assert not by_hand.report("none", LOOPWRIGHT_CHECK_REPORT=str(file), PMI_RANK=rank)
    assert re.findall(r"check, rank (\d): fill.c: region fill: same", file.read_text()) == ["0", "1"]
    lost = by_hand.report("none", LOOPWRIGHT_CHECK_REPORT=str(tmp_path / "no" / "folder"))
    assert "cannot write" in lost
    assert "same results" in lost


def test_sampling_is_sparse_but_finds_a_late_call_of_a_new_size(project):
    walk = project("walk.c")
    edit_code(walk.variant, "lw_done = 1;", "lw_done = 1; x[0] += n == 9;")
    walk.build()
    report = walk.report("3000", LOOPWRIGHT_CHECK_CALLS="")
    assert "in call 2999:" in report
    assert 13 <= int(re.search(r"compared    (\d+) of 3000 calls", report)[1]) < 1000


def test_an_edit_outside_the_nests_is_named(project):
    walk = project("walk.f")
    edit_code(walk.variant, "K = 1, 5", "K = 1, 4")
    assert "DIFFERS from the original outside the nests" in build(walk.folder, need("gfortran"), "-c", "walk.f")


def test_line_endings_and_encoding_do_not_matter(tmp_path):
    walk = written(tmp_path, "walk.f", FIXED.replace("CONTINUE", "CONTINUE ! caf\xe9").replace("\n", "\r\n"))
    walk.build("gfortran")
    assert walk.report().count("same results") == 2


def test_unknown_writes_are_named(tmp_path):
    text = (
        '#include <stdio.h>\nint main(void) {\n#pragma loopwright loop=k\nfor (int i = 0; i < 2; i++) puts("a");\n}\n'
    )
    talk = written(tmp_path, "talk.c", text, code='puts("b");')
    talk.build()
    assert "region k: its variant cannot be checked: what the original writes is not known" in talk.notes
    assert not talk.report()


THREADS = r"""#include <stdio.h>
static double a[200 * 200];

static void columns(int n, double *x, int first, int last)
{
#pragma loopwright loop=columns
    for (int i = first; i < last; i++)
        for (int j = 0; j < n; j++)
            x[j * n + i] = x[j * n + i] * 0.5 + j;
}

int main(void)
{
    double sum = 0;
    columns(200, a, 0, 200);
#pragma omp parallel for num_threads(4)
    for (int part = 0; part < 20; part++)
        columns(200, a, 10 * part, 10 * part + 10);
    for (int k = 0; k < 200 * 200; k++)
        sum += a[k];
    printf("%.17g\n", sum);
}
"""


def test_threads_that_share_rows_are_checked_and_undisturbed(tmp_path):
    shared = written(tmp_path, "columns.c", THREADS, cflags="-O2 -fopenmp")
    shared.build("gcc", "-fopenmp")
    assert re.search("same results.*\n  compared    21 of 21 calls", shared.report())


def test_a_threaded_variant_is_checked_outside_parallel_regions(tmp_path):
    loops = "for (int j = 0; j < n; j++) for (int i = first; i < last; i++) x[j * n + i] = x[j * n + i] * 0.5 - j;"
    shared = written(tmp_path, "columns.c", THREADS, code=f"#pragma omp parallel for\n{loops}", cflags="-O2 -fopenmp")
    shared.build("gcc", "-fopenmp")
    report = shared.report(OMP_NUM_THREADS="2")
    assert "looks WRONG" in report
    assert "compared    1 of 21 calls\n  left out    20 of the sampled calls: other threads" in report


SHORT = r"""#include <stdio.h>
#include <sys/mman.h>
static char wanted[2048] = {1, 1, 1};

static void fill(int n, double *x)
{
#pragma loopwright loop=fill
    for (int i = 0; i < n; i++)
        if (wanted[i])
            x[i] += 1;
}

int main(int count, char **words)
{
    int sharing = count > 1 ? MAP_SHARED : MAP_PRIVATE;
    double *x = mmap(0, 4 * 4096, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    mprotect(x + 512, 3 * 4096, PROT_NONE);
    fill(2048, x);
    printf("%g\n", x[1]);
}
"""


def test_memory_that_is_missing_or_shared_is_left_alone(tmp_path):
    short = written(tmp_path, "short.c", SHORT, code="for (int i = n; i--;) if (wanted[i]) x[i] += 1;")
    short.build()
    assert "same results" in short.report()
    assert re.search("not checked(?s:.*)memory that other processes share", short.report("shared"))


def test_several_files_and_a_library_each_report(tmp_path):
    names = ["one.c", "two.c", 'odd "%s" name.c']
    for number, name in enumerate(names):
        loop = "for (int i = 0; i < 8; i++) x[i] += i;"
        text = f"void f{number}(double *x) {{\n#pragma loopwright loop=k\n{loop}\n}}\n"
        written(tmp_path, name, text, code=loop)
        build(tmp_path, need("gcc"), "-fPIC", "-c", name)
    (tmp_path / "main.c").write_text("void f0(double *), f2(double *); double x[8]; int main() { f0(x); f2(x); }")
    run(tmp_path, "gcc", "-shared", 'odd "%s" name.o', "-o", "libodd.so")
    run(tmp_path, "gcc", "main.c", "one.o", "two.o", "./libodd.so")
    said = re.findall("loopwright check: (.*): region k: (.*)", run(tmp_path, "./a.out").stderr)
    same = "same results, bit for bit"
    assert sorted(said) == [(names[2], same), ("one.c", same), ("two.c", "never ran")]


SUM = r"""#include <stdio.h>
static double x[5000];

int main(void)
{
    double sum = 0;
    for (int i = 0; i < 5000; i++)
        x[i] = 1.0 / (i + 1);
#pragma loopwright loop=sum
    for (int i = 0; i < 5000; i++)
        sum += x[i] * x[i];
    printf("%.17g\n", sum);
}
"""


def test_regrouped_sums_are_not_called_wrong(tmp_path):
    total = written(tmp_path, "sum.c", SUM, reassociate=True)
    total.build("gcc", "-ffp-contract=off")
    assert "looks like rounding, from sums that the variant regroups" in total.report()


SLOW = r"""#include <stdio.h>
static double x[1024][1024], y[1024][1024];

static void sweep(int n)
{
#pragma loopwright loop=sweep
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            x[j][i] = x[j][i] * 0.5 + y[j][i];
}

int main(int count, char **words)
{
    y[3][4] = 1;
    for (int call = 0; call < 3; call++)
        sweep(1023 + count);
    printf("%g\n", x[3][4]);
}
"""


def test_what_tune_has_stored_can_be_checked(tmp_path):
    (tmp_path / "sweep.c").write_text(SLOW)
    loopwright(tmp_path, "tune", "sweep.c", "--trials", "1", "--cc", need("gcc"), "--cflags", "-O1")
    edit_code(Project(tmp_path, "sweep.c").variant, "0.5", "0.25")
    build(tmp_path, need("gcc"), "-O1", "sweep.c")
    done = run(tmp_path, "./a.out")
    assert done.stdout == "1.75\n"
    assert "sweep.c: region sweep: looks WRONG" in done.stderr
