"""Tuning and applying C++ and Fortran programs of several files."""

import subprocess
from pathlib import Path

import pytest
from support.programs import need

FORTRAN = {
    "main.f90": """use sweeps
a = reshape([(1 / real(i, wp), i = 1, size(a))], shape(a))
call sweep(a, b)
print '(z16)', sum(b)
end
""",
    "sweeps.f90": """module sweeps
  use sizes
  real(wp) :: a(room, room), b(room, room)
contains
  pure subroutine sweep(x, y)
    real(wp), intent(in) :: x(room, room)
    real(wp), intent(inout) :: y(room, room)
    !$loopwright loop=sweep
    do i = 1, n
      do j = 1, min(n, size(x, along))
        y(i, j) = y(i, j) + x(i, j) * x(j, i)
      end do
    end do
  end subroutine
end module
""".replace("\n", "\r\n"),
    "sizes.f": "      MODULE SIZES\n      INTEGER WP, ROOM, ALONG\n"
    "      PARAMETER (WP = 8, ROOM = 64, N = 50, ALONG = 2)\n      END\n",
}
CPP = {
    "main.cpp": """#include <cstdio>
#include "sweep.hpp"
int main() {
    std::vector<double> x(2500), y(2500);
    double sum = 0;
    for (int i = 0; i < 2500; i++) x[i] = 1.0 / (i + 1);
    sweep(50, x, y);
    for (double each : y) sum += each;
    std::printf("%a\\n", sum);
}
""",
    "sweep.hpp": """#pragma once
#include <vector>
inline void sweep(int n, const std::vector<double> &x, std::vector<double> &y) {
#pragma loopwright loop=sweep
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            y[j * n + i] += x[j * n + i] * x[i * n + j];
}
""",
}


def any_variant_wins(file, build):
    run = f"./app; grep -q 'loopwright: ' {file} && echo cost 1 || echo cost 4"
    return ["--trials", "2", "--build", build, "--run", run, "--metric", r"^cost (\d+)"]


def answer(project, compiler, *files):
    command = [compiler, "-O2", "-march=native", "-ffp-contract=off", *files, "-o", "answer"]
    subprocess.run(command, cwd=project.folder, check=True)
    return subprocess.run(["./answer"], cwd=project.folder, check=True, capture_output=True).stdout


@pytest.mark.parametrize(
    ("compiler", "files"),
    [("gfortran", FORTRAN), ("flang", FORTRAN), ("clang++", CPP)],
    ids=["gfortran", "flang", "clang"],
)
def test_variants_are_timed_and_a_loose_flag_is_named(project, compiler, files):
    for name, text in files.items():
        project.write(text, name)
    options = ["--cc", need(compiler), "--cflags", "-O2 -ffast-math", "--trials", "1"]
    summary, notes = project.run("tune", *files, *options)
    assert "1 timed" in summary or "1 cut short" in summary
    assert "-ffast-math already lets" in summary and notes.count("-ffast-math already lets") == 1
    assert {path.name for path in project.folder.iterdir()} == {*files, "main.c", ".loopwright"}


def test_a_fortran_variant_outlives_new_sizes_but_not_a_new_kind(project):
    for name, text in FORTRAN.items():
        project.write(text, name)
    compiler = Path(need("gfortran")).name
    build = f"{compiler} -O1 sizes.f sweeps.f90 main.f90 -o app"
    assert project.regions("tune", "sweeps.f90", *any_variant_wins("sweeps.f90", build))[0]["status"] == "tuned"

    project.write(FORTRAN["sizes.f"].replace("ROOM = 64, N = 50", "ROOM = 99, N = 97"), "sizes.f")
    project.run("apply", "sweeps.f90", "--strict", "-o", "tuned.f90")
    assert project.read("tuned.f90").count("\n") == project.read("tuned.f90").count("\r\n")
    tuned, original = (answer(project, compiler, "sizes.f", name, "main.f90") for name in ("tuned.f90", "sweeps.f90"))
    assert tuned == original

    for old, new, name in [("WP = 8", "WP = 4", "wp"), ("ALONG = 2", "ALONG = 1", "along")]:
        project.write(FORTRAN["sizes.f"].replace(old, new), "sizes.f")
        assert f"`{name}` changed" in project.run("apply", "sweeps.f90", "--strict", status=1)[1]


def test_a_region_in_a_header_is_tuned_by_the_user_s_build(project):
    for name, text in CPP.items():
        project.write(text, name)
    options = any_variant_wins("sweep.hpp", f"{need('g++')} -O1 main.cpp -o app")
    assert project.regions("tune", "sweep.hpp", *options)[0]["status"] == "tuned"
    original = answer(project, "g++", "main.cpp")
    project.write(project.run("apply", "sweep.hpp", "--strict")[0], "sweep.hpp")
    assert answer(project, "g++", "main.cpp") == original


def test_a_fortran_error_is_not_lost_behind_its_backtrace(project):
    loop = "!$loopwright loop=k\ndo i = 1, 9\n  a(i) = a(i) * 2\nend do"
    project.write(f"real a(9)\nread *, a\n{loop}\nprint *, a\nend\n", "main.f90")
    assert "End of file" in project.run("tune", "main.f90", status=1)[1]
