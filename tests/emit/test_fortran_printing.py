"""Printed Fortran compiles as quietly as the original, and gives its answer."""

import subprocess

import pytest
from support.fortran import output, tripped, write
from support.programs import need

from loopwright import steps
from loopwright.tuning.rewriting import transform

PROGRAM = """\
module kernels
implicit none
contains
subroutine work(n, a, b, flag)
integer :: n, i, j
real(8) :: a(n, n), b(n, n)
logical :: flag
{nest}
end subroutine
end module
program main
use kernels
real(8) :: a(20, 20), b(20, 20)
a = reshape([(k / 7d0, k = 1, 400)], [20, 20])
b = 1 / a
call work(20, a, b, .true.)
print '(z16)', a, b
end program
"""
STRICT = ("-std=f2008", "-Wall", "-Wno-unused-dummy-argument", "-Werror")


def rewritten(folder, nest, recipe):
    path = write(folder, PROGRAM.format(nest=nest))
    result = transform(path, recipe=lambda nest, choose: recipe(nest), cc=need("gfortran"))
    return path, write(folder, result.text, "rewritten.f90")


def assert_same(folder, nest, recipe, *flags):
    original, variant = rewritten(folder, nest, recipe)
    assert output(tripped(variant), *STRICT, *flags) == output(original, *STRICT, *flags)


def square(statement):
    return f"do j = 2, n\ndo i = 2, n\n{statement}\nend do\nend do"


@pytest.mark.parametrize(
    "statement",
    [
        "if (b(i + 1, j) > 9) a(i + 1, j) = 1d0 / i + mod(j, i)",
        "a(i + 1, j) = i / 2",
        "if (b(i + 1, j) > 9) a(i + 1, j) = sqrt(i - 1d0)",
        "if (b(i + 1, j) > 9) a(i + 1, j) = int(100 * i, 1)",
    ],
)
def test_unrolling_makes_no_constant_that_the_compiler_rejects(tmp_path, statement):
    nest = f"do j = 1, n\ndo i = 0, 3\n{statement}\nend do\nend do"
    assert_same(tmp_path, nest, lambda nest: steps.unroll_fully(nest, "i"))


def test_a_counter_of_a_vector_loop_is_declared_once(tmp_path):
    nest = square("a(i, j) = a(i, j) + b(i, j)")
    assert_same(tmp_path, nest, lambda nest: steps.vectorize(nest, "j", 4))


def test_an_allocated_buffer_draws_no_warning_from_the_optimiser(tmp_path):
    nest = square("a(i, j) = a(i, j) + b(j, i)")
    assert_same(tmp_path, nest, lambda nest: steps.pack(nest, "b", "j"), "-O2", "-fcheck=pointer")


def test_flang_does_not_warn_of_the_helpers(tmp_path):
    _, variant = rewritten(tmp_path, square("a(i, j) = b(j, i)"), lambda nest: steps.interchange(nest, "j", "i"))
    built = subprocess.run([need("flang-22"), "-c", variant.name], cwd=tmp_path, capture_output=True, text=True)
    assert (built.returncode, built.stderr) == (0, "")


def test_a_logical_argument_is_guarded_too(tmp_path):
    assert_same(tmp_path, square("if (flag) a(i, j) = b(j, i)"), lambda nest: steps.interchange(nest, "j", "i"))
