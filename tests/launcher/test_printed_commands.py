"""The user's build command, as the summary rewrites it, builds the variant in a tree that is already built."""

import pytest
from support.launching import THREADED
from support.programs import need

from loopwright.measure.toolchain import find_toolchain
from loopwright.report.deploying.builds import launched_build

RULES = "a.out: src/kernel.o main.o\n\t$(CC) $^ -o $@\nclean:\n\trm -f a.out *.o src/*.o\n"
CMAKE = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_executable(a.out src/kernel.c main.c)\n"


@pytest.mark.parametrize(
    ("command", "files", "program"),
    [
        ("make -j2", {"Makefile": RULES}, "a.out"),
        ("make clean && make CC='gcc -std=c99' 2>&1", {"Makefile": RULES}, "a.out"),
        ("cd src; make -C ..", {"Makefile": f"include make.inc\n{RULES}", "make.inc": "CC := cc # ours\n"}, "a.out"),
        ("gcc -c main.c && LANG=C gcc 'src/kernel.c' main.o", {}, "a.out"),
        ("mkdir -p out && cd out && cmake .. && make", {"CMakeLists.txt": CMAKE}, "out/a.out"),
        ("sh build.sh", {"build.sh": "${CC:-gcc} src/kernel.c main.c\n"}, "a.out"),
    ],
)
def test_the_command_builds_the_variant(build, monkeypatch, command, files, program):
    need("make"), need("cmake")
    build.write(files)
    build.tuned(tags={"size": "a $b"})
    build.tuned(code="sum = 7;")
    assert build.sum(f"({command})", f"./{program}") == 3
    monkeypatch.chdir(build.folder)
    launched, caveat = launched_build(command, ["loopwright", "cc", "--tag=size=a $b"], [find_toolchain("gcc", ())])
    assert build.sum(f"({launched})", f"./{program}") == 103
    assert bool(caveat) == command.startswith("sh ")


def test_a_threaded_variant_is_linked_under_cmake(build, monkeypatch):
    need("cmake"), need("ninja")
    build.write({"CMakeLists.txt": CMAKE})
    build.tuned(code=THREADED, on={"threads": 2})
    build.run("cmake -G Ninja -B out '-DCMAKE_C_COMPILER_LAUNCHER=loopwright;cc'")
    assert "gets no OpenMP" in build.run("ninja -C out")[0] and build.sum("true", "out/a.out") == 50
    monkeypatch.chdir(build.folder)
    launched, _ = launched_build("ninja -C out", ["loopwright", "cc", "--threads=2"], [find_toolchain("gcc", (), 2)])
    assert build.sum(launched, "out/a.out") == 100
