"""Tuning through a real sshd."""

import json
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from support.machines import processes_in, until
from support.programs import need
from support.project import ANY_VARIANT_WINS, PRODUCT
from support.verdicts import every_race_is

from loopwright import History, tuning
from loopwright.tuning.elsewhere import Remote

MODULE = """\
module kernels
contains
  subroutine scale(n, a, b)
    real(8) :: a(n, n), b(n, n)
    !$loopwright loop=scale
    do i = 1, n
      do j = 1, n
        a(i, j) = 2 * a(i, j) + b(i, j)
      end do
    end do
  end subroutine
end module
"""
MAIN = """\
use kernels
real(8) :: a(300, 300) = 1, b(300, 300)
open (7, file='data/value.txt')
read (7, *) x
read (*, *) y
b = x + y
call scale(300, a, b)
write (7, *) sum(a)
end
"""
THERE = """\
#include <stdio.h>
#include <only_there.h>
element a[200][200], b[200][200];
int main(void) {
    for (int e = 0; e < 40000; e++) b[e / 200][e % 200] = e % 251;
#pragma loopwright loop=copy
    for (int j = 0; j < 200; j++)
        for (int i = 0; i < 200; i++)
#if defined THERE && '\\xff' > 0
            a[i][j] = b[i][j] / 2;
#else
            puts("this is how the tuner's own machine would read it");
#endif
    printf("%d\\n", a[5][7]);
}
"""
HANGING = """\
from loopwright import steps
def recipe(nest, choose):
    return steps.replace(nest, "for (;;) c[0] = rand();")
"""


def trials(project):
    return list(History(project.folder / ".loopwright", create=False).trials())


def tuned(project, monkeypatch, files, *arguments, **options):
    monkeypatch.chdir(project.folder)
    every_race_is(True, monkeypatch)
    (region,) = tuning.tune(files, arguments, trials=2, remote=Remote(on="one"), **options).regions
    assert (region.status, region.runner, len(region.trials)) == ("tuned", "rebuild", 2), region
    return region


def test_it_builds_and_times_there_over_one_connection_and_compiles_only_what_changed(project, server, monkeypatch):
    server.tool("gcc", f'echo "$@" >> {server.folder}/calls; exec /usr/bin/gcc "$@"')
    project.write("int other(void) { return 1; }\n", "lib/other.c")
    tuned(project, monkeypatch, ["main.c", "lib/other.c"], 90)
    calls = (server.folder / "calls").read_text()
    assert server.logins == 1 and calls.count("-c ./lib/other.c") == 1 and calls.count("-c ./main.c") > 4
    project.run("apply", "main.c", "--strict", "-o", "new.c")
    assert project.answer("new.c", "37") == project.answer("main.c", "37")


def test_fortran_gets_its_modules_its_files_and_its_input_afresh_in_every_run(project, server, monkeypatch):
    for name, text in {"main.f90": MAIN, "kernels.f90": MODULE, "data/value.txt": "0.5\n", "typed": "2\n"}.items():
        project.write(text, name)
    with (project.folder / "typed").open() as typed:
        tuned(
            project,
            monkeypatch,
            ["main.f90", "kernels.f90"],
            stdin=typed.fileno(),
            check="grep -q 405000 data/value.txt",
        )
    assert project.read("data/value.txt") == "0.5\n"


@pytest.mark.parametrize("name", ["main.c", "main.cpp"])
def test_the_headers_macros_types_and_machine_are_the_targets(name, project, server, monkeypatch):
    (server.tools / "only_there.h").write_text("typedef char element;\n")
    for compiler in ("gcc", "g++"):
        server.tool(
            compiler, f'exec /usr/bin/{compiler} -isystem {server.tools} -DTHERE -funsigned-char "$@" -march=x86-64'
        )
    server.tool("sed", 'case $2 in /proc/cpuinfo) echo "model name : Far 9";; *) exec /usr/bin/sed "$@";; esac')
    server.tool("cat", 'case $1 in type) echo Data 1 16K 128;; *) exec /usr/bin/cat "$@";; esac')
    project.write(THERE, name)
    platform = json.loads(tuned(project, monkeypatch, name).stored_at.read_text())["key"]["platform"]
    assert (platform["cpu"], platform["instruction_set"]) == ("Far 9", "x86_64")
    machine = trials(project)[0].search.machine
    assert (machine["caches"], machine["cache_line"], machine["vector_bytes"]) == ([16384], 128, 16)


def test_the_users_own_build_runs_there_and_gets_the_strict_flags(project, server):
    server.tool("gcc", f'echo "$@" >> {server.folder}/calls; exec /usr/bin/gcc "$@"')
    project.write("an object from another machine", "main.o")
    (region,) = project.regions("tune", "main.c", "--on", "one", "--trials", "1", *ANY_VARIANT_WINS)
    assert region["status"] == "tuned"
    assert any("-o app" in call and "-ffp-contract=off" in call for call in (server.folder / "calls").open())


def test_a_makefiles_flags_are_learnt_and_its_absolute_paths_lead_into_the_copy(project, server, monkeypatch):
    project.write("#define WANTED 1\n", "inc/only.h")
    guarded = "#include <only.h>\n#if SINGLE == WANTED\n" + PRODUCT + "#endif\n"
    project.write(guarded)
    project.write(
        f"app:\n\t$(CC) -O1 -DSINGLE -I{project.folder}/inc {project.folder}/main.c -o {project.folder}/app\n",
        "Makefile",
    )
    region = tuned(project, monkeypatch, "main.c", build="make", run="./app 60")
    assert "-O1" in json.loads(region.stored_at.read_text())["key"]["platform"]["flags"]
    assert not (project.folder / "app").exists()


def test_folders_of_libraries_go_there(project, server, monkeypatch):
    (project.folder / "../lib").mkdir()
    for folder, name in ((project.folder / "../lib", "far"), (project.folder, "near")):
        subprocess.run([need("ar"), "rc", folder / f"lib{name}.a"], check=True)
    tuned(project, monkeypatch, "main.c", 60, cflags=f"-O1 -L../lib -lfar -L{project.folder} -lnear")


def test_parameters_are_tuned_there_with_no_compiler_of_their_own(project, server):
    project.write('test "$TMPDIR" != "$2" && echo "cost $(( ($1 - 3) * ($1 - 3) + 1 ))"\n', "model.sh")
    words = ["--param", "X=1..4", "--run", f"sh model.sh {{X}} {project.scratch}", "--metric", r"cost (\d+)"]
    assert json.loads(project.run("tune", "--json", "--on", "one", *words)[0])["regions"][0]["winner"]["choices"] == {
        "param.X": 3
    }


def started(project, *words, count=1):
    project.write(PRODUCT.replace("    product(n,", '    system("sleep 0.3");\n    product(n,'))
    process = project.start("tune", "main.c", "--on", "one", "--json", "--cflags", "-O1", *words, "--", "60")
    until(lambda: len(trials(project)) >= count or process.poll() is not None)
    return process


def test_a_dropped_connection_is_made_again(project, server):
    with started(project, "--trials", "4") as process:
        server.drop()
        output, errors = process.communicate(timeout=300)
    assert process.returncode == 0 and b"was dropped" in errors and server.logins == 2
    assert json.loads(output)["regions"][0]["trials"] == 4 and {each.outcome for each in trials(project)} <= {
        "timed",
        "cut short",
    }


def test_a_machine_that_stays_away_ends_the_run_and_the_same_command_resumes(project, server):
    with started(project, "--trials", "5", count=2) as process:
        (server.folder / "user.pub").rename(server.folder / "away")
        server.drop()
        errors = process.communicate(timeout=300)[1]
    assert process.returncode == 1 and b"the same command will resume" in errors and b"Traceback" not in errors
    (server.folder / "away").rename(server.folder / "user.pub")
    with started(project, "--trials", "5") as process:
        (region,) = json.loads(process.communicate(timeout=300)[0])["regions"]
    assert region["recalled"] >= 2 and region["recalled"] + region["trials"] == 5


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_there_when_the_tuner_is_stopped_in_a_run(ending, project, server):
    project.write(PRODUCT.replace("    product(n,", '    system("sleep 600 & sleep 601");\n    product(n,'))
    with project.start("tune", "main.c", "--on", "one") as process:
        until(lambda: sum(b"sleep\0" in each for each in _commands(server)) == 2)
        process.send_signal(ending)
        process.communicate(timeout=60)
    until(lambda: server.is_clean() and not any(project.scratch.iterdir()), 20)


def _commands(server):
    for each in processes_in(server.room):
        with suppress(OSError):
            yield Path(f"/proc/{each}/cmdline").read_bytes()


def test_a_variant_that_hangs_is_ended_there(project, server):
    project.write(HANGING, "hang.py")
    (region,) = project.regions("tune", "main.c", "--on", "one", "--recipe", "hang.py", "--", "60")
    assert set(region["outcomes"]) <= {"cut short", "hung"} and region["trials"] == 1 and server.is_clean()


def test_a_cross_build_runs_on_a_machine_with_no_compiler(project, server, monkeypatch):
    for name in (
        "sh",
        "mkdir",
        "rm",
        "dd",
        "mv",
        "chmod",
        "uname",
        "getconf",
        "cat",
        "sed",
        "cp",
        "readlink",
        "qemu-aarch64",
    ):
        (server.tools / name).symlink_to(need(name))
    server.set_path("/nowhere")
    monkeypatch.chdir(project.folder)
    every_race_is(True, monkeypatch)
    remote = Remote(on="one", run_prefix="qemu-aarch64 -L /usr/aarch64-linux-gnu")
    (region,) = tuning.tune(
        "main.c", "40", trials=1, cc=Path(need("aarch64-linux-gnu-gcc")).name, remote=remote
    ).regions
    platform = json.loads(region.stored_at.read_text())["key"]["platform"]
    assert (platform["instruction_set"], platform["flags"]) == ("aarch64", "-O3")


def test_several_hosts_share_the_trials(project, server):
    project.write(PRODUCT.replace("    product(n,", '    system("sleep 0.5");\n    product(n,'))
    words = ["--on", "one,stranger", "--on", "two", "--trials", "6", "--cflags", "-O1", "--json", "--", "40"]
    output, errors = project.run("tune", "main.c", *words)
    (region,) = json.loads(output)["regions"]
    assert (region["nodes"], region["trials"], server.logins) == (2, 6, 2) and "cannot work on stranger" in errors


@pytest.mark.parametrize(
    ("words", "status", "reason"),
    [
        ("--on stranger", 1, "Host key verification failed"),
        ("--on=-oProxyCommand=false", 2, "takes a host"),
        ("--on one --cluster slurm", 2, "exclude each other"),
        ("--on one --copies 2", 2, "this machine"),
        ("--on one --nodes 2", 2, "--cluster"),
        ("--on one --build-here --cflags=-march=native", 2, "native"),
        ("--on one --cc /nowhere/gcc", 1, "/nowhere/gcc is not on"),
        ("--cluster 127.0.0.1:abc", 1, "cannot use the cluster"),
        ("--on one --cc aarch64-linux-gnu-gcc", 1, "builds for aarch64"),
    ],
)
def test_what_cannot_work_is_refused(words, status, reason, project, server):
    assert reason in project.run("tune", "main.c", *words.split(), status=status)[1]
