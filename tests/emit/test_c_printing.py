"""Printed C and C++ compile as quietly as the original."""

import subprocess

from support.nests import Program
from support.programs import need

from loopwright import steps
from loopwright.tuning.rewriting import transform


def messages(folder, name, text, recipe, compiler):
    path = folder / name
    path.write_text(text)
    result = transform(path, recipe=lambda nest, choose: recipe(nest), cc=compiler)
    assert "lw_done" in result.text
    path.write_text(result.text)
    return subprocess.run([compiler, "-O2", "-Wall", "-c", name], cwd=folder, capture_output=True, text=True).stderr


def test_a_loop_in_a_template_keeps_its_hint(tmp_path):
    text = """
    template <typename T> void twice(int n, T *x) { for (int i = 0; i < n; i++) x[i] *= 2; }
    void use(int n, float *x) { twice(n, x); }
    """

    def recipe(nest):
        return steps.pragma(steps.strip_mine(nest, "i", 32), "i", "GCC unroll 4")

    assert messages(tmp_path, "twice.cpp", text, recipe, need("g++")) == ""


def test_a_pointer_to_rows_keeps_their_length_when_its_first_use_is_never_reached(tmp_path):
    text = """
    double (*w)[48];
    void add(int n, double *x) {
        for (int i = 0; i < n; i++) {
            if (i < 0) x[i] = w[i][i];
            for (int j = 0; j < n; j++) w[j][i] += x[i];
        }
    }
    """
    assert messages(tmp_path, "add.c", text, lambda nest: steps.strip_mine(nest, "j", 4), "gcc") == ""


def test_a_variable_may_have_the_name_of_the_flag_that_a_variant_sets(tmp_path):
    kernel = """
    static void add(int n, int done, double *x, double *y) {
    #pragma loopwright loop=add
        for (int i = 0; i < n; i++) x[i] += y[i + done];
    }
    """
    program = Program(tmp_path, kernel, "add(50, 2, D[0], D[1]);")
    assert program.agrees(steps.strip_mine(program.nest, "i", 4)) == 1
