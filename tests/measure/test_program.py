import os
from pathlib import Path

import pytest
from support.probed import judge, refereeing, started, version
from support.programs import need

from loopwright.ir.errors import LoopwrightError
from loopwright.measure import inputs, stdin
from loopwright.measure.baseline import caveats
from loopwright.measure.outcome import Timed
from loopwright.measure.toolchain import find_toolchain

READS_STDIN = version(before='if (scanf("%lf", x) != 1 || x[0] != 42) return 1;')


def tree(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file() and path.name != "main.c"}


def test_every_run_finds_its_inputs_fresh_and_the_users_files_stay(home):
    (home / "data").mkdir()
    for name in ("data/in.txt", "../up.txt", "../target.txt", "absolute.txt"):
        (home / name).write_text("7")
    (home / "link.txt").symlink_to(home.parent / "target.txt")
    (home / "data" / "cycle").symlink_to(home)
    before = tree(home.parent)
    spoil = """{
        const char *names[4] = {"data/in.txt", "../up.txt", "link.txt"};
        names[3] = argv[1];
        for (i = 0; i < 4; i++) {
            FILE *file = fopen(names[i], "r+");
            if (!file || fgetc(file) != '7') return 1;
            rewind(file), fputc('8', file), fclose(file);
        }
        if (!fopen("new.txt", "wx") || unlink("data/in.txt")) return 2;
    }"""
    with refereeing(version(before=spoil), arguments=(str(home / "absolute.txt"),)) as referee:
        assert isinstance(judge(referee, version(before=spoil)), Timed)
        assert referee.check_strictly(version(before=spoil), 1) is None
    assert tree(home.parent) == before


def test_a_named_file_is_copied_past_the_limit_and_another_is_reported(home, monkeypatch):
    monkeypatch.setattr(inputs, "MOST_BYTES", 5000)
    for name in ("named", "other"):
        (home / name).write_bytes(bytes(6000))
    with started(version(before="if (access(argv[1], R_OK)) return 1;"), arguments=("named",)) as (program, _):
        assert str(home / "other") in caveats(program)[0]


def test_a_file_on_standard_input_is_replayed(tmp_path):
    (tmp_path / "input").write_text("42")
    with (tmp_path / "input").open() as file, refereeing(READS_STDIN, stdin=file.fileno()) as referee:
        assert isinstance(judge(referee, READS_STDIN), Timed)


@pytest.mark.parametrize("closed", [True, False])
def test_a_pipe_is_replayed_even_if_it_stays_open(closed, monkeypatch):
    monkeypatch.setattr(stdin, "IDLE_SECONDS", 0.2)
    reader, writer = os.pipe()
    with open(reader) as source, open(writer, "wb", buffering=0) as sink:
        sink.write(b"42")
        if closed:
            sink.close()
        with refereeing(READS_STDIN, stdin=source.fileno()) as referee:
            assert isinstance(judge(referee, READS_STDIN), Timed)


def test_a_terminal_counts_as_empty():
    ours, theirs = os.openpty()
    with open(ours), open(theirs), started(version(before="if (getchar() != EOF) return 1;"), stdin=theirs) as pair:
        assert pair[1].run.counts[0].calls == 4


def test_several_files_relative_includes_and_libraries(home):
    (home / "lib").mkdir()
    (home / "lib" / "seed.h").write_text("double seed(double);\n")
    (home / "lib" / "seed.c").write_text(
        '#include <math.h>\n#include "seed.h"\ndouble seed(double v) { return j0(v); }'
    )
    original = version(before='\n#include "lib/seed.h"\nx[0] = seed(argc); puts(__FILE__);')
    with started(original, files=("main.c", "lib/seed.c"), flags=["-O2", "-MD", "-lpthread"]) as (_, baseline):
        assert baseline.run.output == "main.c"
    assert sorted(path.name for path in home.rglob("*")) == ["lib", "main.c", "seed.c", "seed.h"]


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_the_users_own_build_is_made_strict(cc, home):
    up, down = "y[0] = (x[0] + x[1] * 1e17) - x[1] * 1e17 + 1;", "{ volatile double t = x[0] + x[1] * 1e17;"
    down += " y[0] = t - x[1] * 1e17 + 1; }"
    build = f"{need(cc)} -O2 -ffast-math main.c -o app"
    with refereeing(version(up), build=build, run="./app", arguments=("a b",)) as referee:
        assert referee.check_strictly(version(down), 1) is None
    assert [path.name for path in home.iterdir()] == ["main.c"]


def test_a_run_command_finds_the_plain_build_as_a_out():
    with started(version(before="puts(argv[2]);"), run="./a.out first", arguments=("$HOME; x",)) as (_, baseline):
        assert baseline.run.output == "$HOME; x"


@pytest.mark.parametrize(
    ("original", "message"),
    [
        (version("oops;"), r"main.c does not compile:\nmain.c:10:.*oops"),
        (version(before="{ void absent(void); absent(); }"), r"(?s)does not build:.*absent"),
        (version(after='puts("no input"); return 4;'), r"exited with status 4:\nno input"),
        (version(after="abort();"), r"died of signal 6"),
    ],
)
def test_an_original_that_fails_is_an_error(original, message):
    with pytest.raises(LoopwrightError, match=message), started(original):
        pass


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the flags are those of x86-64")
@pytest.mark.parametrize(("flag", "unit"), [("-msse2", (16, 16)), ("-mavx2", (32, 16)), ("-mavx512f", (64, 32))])
def test_the_vector_unit_follows_the_flags(flag, unit):
    toolchain = find_toolchain("gcc", [flag], threads=3)
    assert (toolchain.target.vector_bytes, toolchain.target.vector_registers) == unit
    assert (toolchain.family.name, toolchain.flags, toolchain.target.threads) == ("gcc", (flag, "-fopenmp"), 3)


@pytest.mark.parametrize(
    ("cc", "flags", "message"),
    [("no-such-cc", [], "not found"), ("true", [], "not a compiler"), ("gcc", ["-fnonsense"], "-fnonsense")],
)
def test_a_bad_toolchain_is_an_error(cc, flags, message):
    with pytest.raises(LoopwrightError, match=message):
        find_toolchain(cc, flags)
    assert not list(Path().iterdir())
