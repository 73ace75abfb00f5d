"""What stays as it was when a C or C++ file is compiled with its variants."""

import json
import os
import signal
import subprocess
import time

import pytest
from support.launching import KERNEL, LOOP, MAIN, STEP
from support.programs import need

BOTH = "src/kernel.c main.c"


@pytest.fixture(params=["gcc", "clang"])
def cc(request, build):
    build.tuned(on={"compiler": f"{request.param} 1"}, helpers=["enum { lw_one = 1,\n lw_two };"])
    return need(request.param)


@pytest.mark.parametrize("sources", [BOTH, "kernel.c ../main.c", '"$PWD/src/kernel.c" main.c'])
def test_names_and_lines_are_those_of_the_plain_build(build, cc, sources):
    start = "cd src && " * sources.startswith("kernel")
    plain, _ = build.run(f"{start}{cc} {sources} && ./a.out")
    launched, _ = build.run(f"{start}loopwright cc {cc} -Wall -Wextra -pedantic -Werror {sources} && ./a.out")
    assert launched == plain.replace("sum 3", "sum 103")


def test_objects_are_reproducible_and_hold_no_scratch_path(build, cc):
    command = f'loopwright cc {cc} -g -O2 -ffile-prefix-map="$PWD"=/mapped -c "$PWD/src/kernel.c"'
    build.run(f"{command} && mv kernel.o first.o && TMPDIR=$TMPDIR/.. {command}")
    content = build.read("kernel.o")
    assert content == build.read("first.o") and build.regions_in("kernel.o") == ["kernel"]
    assert "/mapped/src/step.h" in content and str(build.folder.parent) not in content


def test_dependency_files_name_real_files_and_the_variant(build, cc):
    build.run(f"{cc} -MMD -c src/kernel.c && mv kernel.d plain.d && loopwright cc {cc} -MMD -c src/kernel.c")
    rule = build.read("kernel.d").replace("\\\n", "").replace("\\ ", "_").splitlines()[0].split()
    assert rule[:3] == build.read("plain.d").split()
    assert [".loopwright/variants" in each for each in rule[3:]] == [True, True]


def test_warnings_and_errors_are_worded_as_by_the_compiler_and_shown_once(build, cc):
    for more, status in (("static int unused;\n", 0), ("int broken = ;\n", 1)):
        build.write({"src/kernel.c": KERNEL + more, "src/step.h": STEP + "#warning beware\n"})
        _, plain = build.run(f"{cc} -Wall -c src/kernel.c", status)
        _, launched = build.run(f"loopwright cc {cc} -Wall -c src/kernel.c", status)
        assert "src/kernel.c:12" in plain
        assert [line for line in launched.splitlines() if not line.startswith("loopwright: ")] == plain.splitlines()


@pytest.mark.parametrize("flags", ["-O3 -flto", "-ffunction-sections -fdata-sections -Wl,--gc-sections"])
def test_the_stamp_survives(build, cc, flags):
    build.run(f"loopwright cc {cc} {flags} -c {BOTH} && {cc} {flags} kernel.o main.o && strip a.out")
    assert build.regions_in("a.out") == ["kernel"]


def test_which_names_the_variants_of_a_binary(build):
    stored = build.tuned(name='odd: "name"?')
    build.run(f"loopwright cc gcc {BOTH}")
    build.use_installed_bytecode()
    (held,) = json.loads(build.run("loopwright store which a.out --json")[0])["variants"]
    assert (held["file"], held["region"]) == ("src/kernel.c", 'odd: "name"?') and stored.stem.endswith(held["id"])
    assert "holds no variant" in build.run("loopwright store which main.c")[0]
    assert "cannot read gone" in build.run("loopwright store which gone", 1)[1]


def test_a_header_elsewhere_does_not_find_the_sources_neighbours(build):
    text = KERNEL.replace('"step.h"', '"step.h"\n#include "../up/up.h"\n#include <outer.h>')
    headers = {"up/up.h": "", "a/outer.h": '#include "inner.h"\n', "b/inner.h": "", "src/inner.h": "#error wrong\n"}
    build.write({"src/kernel.c": text, **headers})
    build.tuned(include_dirs=[build.folder / "a", build.folder / "b"])
    assert build.sum(f"loopwright cc --strict gcc -Ia -Ib {BOTH}") == 103


def test_staleness_is_judged_on_the_headers_of_this_build(build):
    (build.folder / "src/step.h").unlink()
    build.write({"one/step.h": STEP, "two/step.h": STEP.replace("STEP 1", "STEP 2")})
    build.tuned(include_dirs=[build.folder / "one"])
    assert build.sum(f"loopwright cc gcc -Ione {BOTH}") == 103
    output, notes = build.run(f"loopwright cc gcc -Itwo {BOTH} && ./a.out")
    assert "sum 6" in output and "stale because a definition of `STEP` changed" in notes
    assert "--strict" in build.run(f"loopwright cc --strict gcc -Itwo {BOTH}", 1)[1]


def test_an_edit_after_a_build_is_seen(build):
    build.tuned()
    assert build.sum(f"loopwright cc gcc {BOTH}") == 103
    build.write({"src/step.h": STEP.replace("STEP 1", "STEP 2")})
    assert build.sum(f"loopwright cc gcc {BOTH}") == 6


@pytest.mark.parametrize(("line", "flags"), [('"src/kernel.hpp"', ""), ("<kernel.hpp>", "-Isrc")])
def test_a_region_in_a_header_is_deployed(build, line, flags):
    build.write({"src/kernel.hpp": KERNEL, "app/main.cpp": f"#include {line}\n{MAIN}".replace('"src', '"../src')})
    build.tuned("src/kernel.hpp")
    plain, _ = build.run(f"g++ {flags} app/main.cpp && ./a.out")
    assert build.run(f"loopwright cc g++ {flags} app/main.cpp && ./a.out")[0] == plain.replace("sum 3", "sum 103")
    assert build.regions_in("a.out") == ["kernel"]


def test_a_header_that_cannot_be_replaced_gets_a_note(build):
    build.write({"src/kernel.hpp": KERNEL, "main.cpp": f'#include "{build.folder}/src/kernel.hpp"\n{MAIN}'})
    build.tuned("src/kernel.hpp")
    assert "main.cpp does not get its variant" in build.run("loopwright cc g++ main.cpp")[1]


def test_a_backtrace_names_the_lines_of_the_source(build):
    build.tuned(code=f"{{\n    int lw_a = 0;\n\n    sum = lw_a;\n{{ {LOOP}\n}}\n}}")
    build.run(f"loopwright cc gcc -g {BOTH}")
    output, _ = build.run(f"{need('gdb')} -batch -ex 'break kernel.c:8' -ex run -ex bt -ex 'info source' ./a.out")
    assert "kernel (n=3) at src/kernel.c:8" in output and "sum += STEP;" in output and "scratch" not in output


def test_response_files_languages_and_files_as_people_save_them(build):
    text = "\xef\xbb\xbf// caf\xe9\n" + KERNEL
    build.write({"src/kernel.txt": text.replace("\n", "\r\n"), "words": "-x c 'src/kernel.txt' -x none main.c"})
    build.tuned("src/kernel.txt", original=LOOP.replace("\n", "\r\n"))
    assert build.run("loopwright cc gcc @words && ./a.out")[0].split()[::4] == ["src/kernel.txt:10", "103"]


def test_a_variant_that_does_not_compile_leaves_the_others(build):
    build.tuned(code="this is not C;")
    output, notes = build.run(f"loopwright cc gcc {BOTH} && ./a.out")
    assert "sum 3" in output and "warning: src/kernel.c: region kernel: its variant does not compile" in notes
    assert "does not compile" in build.run("loopwright cc --strict gcc -c src/kernel.c", 1)[1]
    assert not (build.folder / "kernel.o").exists()
    build.tuned(code="return sum + 10;", original="return sum;", name="end")
    assert build.sum(f"loopwright cc gcc {BOTH}") == 13 and build.regions_in("a.out") == ["end"]


def test_werror_judges_only_the_users_code(build):
    build.tuned(code="{ int unused; sum = 103; }")
    assert build.sum(f"loopwright cc --strict gcc -Wall -Werror {BOTH}") == 103


def test_damaged_variants_are_named_and_skipped(build):
    stored = build.tuned()
    stored.with_name("other.json").write_text("<<<<<<< HEAD\n")
    output, notes = build.run(f"loopwright cc gcc {BOTH} && ./a.out")
    assert "sum 103" in output and "other.json holds a merge conflict" in notes


def test_what_is_not_understood_goes_to_the_compiler(build):
    build.tuned()
    for words in ("--version", "-E src/kernel.c", "-MM src/kernel.c", "-xc -S -o - - <main.c", "-c main.c"):
        assert build.run(f"loopwright cc gcc {words}") == build.run(f"gcc {words}")
    assert build.run("loopwright cc gcc -c gone.c", 1) == build.run("gcc -c gone.c", 1)
    assert "cannot run no-cc" in build.run("loopwright cc no-cc main.c", 127)[1]


@pytest.mark.parametrize("words", ["", "-c a.c", "--threads 0 gcc", "--tag x gcc", "--store gone gcc", "--store"])
def test_wrong_usage(build, words):
    assert len(build.run(f"loopwright cc {words}", 2)[1].splitlines()) == 1


def test_settings_choose_the_variant(build):
    build.tuned(tags={"size": "small"})
    build.tuned(code="sum = 7;", tags={"size": "big"})
    assert build.sum(f"LOOPWRIGHT_TAG=size=big loopwright cc gcc {BOTH}") == 7
    build.run("mv .loopwright kept")
    assert build.sum(f"LOOPWRIGHT_TAG=size=big loopwright cc --store kept --tag size=small gcc {BOTH}") == 103
    assert build.sum(f"LOOPWRIGHT_STORE=kept LOOPWRIGHT_OFF=all loopwright cc --strict gcc {BOTH}") == 3


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_compile_leaves_nothing(build, ending):
    build.tuned()
    build.write({"slow": '#!/bin/sh\ncase "$*" in *-E*) exec gcc "$@";; esac\ntouch started; exec sleep 60\n'})
    (build.folder / "slow").chmod(0o755)
    words = ["loopwright", "cc", "./slow", "-c", "src/kernel.c"]
    with subprocess.Popen(words, cwd=build.folder, env=build.environment, start_new_session=True) as process:
        while not (build.folder / "started").exists() and process.poll() is None:
            time.sleep(0.02)
        assert list(build.scratch.iterdir())
        os.killpg(process.pid, ending)
    assert bool(list(build.scratch.iterdir())) == (ending == signal.SIGKILL)
    assert build.sum(f"loopwright cc gcc {BOTH}") == 103
