"""Building and probing C++ and Fortran, with the probes written by hand."""

import subprocess
from pathlib import Path

import pytest
from support.programs import need

from loopwright.measure.baseline import Version, run_original
from loopwright.measure.build import LOOSE_FLAGS
from loopwright.measure.outcome import Cause
from loopwright.measure.probe import Orders
from loopwright.measure.program import open_program
from loopwright.measure.run import Limits
from loopwright.measure.sources import Mode
from loopwright.measure.strict import StrictCheck
from loopwright.measure.toolchain import find_toolchain
from loopwright.measure.workload import Workload

KERNEL = """module work
use kinds
contains
pure subroutine kernel(y, x)
real(dp), intent(inout) :: y(n)
real(dp), intent(in) :: x(n)
real(dp) :: t(n)
integer :: i, step
do step = 1, 2
BEGIN
do i = 1, n
BODY
end do
END
end do
end subroutine
pure integer(8) function address(x)
use iso_c_binding
real(dp), intent(in), target :: x
address = transfer(c_loc(x), address)
end function
end module
"""
BEGIN = """block
use loopwright_probe
if (loopwright_watching(0_4) /= 0) call loopwright_watch(0_4, address(y(1)), 8_8 * n, 8_4)
call loopwright_begin(0_4)"""
END = "call loopwright_end(0_4, 1_4, 200.0_8)\nend block"
FUSIBLE = "y(i) = y(i) + x(i) * x(i)"
FILES = {
    "main.f90": "use work\nreal(dp) :: x(n), y(n) = 0\nx = [(1.0_dp / (i + 3), i = 1, n)]\n"
    "do i = 1, 4\ncall kernel(y, x)\nend do\nprint '(f8.4)', y(1)\nend\n",
    "src/work.f90": KERNEL.replace("BEGIN", "").replace("END", "").replace("BODY", FUSIBLE),
    "src/kinds.f": "      MODULE KINDS\n      INCLUDE 'size.inc'\n      INCLUDE 'dp.inc'\n      END\n",
    "src/size.inc": "      INTEGER, PARAMETER :: N = 100\n",
    "inc/dp.inc": "      INTEGER, PARAMETER :: DP = 8\n",
    "kinds.mod": "left by another compiler",
    "src/work.mod": "left by another compiler",
}
SOURCES = ("main.f90", "src/work.f90", "src/kinds.f")
MAKEFILE = """app: kinds.o work.o main.o
\t$(FC) -o app $^
%.o: src/%.f
\t$(FC) $(FFLAGS) -Iinc -c $<
work.o: src/work.f90 kinds.o
\t$(FC) $(FFLAGS) -c $<
main.o: main.f90 work.o
\t$(FC) $(FFLAGS) -c $<
"""


def lay_out(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def version(body):
    return Version({"src/work.f90": KERNEL.replace("BEGIN", BEGIN).replace("END", END).replace("BODY", body)}, dict)


def check_probes_and_strictness(program):
    original = version(FUSIBLE)
    baseline = run_original(program, original.probed, [0])
    assert (baseline.run.output, baseline.run.counts[0].calls, baseline.run.counts[0].flops) == ("0.5000", 8, 1600)
    images = baseline.run.images[0]
    assert sorted(images.calls) == [1, 2, 4, 8]
    assert all(images.evidence(call) for call in images.calls)
    check = StrictCheck(program, baseline, original, [0], serial=False, blank=None)
    assert check(version("t(i) = (x(i) * x(i))\ny(i) = t(i) + y(i)"), 3) is None
    assert check(version("y(i) = (y(i) + 1) + x(i) * x(i) - 1"), 3).cause is Cause.WRONG_ANSWER
    with program.run(program.build(original.probed, Mode.TIME_ONLY), {0: Orders(1 << 20)}, Limits()) as run:
        assert (run.counts[0].calls, run.images[0].calls) == (8, {})


@pytest.mark.parametrize("compiler", ["gfortran", "flang"])
def test_fortran_is_built_in_module_order_and_probed_in_a_pure_procedure(compiler, home):
    lay_out(FILES)
    before = {path: path.stat().st_mtime_ns for path in home.rglob("*")}
    toolchain = find_toolchain(need(compiler), ["-O3", "-march=native", "-ffast-math", "-Iinc"], files=SOURCES)
    with open_program(Workload(SOURCES), toolchain) as program:
        check_probes_and_strictness(program)
        assert program.build(version(FUSIBLE).probed, Mode.EXACT).detail == LOOSE_FLAGS
    assert before == {path: path.stat().st_mtime_ns for path in home.rglob("*")}


@pytest.mark.parametrize("compiler", ["gfortran", "flang"])
def test_a_makefile_gets_the_probe_and_strict_flags(compiler):
    need("make")
    lay_out({name: text for name, text in FILES.items() if not name.endswith(".mod")} | {"Makefile": MAKEFILE})
    build = f"make -j2 FC={need(compiler)} FFLAGS='-O3 -march=native -ffast-math'"
    toolchain = find_toolchain(need("gfortran"), [], files=SOURCES)
    with open_program(Workload(("src/work.f90",), build=build, run="./app"), toolchain) as program:
        check_probes_and_strictness(program)
        assert LOOSE_FLAGS in program.build(version(FUSIBLE).probed, Mode.EXACT).detail


HEADER = "#pragma once\ntemplate <class T> void bump(T &y) { BODY }\n"
PROBED = (
    "if (loopwright_watching(0)) loopwright_watch(0, &y, 8, 8); loopwright_begin(0); y += 2; loopwright_end(0, 1, 1);"
)


@pytest.mark.parametrize("compiler", ["gfortran", "flang"])
def test_a_header_is_replaced_in_a_program_of_three_languages(compiler, home):
    need("g++" if compiler == "gfortran" else "clang")
    files = {
        "main.f90": "interface\nsubroutine go() bind(c)\nend\nend interface\ncall go()\nend\n",
        "src/a.cpp": '#include <iostream>\n#include "../inc/bump.hpp"\n'
        'extern "C" void a(double *y) { bump(*y); std::cout << *y << std::endl; }\n',
        "src/b.cc": '#include <bump.hpp>\nextern "C" void b(double *y) { bump(*y); }\n',
        "go.c": "void a(double *), b(double *);\nvoid go(void) { double new = 0; b(&new); a(&new); }\n",
        "inc/bump.hpp": HEADER.replace("BODY", "y += 1;"),
    }
    lay_out(files)
    flags = ["-O2", "-std=c++20", "-std=c99", f"-I{home}/inc"]
    with open_program(Workload(tuple(files)), find_toolchain(need(compiler), flags, files=list(files))) as program:
        run = run_original(program, {"inc/bump.hpp": HEADER.replace("BODY", PROBED)}, [0]).run
        assert (run.output, run.counts[0].calls, sorted(run.images[0].calls)) == ("4", 2, [1, 2])
    assert {str(path): path.read_text() for path in Path().rglob("*") if path.is_file()} == files


@pytest.mark.parametrize("compiler", ["gfortran", "flang"])
def test_the_compiler_takes_its_hints(compiler):
    toolchain = find_toolchain(need(compiler), ["-O2"], files=["a.f90"])
    assert {name for name, _ in toolchain.target.hints} >= {"vector", "ivdep", "unroll"}
    hints = "\n".join(line.format(4) for _, line in toolchain.target.hints)
    Path("a.f90").write_text(f"subroutine s(a)\nreal a(64)\n{hints}\ndo i = 1, 64\na(i) = i\nend do\nend\n")
    done = subprocess.run([*toolchain.command, "-O2", "-c", "a.f90"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
