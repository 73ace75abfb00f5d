"""Forms, markers, modules, and what is refused."""

import pytest
from support.fortran import output, reasons, rewritten, tripped, write
from support.programs import need

from loopwright import LoopwrightError
from loopwright.source import read
from loopwright.source.fortran.directives import Directive
from loopwright.source.fortran.lines import Statement

LOOP = "do i = 1, 9\n  a(i) = {}\nend do\n"


def reason_of_loop(path, *flags):
    return "".join(reasons(path, *flags).values())


def unit(body, declarations=""):
    return f"subroutine s(a, b)\n{declarations}\nreal :: a(9), b(9)\n{body}\nend subroutine\n"


def source(tmp_path, text, name="main.f90", *flags):
    return read(write(tmp_path, text, name), flags, "gfortran")


@pytest.mark.parametrize(
    ("declarations", "body", "reason"),
    [
        ("", LOOP.format("f(b(i))"), "'f' is neither a function with a visible body"),
        ("external sqrt", LOOP.format("sqrt(b(i))"), "the body of 'sqrt' is not visible"),
        ("", LOOP.format("sum(b)"), "the compiler chooses the order"),
        ("real, volatile :: v", LOOP.format("v"), "'v' is volatile"),
        ("use absent\ninteger :: i", LOOP.format("v"), "'v' may come from the module absent"),
        ("use absent, only: v", LOOP.format("b(i)"), ""),
        ("use mpi", LOOP.format("sqrt(b(i))"), ""),
        ("use mpi", LOOP.format("mpi_sum"), "'mpi_sum' may come from the module mpi"),
        ("include 'mpif.h'", LOOP.format("b(i)"), ""),
        ("include 'absent.inc'", LOOP.format("b(i)"), "this included file is not found"),
        ("real(16) :: q", LOOP.format("q"), "real of kind 16"),
        ("", LOOP.format("b(i) * -2"), "not a standard Fortran expression"),
        ("", LOOP.format(" + &\n".join(["b(i)"] * 400)), "too long or too deeply nested"),
        ("", LOOP.format("1\n  print *, i"), "input and output"),
        ("", LOOP.format("1\n  !$ a(i) = 2"), "only a build with OpenMP"),
        ("", LOOP.format("1\n5 a(i) = a(i) * 2\n  if (a(i) < 9) goto 5"), "leads backwards"),
        ("", "b = 0; " + LOOP.format("1"), "shares a line"),
        ("", "if (b(1) > 0) goto 5\nb = 1\n5 " + LOOP.format("1"), "a jump from outside"),
        ("", "!$omp do schedule(dynamic)\n" + LOOP.format("1"), "'!$omp do' stays"),
        ("", "!$omp simd reduction(+:t)\n" + LOOP.format("1\n t = t + b(i)"), "'!$omp simd' stays"),
        ("", "!$omp simd reduction(+:k)\n" + LOOP.format("1\n k = k + b(i)"), ""),
        ("", "!$acc kernels\n" + LOOP.format("1") + "!$acc end kernels", "to a device"),
        ("", LOOP.format("f(b(i))") + "contains\nfunction f(x)\nb(1) = x\nf = x\nend function", "changes its"),
        ("", LOOP.format("f(i)") + "contains\nrecursive function f(k) result(r)\nr = f(k)\nend function", "recursive"),
        (
            "",
            LOOP.format("f(i)") + "contains\nfunction f(k)\nreal c(9)\ndata (c(l), l=1, 9) /9*1/\nf = c(k)\nend",
            "saved",
        ),
        (
            "",
            "forall (i = 2:9) a(i) = f(i)\ncontains\npure function f(k)\nvalue k\nf = a(k - 1)\nend",
            "a function reads",
        ),
        ("complex :: z", LOOP.format("merge(1, 2, z < b(i))"), "a defined operator"),
        ("", LOOP.format("b(i)**i"), "this integer exponent changes"),
        ("", LOOP.format("b(i)**k + (-1.0)**i"), ""),
        ("", "do concurrent (i = 2:9, a(i - 1) > 0)\n a(i) = 0\nend do", "the mask of another"),
        ("", "do concurrent (i = 2:9, a(i) > b(i - 1))\n a(i) = 0\nend do", ""),
        ("", LOOP.format("1\n associate (c => b(:8))\n b(2:) = c\n end associate"), "under an associate name"),
        ("", "kind = 1\n" + LOOP.format("1"), "the intrinsic 'kind'"),
        ("", "t = real(1, kind=4)\n" + LOOP.format("1"), ""),
    ],
    ids=lambda value: value[:24],
)
def test_reasons(tmp_path, declarations, body, reason):
    found = reason_of_loop(write(tmp_path, unit(body, declarations)))
    assert reason in found
    assert bool(found) == bool(reason)


def test_a_module_hides_an_intrinsic(tmp_path):
    text = "module m\ninteger :: present\nend module\n" + unit(LOOP.format("b(i)"), "use m\noptional b")
    assert "the intrinsic 'present'" in reason_of_loop(write(tmp_path, text))


@pytest.mark.parametrize("hiding", ["real :: sqrt(2)", "sqrt = 2", "sqrt(x) = x"])
def test_a_caller_hides_an_intrinsic_of_an_inlined_function(tmp_path, hiding):
    function = "function f(x)\nf = sqrt(x)\nend function\n"
    text = "module m\ncontains\n" + function + unit(f"{hiding}\n" + LOOP.format("f(b(i))")) + "end module\n"
    assert "the intrinsic 'sqrt'" in reason_of_loop(write(tmp_path, text))


def test_a_submodule_sees_the_private_names_of_its_module(tmp_path):
    text = """\
        module m
          integer, parameter, private :: x = 3
          interface
            module subroutine s(a)
              real :: a(:)
            end subroutine
          end interface
        end module
        submodule (m) body
        contains
          module subroutine s(a)
            real :: a(:)
            do i = 1, size(a)
              a(i) = i / x
            end do
          end subroutine
        end submodule
        use m
        real :: a(8)
        call s(a)
        print *, a
        end
    """
    path = write(tmp_path, text)
    assert output(tripped(rewritten(path))) == output(path)


def test_markers_and_hints(tmp_path):
    text = (
        "!> @brief loopwright tunes this\n!$loopwright block=whole distinct(A, b)\n"
        + unit(LOOP.format("b(i)"))
        + "!$loopwright endblock\n"
        + unit("! @ICE loop=second short(ii)\n" + LOOP.format("1") + "!$loopwrite loop=third\n" + LOOP.format("2"))
    )
    found = source(tmp_path, text)
    assert [(region.name, region.is_block, region.distinct) for region in found.regions] == [
        ("whole", True, (frozenset("ab"),)),
        ("second", False, ()),
    ]
    assert "did you mean '!$loopwright loop=third'?" in found.notes[0]
    assert "did you mean 'short(i)'?" in found.notes[1]


def test_a_block_that_encloses_procedures(tmp_path):
    procedures = unit(LOOP.format("b(i) + i")) + unit(LOOP.format("a(i) * b(i)")).replace(" s(", " t(")
    main = "real :: a(9), b(9) = 3\ncall s(a, b)\ncall t(a, b)\nprint *, a\nend\n"
    path = write(tmp_path, f"!@Locus block=both\n{procedures}!@Locus endblock\n{main}")
    assert output(tripped(rewritten(path))) == output(path)


def test_markers_that_cut_a_construct(tmp_path):
    text = unit("!$loopwright block=cut\n" + LOOP.format("1\n!$loopwright endblock"))
    assert "do not enclose whole statements" in reasons(write(tmp_path, text))["cut"]


def test_modules_in_other_files(tmp_path):
    kinds = write(tmp_path, "module kinds\ninteger, parameter :: wp = kind(1d0)\nend module\n", "lib/precision.f90")
    text = "module functions\nuse kinds\nprivate\nreal(wp), public :: u(9) = 1\nreal(wp) :: i\nend module\n"
    fields = write(tmp_path, text, "fields.f90")
    path = write(tmp_path, "use functions, a => u\n" + LOOP.format("a(i) / 3 + i / 2") + "print *, a\nend\n")
    assert "may come from the module kinds" in reason_of_loop(path)
    folder = f"-I{kinds.parent}"
    assert set(read(path, [folder], "gfortran").inputs) == {str(path), str(fields), str(kinds)}
    assert output(tripped(rewritten(path, folder)), kinds, fields) == output(path, kinds, fields)


@pytest.mark.parametrize(
    ("name", "flags"), [("main.f", ["-ffixed-line-length-132"]), ("main.for", ["-ffree-form"]), ("main.f", [])]
)
def test_flags_decide_the_form(tmp_path, name, flags):
    lines = ["real a(9)", "do i = 1, 9", f"{'a(i) = i':66}+ 100", "end do", "print *, a", "end"]
    path = tmp_path / name
    path.write_bytes(b"\xef\xbb\xbf" + "".join(f"      {line}\r\n" for line in lines).encode())
    assert output(tripped(rewritten(path, *flags)), *flags) == output(path, *flags)


@pytest.mark.parametrize("compiler", ["gfortran", "flang"])
def test_the_compiler_preprocesses(tmp_path, compiler):
    body = LOOP.format("SCALE * b(i)\n#ifdef __flang__\n  call other\n#endif")
    (region,) = read(write(tmp_path, unit(body), "main.F90"), ["-DSCALE=3"], need(compiler)).regions
    assert ("'other'" in repr(region.passages)) == (compiler == "flang")
    test = "defined __flang__" if compiler == "flang" else "!defined __flang__"
    assert region.conditions == ("defined SCALE && SCALE == 3 && ~SCALE == ~3", test)


def test_a_macro_that_cannot_be_tested(tmp_path):
    path = write(tmp_path, unit(LOOP.format("SCALE * b(i)")))
    assert "the macro SCALE can be set from outside" in reason_of_loop(path, "-cpp", "-DSCALE=0.5")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (unit("do i = 1, 9\n"), "matches nothing that is open"),
        ("subroutine s\ndo i = 1, 9\n", "has no end"),
        (unit("do i = 1, 9\n" * 60 + "end do\n" * 60), "nested more than 50 deep"),
        (unit("#ifdef A\n#endif"), "not preprocessed"),
        (unit("").encode("utf-16").decode("latin-1"), "zero bytes"),
    ],
    ids=["unclosed", "cut", "deep", "cpp", "utf-16"],
)
def test_files_that_are_not_read(tmp_path, text, message):
    with pytest.raises(LoopwrightError, match=message):
        source(tmp_path, text)


@pytest.mark.parametrize(
    ("directive", "is_bound"),
    [
        ("!$acc parallel loop gang vector collapse(2)", True),
        ("!$acc parallel loop tile(8, 8)", True),
        ("!$omp taskloop nogroup collapse(2)", True),
        ("!$omp do ordered(2)", True),
        ("!$omp do ordered private(tile)", False),
        ("!$acc parallel loop gang tile(8)", False),
    ],
)
def test_a_directive_keeps_the_inner_loops_that_it_counts(tmp_path, directive, is_bound):
    body = f"{directive}\ndo j = 1, 9\n!$loopwright loop=inner\n{LOOP.format('j')}end do"
    reason = reason_of_loop(write(tmp_path, unit(body), "main.F90"))
    assert ("this belongs to" in reason) == is_bound


def test_a_clause_without_parentheses_does_not_hide_the_next():
    directive = Directive(Statement("directive", "$omp taskloop nogroup untied LastPrivate(x) nowait", None, None))
    assert directive.clauses == [("nogroup", ""), ("untied", ""), ("lastprivate", "x"), ("nowait", "")]


@pytest.mark.parametrize(
    ("flag", "reason", "undone_by"),
    [("-std=f2003", "need Fortran 2008", "-std=legacy"), ("-fno-automatic", "would share", "-fautomatic")],
)
def test_flags_under_which_no_variant_can_be_built_are_refused(tmp_path, flag, reason, undone_by):
    with pytest.raises(LoopwrightError, match=reason):
        source(tmp_path, unit(LOOP.format("b(i)")), "main.f90", flag)
    assert source(tmp_path, unit(LOOP.format("b(i)")), "main.f90", flag, undone_by).regions
