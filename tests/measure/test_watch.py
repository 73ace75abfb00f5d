"""Builds by the user's own command, as real projects write them."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.probed import eventually, processes_within
from support.programs import need
from support.project import PRODUCT

from loopwright.ir.errors import LoopwrightError
from loopwright.measure.baseline import caveats
from loopwright.measure.program import open_program
from loopwright.measure.run import Limits
from loopwright.measure.sources import Mode
from loopwright.measure.toolchain import find_toolchain
from loopwright.measure.watch import extent
from loopwright.measure.workload import Workload

EXAMPLE = Path(__file__).parents[2] / "examples" / "application"
LOOSE = "#ifdef __FAST_MATH__\n#define LOOSE 1\n#else\n#define LOOSE 0\n#endif\n"
KERNEL = LOOSE + '#include "k.h"\nint kernel(void) { return 10 * BASE + LOOSE; }\n'
SOURCES = {
    "main.c": LOOSE
    + 'int kernel(void), printf(const char *, ...);\nint main(void) { printf("%d %d", kernel(), LOOSE); }',
    "lib/k.c": KERNEL,
    "inc/k.h": "#define BASE 1\n",
}
FLAGS = "-O1 -ffast-math -Iinc"
RULES = "app: main.o lib/k.o\n\t$(CC) -s $^ -o $@\n"
CMAKE = """cmake_minimum_required(VERSION 3.13)
project(p C)
add_compile_options(-O1 -ffast-math)
add_library(k SHARED lib/k.c)
set_target_properties(k PROPERTIES SOVERSION 1)
target_include_directories(k PRIVATE inc)
add_executable(app main.c)
target_link_libraries(app k)
"""


@pytest.fixture
def plain(tmp_path, monkeypatch):
    """Make cannot work with spaces in an absolute path."""
    (folder := tmp_path / "user" / "work").mkdir(parents=True)
    monkeypatch.chdir(folder)
    need("make")
    return folder


def lay_out(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def shell(command):
    subprocess.run(command, shell=True, check=True, capture_output=True)


def state(root):
    return {path: (path.is_file() and path.read_bytes(), path.lstat().st_mtime_ns) for path in [root, *root.rglob("*")]}


@contextmanager
def opened(build, run="./app", tree=None, threads=1):
    before = state(tree := tree or Path.cwd())
    with open_program(Workload((), build=build, run=run), find_toolchain("gcc", [], threads)) as program:
        yield program
    assert state(tree) == before


def printed(program, binary):
    assert hasattr(binary, "folder"), binary
    with program.run(binary, {}, Limits()) as run:
        return run.output


def variant(number):
    return KERNEL.replace("10 *", f"{number}0 *")


def check_variants(program, kernel="lib/k.c"):
    """Only the changed file is strict, and each build keeps its own code."""
    binaries = [program.build({kernel: variant(2)}, Mode.STRICT), program.build({kernel: variant(3)}, Mode.BARE)]
    binaries += [program.build({}, Mode.BARE), program.first]
    assert [printed(program, each) for each in binaries] == ["20 1", "31 1", "11 1", "11 1"]
    assert os.path.relpath(kernel) in program.compiled and len(program.compiled) == 2


MAKEFILES = {
    "assigned": f"override CC = gcc\nCFLAGS = {FLAGS} -Werror -MMD\n{RULES}",
    "absolute compiler": f"CC = {shutil.which('gcc')}\nCFLAGS = {FLAGS}\n{RULES}",
    "clang": f"CC = clang\nCFLAGS = {FLAGS}\n{RULES}",
    "mpicc": f"CC = mpicc\nCFLAGS = {FLAGS}\n{RULES}",
    "static library": f"app: lib/libk.a\n\tcc {FLAGS} main.c -Llib -lk -o app\n"
    "lib/libk.a:\n\tcd lib && cc -ffast-math -I../inc -c k.c && ar rc libk.a k.o && rm k.o\n",
    "shared library": f"app: libk.so\n\tcc {FLAGS} main.c -L. -lk -Wl,-rpath,$(CURDIR) -o app\n\tstrip app\n"
    f"libk.so:\n\tcc {FLAGS} -shared -fPIC lib/k.c -o $@\n",
    "absolute paths": "app: @/main.c\n\tcc -ffast-math -I@/inc $< @/lib/k.c -o @/app\n",
    "computed paths": "T = $(shell echo ABOVE)/work\napp:\n\tmkdir -p $T/o\n"
    "\tcc -ffast-math -I$T/inc -c $T/lib/k.c -o $T/o/k.o\n"
    "\tw=work; cd ABOVE/$$w && echo > log && echo > ABOVE/$$w/log && cc -ffast-math main.c o/k.o -o o/app\n"
    "\tcp $T/o/app $T/app\n",
    "stamp": f"stamp: main.c\n\tcc {FLAGS} main.c lib/k.c -o app && touch stamp\n",
    "copied source": f"app:\n\tmkdir -p o && cp lib/k.c o/k.gen.c && cc {FLAGS} main.c o/k.gen.c -o app && rm -r o\n",
    "response file": f"app:\n\techo {FLAGS} lib/k.c > words && cc @words -x c main.c -o app\n",
}


@pytest.mark.parametrize("kind", MAKEFILES)
def test_a_tree_that_is_already_built_gets_each_variant(kind, plain):
    makefile = MAKEFILES[kind].replace("@/", f"{plain}/").replace("ABOVE", str(plain.parent))
    lay_out(SOURCES | {"Makefile": makefile.replace(kind, need(kind)) if kind in ("clang", "mpicc") else makefile})
    shell("make")
    with opened("make -j2") as program:
        check_variants(program)
        own = program.toolchain.for_file("lib/k.c")
        assert {"-ffast-math", "-Iinc"} <= set(own.flags) and not {"-c", "-MMD", "-lk", "-shared"} & set(own.flags)
        assert own.family.name == ("clang" if kind == "clang" else "gcc")
        assert program.toolchain.for_file("inc/k.h") == own
        assert any("mpi" in flag for flag in own.flags) == (kind == "mpicc")


@pytest.mark.parametrize(
    ("generator", "place", "start", "build"),
    [
        ("Unix Makefiles", "build", "build", "make"),
        ("Ninja", "../out", ".", "cd ../out && cmake --build ."),
    ],
)
def test_a_configured_cmake_folder_is_built_in_the_copy(generator, place, start, build, plain, monkeypatch):
    need("ninja")
    lay_out(SOURCES | {"CMakeLists.txt": CMAKE})
    shell(f"{need('cmake')} -G '{generator}' -B {place} && cmake --build {place}")
    monkeypatch.chdir(start)
    with opened(build, f"{os.path.normpath(plain / place)}/app", plain.parent) as program:
        kernel = os.path.relpath(plain / "lib/k.c")
        check_variants(program, kernel)
        include = f"-I{os.path.relpath(plain / 'inc')}"
        assert program.toolchain.for_file(kernel).flags == ("-Dk_EXPORTS", include, "-fPIC", "-O1", "-ffast-math")


def test_only_a_changed_file_is_compiled_again_even_among_dozens(tmp_path):
    lay_out(SOURCES | {f"f{number}.c": f"int f{number};" for number in range(24)})
    (tmp_path / "spy").write_text(f'case "$*" in *" -E "*) ;; */cc1" "*) echo >> {tmp_path}/count; esac; exec "$@"')
    with opened(f"rm -f app; gcc -wrapper sh,{tmp_path}/spy {FLAGS} *.c lib/k.c -o app") as program:
        assert printed(program, program.build({"lib/k.c": variant(2)}, Mode.STRICT)) == "20 1"
        assert printed(program, program.build({"inc/k.h": "#define BASE 7\n"}, Mode.STRICT)) == "70 1"
        assert len((tmp_path / "count").read_text()) == 26 + 1 + 1
        assert program.build({"lib/k.c": KERNEL}, Mode.EXACT).detail == "these flags change the arithmetic"


def test_a_hidden_failure_is_noticed_and_the_next_build_is_sound():
    lay_out(SOURCES | {"optional.c": "broken"})
    build = f"gcc -c optional.c; gcc {FLAGS} -c main.c lib/k.c; gcc main.o k.o -o app || true"
    with opened(build) as program:
        assert "though the build went on" in program.build({"lib/k.c": "oops"}, Mode.BARE).detail
        assert "a compiler failed" in program.build({"lib/k.c": "int other;"}, Mode.BARE).detail
        assert program.build({"optional.c": "int x;"}, Mode.BARE).detail == "the build does not compile optional.c"
        check_variants(program)


def test_a_build_that_passes_a_change_by_is_noticed():
    lay_out(SOURCES | {"kept.txt": KERNEL})
    with opened(f"cp kept.txt lib/k.c; gcc {FLAGS} main.c lib/k.c -o app") as program:
        assert "did not pick up the change to lib/k.c" in program.build({"lib/k.c": variant(2)}, Mode.BARE).detail


@pytest.mark.parametrize(
    ("build", "message"),
    [
        ("gcc main.c -o app; true", "(?s)went on.*undefined reference"),
        ("gcc -c absent.c", "absent.c: No such file"),
        ("true", "not seen to compile any"),
        (f"env -i PATH=/usr/bin gcc {FLAGS} main.c lib/k.c -o app", "compile_commands.json"),
    ],
)
def test_a_first_build_that_fails_does_not_leave_an_old_program_to_run(build, message):
    lay_out(SOURCES)
    shell(f"gcc {FLAGS} main.c lib/k.c -o app")
    with pytest.raises(LoopwrightError, match=message), opened(build):
        pass


def test_libraries_and_tools_that_came_with_the_project_are_kept():
    lay_out(SOURCES)
    shell(f"gcc {FLAGS} -c main.c && ar rc libmain.a main.o && gcc {FLAGS} main.c lib/k.c -o old")
    with opened(f"gcc {FLAGS} lib/k.c -L. -lmain -o app", "./app; ./old") as program:
        assert printed(program, program.build({"lib/k.c": variant(2)}, Mode.BARE)) == "21 111 1"
        assert not caveats(program)
    with opened(f"gcc {FLAGS} lib/k.c main.c -o app", "./old") as program:
        assert "names old, which the build does not make" in caveats(program)[0]


def test_the_database_stands_in_for_a_build_that_cannot_be_watched(plain):
    entry = '{{"directory": "{0}", "file": "{1}.c", "command": "cc {2} -c {1}.c -o {1}.o"}}'
    listed = ", ".join(entry.format(plain, name, FLAGS) for name in ("main", "lib/k"))
    lay_out(SOURCES | {"Makefile": f"CFLAGS = {FLAGS}\n{RULES}", "compile_commands.json": f"[{listed}]"})
    with opened("env -i PATH=$PATH make") as program:
        check_variants(program)
        assert "cannot be watched" in program.build({}, Mode.BARE, link=["-ldl"]).detail


def test_generated_headers_are_found_and_lines_lead_to_the_users_files():
    lay_out({name: text for name, text in SOURCES.items() if name != "inc/k.h"})
    generate = "mkdir o; cd o; echo '#define BASE 4' > k.h; echo 'int made(void) { return 0; }' > made.c"
    flags = '-O1 -g0 -s -I. -ffile-prefix-map="$PWD"=. -DHERE="$PWD"'
    with opened(f"{generate}; gcc {flags} ../main.c ../lib/k.c made.c -o app; strip app", "o/app") as program:
        app, own = program.first.folder.home / "o/app", program.toolchain.for_file("lib/k.c")
        lines = subprocess.run([need("nm"), "-l", app], capture_output=True, text=True).stdout.splitlines()
        places = {
            line.split()[2]: line.split("\t")[1].rpartition(":")[0] for line in lines if " T " in line and "\t" in line
        }
        assert [program.users_path(places[name]) for name in ("main", "kernel", "made")] == ["main.c", "lib/k.c", None]
        assert program.users_path("/usr/include/stdio.h") is None
        assert program.compiled == ["lib/k.c", "main.c"] and f"-DHERE={Path.cwd()}/o" in own.flags
        subprocess.run(["gcc", "-fsyntax-only", *own.flags, *own.generated, "lib/k.c"], check=True)


def test_paths_through_a_link_the_home_folder_and_the_parent_lead_to_the_copy(plain, monkeypatch):
    lay_out({"main.c": SOURCES["main.c"], "../lib/k.c": KERNEL, "../inc/k.h": SOURCES["inc/k.h"]})
    (alias := plain.parent / "alias").symlink_to(plain)
    monkeypatch.setenv("PWD", str(alias))
    monkeypatch.setenv("HOME", str(plain.parent))
    monkeypatch.setenv("PROJECT", str(plain))
    lay_out({"Makefile": f"$(HOME)/work/app:\n\tcc -ffast-math -I../inc {alias}/main.c ../lib/k.c -o $@\n"})
    shell("make")
    with opened("make", "echo > $PROJECT/log; ~/work/app", plain.parent) as program:
        check_variants(program, "../lib/k.c")


def test_fortran_files_are_compiled_again_when_a_module_that_they_use_changes():
    module = "module m\ninteger, parameter :: n = 1\nend module\n"
    lay_out({"m.f90": module, "main.f90": "use m\ni = 0\n!$ i = 5\nprint '(i0)', n + i\nend\n"})
    with opened(f"rm -rf o; mkdir o; {need('mpif90')} -Jo m.f90 main.f90 -o app", threads=2) as program:
        assert printed(program, program.build({"m.f90": module.replace("1", "2")}, Mode.BARE)) == "2"
        assert printed(program, program.build({"main.f90": Path("main.f90").read_text()}, Mode.BARE)) == "6"


def test_a_program_outside_the_project_is_made_in_the_copy_or_refused(tmp_path, monkeypatch):
    lay_out(SOURCES)
    with opened(
        f"gcc {FLAGS} -c lib/k.c -o /dev/null; gcc {FLAGS} main.c lib/k.c -o {tmp_path}/app", f"{tmp_path}/app"
    ) as program:
        check_variants(program)
    assert not (tmp_path / "app").exists()
    monkeypatch.setenv("PLACE", str(tmp_path))
    with (
        pytest.raises(LoopwrightError, match="outside the project"),
        opened(f"gcc {FLAGS} main.c lib/k.c -o $PLACE/app"),
    ):
        pass


def test_a_folder_with_too_many_files_is_refused(monkeypatch):
    monkeypatch.setattr(extent, "MOST_ENTRIES", 3)
    lay_out(SOURCES)
    with pytest.raises(LoopwrightError, match="more than 3 files"), opened("true"):
        pass


def test_the_example_gives_one_answer_by_make_and_by_cmake(plain):
    shutil.copytree(EXAMPLE, plain, dirs_exist_ok=True)
    Path("pack.mk").write_text("tar:\n\tcd .. ; tar cf work.tar work\n")
    answers = []
    for build, run in [("make", "./plate"), (f"mkdir b && cd b && {need('cmake')} .. && make", "b/plate")]:
        with opened(build, f"{run} tiny.txt | head -1") as program:
            assert program.compiled == ["main.c", "project.c", "setup.c", "sweep.c"]
            assert program.selection.trees == (plain,)
            answers.append(printed(program, program.build({"sweep.c": Path("sweep.c").read_text()}, Mode.WATCHED)))
    assert answers[0] == answers[1] and answers[0].startswith("checksum")


def test_killing_the_tuner_leaves_the_tree_as_it_was_and_nothing_running(plain, scratch):
    rules = "rule r\n  command = touch @/made; sleep 600; touch @/late\nbuild app: r\n"
    lay_out({"main.c": PRODUCT, "build.ninja": rules.replace("@", str(plain))})
    before = state(plain)
    command = [sys.executable, "-m", "loopwright.cli", "tune", "main.c", "--build", need("ninja"), "--run", "./app"]
    command += ["--store", str(plain.parent / "store")]
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(scratch)}, stdin=subprocess.DEVNULL) as tuner:
        try:
            assert eventually(lambda: tuner.poll() or list(scratch.rglob("made"))) and processes_within(scratch)
        finally:
            tuner.send_signal(signal.SIGKILL)
    assert eventually(lambda: not processes_within(scratch) and not list(scratch.iterdir()))
    assert state(plain) == before
