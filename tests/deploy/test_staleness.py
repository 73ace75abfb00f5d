import pytest

from loopwright.deploy import DeployError, fingerprint
from loopwright.deploy.facts import changes

REGION = """#pragma loopwright loop=kernel
        for (int i = 0; i < n * K + FIXED; i++)
            AT(i) += scale(p->weight) * t + N + local + CAT(ta, ble)[i] + made + sqrt(s) + BLUE;"""

FILES = {
    "main.c": f"""// A program.
#include <math.h>
#include "near.h"
#include <far.h>
#define N 1000
#define AT(x) grid[(x) * LD]
#define CAT(a, b) a##b
#define READ(v) scanf("%d", &v)
#define MAKE(name) static int name##de = 1;
enum {{ K = 4, FIXED = 2 }};
enum colour {{ RED = 1, BLUE }};
static real grid[N * LD];
static int table[8];
MAKE(ma);
int unrelated;
#if 0
it's dead {{
#endif
static int other(int n) {{ return n + 1; }}

void kernel(int n, struct item *p, double s) {{
    float local = 1;
    int spare = 0;
    {{ char local; }}
    puts("start");
    for (long t = 0; t < 3; t++) {{
        /* before */
{REGION}
        /* after */
    }}
    puts("end");
}}
""",
    "near.h": """#ifndef NEAR_H
#define NEAR_H
#ifdef __cplusplus
extern "C" {
#endif
#ifdef SINGLE
typedef float real;
#else
typedef double real;
#endif
struct __attribute__((aligned(8))) item { real weight; };
static inline real twice(real x) { return 2 * x; }
static inline real scale(real spare) { return twice(spare); }
#ifdef __cplusplus
}
#endif
#endif
""",
    "include/far.h": '#include "../near.h"\n#define LD 16\n',
}


def fingerprint_of(folder, files, region=REGION, symbols=("N", "K", "RED")):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    start = files["main.c"].index(region)
    path, end = folder / "main.c", start + len(region)
    return fingerprint(path, files["main.c"], start, end, [folder / "include"], symbols, "lw_min(1, 2);")


def causes(folder, old, new, files=FILES, region=REGION):
    assert sum(text.count(old) for text in files.values()) == 1
    before = fingerprint_of(folder, files, region)
    edited = {name: text.replace(old, new) for name, text in files.items()}
    return changes(before, fingerprint_of(folder, edited, region))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("// A program.", "/* Another\n\n one. */\n#include <stdio.h>"),
        ("#define N 1000", "#  define N \\\n  2000 // more"),
        ("#define N 1000", "#define N (2 * 0x400)"),
        ("#define N 1000", "#define N -1"),
        ("K = 4", "K = 1 << 3"),
        ("int unrelated;", "real unrelated, more[N]; struct item *q; real (*call)(real n); size_t size;"),
        ("int unrelated;", "#define UNUSED 1\nvoid g(struct item *p) {\n#pragma omp simd\n for (;;) f(&p); }"),
        ("it's dead {", "#define LD 1"),
        ("return n + 1;", "real grid = n; return grid;"),
        ("int spare = 0;", "long spare = 1, *q = &spare;"),
        ("{ char local; }", "{ short local, n; } for (int n = 0; n < 2; n++) local++;"),
        ('puts("start");', 'printf("%d", spare & n); n = 3; free(*p);'),
        ('puts("start");', "\n#pragma loopwright loop=another\nfor (;;) ;"),
        ('puts("end");', "int grid = 0;"),
        ("t < 3", "t < 4"),
        ("#include <far.h>", '#include <far.h>\n#include "near.h"'),
        ("void kernel(", "void kernel();\nvoid\nkernel ("),
    ],
)
def test_edits_that_keep_a_variant(tmp_path, old, new):
    assert causes(tmp_path, old, new) == []


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("#define N 1000", "#define N 1000u", "`N` changed"),
        ("#define N 1000", "#define N 1000.0", "`N` changed"),
        ("#define N 1000", "#define N 5000000000", "`N` changed"),
        ("#define N 1000", "#define N 999 + 1", "`N` changed"),
        ("#define N 1000", "#define N (9) + (1)", "`N` changed"),
        ("#define N 1000", "#define N i", "`N` changed"),
        ("FIXED = 2", "FIXED = 3", "`FIXED` changed"),
        ("RED = 1", "RED = 2", "`BLUE` changed"),
        ("#define LD 16", "#define LD 17", "`LD` changed"),
        ("#define AT(x)", "#define AT (x)", "`AT` changed"),
        ("typedef float real", "typedef int real", "`real` changed"),
        ("#ifdef SINGLE", "#ifndef SINGLE", "`real` changed"),
        ("// A program.", "#define SINGLE", "`SINGLE` was added"),
        ("real weight", "volatile real weight", "`item` changed"),
        ("2 * x", "3 * x", "`twice` changed"),
        ("static real grid[N * LD]", "static real *grid", "`grid` changed"),
        ("int table[8]", "char table[8]", "`table` changed"),
        ("static int name##de", "static volatile int name##de", "`MAKE` changed"),
        ("int unrelated;", "#define sqrt(x) (grid[0]++)", "`sqrt` was added"),
        ("int unrelated;", "double (*sqrt)(double);", "`sqrt` was added"),
        ("int unrelated;", "#undef LD\n#define LD 3", "`LD` changed"),
        ("int unrelated;", "int lw_min;", "`lw_min` was added"),
        ("int unrelated;", "#pragma omp threadprivate(grid)", "pragma"),
        ("#include <math.h>", "#include <tgmath.h>", "tgmath"),
        ("#include <far.h>", "", "`LD` is gone"),
        ("void kernel(int n", "void kernel(unsigned n", "header changed"),
        ("float local", "double local", "`local` changed"),
        ("long t", "char t", "`t` changed"),
        ("/* before */", "real *grid = 0;", "`grid` changed"),
        ("/* before */", "here: size_t a, n;", "`n` was added"),
        ("/* before */", "real (*grid)[2];", "`grid` changed"),
        ("/* before */", "enum { Z, BLUE };", "`BLUE` changed"),
        ("/* before */", "for (char n = 0; n < 2; n++) if (spare) spare--; else", "`n` was added"),
        ("/* before */", "if (n)", "governs"),
        ("/* before */", '_Pragma("omp for")', "pragma"),
        ('puts("start");', "\n#pragma omp parallel", "pragma"),
        ("/* after */", "else ;", "`else` after"),
        ('puts("end");', "keep((char *)&(n));", "`&` on `n`"),
        ('puts("end");', "READ(n);", "address of `n`"),
    ],
)
def test_edits_that_make_a_variant_stale(tmp_path, old, new, cause):
    assert any(cause in each for each in causes(tmp_path, old, new))


LOOP = "for (i = 0; i < n; i++) { again: a[i] = f(i); }"


@pytest.mark.parametrize(
    ("text", "old", "new", "cause"),
    [
        ("void k(a, n) float *a; int n; { int i; @ x(); }", "float *a", "double *a", "header"),
        ("void k(a, n) float *a; int n; { int i; @ x(); }", "x();", "y();", None),
        ("int f(v) int v; { return v; } void k() { @ }", "return v", "return -v", "`f`"),
        ("#if A\nvoid k(int n) {\n#else\nvoid k(long n) {\n#endif\n@ }\nint z;", "int n", "char n", "header"),
        ("#if A\nvoid k(int n) {\n#else\nvoid k(long n) {\n#endif\n@ }\nint z;", "int z", "char z", None),
        ("#define BEGIN {\nvoid k(int n) BEGIN @ }", "int n", "char n", "file around"),
        ("#define VARS int *a;\nvoid k() { VARS @ }", "int *a", "char *a", "`VARS`"),
        ("#define ARRAY(t, v) t v[9]\nvoid k() { ARRAY(int, a); @ }", "(int,", "(char,", "`a`"),
        ("#define EACH(v) for (int v = 0; v < 3; v++)\nvoid k() { EACH(m) @ }", "EACH(m)", "EACH(n)", "`n`"),
        ("#define T int\nT n;\n#undef T\n#define T char\nT *a; void k() { @ }", "T n;\n#undef T\n#define T char",
         "#undef T\n#define T char\nT n;", "order"),
        ("#define f(x) __LINE__\nvoid k() { @ }", "void", "\nvoid", "__LINE__"),
        ("void k() { x(); @ }", "x();", "goto again;", "goto again"),
        ("#if A\nvoid k() { @ }\n#endif", "#if A", "#if B", "`#if`"),
    ],
)  # fmt: skip
def test_less_usual_programs(tmp_path, text, old, new, cause):
    found = causes(tmp_path, old, new, {"main.c": text.replace("@", LOOP)}, LOOP)
    assert any(cause in each for each in found) if cause else found == []


def test_headers_named_by_macros_and_included_in_functions(tmp_path):
    main = f'#define LOCALS "v.h"\nvoid j() {{\n#include "v.h"\n}}\nvoid k() {{\n#include LOCALS\n{LOOP} }}'
    files = {"main.c": main, "v.h": 'int *a;\n#include "v.h"'}
    assert causes(tmp_path, "int *a", "char *a", files, LOOP) == ["a definition of `a` changed"]


def test_runaway_inclusion_is_refused(tmp_path):
    files = {f"{n}.h": f'#include "{n + 1}.h"\n' * 2 for n in range(30)}
    with pytest.raises(DeployError, match="more than 10000 inclusions"):
        fingerprint_of(tmp_path, {**files, "main.c": f'#include "0.h"\nvoid k() {{ {LOOP} }}'}, LOOP)


def test_a_header_that_is_guarded_only_in_part_counts_each_time(tmp_path):
    header = "#ifndef ONCE\n#define ONCE\n#endif\n#ifdef WIDE\n#undef LD\n#define LD 32\n#endif\n"
    region = "#pragma loopwright loop=kernel\nfor (int i = 0; i < 9; i++) a[i * LD] = 0;"
    main = f'#include "part.h"\n#define LD 16\n#define WIDE\n// here\nvoid kernel(int *a) {{\n{region}\n}}\n'
    assert causes(tmp_path, "// here", '#include "part.h"', {"main.c": main, "part.h": header}, region)
