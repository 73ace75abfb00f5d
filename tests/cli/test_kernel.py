import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.algebra import WARNINGS, load, work_of
from support.programs import need

from loopwright.algebra.function import c_file
from loopwright.measure.baseline import Version, run_original
from loopwright.measure.harness.program import Harness, HarnessReferee
from loopwright.measure.outcome import Cause, Timed
from loopwright.measure.toolchain import find_toolchain
from loopwright.tuning.kernels.cases import caller, timed_cases
from loopwright.tuning.kernels.space import first_schedule

EXAMPLES = Path(__file__).parents[2] / "examples" / "algebra"
ATAX = "ATAX in A : matrix(row), a : scalar, x : vector inout s : scalar out y : vector { y = A' * (A * x) s = s + a }"
PRODUCT = "product in A : matrix(row), B : matrix(column) out C : matrix(row) { C = A * B }"


def built_and_run(project, *commands):
    for command in commands:
        done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_tuned_kernel_is_right_at_other_sizes_and_stands_alone(project):
    project.write(PRODUCT, "k.m")
    flags = ["--size", "A=90x70", "--size", "110", "--trials", "2", "--numpy", "-o", "k.c", "--json"]
    made = json.loads(project.run("kernel", "k.m", *flags)[0])
    (region,) = made["search"]["regions"]
    assert [each["timed_at"] for each in made["operands"]] == [[90, 70], [70, 110], [90, 110]]
    assert (region["trials"], region["runner"], region["file"]) == (2, "harness", "k.m")
    assert set(region["outcomes"]) <= {"timed", "cut short"} and not project.variants()
    assert sorted(made["files"].values()) == ["k.c", "k.h", "k.py", "libk.so"]
    assert ("registers" in project.read("k.c")) == bool(region["winner"])
    built_and_run(project, *([need(cc), *WARNINGS, "-O2", "-c", "k.c"] for cc in ("gcc", "clang")))
    a, b = np.random.default_rng(0).random((201, 33)), np.random.default_rng(1).random((33, 157))
    np.testing.assert_allclose(load(project.folder / "k.py").product(a, b), a @ b, 1e-13)
    again = json.loads(project.run("kernel", "k.m", *flags)[0])["search"]["regions"][0]
    assert (again["trials"], again["recalled"]) == (0, 2)


def test_a_users_recipe_applies_to_the_fused_loops(project):
    project.write(ATAX, "k.m")
    recipe = "from loopwright import steps\n\ndef recipe(nest, choose):\n"
    project.write(recipe + "    return steps.unroll(nest, 'j', choose.one_of('by', [3, 5]))\n", "mine.py")
    project.run("kernel", "k.m", "--size", "50", "--recipe", "mine.py", "--trials", "5", "-o", "k.c")
    history = project.run("store", "history", "--json")[0]
    assert all(f"fuse(t, y); unroll(j={by})" in history for by in (3, 5))


def test_c_cpp_and_fortran_can_call_it(project):
    project.write(ATAX, "k.m")
    assert "Wrote k.c, k.h, k_interface.f90" in project.run("kernel", "k.m", "--plain", "--fortran", "-o", "k.c")[0]
    main = """#include <stdio.h>
    #include "k.h"
    int main(int count, char **words) {
        const double A[] = {1, 2, 3, 4, 5, 6}, x[] = {1, 0, 1};
        double y[3], s = 10;
        ATAX(2, 3, A, 0.5, 2 + count + !words, x, &s, 3, y);
        printf("%g %g %g %g", y[0], y[1], y[2], s);
    }"""
    fortran = """use ATAX_interface
    real(8) :: y(3), s = 10
    call ATAX(2, 3, reshape([1d0, 2d0, 3d0, 4d0, 5d0, 6d0], [3, 2]), 0.5d0, 3, [1d0, 0d0, 1d0], s, 3, y)
    print *, y, s
    end"""
    built_and_run(project, ["gcc", "-c", "-std=c99", "-pedantic", *WARNINGS, "k.c"])
    for compiler, name, text in (("gfortran", "f.f90", fortran), ("g++", "p.cpp", main), ("gcc", "c.c", main)):
        project.write(text, name)
        command = [need(compiler), "-Wall", "-Werror", *["k_interface.f90"] * (text is fortran), name, "k.o"]
        assert list(map(float, built_and_run(project, command, ["./a.out"]))) == [44, 58, 72, 10.5]
    mismatched = subprocess.run(["./a.out", "more"], cwd=project.folder, capture_output=True, text=True)
    assert mismatched.returncode and mismatched.stderr == "ATAX: x_nrows must equal A_ncols\n"


def test_the_numpy_wrapper_checks_and_converts_its_arguments(project):
    project.run("kernel", str(EXAMPLES / "descent.m"), "--plain", "--numpy", "--precision", "float", "-o", "d.c")
    descent, samples, w = load(project.folder / "d.py").descent, np.arange(12).reshape(4, 3) % 5, np.zeros(3, "f")
    new, loss = descent(samples, [[0], [1], [1], [0]], w, rate=0.5)
    np.testing.assert_allclose(new, -0.5 * samples.T @ (0.5 - np.array([0, 1, 1, 0])))
    assert (loss, new.dtype, w.any()) == (0.25, np.float32, False)
    with pytest.raises(ValueError, match=r"y has the shape \(3,\), and must have \(4,\)"):
        descent(samples, w, w, 1)
    with pytest.raises(TypeError, match="complex"):
        descent(samples * 1j, np.zeros(4), w, 1)


def test_only_its_own_files_are_replaced_beside_the_output(project):
    words = "kernel", str(EXAMPLES / "residual.m"), "--plain", "--fortran", "-o", "r.c"
    project.write("print('mine')", "r.py")
    for _ in range(2):
        project.run(*words)
    assert "r.py would be replaced" in project.run(*words, "--numpy", status=2)[1]
    assert project.read("r.py") == "print('mine')"


def test_without_a_file_the_c_goes_to_standard_output(project):
    output = project.run("kernel", str(EXAMPLES / "residual.m"), "--plain", "--name", "other")[0]
    assert "void other(" in output and "#pragma" not in output and not (project.folder / ".loopwright").exists()


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--size A=4x5 --size x=4", 2, "gives 4 to a size that A=4x5 makes 5"),
        ("--size q=4", 2, "names no operand"),
        ("--size x=4x4", 2, "does not fit x"),
        ("--size 0", 2, "from 1 to"),
        ("--size 2e9", 2, "GB"),
        ("--shape x=cube", 2, "the type cube"),
        ("--shape q=vector", 2, "no operand"),
        ("--numpy", 2, "-o"),
        ("-o k.m", 2, "must end in .c"),
        ("-o nowhere/k.c", 1, "cannot write"),
        ("--name a-b", 1, "no name for a function"),
        ("--shape x=matrix -o k.c", 1, "k.m:1:83: = cannot put a matrix"),
    ],
)
def test_bad_requests_write_nothing(flags, status, message, project):
    project.write(ATAX, "k.m")
    assert message in project.run("kernel", "k.m", *flags.split(), status=status)[1]
    assert sorted(path.name for path in project.folder.iterdir()) == ["k.m", "main.c"]


def test_the_harness_tells_a_wrong_function_from_a_regrouped_one(tmp_path):
    work = work_of(tmp_path, ATAX)[1]
    (original := tmp_path / "harness" / "k.c").parent.mkdir()
    (scratch := tmp_path / "scratch").mkdir()
    original.write_text(c_file(work, first_schedule(work, fusing=False)))
    toolchain, fused = find_toolchain("gcc", ["-O1"]), c_file(work, first_schedule(work))
    harness = Harness(original, caller(work.signature, timed_cases(work, 400), [1]), "double", toolchain, scratch)
    harness.record()
    referee = HarnessReferee(harness, run_original(harness, {}, [0]), Version({}, dict), 0)

    def outcome(old, new):
        assert old in fused
        version = Version({str(original): fused.replace(old, new, 1)}, dict)
        return referee.judge(version, referee.build([version])[0], 10.0)

    backwards = outcome("long j = 0; j <= n - 1; j++", "long j = n - 1; j >= 0; j--")
    assert isinstance(backwards, Timed) and 0 < backwards.difference < 1e-13
    for old, new in [
        ("long j = 0; j <= n - 1;", "long j = 0; j < n / 8 * 8;"),
        ("long j = 0; j <= n - 1;", "long j = n == 400; j <= n - 1;"),
        ("long i = 0; i <= n - 1;", "long i = 0; i <= n;"),
        ("double t = 0;", "float t = 0;"),
        ("s += a", "s = a"),
    ]:
        assert outcome(old, new).cause is Cause.WRONG_ANSWER, new
