import os
import signal
import sqlite3
from contextlib import closing, suppress

import pytest
from support.probed import eventually, processes_within
from support.programs import need
from support.project import ANY_VARIANT_WINS, NO_VARIANT_WINS, PRODUCT, REFUSED


def history(project):
    with closing(sqlite3.connect(project.folder / ".loopwright" / "history.db")) as database:
        return [outcome for (outcome,) in database.execute("select outcome from trials where not recalled")]


@pytest.mark.parametrize(("cc", "threads"), [("gcc", "1"), ("gcc", "2"), ("clang", "1")])
def test_tuning_and_applying_keep_the_answer(project, cc, threads):
    (region,) = project.regions("tune", "main.c", "--trials", "2", "--cc", need(cc), "--threads", threads, "--", "200")
    assert region["trials"] == len(history(project)) == 2
    assert set(region["outcomes"]) <= {"timed", "cut short"}
    assert len(project.variants()) == (region["status"] == "tuned")
    project.run("apply", "main.c", "-o", "tuned.c")
    assert project.answer("tuned.c", "131") == project.answer("main.c", "131")
    assert project.read("main.c") == PRODUCT


def test_a_winner_is_stored_and_stays_until_it_is_beaten_or_stale(project):
    tune = ["tune", "main.c", "--trials", "2", "--tag", "size=small one", *ANY_VARIANT_WINS]
    summary, _ = project.run(*tune)
    for line in ["main.c:6  product", "4x lower", "same operations in the same order", "passed in 1 of 1 call"]:
        assert line in summary
    assert summary.endswith("loopwright cc '--tag=size=small one' gcc -O1 -march=native main.c -o app -lm\n")
    (variant,) = project.variants()
    stored = variant.read_bytes()
    assert project.run("apply", "main.c", "--strict")[0] != PRODUCT

    assert project.regions(*tune)[0]["status"] == "kept"
    assert variant.read_bytes() == stored

    changed = PRODUCT.replace("+= a[", "-= a[")
    project.write(changed)
    assert project.run("apply", "main.c")[0] == changed
    assert "stale" in project.run("apply", "main.c", "--strict", "-o", "out.c", status=1)[1]
    assert not (project.folder / "out.c").exists()
    assert project.regions(*tune)[0]["status"] == "tuned"


def test_the_goal_ends_the_search(project):
    (region,) = project.regions("tune", "main.c", "--trials", "50", "--goal", "1", *ANY_VARIANT_WINS)
    assert region["status"] == "tuned" and region["trials"] <= 4


@pytest.mark.parametrize(
    ("text", "flags", "reason"),
    [
        (PRODUCT, NO_VARIANT_WINS, "no variant was faster"),
        (PRODUCT, ["--budget", "1ms"], "so give a longer --budget"),
        (PRODUCT.replace("    product(n, a, b, c);", ""), [], "never ran"),
        (PRODUCT.replace("/ 7.0", "* 0"), [], "only zeros"),
        ("int getpid(void);\n" + PRODUCT.replace("    int n =", "srand(getpid()); int n ="), [], "agree with itself"),
        (REFUSED, [], "puts"),
    ],
    ids=["no gain", "no time", "never ran", "zeros", "random", "refused"],
)
def test_a_region_left_alone_has_a_reason(project, text, flags, reason):
    project.write(text)
    summary, _ = project.run("tune", "main.c", "--trials", "1", *flags)
    assert reason in summary and "Use it with" not in summary
    assert not project.variants()


def test_a_steady_state_is_tuned_with_a_warning(project):
    project.write(PRODUCT.replace("/ 7.0,", "* 0, c[i] = i + 1,"))
    summary, _ = project.run("tune", "main.c", "--trials", "1", *ANY_VARIANT_WINS)
    assert "weak check this input is a steady state" in summary and project.variants()


def test_without_marks_the_nests_of_every_file_are_found(project):
    kernel, main = PRODUCT.replace("#pragma loopwright loop=product\n", "").split("int main")
    project.write('#include "product.h"\n' + kernel, "a 'b' [é]/product.c")
    prototype = "void product(int, const double *, const double *, double *);\n"
    project.write(prototype, "a 'b' [é]/product.h")
    project.write(f"#include <stdio.h>\n#include <stdlib.h>\n{prototype}int main{main}")
    regions = project.regions("tune", "a 'b' [é]/product.c", "main.c", "--trials", "1", "--", "200")
    assert (regions[0]["file"], regions[0]["trials"]) == ("a 'b' [é]/product.c", 1)
    assert set(regions[0]["outcomes"]) <= {"timed", "cut short"}
    assert any(region["file"] == "main.c" for region in regions)


def test_arguments_after_the_dashes_and_standard_input_reach_every_run(project):
    check = "if (argc != 4 || argv[2][2] != 'j' || argv[3][1] != '-' || getchar() != 'x') return 9;\n    int n ="
    project.write(PRODUCT.replace("int n =", check))
    project.write("x", "input")
    with (project.folder / "input").open() as file:
        (region,) = project.regions("tune", "main.c", "--trials", "1", "--", "150", "--json", "--", stdin=file)
    assert set(region["outcomes"]) <= {"timed", "cut short"}


def test_ctrl_c_keeps_the_best_so_far(project):
    with project.start("tune", "main.c", "--budget", "10m", *ANY_VARIANT_WINS) as tuner:
        next(line for line in tuner.stderr if b"(best)" in line)
        tuner.send_signal(signal.SIGINT)
        summary, errors = tuner.communicate()
    assert tuner.returncode == 0 and b"Use it with" in summary and b"Ctrl-C again" in errors
    assert len(project.variants()) == 1


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGQUIT, 131)])
def test_a_signal_during_the_first_run_leaves_nothing_behind(project, ending, status):
    project.write("int fork(void), pause(void);\n" + PRODUCT.replace("    return 0;", "fork(); pause();"))
    with project.start("tune", "main.c") as tuner:
        assert eventually(lambda: len(processes_within(project.scratch)) == 2)
        tuner.send_signal(ending)
        _, errors = tuner.communicate()
    assert tuner.returncode == status and b"Traceback" not in errors
    assert eventually(lambda: not processes_within(project.scratch))


def test_a_second_ctrl_c_stops_at_once(project):
    with project.start("tune", "main.c", "--budget", "10m", *ANY_VARIANT_WINS) as tuner:
        for awaited in (b"(best)", b"Ctrl-C again"):
            next(line for line in tuner.stderr if awaited in line)
            tuner.send_signal(signal.SIGINT)
        _, errors = tuner.communicate()
    assert tuner.returncode == 130 and b"Traceback" not in errors
    assert not project.variants()
    assert eventually(lambda: not processes_within(project.scratch))


def test_a_terminal_gets_a_live_display(project):
    ours, theirs = os.openpty()
    shown = b""
    with project.start("tune", "main.c", "--trials", "2", *ANY_VARIANT_WINS, stdin=theirs, stderr=theirs) as tuner:
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while data := terminal.read(4096):
                shown += data
        summary = tuner.stdout.read()
    assert b"best 1, original 4" in shown and b"\x1b[?25h" in shown
    assert b"Use it with" in summary and b"\x1b" not in summary
