import subprocess

import pytest
from support.programs import need
from support.stores import store_variant

from loopwright.deploy import Edit, Form, Language, apply, fingerprint, splice
from loopwright.deploy.applying import headers
from loopwright.deploy.facts import changes
from loopwright.deploy.fortran.modules import compilation_order
from loopwright.deploy.fortran.statements import statements
from loopwright.deploy.holdings import held_in

REGION = """    !$loopwright loop=kernel
    do 10 i = 1, min(n, steps)
      a(i) = a(i) * half(p%weight) + twice(grid(i)) + SCALE + guess + shared(i) + k + outer + real(i, sp) + alias
10  continue"""

FILES = {
    "main.F90": f"""! A program.
#define SCALE 2
#define UNUSED 1
module work
  use kinds
  use items, only: item, twice, k => far
  implicit real(dp) (g)
  integer, parameter :: steps = 100, sp = 4
  real(dp) :: grid(0:steps), outer, unrelated
  real :: i
contains
  subroutine other(n)
    integer :: n
    n = 1
  end subroutine
  subroutine kernel(a, n, p)
    integer :: i, n, spare
    real(dp), intent(inout) :: a(n)
    type(item) :: p
    include 'blocks.inc'
    half(x) = x / 2
    block
      character :: a
    end block
    grid(n) = 0
    associate (alias => p%weight)
    ! before
{REGION}
    ! after
    end associate
    print *, 'it''s; done!'
  end subroutine
end module
""",
    "blocks.inc": "real(dp) shared\ncommon /data/ shared(100), more\n",
    "kinds.f": "      MODULE KIN\n     &DS\nC     Precision\n      INTEGER DP\n      PARAMETER (DP = 8)\n      END\n",
    "lib/items.f90": """module items
  use kinds
  integer, parameter :: far = 3
  type item
    real(dp) :: weight
  end type
contains
  pure function twice(x) result(y)
    real(dp), intent(in) :: x
    y = 2 * x
  end function
  subroutine idle
    print *, 1
  end
end module
""",
}


def causes(folder, old, new):
    def taken(files):
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        text = files["main.F90"]
        start, end = text.index("    !$loopwright"), text.index("\n    ! after")
        return fingerprint(
            folder / "main.F90", text, start, end, [folder / "lib"], ["steps", "K", "dp", "sp"], "lw_n = size(a)"
        )

    assert sum(text.count(old) for text in FILES.values()) == 1
    return "; ".join(changes(taken(FILES), taken({name: text.replace(old, new) for name, text in FILES.items()})))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("+ guess", "- guess", "the region changed"),
        ("kernel(a, n, p)", "kernel(a, n, p, outer)", "header"),
        ("integer :: i, n,", "integer(8) :: i, n,", "`i` changed"),
        (":: a(n)", ":: a(0:n)", "`a` changed"),
        ("grid(0:steps)", "grid(steps)", "`grid` changed"),
        ("real(dp) (g)", "integer (g)", "an implicit rule changed"),
        ("type(item) :: p", "type(item) :: p\nimplicit integer (x)", "an implicit rule changed"),
        ("(DP = 8)", "(DP = 4)", "`dp` changed"),
        ("sp = 4", "sp = 8", "`sp` changed"),
        ("integer, parameter :: far", "real, parameter :: far", "`k` changed"),
        ("integer, parameter :: far", "integer :: far", "`k` changed"),
        ("k => far", "k => near", "`k` changed"),
        ("real(dp) :: weight", "real(dp), pointer :: weight", "`item` changed"),
        ("x / 2", "x / 3", "`half` changed"),
        ("2 * x", "3 * x", "`twice` changed"),
        ("real(dp) shared", "real shared", "`shared` changed"),
        ("SCALE 2", "SCALE 3", "`SCALE` changed"),
        ("#define UNUSED 1", "#define outer inner", "`outer` changed"),
        (", spare", ", spare, outer", "`outer` changed"),
        (", spare", ", spare, min(3, 3)", "`min` was added"),
        (", spare", ", spare, size", "`size` was added"),
        (", spare", ", spare\nequivalence (spare, i)", "`i` changed"),
        (", spare", ", spare\ntarget a", "`a` changed"),
        ("real :: i\n", "real :: i\ninterface assignment(=)\nmodule procedure other\nend interface\n", "`other` was"),
        ("real :: i\n", "real :: i\n!$omp threadprivate(outer)\n", "`outer` changed"),
        ("real :: i\n", "real :: i, guess\n", "`guess` was added"),
        ("      INTEGER DP", "      INTEGER DP, GUESS", "`guess` was added"),
        ("subroutine other(n)", "integer function min(n)", "`min` was added"),
        ("kernel(a, n, p)", "kernel(a, n, p)\nuse mpi", "a module with no source was added"),
        ("alias => p%weight", "alias => a(1)", "`alias` changed"),
        ("! before", "!$omp parallel do", "a directive before the region was added"),
        ("! before", "do concurrent (j = 1:2)", "a construct around the region was added"),
        ("! before", "if (n > 3) go to 10", "a jump into the region was added"),
        ("! before", "do 10 j = 1, 2", "a jump into the region was added"),
        ("! before", "#ifdef FAST", "the region changed"),
    ],
)
def test_what_makes_a_variant_stale(tmp_path, old, new, cause):
    assert cause in causes(tmp_path, old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("! A program.", "! Another\n\n! program."),
        ("do 10 i = 1, min(n, steps)", "DO 10 I=1, MI&  ! why\n\n  &N(N, &\n STEPS)"),
        ("steps = 100", "steps = 2 * 64"),
        ("far = 3", "far = -4"),
        ("UNUSED 1", "UNUSED 2"),
        (", spare", ", spare(3), extra"),
        ("outer, unrelated", "outer"),
        ("real :: i\n", "complex :: i\n"),
        ("character :: a", "logical :: a"),
        ("    n = 1", "    n = 2; a = 3"),
        ("grid(n) = 0", "grid(n) = 1"),
        ("print *, 1", "print *, 2"),
        ("shared(100), more", "shared(100), more, most"),
        ("C     Precision", "* Kinds"),
        ("      INTEGER DP", "      integer d p".ljust(72) + "KND00010"),
        ("! before", "do concurrent (j = 1:2)\nend do\ndo 20 j = 1, 2\n20 continue"),
    ],
)
def test_what_does_not(tmp_path, old, new):
    assert causes(tmp_path, old, new) == ""


@pytest.mark.parametrize(
    ("text", "fixed", "expected"),
    [
        ("A = 'x ! &\n  &Y' // \"it's\"; B = 1 ! c", False, [" a='x ! Y'//\"it's\"", " b=1"]),
        ("010 x = &\r\n! c\r\n  2\r\n!$ y = 1\r\n!$OMP  Barrier", False, ["10 x=2", " y=1", " !$ompbarrier"]),
        ("c x\n  10  A = B\n     !+ C\n     0D = 1\n\tE = 1\n\t1+ 2\n", True, ["10 a=b+c", " d=1", " e=1+2"]),
        ("C$OMP DO\nC$    N = 1\n#define A \\\n 1\n", True, [" !$ompdo", " n=1", " #define A 1"]),
    ],
)
def test_statements(text, fixed, expected):
    assert [each.spelling for each in statements(text, Form(fixed))] == expected


LOOP = "      DO 10 I = 1, N\r\n   10 K = K + I"
LEGACY = f"C     Sums.\r\n      PARAMETER (N = 4)\r\n      K = 0\r\n{LOOP}\r\n      PRINT *, K\r\n      END\r\n"
HELPER = "      module lw_m\n      integer :: lw_one = 1\n      end module"
CODE = "      block\n      use lw_m\n      k = k + n * (n + lw_one) / 2\n      end block"


def printed(path):
    subprocess.run([need("gfortran"), path.name, "-o", "program"], cwd=path.parent, check=True)
    return subprocess.run([path.parent / "program"], capture_output=True, text=True, check=True).stdout.split()


def test_a_fixed_form_variant_follows_its_region_and_keeps_the_line_ends(tmp_path):
    path, store = tmp_path / "sum.f", tmp_path / ".loopwright"
    path.write_bytes(LEGACY.encode())
    store_variant(store, path, LOOP, CODE, helpers=[HELPER], symbols=["n"])
    edited = LEGACY.replace("N = 4", "N = 100").replace("K = K + I", "k = k\r\n     &  + i").replace("K = 0", "K = 1")
    path.write_bytes(edited.encode())
    applied = apply(path, store)
    assert len(applied.used) == 1
    assert applied.text.count("\n") == applied.text.count("\r\n") and "DO 10" not in applied.text
    (tmp_path / "out.f").write_bytes(applied.text.encode())
    assert printed(tmp_path / "out.f") == ["5051"]

    path.write_bytes(edited.replace("C     Sums.", "      IMPLICIT REAL (K)").encode())
    assert "an implicit rule was added" in apply(path, store).notes[0]


def test_a_region_that_now_shares_a_line_is_not_replaced(tmp_path):
    path, store, loop = tmp_path / "a.f90", tmp_path / ".loopwright", "do i = 1, 3\nend do"
    path.write_text(f"include 'a.inc'\n{loop}\nend\n")
    (tmp_path / "a.inc").write_text("integer i\n")
    store_variant(store, path, loop, "i = 4")
    assert apply(path, store).used
    assert headers(path, held_in(store, path)) == {str(tmp_path / "a.inc")}
    path.write_text(f"include 'a.inc'\n{loop}; print *, i\nend\n")
    assert not apply(path, store).used


def test_line_numbers_are_kept_for_the_preprocessor(tmp_path):
    text = "k = 0\nk = 1\nprint *, 'a' // 'b', __LINE__\nend\n"
    (tmp_path / "a.F90").write_text(splice(text, [Edit(6, 11, "k = 1\nk = 2")], [HELPER], language=Language.FORTRAN))
    assert printed(tmp_path / "a.F90") == ["ab", "3"]
    assert "#line" not in splice("! __LINE__\nend\n", [], [HELPER], language=Language.FORTRAN)


def test_files_are_ordered_by_their_modules(tmp_path):
    texts = {
        "main.f90": "include 'uses.inc'\nend",
        "impl.f90": "submodule (b) c\nend submodule",
        "b.f90": "module b\nuse, non_intrinsic :: a, only: x\nuse mpi\nend",
        "a.f90": "module a\nend module a",
    }
    for name, text in {**texts, "uses.inc": "use b"}.items():
        (tmp_path / name).write_text(text)
    order = compilation_order({str(tmp_path / name): Form(False) for name in texts}, [])
    assert order == [str(tmp_path / name) for name in ("a.f90", "b.f90", "main.f90", "impl.f90")]
