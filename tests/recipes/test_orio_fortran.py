"""Annotated Fortran: loops in C's notation give the answer of the Fortran that they stand for."""

import subprocess

import pytest
from support.project import Project
from support.verdicts import every_race_is

from loopwright import tuning
from loopwright.ir.errors import LoopwrightError
from loopwright.tuning.results import Status

# The margin lets it pass for either source form.
PROGRAM = """\
      subroutine kernel(n, scale, a, c)
      implicit none
      integer n, i, j
      double precision scale, a(0:63, 0:63), c(0:63, 0:63)
{}
      end subroutine
      program main
      double precision a(4096), c(4096)
      character(8) word
      call get_command_argument(1, word)
      read (word, *) n
      a = [(mod(k, 13) / 7d0, k = 1, 4096)]
      c = 1
      call kernel(n, 0.3d0, a, c)
      print '(z16)', c
      end program
"""
SPEC = """\
/*@ begin PerfTuning (
  def build { arg build_command = 'gfortran -O1'; }
  def performance_params { param U[] = [2, 3]; }   # it's a comment
  def input_params { param n[] = [40]; }
  def input_vars {
    decl dynamic double a[n][n] = random; decl static double c[n][n] = 0; decl double scale = random;
  }
  def search { arg total_runs = 1; }
) @*/
"""
LOOPS = "for (j = 0; j <= n-1; j++)\n  for (i = 0; i < n; i++) c[i][j] += scale * a[j][i];\n"
PLAIN = "do j = 0, n - 1\ndo i = 0, n - 1\nc(i, j) = c(i, j) + scale * a(j, i)\nend do\nend do"
TUNED = f"{SPEC}/*@ begin Loop (\ntransform UnrollJam(ufactor=U)\n{LOOPS}) @*/\n/*@ end @*/\n/*@ end @*/\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path)
    monkeypatch.chdir(project.folder)
    return project


def annotated(body):
    return PROGRAM.format(f"/*@ begin Loop (\n{body}) @*/\n      stop 'replaced'\n/*@ end @*/")


def answers(project, text, name):
    project.write(text, name)
    subprocess.run(["gfortran", "-O1", "-ffp-contract=off", "-fcheck=bounds", name, "-o", "answer"], check=True)
    return [subprocess.run(["./answer", n], check=True, capture_output=True).stdout for n in ("1", "37", "64")]


def agrees(project, text, plain, suffix=".F90"):
    return answers(project, text, f"new{suffix}") == answers(project, PROGRAM.format(plain), "plain.f90")


@pytest.mark.parametrize("suffix", [".F90", ".f90", ".F"])
def test_transforms_keep_to_their_statements_in_either_form(project, suffix):
    body = """transform Tile(tsize=8, tindex='jj')
    for (j = 0; j < n; j++) { for (i = 0; i < n; ++i) a[i][j] = i; transform Unroll(ufactor=3) for (i = 0; i < n; i++)
      c[i][j] = c[i][j] + scale * a[i][j] + scale * a[i][j] * a[i][j] + scale * a[i][j] * a[i][j] * a[i][j]; }"""
    plain = """do j = 0, n - 1; do i = 0, n - 1; a(i,j) = i; end do; do i = 0, n - 1
      c(i,j) = c(i,j) + scale*a(i,j) + scale*a(i,j)*a(i,j) + scale*a(i,j)*a(i,j)*a(i,j); end do; end do"""
    project.write(annotated(body), f"main{suffix}")
    done = tuning.transform(f"main{suffix}")
    assert done.regions[0].recipe == "unroll(i2=3), strip_mine(j=8)"
    assert agrees(project, done.text, plain, suffix)


def test_each_part_of_the_notation_has_its_meaning(project):
    body = """transform Unroll(ufactor=2)
    for (j = n - 1; j > 0; j -= 2)  // backwards
      for (i = 1; i <= n - 1; i = i + 3) {  # a comment
        if (i % 2 == 0 && !(j != 4) || 2 * i % 5 >= 3) c[i][j] -= a[i][j] - -scale * (double) i / 2;
        else if (i < j) c(i, j) /= 0.1 + max(a[j][i], 1d0, scale);
        else { c[i][j]++; ; }
      }"""
    plain = """do j = n - 1, 1, -2; do i = 1, n - 1, 3
        if ((mod(i, 2) == 0 .and. j == 4) .or. mod(2 * i, 5) >= 3) then
          c(i,j) = c(i,j) - (a(i,j) + scale * dble(i) / 2)
        else if (i < j) then; c(i,j) = c(i,j) / (0.1 + max(a(j,i), 1d0, scale))
        else; c(i,j) = c(i,j) + 1; end if; end do; end do"""
    project.write(annotated(body), "main.F90")
    done = tuning.transform("main.F90")
    assert done.regions[0].recipe == "unroll(j=2)" and agrees(project, done.text, plain)


@pytest.mark.parametrize(("suffix", "sizes"), [(".f90", "N[] = [20, 40]"), (".F", "n[] = [40]")])
def test_a_procedure_is_tuned_and_gets_its_winner(project, monkeypatch, suffix, sizes):
    every_race_is(True, monkeypatch)
    project.write(PROGRAM.format(TUNED.replace("n[] = [40]", sizes).replace("[n]", "[40]")), name := f"main{suffix}")
    regions = tuning.tune(name).regions
    assert {(each.status, each.span.path) for each in regions} == {(Status.TUNED, name)}
    applied = tuning.apply(name, strict=True)
    assert ("specialize(n=0..20)" in applied.text) == (len(regions) == 2)
    assert "jam(j=2)" in applied.text and agrees(project, applied.text, PLAIN, suffix)


@pytest.mark.parametrize("start", ["! see src/*.f90\n", "\xef\xbb\xbf"])
def test_capitals_comments_and_a_byte_order_mark_make_no_difference(project, start):
    loops = LOOPS.replace("j", "J")
    project.write(
        start + annotated(f"transform Composite(tile=[('J', 4, 'JJ')], unrolljam=(['I'], [2]))\n{loops}"), "m.f90"
    )
    done = tuning.transform("m.f90")
    assert done.regions[0].recipe == "strip_mine(j=4), unroll(i=2)" and agrees(project, done.text, PLAIN, ".f90")


def test_two_variables_that_differ_in_case_are_refused(project):
    project.write(TUNED.replace("c[n][n]", "A[n][n]"), "main.F90")
    with pytest.raises(LoopwrightError, match="a is declared twice"):
        tuning.transform("main.F90")


def test_a_fragment_may_bring_its_declarations_start_and_skeleton(project):
    own = "def input_vars { arg decl_file = 'd.F90'; arg init_file = 'i.F90'; }"
    own += " def performance_test_code { arg skeleton_code_file = 's.F90'; }"
    project.write(TUNED.replace(SPEC[SPEC.index("def input_vars") : SPEC.index("def search")], own), "main.F90")
    project.write("integer i, j\ndouble precision scale, a(0:n, 0:n), c(0:n, 0:n)\n", "d.F90")
    project.write("scale = 2; a = 3; c = 1\n", "i.F90")
    project.write("!@ declarations @!\n!@ prologue @!\n  !@ tested code @!\nprint '(i0)', int(sum(c))\nend\n", "s.F90")
    done = tuning.transform("main.F90")
    assert done.regions[0].recipe == "jam(j=2)"
    assert answers(project, done.text, "new.F90")[0] == b"%d\n" % (41 * 41 + 6 * 40 * 40)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("i < n; i++", "i < n; i--", "main.F90:7.*no do loop"),
        ("i < n; i++", "j < n; i++", "main.F90:7.*no do loop"),
        ("i < n; i++", "i < n; i = j + 1", "main.F90:7.*no do loop"),
        ("scale *", "i ? 1 :", r"main.F90:7.*cannot be put into Fortran, at '\?'"),
        ("for (j", "int k; for (j", "main.F90:6.*no declarations"),
        ("Loop (", "Align (", "main.F90:5.*Align is for C"),
    ],
)
def test_what_fortran_cannot_say_is_refused_at_its_line(project, old, new, message):
    project.write(annotated(LOOPS).replace(old, new), "main.F90")
    with pytest.raises(LoopwrightError, match=message):
        tuning.transform("main.F90")


def test_a_fragment_that_nothing_declares_is_refused(project):
    project.write(f"/*@ begin Loop ({LOOPS}) @*/ /*@ end @*/", "main.F90")
    with pytest.raises(LoopwrightError, match="nothing declares these variables"):
        tuning.transform("main.F90")
