"""What stays symbolic, and what another build must have in common with this one."""

import pytest
from support.reprint import code_of, only_region, output, read_text, reasons, reprinted

from loopwright.ir.expr import Const, Symbol
from loopwright.ir.stmt import Declare
from loopwright.ir.types import DOUBLE, INT
from loopwright.ir.walk import find

PROGRAM = """
#include <stdio.h>
%s
static double a[64];
int main(void) {
    int n = 5;
%s
#pragma loopwright loop=kernel
    for (int i = 0; i < 8; i++) {
%s
    }
    for (int i = 0; i < 64; i++) printf("%%a\\n", a[i]);
}
"""


def region_of(tmp_path, top, body, *flags, local=""):
    return only_region(read_text(tmp_path, PROGRAM % (top, local, body), *flags))


def symbols(region):
    return set(find(code_of(region), Symbol))


def test_constants_stay_symbolic(tmp_path):
    top = """#include <math.h>
        #define N 10
        #define LOW -2
        #define HALF (N / 2.0 + sizeof(int))
        #define ALIAS N
        #define TWICE(x) (2 * (x))
        #define INNER 7
        enum { STEP = 3 };
        static int inner(void) { return INNER; }"""
    region = region_of(tmp_path, top, "a[i] = TWICE(ALIAS) - LOW + HALF + STEP + GIVEN + inner() + M_PI;", "-DGIVEN=4")
    integers = {"N": 10, "LOW": -2, "STEP": 3, "GIVEN": 4, "INNER": 7}
    assert symbols(region) == {Symbol("HALF", DOUBLE), *(Symbol(name, INT, value) for name, value in integers.items())}
    assert region.symbols == {"HALF", *integers}
    assert region.conditions == region.spellings == ()


@pytest.mark.parametrize(
    ("top", "body"),
    [
        ("#define K 1 + 2", "a[i] = K * 3;"),
        ("#define K (n + 1)", "a[i] = K;"),
        ("#define K -1", "a[i] = i K;"),
        ("static const int c = 2;\n#define K (c)", "a[i] = K;"),
        ("#define K 1\nstatic int get(void) { return K; }\n#undef K\n#define K 2", "a[i] = get();"),
        ("#define K 1", "#undef K\n#define K 2\na[i] = K;"),
        ("enum { E = 1 };\n#define K (E)", "int E = i; a[i] = K;"),
    ],
)
def test_other_macros_are_expanded(top, body, tmp_path):
    source = read_text(tmp_path, PROGRAM % (top, "", body))
    assert symbols(only_region(source)) == set() and "K" not in only_region(source).symbols
    assert output(tmp_path, reprinted(source)[0]) == output(tmp_path, source.text)


def test_a_symbolic_length_reaches_the_declaration(tmp_path):
    region = region_of(tmp_path, "#define W 4", "double t[W][2] = {0}; a[i] = t[1][1];")
    array = next(d.variable.type for d in find(code_of(region), Declare) if d.variable.name == "t")
    assert (array.length, array.of.length, region.conditions) == (Symbol("W", INT, 4), Const(2, INT), ())


DEFAULT = "#ifndef {0}\n#define {0} {1}\n#endif\n"
CHOICE = "#ifdef A\n{}\n#else\n{}\n#endif\n"

# The file's top, the function's top, the loop's body, the conditions, and another build that must agree.
CONDITIONS = [
    (DEFAULT.format("K", 1), "", "a[i] = K;", [], "-DK=5"),
    (CHOICE.format("#define K 1", "#define K 2"), "", "a[i] = K;", [], "-DA"),
    (CHOICE.format("int unused;", "#define UNUSED x"), "", "a[i] = 1;", [], "-DA"),
    ("", "", "a[i] = 1;\n#ifdef A\na[i] = 2;\n#endif", ["!defined A"], "-DA"),
    ("", "", "a[i] = 1;\n#if 0\na[i] = 2;\n#endif", [], "-DA"),
    ("#define L 2", "", "#if A > 1\n;\n#elif L == 2\na[i] = 2;\n#else\n;\n#endif", ["!(A > 1)", "L == 2"], "-DA=2"),
    (CHOICE.format("#define F(x) -x", "#define F(x) x") + "#define G F", "", "a[i] = G(i);", ["!defined A"], "-DA"),
    (CHOICE.format("#define K n++", "#define K 2"), "", "a[i] = K;", ["!defined A"], "-DA"),
    (CHOICE.format("typedef int t;", "typedef float t;") + "typedef t u;", "", "a[i] = (u).5;", ["!defined A"], "-DA"),
    ("struct s {\n" + CHOICE.format("int v;", "float v;") + "} g;", "", "a[i] = g.v = .5;", ["!defined A"], "-DA"),
    ("int f(int v) {\n#ifdef A\nv++;\n#endif\nreturn v; }", "", "a[i] = f(i);", ["!defined A"], "-DA"),
    ("int f(int v) { return v; }\n#ifdef A\n#define f(v) 3\n#endif", "", "a[i] = f(i);", ["!defined f"], "-DA"),
    ("float g;", "#ifdef A\nint g;\n#endif", "a[i] = g = .5;", ["!defined A"], "-DA"),
    ("float g;", "#ifdef A\ng = 2;\n#endif", "a[i] = g += .5;", [], "-DA"),
    (CHOICE.format("#define V volatile", "#define V") + "V int g;", "", "a[i] = g;", ["!defined A"], "-DA"),
    (CHOICE.format("#define XY -i", "#define XY i") + "#define J(p) p##Y", "", "a[i] = J(X);", ["!defined A"], "-DA"),
    (DEFAULT.format("W", 2), "", "int t[W] = {1, 2}; a[i] = t[W - 1];", ["W == 2"], "-DW=3"),
    ("", "", DEFAULT.format("K", 1) + "a[i] = K;", ["!defined K"], "-DK=5"),
    ("#include <assert.h>", "", "assert(++n); a[i] = n;", ["!defined NDEBUG"], "-DNDEBUG"),
]  # fmt: skip


@pytest.mark.parametrize(("top", "local", "body", "conditions", "other"), CONDITIONS)
def test_conditions_cover_other_builds(top, local, body, conditions, other, tmp_path):
    source = read_text(tmp_path, PROGRAM % (top, local, body))
    region = only_region(source)
    assert (list(region.conditions), region.spellings, reasons(region)) == (conditions, (), [])
    for flags in ([], [other]):
        assert output(tmp_path, reprinted(source)[0], *flags) == output(tmp_path, source.text, *flags)


@pytest.mark.parametrize(
    ("top", "body", "flags", "spellings"),
    [
        (DEFAULT.format("REAL", "double") + "REAL g;", "a[i] = g;", [], [("REAL", "double")]),
        ("REAL g;", "a[i] = g;", ["-D", "REAL=long double"], [("REAL", "long double")]),
        ("#ifndef F\n#define F(p,q) ((p) + (q))\n#endif", "a[i] = F(i, 1);", [], [("F(a0, a1)", "((a0) + (a1))")]),
        (DEFAULT.format("K", "1+2"), "a[i] = K;", [], [("K", "1+2")]),
        (DEFAULT.format("K", 1) + "#define J(p) p ## .5\n#define H(p) J(p)", "a[i] = H(K);", [], [("K", "1")]),
        ("", "a[i] = F(1.5);", ["-DF(v)=v ## f"], [("F(a0)", "a0f")]),
    ],
)
def test_spellings_cover_macros_from_the_command_line(top, body, flags, spellings, tmp_path):
    region = region_of(tmp_path, top, body, *flags)
    assert (region.conditions, list(region.spellings)) == ((), spellings)


def test_headers_are_followed_and_their_guards_are_not_conditions(tmp_path):
    (tmp_path / "inc").mkdir()
    (tmp_path / "inc" / "real.h").write_text(
        "#ifndef REAL_H\n#define REAL_H\n#ifdef SINGLE\ntypedef float real;\n#else\ntypedef double real;\n#endif\n"
        "#define SQUARE(v) ((v) * (v))\nstatic inline real area(real r) { return SQUARE(r) * SCALE; }\n#endif\n"
    )
    (tmp_path / "inc" / "sizes.h").write_text(DEFAULT.format("SCALE", 3))
    top = '#include "sizes.h"\n#include "sizes.h"\n#include "real.h"\n#include "real.h"'
    region = region_of(tmp_path, top, "a[i] = area(i);", "-I", str(tmp_path / "inc"), "-DSINGLE")
    assert (region.conditions, region.spellings, reasons(region)) == (("defined SINGLE",), (), [])
    assert symbols(region) == {Symbol("SCALE", INT, 3)}


def test_a_test_that_the_region_cannot_repeat_refuses_it(tmp_path):
    top = CHOICE.format("typedef int t;", "typedef float t;") + "#undef A\nt g;"
    source = read_text(tmp_path, PROGRAM % (top, "", "a[i] = g;"))
    ((name, refusal),) = source.refused
    assert (name, refusal.span.line, source.regions) == ("kernel", 3, ())


@pytest.mark.parametrize(
    ("test", "flags"),
    [("!defined __clang__", []), ("__GNUC__ >= 7", []), ("defined _OPENMP", ["-fopenmp"]), ("__OPTIMIZE__", ["-O2"])],
)
def test_branches_are_those_of_the_real_compiler(test, flags, tmp_path):
    region = region_of(tmp_path, "#include <math.h>", f"#if {test}\na[i] = 1;\n#else\n#error other\n#endif", *flags)
    assert region.conditions == (test,) and Const(1.0, DOUBLE) in find(code_of(region), Const)
