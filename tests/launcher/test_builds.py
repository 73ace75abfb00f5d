"""The launcher under Make, CMake, ccache and MPI's wrappers, and on Fortran."""

import json
import re

import pytest
from support.launching import FORTRAN_KERNEL, THREADED
from support.programs import need
from support.project import PRODUCT

MAKEFILE = """\
CFLAGS = -O2 -MMD
a.out: src/kernel.o main.o
\t$(CC) $^ -o $@
-include src/kernel.d
"""


def test_make_rebuilds_when_a_variant_comes_or_goes(build):
    build.write({"Makefile": MAKEFILE})
    make, stored = f"{need('make')} -j2 CC='loopwright cc gcc'", build.tuned(tags={"n": "1"})
    assert build.sum(make) == 103
    assert "up to date" in build.run(make)[0]
    newer = build.tuned(code="sum = 7;")
    assert build.sum(make) == 7
    newer.unlink(), stored.unlink(), stored.parent.rmdir()
    assert build.sum(make) == 3


def test_a_threaded_variant_gets_openmp_and_so_does_its_link(build):
    build.write({"Makefile": MAKEFILE})
    build.tuned(code=THREADED, on={"threads": 2})
    assert build.sum(f"{need('make')} CC='loopwright cc gcc'") == 100
    assert build.sum("make -B CC='loopwright cc --threads 1 gcc'") == 50


def test_ccache_hits_until_the_variant_changes(build):
    build.tuned()
    command = f"loopwright cc {need('ccache')} gcc -g -MMD -c src/kernel.c && gcc kernel.o main.c"
    assert build.sum(command) == 103
    dependencies = build.read("kernel.d")
    assert build.sum(f"rm kernel.[od] && {command}") == 103 and build.read("kernel.d") == dependencies
    assert sum(map(int, re.findall(r"_cache_hit\t(\d+)", build.run("ccache --print-stats")[0]))) == 1
    build.tuned(code="sum = 7;")
    assert build.sum(command) == 7


def test_ccache_before_the_launcher_gives_no_old_object(build):
    command = f"touch -d yesterday src/* && {need('ccache')} loopwright cc gcc -c src/kernel.c && gcc kernel.o main.c"
    assert build.sum(command) == 3
    build.tuned()
    assert build.sum(command) == 103


def test_an_mpi_wrapper_counts_as_its_compiler(build):
    build.tuned()
    assert build.sum(f"loopwright cc --strict {need('mpicc')} src/kernel.c main.c") == 103


@pytest.mark.parametrize(
    ("compiler", "file"),
    [*(("gfortran", f"src/sums.{suffix}") for suffix in ("f90", "F90", "f", "F")), ("flang", "src/sums.f")],
)
def test_fortran_keeps_its_stamp_and_its_names(build, compiler, file):
    build.tuned_fortran(file, f"{compiler} 1", helpers=["      module lw_helper\n      end module"])
    flags = "-std=f2008 -pedantic -flto -ffunction-sections -fdata-sections" if compiler == "gfortran" else ""
    fc = f"{need(compiler)} -O3 -g -Wl,--gc-sections {flags}"
    output, notes = build.run(f"loopwright cc --strict {fc} {file} main.f90 && ./a.out")
    assert "sum 103" in output and all(line.startswith("loopwright: ") for line in notes.splitlines())
    assert "scratch" not in build.read("a.out") or compiler == "flang"
    build.run("strip a.out")
    assert build.regions_in("a.out") == ["kernel"]


@pytest.mark.parametrize("file", ["src/sums.f90", "src/sums.F"])
def test_fortran_messages_keep_their_lines(build, file):
    later = "      subroutine later\n      integer :: idle\n      end subroutine\n"
    build.tuned_fortran(file, text=FORTRAN_KERNEL + later, helpers=["      module lw_helper\n      end module"])
    assert f"{file}:14:" in build.run(f"loopwright cc gfortran -Wall -c {file}")[1]
    assert build.regions_in("sums.o") == ["kernel"]


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_builds_c_and_fortran_modules_out_of_tree(build, generator):
    need("cmake"), need("ninja")
    project = """\
cmake_minimum_required(VERSION 3.20)
project(both C Fortran)
add_executable(c src/kernel.c main.c)
add_executable(f main.f90 src/sums.F90)
target_compile_definitions(f PRIVATE "BASE=(50 * 2)")
"""
    build.write({"CMakeLists.txt": project})
    build.tuned()
    build.tuned_fortran("src/sums.F90", code="      total = BASE + n * step")
    launchers = " ".join(f"'-DCMAKE_{each}_COMPILER_LAUNCHER=loopwright;cc;--strict'" for each in ("C", "Fortran"))
    build.run(f"cmake -G '{generator}' -B ../out {launchers} && cmake --build ../out -j2")
    assert build.sum("true", "../out/c") == build.sum("true", "../out/f") == 103
    assert "Building" not in build.run("cmake --build ../out")[0]
    build.tuned(code="sum = 7;")
    assert build.sum("cmake --build ../out", "../out/c") == 7


def test_the_command_that_tune_prints_builds_the_variant(build):
    build.write({"main.c": PRODUCT, "Makefile": "COMPILER = gcc -std=c99\napp: main.c\n\t$(COMPILER) -O1 $< -o $@\n"})
    run = "./app; echo cost $(grep -q 'loopwright: ' main.c && echo 1 || echo 4)"
    tune = f'''loopwright tune main.c --trials 1 --build make --run "{run.replace("$", chr(92) + "$")}"'''
    build.use_installed_bytecode()
    output, _ = build.run(f"make && {tune} --metric '^cost (\\d+)' --store 'my store' --tag 'n=a b' --json")
    build.run(json.loads(output[output.index("{") :])["deploy"]["build"])
    assert build.regions_in("app") == ["product"]
