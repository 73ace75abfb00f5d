"""The IR, printed and compiled, does what the source does."""

import pytest
from support.reprint import code_of, only_region, output, read_text, reasons, reprinted

from loopwright.ir.expr import AddressOf, Binary, Cast, Const, Index, Var
from loopwright.ir.stmt import Assign, Declare, Escape, Exit, If, Opaque, While
from loopwright.ir.types import DOUBLE, INT, Array, Pointer
from loopwright.ir.walk import find

PROGRAM = """
#include <assert.h>
#include <complex.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
typedef struct { double x, y; } vec;
struct node { struct node *next; int id; vec at; int tags[2]; };
static int a[16], b[16], m[4][4], calls;
static double x[16], y[16];
static unsigned char bytes[16];
static vec v[16];
static struct node nodes[16];
%s
static void kernel(int n, int *p, double *q) {
    int i = 0, j = 0, k = 0;
    double s = 0.25;
#pragma loopwright block=kernel
    { %s
    }
#pragma loopwright endblock
    printf("%%d %%d %%d %%d %%d %%a\\n", i, j, k, (int)(p - a), (int)(q - x), s);
}
int main(void) {
    for (int i = 0; i < 16; i++) {
        a[i] = i * 7 %% 5, b[i] = 9 - i, m[i / 4][i %% 4] = i, x[i] = i / 3.0, y[i] = 2 - i * 0.7;
        bytes[i] = 190 + 7 * i;
        v[i] = (vec){i, -0.5 * i}, nodes[i] = (struct node){&nodes[(i + 3) %% 16], i, v[i], {i, 2 * i}};
    }
    kernel(8, a, x);
    for (int i = 0; i < 16; i++)
        printf("%%d %%d %%d %%a %%a %%d %%a %%a %%d %%a %%d\\n",
               a[i], b[i], m[i / 4][i %% 4], x[i], y[i], bytes[i], v[i].x,
               v[i].y, nodes[i].id, nodes[i].at.y, nodes[i].tags[1]);
    printf("%%d\\n", calls);
}
"""

CASES = {
    "bumped pointers": "while (n-- > 0) { *p++ = b[k++]; *++q = s; }",
    "chained assignment": "for (; i < n; i++) a[i] = x[i] = bytes[i] = k += 100;",
    "store moves its own place": "a[0] = 0; k = a[a[0]] = 5; b[1] = a[b[1]]++;",
    "comma": "for (i = 0, j = n; i < j; i++, j--) k = (a[i]++, a[j] + a[i]);",
    "empty header parts": "for (i = 1;;) if (++i > 4) break; for (;; j++) if (j > 2) break; for (;;) break;",
    "lazy operands": "for (; i < n; i++) { k += a[i] && b[j++]; k += a[i] > 2 || j--;"
    " a[i] ? k++ : j++; i & 1 || k--; }",
    "effects in a choice": "for (; i < n; i++) x[i] = a[i] > 1 ? y[k++] : j--;",
    "narrow arithmetic": "for (; i < n; i++) { bytes[i] += 200; bytes[i + 1] >>= 1L; bytes[i] *= 0.75; a[i] /= 2u; }",
    "booleans": "bool f = x[1], g = 0; g++; g += 2; f--; k = f + g + !p + !s;",
    "mixed signs": "long long w = -3; unsigned long u = 5; w /= u; unsigned t = 1; t -= 2L;"
    " k = w % 100 + t % 7 + -1u % 9;",
    "floats": "float f = 0.1; f += 0.1; f *= 3; s = f + 16777217 + (float)0.1 + 1e-3f - -0.0; x[0] = -0.0; k = 2.9;",
    "long double": "long double w = 0.1L; w /= 3; s = (w - 0.1 / 3) * 1e18L; x[0] = INFINITY; k = isnan(NAN) != 0;",
    "complex": "double complex z = 1 + 2 * I; float complex f = CMPLXF(1, s); z *= 3; f *= z; f += 0.1; s += z;"
    "x[0] = creal(f) + cimag(conj(z)) + __imag__ f + cabs(z);",
    "math": "for (; i < n; i++) x[i] = sqrt(x[i]) + powf(y[i], 2) + abs(b[i]) + __builtin_fmax(s, i) + M_PI;",
    "expectation": "if (__builtin_expect(n > 1, 1)) k = __builtin_expect(n, 0) + 'a'; __builtin_prefetch(p++);",
    "pointer arithmetic": "int *e = 3 + p + n; k = e - p; 2[p] = *(e - 1); p += 2; p = &p[1]; j = p != NULL && p < e;",
    "rows": "int (*r)[2] = (int (*)[2])m; r[3][1] = 77; r++; k = **r + *m[2];",
    "variable rows": "int w = 2; int (*r)[w] = (void *)a; w = 5; r[2][1] = w; double t[n]; t[1] = 2; s = t[1];",
    "do loop": "do { if (a[i] == 2) continue; if (a[i] == 3) break; k += a[i]; } while (++i < n);",
    "continue and break": "for (; i < n; i++) { if (!a[i]) continue; for (j = 0; j < n; j++) { if (j > i) break;"
    "if (j & 1) { if (j == 3) continue; k++; } b[j]++; } }",
    "goto": "for (; i < n; i++) { for (j = 0; j < n; j++) { if (j == a[i]) goto next; if (i + j > 7) goto done; k++; }"
    "b[i] = 0; next:; } k = -k; done: k++;",
    "goto past a declaration": "if (n > 3) goto two; k = 1; int t; if (n) goto one; one: k++; two: t = 4; j = t;",
    "switch": "for (; i < n; i++) switch (a[i]) { case 0: case 1: k++; break; default: j++; continue;"
    " case 3 ... 4: k *= 2; }",
    "switch that falls through": "for (; i < n; i++) switch (bytes[i] % 5) { int t; case 1: k++;"
    "default: t = 2; j += t; case 2: k *= 3; break; case 0: k--; }",
    "statement expression": "for (; i < n; i++) k += ({ int t = a[i]; t *= t; t + 1; });",
    "shadowing": "for (; i < n; i++) { int k = i; { int i = k * 2; a[k] = i; } }",
    "structure copies": "for (; i < n; i++) { vec t = v[i]; v[i] = i & 1 ? v[i + 1] : v[0]; v[i + 1] = t; }",
    "copy that moves its source": "struct node *h = nodes; *h = *h->next; nodes[nodes[1].id] = nodes[5];",
    "initialisers": "double w[] = {1, s, 3}, z[4] = {0}; int g[2][3] = {{1}, 4, 5}; vec t = {.y = 2}, u[2] = {t, {3}};"
    "struct node h = {0}; int big[500] = {0};"
    "s = w[1] + w[2] + z[3] + t.x + u[0].y + u[1].x + u[1].y; k = g[0][1] + g[1][1] + g[1][2] + h.tags[1] + big[499];",
    "sizes": "double t[3]; k = sizeof a / sizeof a[0] + sizeof(vec) + sizeof t + sizeof *q"
    " + sizeof(m[0]) + sizeof(int[3]);",
    "macro loops": (
        "#define EACH(i, n) for (i = 0; i < (n); i++)\n#define FOREVER(s) for (;; s)\n#define ID(x) x\n"
        "#define SWAP(l, r) do { int t = l; l = r; r = t; } while (0)\n#define COUNT(t) (sizeof(t) / sizeof((t)[0]))",
        "EACH(i, n) SWAP(a[i], b[i]); FOREVER(j++) if (j > 3) break; EACH(i, COUNT(x)) x[i] = ID(y[i]);",
    ),
    "callees": (
        "static int clamp(int v, int low, int high) { if (v < low) return low; if (v > high) return high; return v; }\n"
        "static double twice(float v) { return 2 * v; }\n"
        "static void halves(int v, int *high, int *low) { *high = v / 2; *low = v % 2; calls++; }",
        "for (; i < n; i++) { a[i] = clamp(b[k++], 3, clamp(i, 4, 6)); x[i] = twice(x[i]) + twice(0.1); "
        "halves(a[i], &j, &b[i]); }",
    ),
    "return from a loop": (
        "static int first(const int *in, int n, int v) {"
        "for (int i = 0; i < n; i++) if (in[i] == v) return i; return -1; }",
        "for (; i < n; i++) b[i] = i && first(a, n, i) > 1;",
    ),
    "structures by value": (
        "static vec add(vec l, vec r) { l.x += r.x; return (vec){l.x, l.y + r.y}; }",
        "for (; i < n; i++) { v[i] = add(v[i], add(v[i + 1], v[0])); s += add(v[i], v[i]).y; }",
    ),
    "rows and tables in a callee": (
        "static int at(int w, int g[][w], int r) { static const int step[] = {1, 0, 1}; return g[r][step[r]]; }",
        "for (; i < 3; i++) k += at(4, m, i);",
    ),
    "callee sets the target": ("static int bump(void) { return calls += 3; }", "calls += bump(); a[1] = bump();"),
    "old-style callee": ("static half(c, f) char c; float f; { return c / 2 + f; }", "k = half(300, 2.5);"),
    "unnamed structures": (
        "static struct { int count; struct { int low, high; }; struct { double w; } parts[2]; } g = {1, {2, 3}};",
        "g.parts[1].w = g.low + g.high; s = g.parts[1].w * g.count;",
    ),
    "enumerations": ("enum e { A, B = 5 }; typedef int row[4];", "enum e c = B; row t = {c}; k = t[0] - A;"),
}  # fmt: skip


def program(case):
    return PROGRAM % (("", case) if isinstance(case, str) else case)


def code(tmp_path, statements, helpers=""):
    return code_of(only_region(read_text(tmp_path, program((helpers, statements)))))


@pytest.mark.parametrize("name", CASES)
def test_translation_computes_the_same(name, tmp_path):
    source = read_text(tmp_path, program(CASES[name]))
    assert reasons(only_region(source)) == []
    text, replaced = reprinted(source)
    assert replaced == 1
    assert output(tmp_path, text, "-w") == output(tmp_path, source.text, "-w")


def test_arrays_of_variable_length_need_no_lengths(tmp_path):
    text = "void f(int n, double a[n][n][n]) { while (--n) a[n][1][2] = **a[0]; }"
    region = only_region(read_text(tmp_path, text))
    assert reasons(region) == [] and not any(find(code_of(region), (Cast, AddressOf)))


def test_a_plain_loop(tmp_path):
    text = "void f(int n, double a[n], float b[8][8]) { for (int i = 0; i < n; i++) a[i] += b[i][0]; }"
    declare, start, loop = code_of(only_region(read_text(tmp_path, text)))
    i, n, a, b = (next(v for v in find(loop, Var) if v.name == name) for name in "inab")
    zero, element = Const(0, INT), Index(a, i)
    assert (declare, start) == (Declare(i), Assign(i, zero))
    assert a.type == Pointer(DOUBLE) and isinstance(b.type.to, Array)
    update = Assign(element, Binary("+", element, Cast(Index(Index(b, i), zero), DOUBLE), DOUBLE))
    assert loop == While((), Binary("<", i, n, INT), (update, Assign(i, Binary("+", i, Const(1, INT), INT))))


def test_increments_need_no_temporary(tmp_path):
    assert [type(statement) for statement in code(tmp_path, "*p++ = a[k++]; i = j = 0;")] == [Assign] * 5


def test_an_array_decays_to_its_first_element(tmp_path):
    (assign,) = code(tmp_path, "p = a;")
    assert assign.value == AddressOf(Index(assign.value.place.base, Const(0, INT)))


@pytest.mark.parametrize(
    "body",
    ["if (a[i]) { k++; continue; } j++;", "if (a[i]) goto end; j++; end:;", "j += sign(a[i]);", "do j++; while (0);"],
)
def test_common_jumps_become_branches(body, tmp_path):
    helper = "static int sign(int v) { if (v < 0) return -1; if (v > 0) return 1; return 0; }"
    found = code(tmp_path, f"for (; i < n; i++) {{ {body} }}", helper)
    assert not any(find(found, Escape)) and len(list(find(found, While))) == 1


@pytest.mark.parametrize(
    ("statement", "kinds"),
    [
        ("if (k) return;", [Exit]),
        ("if (k) abort();", [Exit]),
        ("assert(k > 0);", [Exit]),
        ('if (k) { fprintf(stderr, "no"); exit(1); }', [Opaque, Exit]),
        ('if (k) die("%d", k);', [Opaque, Exit]),
        ("check(k);", [Exit]),
    ],
)
def test_branches_that_never_come_back(statement, kinds, tmp_path):
    helpers = "static void die(const char *f, ...) { puts(f); exit(2); }\nstatic void check(int v) { if (v) exit(1); }"
    (branch,) = find(code(tmp_path, statement, helpers), If)
    assert [type(part) for part in branch.then + branch.otherwise] == kinds


def test_jumps_out_of_the_region_are_exits(tmp_path):
    text = """void f(int n, int *a) {
        again: while (n--) {
        #pragma loopwright block=b
            if (a[0]) break;
            if (a[1]) continue;
            if (a[2]) goto again;
        #pragma loopwright endblock
        } }"""
    found = code_of(only_region(read_text(tmp_path, text)))
    assert [(exit.what, exit.span.line) for exit in find(found, Exit)] == [("break", 4), ("continue", 5), ("goto", 6)]


def test_facts_about_variables(tmp_path):
    text = """int global; _Thread_local int own; int team;
        #pragma omp threadprivate(team)
        void use(int *);
        void f(int plain, double *restrict r, double s[restrict 4], double *q) {
            int taken = 0, elsewhere = 0, array[2]; static int kept; register int fast = 0; const int fixed = 3;
        #pragma loopwright loop=l
            while (plain) *r = *s + *q + global + own + team + taken + elsewhere + array[0] + kept + fast + fixed;
            use(&(taken));
        #ifdef TRACE
            use(&elsewhere);
        #endif
        }"""
    variables = set(find(code_of(only_region(read_text(tmp_path, text))), Var))
    assert len({variable.serial for variable in variables} - {0}) == len(variables) == 13
    assert {v.name for v in variables if v.exposed} == {"global", "own", "team", "taken", "elsewhere", "array", "kept"}
    assert {v.name for v in variables if v.per_thread} == {"own", "team"}
    assert {v.name for v in variables if v.restricted} == {"r", "s"}
