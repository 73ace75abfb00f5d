"""The nests differ many times over in their waiting for memory, so that no verdict depends on a quiet machine."""

import json

import pytest

C = """\
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
__attribute__((noinline)) void across(int n, double *a, const double *b) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            a[j] += b[j * n + i];
}
__attribute__((noinline)) void chain(int n, double *a) {
    for (int r = 0; r < 4000; r++)
        for (int i = 1; i < n; i++)
            a[i] = a[i - 1] / (a[i] + 3) + 1;
}
int main(int argc, char **argv) {
    int n = 2048, file = open(argv[1], O_RDWR);
    double *b = malloc(n * n * 8), *a = argc > 1 ? mmap(0, n * 8, 3, MAP_SHARED, file, 0) : calloc(n, 8);
    for (int e = 0; e < n * n; e++) b[e] = e % 7;
    for (int e = 0; e < n; e++) a[e] = 0;
    for (int r = 0; r < 6; r++) {
        across(n, a, b);
        if (argc == 1) chain(500, a);
    }
    double sum = 0;
    for (int e = 0; e < n; e++) sum += a[e];
    return argc > 1 && sum != 6 * (n * n / 7 * 21 + 1);
}
"""
FORTRAN = """\
subroutine across(n, a, b)
  real(8) :: a(n), b(n, n)
  do i = 1, n
    do j = 1, n
      a(j) = a(j) + b(i, j)
    end do
  end do
end subroutine
program main
  real(8), allocatable :: a(:), b(:, :)
  allocate(a(2048), b(2048, 2048), source=1d0)
  do k = 1, 6
    call across(size(a), a, b)
  end do
  print *, a(5)
end program
"""


def bounds(project, name, *arguments):
    output, errors = project.run("profile", "--json", "--no-calls", "--cflags", "-O1 -fno-inline", name, *arguments)
    assert "could not" not in errors
    return {nest["name"].partition(".")[0]: nest["memory"] for nest in json.loads(output)["nests"]}


@pytest.mark.parametrize("name", ["main.c", "main.f90"])
def test_the_array_that_a_nest_waits_for_is_found(name, project):
    project.write(C if name == "main.c" else FORTRAN, name)
    found = bounds(project, name)
    (across,) = found["across"]
    assert set(across["by_array"]) == {"a", "b"} and across["by_array"]["b"] > 2 * across["by_array"]["a"]
    assert across["gain"] > 2 * max((each["gain"] for each in found.get("chain", [])), default=1)


def test_no_nonsense_reaches_a_file_that_the_program_has_mapped(project, tmp_path):
    (shared := tmp_path / "mapped").write_bytes(bytes(2048 * 8))
    project.write(C)
    assert bounds(project, "main.c", "--", str(shared))["across"] == []
