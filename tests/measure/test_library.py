"""Shared libraries of variants, and the words that are added to a link."""

import shutil
from pathlib import Path

import pytest
from support.programs import need

from loopwright.measure.inplace.host import Host, build_host
from loopwright.measure.outcome import Cause
from loopwright.measure.program import open_program
from loopwright.measure.run import Limits
from loopwright.measure.sources import Mode
from loopwright.measure.toolchain import find_toolchain
from loopwright.measure.workload import Workload

HOST = """#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int base = 40;
int main(void) { printf("%d", ((int (*)(void))dlsym(dlopen(getenv("VARIANT"), RTLD_NOW), "f"))()); }
"""
MODULE = "module m\ninteger, bind(c) :: other = 1\ninteger, parameter :: step = STEP\nend module\n"
USER = "integer function f() bind(c)\nuse m\nuse loopwright_probe\nf = step + other\nend\n"
BUILDS = [None, "$CC -O2 -DTWO=2 -fvisibility=protected $FILES -o a.out"]


def answer(program, host, library):
    with program.run(host, {}, Limits(), variables={"VARIANT": str(library)}) as run:
        return run.output


def opened(files, cc, build):
    build = build and build.replace("$CC", cc).replace("$FILES", " ".join(files))
    toolchain = find_toolchain(cc, [] if build else ["-O2", "-DTWO=2", "-lm"], files=files)
    return open_program(Workload(files, build=build, run=build and "./a.out"), toolchain)


@pytest.mark.parametrize("build", BUILDS)
def test_a_library_has_the_files_flags_and_headers_and_the_hosts_data(build):
    Path("src").mkdir()
    Path("src/main.c").write_text(HOST)
    Path("src/near.h").write_text("extern int base;\nint g(void);\n")
    with opened(("src/main.c",), "gcc", build) as program:
        host = program.build({}, Mode.BARE, link=["-rdynamic", "-ldl"])
        sources = {"f": '#include "near.h"\nint f(void) { return base + g(); }', "g": "int g(void) { return TWO; }"}
        first = program.library("src/main.c", sources, Mode.BARE)
        second = program.library("src/main.c", sources | {"g": "int g(void) { return 3; }"}, Mode.BARE)
        assert [answer(program, host, each) for each in (first, second)] == ["42", "43"]
        failed = program.library("src/main.c", {"f": "oops"}, Mode.STRICT)
        assert failed.cause is Cause.DID_NOT_COMPILE and "src/f.c:1" in failed.detail


@pytest.mark.parametrize("build", BUILDS)
def test_a_fortran_library_sees_the_modules_of_its_host(build):
    Path("main.c").write_text(HOST)
    Path("m.f90").write_text(MODULE.replace("STEP", "10"))
    with opened(("m.f90", "main.c"), need("gfortran"), build) as program:
        host = program.build({"m.f90": MODULE.replace("STEP", "20")}, Mode.BARE, link=["-rdynamic", "-ldl"])
        assert answer(program, host, program.library("m.f90", {"f": USER}, Mode.TIME_ONLY, host=host)) == "21"
    assert sorted(path.name for path in Path().iterdir()) == ["m.f90", "main.c"]


def test_a_host_is_built_by_a_compiler_that_is_named_by_a_relative_path():
    Path("main.c").write_text("int main(void) { return 0; }")
    Path("tools").mkdir()
    Path("tools/gcc").symlink_to(shutil.which("gcc"))
    with opened(("main.c",), "tools/gcc", None) as program:
        assert isinstance(build_host(program, {}, {})[0], Host)
