"""Generated kernels give the original's bits, with no race and no access outside their memory."""

import re

import pytest
from support.gpu import GpuProgram, real_object

from loopwright import steps
from loopwright.deploy import cuda
from loopwright.ir.errors import Refusal
from loopwright.ir.stmt import Block
from loopwright.search import Invalid, replay


def kernel(parameters, loops, calls, before="", after=""):
    marked = f"#pragma loopwright block=f\n{loops}\n#pragma loopwright endblock"
    return f"static void f({parameters}) {{\n{before}\n{marked}\n{after}\n}}", calls


SQUARES = "int n, double a[][SIDE], double b[][SIDE], double c[][SIDE]"
ON_SQUARES = "for (int n = 0; n < 70; n += 33) f(n, (void *)D[0], (void *)D[1], (void *)D[2]);"
VECTORS = "int n, double *x, double *y"
ON_VECTORS = "f(0, D[0], D[1]); f(1, D[0], D[1]); f(1500, D[0] + 1, D[1]);"
PRODUCT = kernel(
    "int n, int m, float alpha, const float *a, const float *b, float *c",
    """for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int k = 0; k < n; k++) sum += alpha * a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }""",
    "f(1, 1, 2, F[0], F[1], F[2]); f(37, 70, 0.3f, F[0] + 1, F[1], F[2]); f(64, 64, 3, F[0], F[1], F[3]);",
)
JACOBI = kernel(
    SQUARES,
    """for (int t = 0; t < 3; t++) {
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++) b[i][j] = (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]) / 5;
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++) a[i][j] = b[i][j];
    }""",
    ON_SQUARES,
)
KERNELS = {
    "product": PRODUCT,
    "jacobi": JACOBI,
    "triangle": kernel(
        SQUARES,
        """for (int i = 0; i < n; i++) for (int j = 0; j <= i; j++) for (int k = 0; k < n; k++)
            c[i][j] += a[i][k] * a[j][k] - b[k][j];""",
        ON_SQUARES,
    ),
    "elimination": kernel(
        SQUARES,
        """for (int k = 0; k < n && k < 3; k++) {
            double pivot = a[k][k] + 9;
            for (int i = k + 1; i < n; i++) a[i][k] /= pivot;
            for (int i = k + 1; i < n; i++) for (int j = k + 1; j < n; j++) a[i][j] -= a[i][k] * a[k][j];
        }""",
        ON_SQUARES,
    ),
    "branches": kernel(
        VECTORS,
        "for (int i = 0; i < n; i += 3) if (x[i] > 0) y[n - i] = sqrt(x[i]) + fmax(x[i], 0.25);",
        ON_VECTORS,
    ),
    "last values": kernel(
        VECTORS,
        "for (i = 0; i < n; i++) { t = x[i] / 3; y[i] = t * t; }",
        ON_VECTORS,
        before="register double t = 7; int i;",
        after="D[3][n] = t + i;",
    ),
    "row pointers": kernel(
        "int n, double **a, double **b",
        "for (int i = 1; i < n; i++) for (int j = 0; j < i; j++) a[i][j] += b[j][i] * b[i - 1][j];",
        """double *a[SIDE], *b[SIDE];
        for (int i = 0; i < SIDE; i++) a[i] = D[0] + (SIDE - 1 - i) * SIDE, b[i] = D[1 + i % 2] + i * SIDE;
        f(1, a, b); f(45, a, b);""",
    ),
    "structures": kernel(
        "int n, void *memory",
        "for (int i = 0; i < n; i++) p[i].x += p[i].v * (p[i].kind % 3);",
        "for (int i = 0; i < 900; i++) U[0][i] = i % 3 == 2 ? i : 0x3f800000 + 999 * i; f(300, U[0]);",
        before="struct { float x, v; unsigned kind; } *p = memory;",
    ),
    "sum of integers": kernel(
        "int n, unsigned *u",
        "for (int t = 0; t < 2; t++) for (int i = 0; i < n; i++) { u[i] = u[i] * 3 + t; total += u[i] / 7; }",
        "f(0, U[0]); f(3000, U[0]);",
        before="long total = 5;",
        after="U[1][n] = total;",
    ),
    "three dimensions": kernel(
        "int n, float (*a)[20][16], float (*b)[20][16]",
        """for (int i = 1; i < n; i++) for (int j = 1; j < 20; j++) for (int k = 0; k < 15; k++)
            b[i][j][k] = a[i - 1][j][k] - a[i][j - 1][k + 1];""",
        "f(9, (void *)F[0], (void *)F[1]);",
    ),
}
SMALL = {"width": 32, "height": 2, "threads_x": 8, "threads_y": 8, "cells_x": 4, "cells_y": 2, "depth": 8}


def small(program):
    """With few threads, so that the shim is quick, and small arrays fill several blocks."""
    names = replay(program.plan.space, {})[1].as_dict()
    wanted = {name: SMALL[last] for name in names if (last := name.rpartition(".")[2]) in SMALL}
    return program.at_any_size(replay(program.plan.space, wanted)[0])


@pytest.mark.parametrize("name", KERNELS)
def test_the_automatic_recipe_gives_the_same_bits_without_a_race(tmp_path, name):
    program = GpuProgram(tmp_path, *KERNELS[name])
    assert program.on_shim(small(program)) >= 1
    real_object(tmp_path, program.cuda)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["product", "triangle", "jacobi"])
def test_other_points_stay_inside_their_memory(tmp_path, name, seed):
    program = GpuProgram(tmp_path, *KERNELS[name])
    rewrite = next(each for each in map(program.sample, range(10 * seed, 99)) if "kernel(" in each.recipe)
    assert program.on_shim(rewrite, "address,undefined") >= 2


def test_the_first_guess_for_a_product_keeps_its_results_in_registers(tmp_path):
    program = GpuProgram(tmp_path, *PRODUCT)
    rewrite = program.first_guess()
    assert "kernel(j=16x8, i=16x8), to_shared(a, b: k=16, vector loads)" in rewrite.recipe
    assert program.on_shim(rewrite, "address") == 3
    facts = real_object(tmp_path, program.cuda)
    assert "16640 bytes smem" in facts and max(map(int, re.findall(r"(\d+) bytes stack frame", facts))) < 64 * 4


def test_a_missing_barrier_would_be_seen(tmp_path, monkeypatch):
    monkeypatch.setattr("loopwright.transform.lowering.device.kernels._BARRIER", Block(()))
    program = GpuProgram(tmp_path, *PRODUCT)
    with pytest.raises(AssertionError):
        program.on_shim(small(program))


def test_data_stays_on_the_device_and_only_what_is_used_is_copied(tmp_path):
    program = GpuProgram(tmp_path, JACOBI[0], "f(10, (void *)D[0], (void *)D[1], 0);")
    program.on_shim(small(program))
    log, inner = program.again()[2], 8 * (7 * 80 + 8)
    assert [each for each in log if "launch" not in each] == [f"in {8 * (9 * 80 + 8)}", f"out {inner}", f"out {inner}"]
    assert sum("launch" in each for each in log) == 6


def test_after_any_error_the_original_runs_on_untouched_data(tmp_path):
    program = GpuProgram(tmp_path, JACOBI[0], "f(10, (void *)D[0], (void *)D[1], 0);")
    program.on_shim(small(program), "address")
    wanted = program.again()[0]
    runs = [program.again(SHIM_FAIL=str(call))[:2] for call in range(1, 40)]
    assert {output for output, _ in runs} == {wanted} and runs[0][1] == runs[25][1] == 0 and runs[-1][1] == 1


def test_without_a_device_or_without_the_kernels_the_original_runs(tmp_path):
    program = GpuProgram(tmp_path, *JACOBI)
    rewrite = small(program)
    real_object(tmp_path, cuda.cuda_source([rewrite.code()]))
    assert program.agrees(rewrite) == 0
    linked = program.run(rewrite, flags=["real.o", "-Wl,--no-as-needed", *cuda.link_flags()])
    assert linked.output == program.run().output and bool(linked.variant_runs) == cuda.has_device()


def test_arrays_that_overlap_or_are_the_same_stay_on_the_cpu(tmp_path):
    program = GpuProgram(tmp_path, *kernel(VECTORS, "for (int i = 0; i < n; i++) { y[i] = x[i] + 1; y[i] *= x[i]; }",
                                           "f(99, D[0], D[0]); f(99, D[0], D[0] + 5); f(99, D[0], D[1]);"))  # fmt: skip
    assert program.on_shim(small(program)) == 1


@pytest.mark.parametrize("flag", ["-funsigned-char", "-fshort-enums"])
def test_a_build_with_other_types_stays_on_the_cpu(tmp_path, flag):
    loop = "for (int i = 0; i < n; i++) kinds[i] = bytes[i] < 0 ? LOW : HIGH;"
    own = "enum kind { LOW, HIGH } *kinds = (void *)U[1];"
    program = GpuProgram(tmp_path, *kernel("int n, char *bytes", loop, "f(99, (char *)U[0]);", own))
    rewrite = small(program)
    assert program.on_shim(rewrite, "address") == 1
    program.flags.append(flag)
    assert program.on_shim(rewrite, "address") == 0


def test_a_stencil_shares_one_tile_with_its_halo(tmp_path):
    program = GpuProgram(tmp_path, *JACOBI)
    nest = steps.to_shared(steps.map_to_gpu(program.nest, ["j", "i"], [8, 4]), "a", "j")
    assert program.on_shim(steps.map_to_gpu(nest, ["j2", "i2"], [16, 1])) >= 2
    assert "__shared__ double lw_a_tile[60]" in program.cuda
    real_object(tmp_path, program.cuda)


def test_a_real_sum_across_threads_needs_leave(tmp_path):
    whole_numbers = kernel(
        VECTORS, "for (int i = 0; i < n; i++) s += (long)(x[i] * 99);", ON_VECTORS, "double s = 1;", "y[n] = s;"
    )
    assert "--reassociate" in GpuProgram(tmp_path, *whole_numbers).plan.notes[0]
    program = GpuProgram(tmp_path, *whole_numbers, reassociate=True)
    assert small(program).regrouped and program.on_shim(small(program)) >= 2


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("y[i] = y[i - 1] + x[i];", "flow dependence"),
        ("y[i] = exp(x[i]);", "same bits for exp"),
        ("y[i] = x[U[0][i]];", "which elements of x"),
        ("y[i] = y[i] > 0 ? x[i] : 1;", "x is read only if the data says so"),
        ("y[i] = x[i] / 3.0L;", "long double"),
    ],
)
def test_what_a_gpu_cannot_repeat_is_refused(tmp_path, body, reason):
    program = GpuProgram(tmp_path, *kernel(VECTORS, f"for (int i = 1; i < n; i++) {body}", ""))
    with pytest.raises((Refusal, Invalid), match=reason):
        program.plan.rewrite([steps.map_to_gpu(program.nest, ["i"], [32])])


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (lambda nest: steps.to_shared(nest, "c", "k"), "the kernel writes c"),
        (lambda nest: steps.to_shared(nest, "b", "k"), "no fixed size"),
        (lambda nest: steps.vectorize(nest, "j"), "for a CPU"),
        (lambda nest: steps.strip_mine(nest, "j", 2), "not perfectly nested"),
        (lambda nest: steps.to_gpu(nest, ["k"]), "kernel already"),
    ],
)
def test_later_steps_cannot_break_a_kernel(tmp_path, step, reason):
    program = GpuProgram(tmp_path, *KERNELS["triangle"])
    with pytest.raises((Refusal, Invalid), match=reason):
        program.plan.rewrite([step(steps.map_to_gpu(program.nest, ["j", "i"], [8, 4]))])
