"""What cannot be modelled is marked, with a reason, and the rest is still translated."""

import pytest
from support.reprint import code_of, only_region, read_text, reasons

from loopwright.ir.errors import LoopwrightError
from loopwright.ir.expr import Call
from loopwright.ir.stmt import Assign, Opaque, While
from loopwright.ir.walk import find

PROGRAM = """
#include <alloca.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
%s
void kernel(int n, int *a, va_list rest) {
    int hidden = 1;
#pragma loopwright loop=kernel
    for (int i = 0; i < n; i++) {
        %s
        a[i] = 12345;
    }
}
"""

CASES = [
    ("void log_it(int);", "log_it(i);", "call of 'log_it'"),
    ("", "a[0] = rand();", "call of 'rand'"),
    ("", "a[0] = lgamma(i);", "call of 'lgamma'"),
    ("", "if (rand()) a[1] = 0;", "call of 'rand'"),
    ("", "a = alloca(4);", "alloca"),
    ("jmp_buf back;", "setjmp(back);", "setjmp"),
    ("int (*hook)(int);", "a[0] = hook(i);", "through a pointer"),
    ("", "a[0] = va_arg(rest, int);", "kind of expression"),
    ("", '__asm__("" ::: "memory");', "assembly"),
    ("typedef volatile int port; port *io;", "a[0] = *io;", "volatile"),
    ("struct { int plain; volatile int flag[2]; } s;", "s.flag[1] = s.plain;", "volatile"),
    ("", "a[0] = *(volatile int *)a;", "volatile"),
    ("struct { _Atomic int hits; } s;", "s.hits++;", "atomic"),
    ("struct { int low : 3; } s;", "s.low = i;", "bit-field"),
    ("union { int i; float f; } u;", "u.i = i;", "union"),
    ("struct { union { int i; float f; }; } u;", "u.i = i;", "union"),
    ("struct { union { struct { int i; }; float f; }; } u;", "u.i = i;", "union"),
    ("union { int i; float f; } u, w;", "u = w;", "union"),
    ("struct __attribute__((packed)) { char c; int i; } s;", "s.i = i;", "packed"),
    ("#pragma pack(1)\nstruct { int i; char c; } s[4];\n#pragma pack()", "s[i].i = i;", "packed"),
    ("typedef int loose __attribute__((aligned(1))); loose *p;", "p[i] = 0;", "attributes"),
    ("typedef float any __attribute__((may_alias));", "*(any *)a = 0;", "attributes"),
    ("typedef int four __attribute__((vector_size(16))); four v;", "v += v;", "vector"),
    ("void drop(int *);", "int t __attribute__((cleanup(drop))) = 0;", "cleanup"),
    ("", "a = (int[]){1, 2};", "compound literal"),
    ("struct s { int v; } *p;", "p = &(struct s){1};", "compound literal"),
    ("", "static int seen = 0;", "outlives"),
    ("struct { int many[999]; } s, t;", "s = t;", "more than 128"),
    ("", "struct local { int v; } t;", "no name"),
    ("", "enum { STEP = 2 }; a[0] = STEP;", "'STEP' is hidden"),
    ("", "back: a[0]++; if (a[0] < 3) goto back;", "backwards"),
    ("", "if (i) goto in; if (n) { in: a[0]++; }", "into a block"),
    ("", "switch (i) { case 0: do { a[0]++; case 1: a[1]++; } while (a[0] < 3); }", "enter here"),
    ("int fact(int v) { return v ? v * fact(v - 1) : 1; }", "a[0] = fact(i);", "recursive"),
    ("int sum(int v, ...) { return v; }", "a[0] = sum(i, 1);", "variable number"),
    ("__attribute__((weak)) int get(void) { return 1; }", "a[0] = get();", "weak"),
    ("int get(void) { return 1; }\n#pragma weak get", "a[0] = get();", "weak"),
    ("int next(void) { static int at; return at++; }", "a[0] = next();", "static variable 'at'"),
    ("const int *all(void) { static const int t[] = {1}; return t; }", "a[0] = *all();", "static variable 't'"),
    ("int hidden; int get(void) { return hidden; }", "a[0] = get();", "'hidden' is hidden"),
    ("int g; int get(void) { return g; }\n#define g 3", "a[0] = get();", "'g' is hidden"),
    ("struct { int w; } s;\n#define w s.w", "a[0] = w;", "cannot be named"),
    ("int g; int next(void) { return g++; }", "a[0] = next() - next();", "order open"),
    ("int g; int next(void) { return g++; }", "a[g] = next();", "order open"),
    ("int g; int next(void) { return g++; }", "int t[2] = {next(), next()};", "order open"),
    ("void add(int *t) {\n#pragma omp atomic\n*t += 1; }", "add(a);", "omp atomic"),
]


@pytest.mark.parametrize(("declarations", "statement", "reason"), CASES)
def test_statement_is_opaque(declarations, statement, reason, tmp_path):
    region = only_region(read_text(tmp_path, PROGRAM % (declarations, statement)))
    assert any(reason in found for found in reasons(region)), reasons(region)
    assert any(getattr(assign.value, "value", None) == 12345 for assign in find(code_of(region), Assign))
    last = region.passages[0].inner[0][-1]
    assert not last.fixed and not any(find(last.code, Opaque))


def test_opaque_code_has_a_place_and_a_way_out(tmp_path):
    region = only_region(read_text(tmp_path, "int g(void);\nvoid f(int *a) {\n  while (*a)\n    *a = 1 + g();\n}"))
    (opaque,) = find(code_of(region), Opaque)
    assert (opaque.span.line, opaque.span.column) == (4, 14) and "define the function" in opaque.way_out


def test_a_callee_may_not_use_what_is_declared_after_the_region(tmp_path):
    text = "int get(void); void f(int *a) { while (*a) *a = get(); } int late; int get(void) { return late; }"
    assert "'late' is hidden, or not yet declared" in reasons(only_region(read_text(tmp_path, text)))[0]


def test_only_the_library_function_of_a_name_is_pure(tmp_path):
    loop = "void f(double *a) { while (*a) *a = y1(*a); }"
    library, own, unknown = (
        only_region(read_text(tmp_path, f"{start}\n{loop}"))
        for start in ("#include <math.h>", "double y1(double v) { return -v; }", "double y1(double);")
    )
    assert [call.function for call in find(code_of(library), Call)] == ["y1"]
    assert not any(find(code_of(own), (Call, Opaque)))
    assert "system header" in reasons(unknown)[0]


@pytest.mark.parametrize(
    "statement",
    [
        "a[0] = " + " + ".join(["a[1]"] * 2000) + ";",
        "a[0] = " + "(" * 200 + "1" + ")" * 200 + ";",
        " else ".join(f"if (i == {case}) a[0] = 1;" for case in range(400)),
        "while (n) " * 150 + ";",
        "{" * 200 + "}" * 200,
    ],
    ids=["sum", "parentheses", "else-if", "loops", "blocks"],
)
def test_deep_code_is_opaque(statement, tmp_path):
    region = only_region(read_text(tmp_path, PROGRAM % ("", statement)))
    assert "nested more than" in reasons(region)[0]
    assert hash(code_of(region)) is not None


@pytest.mark.parametrize(
    "statement",
    ["n = " + "n + " * 200_000 + "1;", "n = " + "- " * 5000 + "n;", "if (n) { n++; } else " * 9000 + ";"],
    ids=["sum", "signs", "else-if"],
)
def test_code_that_would_exhaust_clangs_stack_is_refused(statement, tmp_path):
    with pytest.raises(LoopwrightError, match=r"program\.c:13:1: this statement is too long"):
        read_text(tmp_path, PROGRAM % ("", statement))


def test_a_long_sum_and_many_early_exits_are_read(tmp_path):
    statements = "a[0] = " + " + ".join(["a[i + 1]"] * 125) + ";" + "if (a[1]) continue;" * 500
    region = only_region(read_text(tmp_path, PROGRAM % ("", statements)))
    assert reasons(region) == [] and len(list(find(code_of(region), While))) == 1


def test_inlining_is_bounded(tmp_path):
    levels = [f"static int f{k}(int v) {{ return {' + '.join([f'f{k - 1}(v)'] * 9)}; }}" for k in range(1, 8)]
    helpers = "\n".join(["static int f0(int v) { return v; }", *levels])
    assert "operations" in reasons(only_region(read_text(tmp_path, PROGRAM % (helpers, "a[0] = f7(i);"))))[0]
