"""Which text may be replaced, and what directives do to that."""

import pytest
from support.reprint import all_passages, only_region, output, read_text, reasons, reprinted, text_of

from loopwright.ir.stmt import Opaque, While
from loopwright.ir.walk import find

PROGRAM = """
#include <stdio.h>
#ifdef _OPENMP
#include <omp.h>
#else
#define omp_get_thread_num() 0
#endif
#define ID(x) x
static int a[12][12], owner[12];
%s
int main(void) {
    int i = -1, j = -1, n = 11, t = 0;
    double s = 0;
%s
    for (n = 0; n < 144; n++) printf("%%d ", a[n / 12][n %% 12] + 1000 * owner[n / 12]);
    printf("%%d %%d %%d %%g\\n", i, j, t, s);
    return 0;
}
"""
OUTER, INNER = "for (i = 0; i < n; i++)", "for (j = 0; j < n; j++) a[i][j] += i + j;"
NEST = f"{OUTER}\n{INNER}"


def block(tmp_path, text, *flags, top=""):
    marked = f"#pragma loopwright block=b\n{text}\n#pragma loopwright endblock"
    return read_text(tmp_path, PROGRAM % (top, marked), *flags)


def offered(region):
    """The loops that generated code may replace, outermost first."""
    free = (p for p in all_passages(region.passages) if not p.fixed and not any(find(p.code, Opaque)))
    return [p for p in free if any(find(p.code, While))]


def test_passages_hold_whole_statements(tmp_path):
    statements = ["t = ID(1) /* one */ ;", f"{OUTER} a[i][0] = ID(ID(i));", "do t++; while (ID(t < 3));", "ALIAS(t++);"]
    region = only_region(block(tmp_path, "\n".join(statements), top="#define ALIAS ID"))
    assert [text_of(region, passage) for passage in region.passages] == statements
    assert [text_of(region, passage) for passage in region.passages[1].inner[0]] == ["a[i][0] = ID(ID(i));"]
    assert not any(passage.fixed or passage.threaded for passage in all_passages(region.passages))


@pytest.mark.parametrize(
    ("text", "fixed"),
    [
        ("int u = 1; t = u;", ["int u = 1;"]),
        ("switch (n) { case 11: t++; t++; }", ["case 11: t++;"]),
        ("if (n) goto end; t++; end: t++;", ["end: t++;"]),
        ("TWO; t++;", ["TWO;", "TWO;"]),
        ("if (n) TWO;", ["if (n) TWO;", "TWO;", "TWO;"]),
        ("CLEAR(n);", ["CLEAR(n);"]),
        ("DONE; t++;", []),
        ("if (n) OR_ELSE t--;", ["OR_ELSE"]),
    ],
)
def test_fixed_passages(text, fixed, tmp_path):
    top = "#define TWO t++; t *= 2\n#define CLEAR(n) for (i = 0; i < n; i++) t = 0\n#define DONE t = 1;\n"
    source = block(tmp_path, text, top=top + "#define OR_ELSE t++; else")
    region = only_region(source)
    assert [text_of(region, passage) for passage in all_passages(region.passages) if passage.fixed] == fixed
    assert output(tmp_path, reprinted(source)[0]) == output(tmp_path, source.text)


@pytest.mark.parametrize(
    "text",
    [
        f"t++;\n#ifndef A\nt++;\n{NEST}\n#else\nt--;\n#endif\nt *= 3;",
        f't++;\n#ifndef A\nint u = 2;\n{NEST}\n#else\nint u = 3;\n#endif\nputs(""); t *= u;',
        f"#ifdef A\nfor (i = 3; i < n; i++) {{\n#else\n{OUTER} {{\n#endif\n{INNER} }}\nt++;",
        f"{OUTER}\n#ifdef A\nt++;\n#else\n{INNER}\n#endif\nt++;",
        f't++;\n#ifdef A\nint u = 5;\n#endif\n{NEST}\nputs("");\n#ifdef A\nt = u;\n#endif',
        f"t++;\n#ifdef A\nif (n < 0)\n#endif\n{NEST}\nt++;",
        f'if (n > 0) {NEST}\n#ifdef A\nelse t = 9;\n#endif\nputs("");',
        f"#ifdef A\nif (n < 0) {{\n#endif\nt++;\n#ifdef A\n}}\n#endif\n{NEST}",
        f't++;\n#ifdef A\nint u = 5;\n#else\n{NEST}\n#endif\nputs("");\n#ifdef A\nt = u;\n#endif',
    ],
)
def test_wrapping_holds_in_every_build(text, tmp_path):
    source = block(tmp_path, text)
    assert offered(only_region(source))
    for flags in ([], ["-DA"]):
        assert output(tmp_path, reprinted(source)[0], *flags) == output(tmp_path, source.text, *flags)


@pytest.mark.parametrize(
    "hint",
    [
        "#pragma GCC ivdep\n#pragma GCC unroll 4",
        "#pragma clang loop unroll(enable)",
        "#pragma unroll(whatever)",
        "#pragma omp simd safelen(4) reduction(+ : t)",
        "#ifdef __INTEL_COMPILER\n#pragma vector always\n#endif",
        '_Pragma("GCC ivdep")',
        "IVDEP",
        "PRAGMA(omp simd)",
    ],
)
def test_hints_are_part_of_the_passage(hint, tmp_path):
    top = '#define IVDEP _Pragma("GCC ivdep")\n#define PRAGMA(x) _Pragma(#x)'
    loop = f"{hint}\n{OUTER} t += i;"
    region = only_region(block(tmp_path, f"t++;\n{loop}", top=top))
    assert [text_of(region, passage) for passage in offered(region)] == [loop] and region.conditions == ()


@pytest.mark.parametrize(
    ("directive", "loops"),
    [
        ("#pragma omp parallel for private(j) schedule(dynamic)", [INNER]),
        ("#pragma omp parallel for private(j) schedule(static, 2)", [INNER]),
        ("#pragma omp parallel for private(j) lastprivate(i)", [INNER]),
        ("#ifndef A\n#pragma omp parallel for private(j)\n#endif", [INNER]),
        ("#pragma omp parallel for collapse(2)", []),
        ("#ifdef _OPENMP\n#pragma omp parallel for collapse(ID(2))\n#endif", []),
        ("#pragma omp simd reduction(+ : s)", [INNER]),
        ("#pragma omp simd private(j)", [INNER]),
        ("#pragma omp single", [NEST, INNER]),
        ("#pragma something new", [INNER]),
        ("PARALLEL", [INNER]),
        ("OMP(parallel for collapse(2))", []),
    ],
)
def test_other_directives_keep_their_statement(directive, loops, tmp_path):
    top = '#ifdef _OPENMP\n#define PARALLEL _Pragma("omp parallel for")\n#else\n#define PARALLEL\n#endif\n'
    top += "#define PRAGMA(x) _Pragma(#x)\n#define OMP(x) PRAGMA(omp x)"
    region = only_region(block(tmp_path, f"{directive}\n{NEST}", top=top))
    assert len(reasons(region)) == 1
    assert [text_of(region, passage) for passage in offered(region)] == loops
    assert all(passage.threaded for passage in offered(region))


def test_a_directive_that_is_switched_off_must_stay_off(tmp_path):
    region = only_region(block(tmp_path, f"#ifdef A\n#pragma omp parallel for private(j)\n#endif\n{NEST}"))
    assert not reasons(region) and region.conditions == ("!defined A",)


def test_a_directive_on_its_own_separates_passages(tmp_path):
    region = only_region(block(tmp_path, f"{{ {NEST}\n#pragma omp barrier\n{NEST}\n#pragma omp flush\n}}"))
    (run,) = region.passages[0].inner
    assert [bool(passage.fixed) for passage in run] == [False, True, False, True] and len(reasons(region)) == 2


@pytest.mark.parametrize(
    ("clause", "fixed"), [("schedule(dynamic)", False), ("collapse(2)", True), ("ordered(2)", True)]
)
def test_a_directive_around_the_region(clause, fixed, tmp_path):
    text = f"#ifdef A\n#pragma omp parallel for {clause}\n#endif\n{OUTER} {{\n#pragma loopwright loop=l\n{INNER} }}"
    (passage,) = only_region(read_text(tmp_path, PROGRAM % ("", text))).passages
    assert passage.threaded and bool(passage.fixed) == fixed


def test_a_directive_above_the_marker_is_in_the_region(tmp_path):
    text = f"#ifdef _OPENMP\n#pragma omp parallel for collapse(2)\n#endif\n#pragma loopwright loop=l\n{NEST}"
    source = read_text(tmp_path, PROGRAM % ("", text))
    span = only_region(source).span
    assert source.text[span.start : span.end] == text


@pytest.mark.parametrize(
    ("text", "condition"),
    [
        (f"#pragma acc parallel loop\n#pragma loopwright loop=l\n{NEST}", "!defined _OPENACC"),
        (f"#pragma acc kernels\n{{\n#pragma loopwright loop=l\n{NEST} }}", "!defined _OPENACC"),
        (f"#pragma loopwright loop=l\n#pragma omp target\n#pragma omp parallel for\n{NEST}", "!defined _OPENMP"),
    ],
)
def test_offloading_builds_get_the_original(text, condition, tmp_path):
    region = only_region(read_text(tmp_path, PROGRAM % ("", text)))
    assert region.conditions == (condition,) and offered(region)[0] == region.passages[0]


BODY = "{ owner[i] = WHO; for (j = 0; j < n; j++) { t += j; a[i][j] += i * j; } }"
SHARED = [
    f"#pragma omp parallel for default(none) shared(a, owner, n) private(j) \\\n reduction(+ : t)\n{OUTER} {BODY}",
    f"#ifdef _OPENMP\n#pragma omp parallel for private(j) reduction(+:t) schedule(static) if (n > 2)\n#endif\n"
    f"for (i = n; 0 <= i; i -= 3) {BODY}",
    f'_Pragma("omp parallel for private(i, j) reduction(+:t)") for (i = 0; i < 2; i = i + 1) {BODY}',
    f"#pragma omp parallel for private(j) reduction(+:t)\nfor (i = 5; i < 2; i++) {BODY}",
    f"#pragma omp parallel\n{{\n#pragma omp for private(j) nowait\n{NEST}\n#pragma omp for private(j)\n{NEST}\n"
    "#pragma omp single\nt = a[10][10];\n}",
    f"#pragma omp parallel\n#pragma omp for private(j)\n{NEST}",
    f"#pragma omp for private(j)\n{NEST}",
]


@pytest.mark.parametrize("text", SHARED)
def test_a_threads_share_is_an_ordinary_nest(text, tmp_path):
    source = block(tmp_path, text.replace("WHO", "1"))
    region = only_region(source)
    nests = [passage for passage in offered(region) if len(list(find(passage.code, While))) == 2]
    assert nests and all(passage.threaded for passage in nests) and region.conditions == ()
    assert source.text.split("\n")[nests[-1].span.line - 1][nests[-1].span.column - 1 :].startswith("for (i")

    asking = block(tmp_path, text.replace("WHO", "omp_get_thread_num()"))
    region = only_region(asking)
    split = asking.text[: region.span.start] + region.text + asking.text[region.span.end :]
    for flags in (["-fopenmp"], ["-Wno-unknown-pragmas"]):
        strict = ["-std=c89", "-pedantic", "-Wall", "-Werror", *flags]
        assert output(tmp_path, split, *strict) == output(tmp_path, asking.text, *flags)
        assert output(tmp_path, reprinted(source)[0], *flags) == output(tmp_path, source.text, *flags)


@pytest.mark.parametrize(
    "text",
    [
        f"#pragma omp for reduction(+ : t)\n{NEST}",
        f"#pragma omp parallel for\n{OUTER} t = i;",
        f"#pragma omp parallel for\n{OUTER} {{ int *p = &i; {INNER} }}",
        f"#pragma omp parallel for ordered\n{OUTER} {{\n#pragma omp ordered\n{INNER} }}",
    ],
)
def test_other_shared_loops_keep_their_text(text, tmp_path):
    assert text in only_region(block(tmp_path, text)).text
