"""Printed Fortran compiles as quietly as the original, and gives its answer."""

import re
import subprocess
from itertools import pairwise

import pytest
from support.fortran import output, tripped, write
from support.programs import need

from loopwright import steps
from loopwright.transform.marking import prefetch_along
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

    def in_work(nest, choose):
        return recipe(nest) if nest.context.label.startswith("work.") and "i" in nest.model.loops else nest

    result = transform(path, recipe=in_work, cc=need("gfortran"))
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


def test_the_original_loops_keep_a_name_that_generated_code_uses_as_an_intrinsic(tmp_path):
    nest = "integer, parameter :: kind = 8\n" + square("a(i, j) = b(j, i) * 0.1_kind")
    assert_same(tmp_path, nest, lambda nest: steps.interchange(nest, "j", "i"))


def test_two_nests_with_the_same_text_and_variables_named_like_ours(tmp_path):
    twice = square("a(i, j) = a(i, j) + b(j, done + status)") + "\nprint *, i\n"
    nest = "integer :: done, status\ndone = n / 10\nstatus = n / 5\n" + twice * 2
    assert_same(tmp_path, nest, lambda nest: steps.interchange(nest, "j", "i"))
    built = subprocess.run([need("flang-22"), "-c", "rewritten.f90"], cwd=tmp_path, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr


def test_a_component_of_another_kind_selects_the_original(tmp_path):
    declarations = "type point\nreal(4) :: x\nend type\ntype(point) :: p(20)\np%x = 0.1\n"
    nest = declarations + square("p(i)%x = p(i)%x * p(i)%x + 0.2") + "\na(1, :) = p%x"
    paths = rewritten(tmp_path, nest, lambda nest: steps.strip_mine(nest, "i", 4))
    for path in paths:
        path.write_text(path.read_text().replace("real(4) :: x", "real(8) :: x"))
    assert "%x) == 4" in paths[1].read_text()
    assert output(paths[1]) == output(paths[0])


@pytest.mark.parametrize("body", ["t = b(i, j)", "t = b(i, j)\na(i, j) = t * t"])
def test_a_variable_that_has_no_value_yet_is_not_loaded(tmp_path, body):
    nest = "real(8) :: t\n" + square(body)
    _, variant = rewritten(tmp_path, nest, lambda nest: steps.scalar_replace(nest, "j"))
    assert "= t\n" not in variant.read_text()


@pytest.mark.parametrize("last_step", [steps.vectorize, steps.parallelize])
def test_a_variant_keeps_the_scalar_form_of_a_maths_function(tmp_path, last_step):
    nest = square("a(j, i) = sin(b(j, i)) + b(j, i)**0.3d0")
    _, variant = rewritten(tmp_path, nest, lambda nest: last_step(nest, "j"))
    variant.write_text(variant.read_text().replace("if (lw_done == 0) then", "if (.false.) then"))
    command = [need("gfortran"), "-O3", "-march=native", "-fopenmp", "-S", "-o", "-", variant.name]
    assembly = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "sin" in assembly and "_ZGV" not in assembly


def test_a_simd_loop_compiles_with_flang(tmp_path):
    nest = square("a(i, j) = b(j, i)")
    original, variant = rewritten(tmp_path, nest, lambda nest: steps.pragma(nest, "i", "omp simd"))
    assert output(tripped(variant), *STRICT, "-fopenmp") == output(original)
    command = [need("flang-22"), "-fopenmp", "-c", variant.name]
    built = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr


@pytest.mark.parametrize(
    ("test", "index", "runs"), [("j > 1", "j - 1", True), ("a(j, i) < 0", "j", False), ("a(j, i) < 0", "j - 1", False)]
)
def test_a_subscript_that_is_out_of_bounds_where_it_is_never_used_compiles(tmp_path, test, index, runs):
    inner = f"do j = 1, 3\nif ({test}) a(j, i) = a(j, i) * w({index}) / b(1, i)\nend do"
    declarations = "integer, parameter :: two = 2\nreal(8) :: w(two)\nw(1) = 3\nw(2) = 5\n"
    nest = f"{declarations}do i = 1, n\nif (b(1, i) > 0.1d0) then\n{inner}\nend if\nend do"
    original, variant = rewritten(tmp_path, nest, lambda nest: steps.strip_mine(nest, "i", 4))
    assert output(tripped(variant) if runs else variant, *STRICT) == output(original)
    built = subprocess.run([need("flang-22"), "-c", variant.name], cwd=tmp_path, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr


def test_a_prefetch_does_not_cut_a_loop_up(tmp_path):
    def fetching(nest):
        return prefetch_along(nest, "i", "b", "i", 8, 4)

    original, variant = rewritten(tmp_path, square("a(i, j) = b(i, j)"), fetching)
    assert len(re.findall(r"do lw_i\b", variant.read_text())) == 1
    assert output(tripped(variant), *STRICT) == output(original)


def test_a_jammed_recurrence_is_right_at_the_highest_optimisation(tmp_path):
    program = """\
    program main
    integer, save :: a(-8:63, 64), k
    a = reshape([(mod(k * 37, 251), k = 1, 72 * 64)], [72, 64])
    call work(a, -5 + command_argument_count(), 60, 60)
    print *, a
    contains
    subroutine work(a, first, last, m)
    integer :: a(-8:, :), first, last, m, i, j
    !$loopwright loop=work
    do i = first, last
    do j = 2, m
    a(i, j) = iand(a(i, j) + 3 * a(i - 1, j - 1) + i / 4 + mod(i, 3) + 200, 65535)
    end do
    end do
    end subroutine
    end program
    """
    path = write(tmp_path, program)

    def recipe(nest, choose):
        return steps.unroll_and_jam(steps.tile(nest, ["i", "j"], [256, 8]), "i", 6)

    result = transform(path, recipe=recipe, cc=need("gfortran"))
    variant = tripped(write(tmp_path, result.text, "rewritten.f90"))
    subprocess.run([need("gfortran"), "-O3", "-march=native", variant.name, "-o", "fast"], cwd=tmp_path, check=True)
    assert subprocess.run(["./fast"], cwd=tmp_path, capture_output=True, check=True).stdout == output(path)


def test_loops_behind_many_guards_are_still_vectorised(tmp_path):
    names = [f"a{k}" for k in range(9)]
    updates = "\n".join(f"{one}(i, j) = {one}(i, j) * {other}(i, j)" for one, other in pairwise(names))
    head = f"subroutine s(n, {', '.join(names)})\nreal, dimension(n, n) :: {', '.join(names)}"
    path = write(tmp_path, f"{head}\ndo i = 1, n\ndo j = 1, n\n{updates}\nend do\nend do\nend\n")
    text = transform(path, recipe=lambda nest, _: steps.permute(nest, ["j", "i"]), cflags="-O3").text
    lines = (new := write(tmp_path, text, "new.f90")).read_text().splitlines()
    inner = 1 + next(at for at, line in enumerate(lines) if "do lw_i =" in line)
    command = [need("gfortran"), "-O3", "-fopt-info-vec", "-c", new.name]
    remarks = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert re.search(rf":{inner}:\d+: optimized: loop vectorized", remarks)


def test_a_scalars_last_value_is_stored_after_the_inner_loop(tmp_path):
    loops = "do i = 1, n\ndo j = 1, m\nt = a(i, j) * 3\na(i, j) = t + i\nend do\nend do"
    calls = "".join(
        f"call s({n}, {m}, a, t)\nprint *, t, sum(a)\n" for n, m in [(7, 5), (0, 3), (3, 0), (1, 1), (6, 4)]
    )
    head = "subroutine s(n, m, a, t)\nreal a(9, 9)\n!$loopwright loop=s"
    path = write(tmp_path, f"{head}\n{loops}\nend\nreal a(9, 9)\na = 1\nt = 2\n{calls}end\n")
    text = transform(path, recipe=lambda nest, _: steps.permute(nest, ["j", "i"]), cflags="-O3").text
    assert "t = lw_t_last" in text and not re.search(r"if \(lw_i ==.*\) t =", text)
    assert output(tripped(write(tmp_path, text, "new.f90"))) == output(path)
