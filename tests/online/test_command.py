"""`loopwright online` with real programs."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support.application import mpirun
from support.online import SOURCE
from support.programs import need
from support.project import Project

from loopwright import History
from loopwright.online import LIBRARY, LIBRARY_FILES, endpoints

EXAMPLE = Path(__file__).parents[2] / "examples" / "online"
SERVE = ("online", "serve", "--strategy", "exhaustive")

# For each line of input it makes 1,000 steps, and prints its best value. With an argument it steps to the end.
STEPPER = """\
#include <errno.h>
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include "loopwright_online.h"

int main(int argc, char **argv)
{
    int size = 1;
    double share = 0.5;
    char line[9];
    feclearexcept(FE_ALL_EXCEPT);
    loopwright_search *search = loopwright_join("stepper");
    loopwright_integer(search, "size", &size, 1, 9, 1);
    loopwright_real(search, "share", &share, 0.5, 0.5);
    while (argc > 1 ? loopwright_searching(search) : fgets(line, sizeof line, stdin) != NULL) {
        for (int step = 0; step < 1000; step++) {
            errno = EDOM;
            loopwright_fetch(search);
            loopwright_report(search, 10 + abs(size - 3));
            if (errno != EDOM || fetestexcept(FE_ALL_EXCEPT))
                return 9;
        }
        loopwright_best(search);
        if (argc == 1 && printf("%d\\n", size))
            fflush(stdout);
    }
    printf("size %d\\n", size);
    loopwright_leave(search);
    return argc > 1 ? atoi(argv[1]) : 0;
}
"""

FORTRAN = """\
program steps
  use loopwright_online
  implicit none
  type(loopwright_search) :: search
  integer, target :: tile = 8, way = 1
  double precision, target :: share = 0.25d0
  logical :: ok, changed
  search = loopwright_join("fortran  ")
  call loopwright_integer(search, "tile", tile, 8, 32, 8)
  call loopwright_word(search, "way", way, "rows, columns", ok)
  call loopwright_real(search, "share", share, 0.75d0, 0.75d0)
  do while (loopwright_searching(search))
    call loopwright_fetch(search, changed)
    call loopwright_report(search, abs(tile - 24) + 9 - way - share)
  end do
  call loopwright_best(search)
  call loopwright_report_time(search)
  print '(2i3, f5.2, 2l2)', tile, way, share, ok, loopwright_converged(search)
  call loopwright_leave(search)
end program steps
"""

RANKS = """\
#include <cstdio>
#include <cstdlib>
#include <mpi.h>
#include "loopwright_online.h"

int main(int argc, char **argv)
{
    int rank, common = 1, own = 1, going = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    loopwright_search *together = rank == 0 ? loopwright_join("together") : nullptr;
    loopwright_search *apart = loopwright_join("apart");
    loopwright_integer(together, "common", &common, 1, 4, 1);
    loopwright_integer(apart, "own", &own, 1, 6, 1);
    while (going) {
        loopwright_fetch(together);
        loopwright_fetch(apart);
        MPI_Bcast(&common, 1, MPI_INT, 0, MPI_COMM_WORLD);
        double cost = 5 + std::abs(common - 2 - 2 * rank), slowest = 0;
        MPI_Reduce(&cost, &slowest, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
        loopwright_report(together, slowest);
        loopwright_report(apart, (1 + rank) * (5 + std::abs(own - 5)));
        going = loopwright_searching(together) || loopwright_searching(apart);
        MPI_Allreduce(MPI_IN_PLACE, &going, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    }
    loopwright_best(apart);
    std::printf("own %d\\n", own);
    loopwright_leave(together);
    loopwright_leave(apart);
    MPI_Finalize();
}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    (folder / "stepper.c").write_text(STEPPER)
    subprocess.run([need("gcc"), "-c", SOURCE, "-o", "online.o"], cwd=folder, check=True)
    checked = ["-fsanitize=address,undefined", "-fno-sanitize-recover", f"-I{LIBRARY}"]
    subprocess.run(["gcc", *checked, "stepper.c", SOURCE, "-lm", "-o", "stepper"], cwd=folder, check=True)
    return folder


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    yield project
    assert not list(project.scratch.glob("loopwright*"))


def test_a_launched_program_is_tuned_and_recorded(project, built):
    output, errors = project.run(*SERVE, "--tag", "deck=a", "--", built / "stepper", "0")
    assert output.splitlines()[:4] == [
        "size 3",
        "stepper   online, 1 process",
        "  defaults   12         size=1 share=0.5",
        "  tuned      10         size=3 share=0.5",
    ]
    assert "1.2x better, confirmed on" in output
    assert "stepper: converged on size=3" in errors
    trials = History(project.folder / ".loopwright").trials(region="stepper", tags={"deck": "a"})
    assert {trial.choices["size"]: trial.cost for trial in trials} == {n: 10 + abs(n - 3) for n in range(1, 10)}
    assert "size=9 share=0.5" in project.run("store", "history")[0]


def test_json_over_tcp_from_a_program_that_fails(project, built):
    output, errors = project.run(*SERVE, "--json", "--listen", "127.0.0.1:0", "--", built / "stepper", "4", status=1)
    document = json.loads(output)
    (search,) = document["searches"]
    assert (document["status"], search["best"], search["gain"]) == (4, {"size": 3, "share": 0.5}, 1.2)
    assert (search["converged"], search["confirmed"], len(search["trials"])) == (True, True, 9)
    assert "size 3\n" in errors
    assert "exited with 4" in errors


def test_a_stopped_or_killed_tuner_never_holds_the_program_up(project, built):
    """The program's standard error is a broken pipe too. A second tuner then takes the socket over."""
    reader, writer = os.pipe()
    os.close(reader)
    with endpoints.private_socket() as neighbour:
        path = Path(neighbour.address).with_name("standing")
        environment = {**os.environ, endpoints.ADDRESS: str(path)}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": writer, "bufsize": 0}
        with project.start(*SERVE, "--socket", path, "--steps", "200") as tuner:
            assert str(path) in tuner.stderr.readline().decode()
            with subprocess.Popen([built / "stepper"], env=environment, **pipes) as program:

                def steps():
                    program.stdin.write(b"\n")
                    return int(program.stdout.readline())

                try:
                    while steps() != 3:
                        pass
                    tuner.send_signal(signal.SIGSTOP)
                    assert {steps() for _ in range(10)} == {3}
                finally:
                    tuner.kill()
                tuner.wait()
                assert {steps() for _ in range(10)} == {3}
                program.communicate()
        os.close(writer)
        assert program.returncode == 0
        with project.start(*SERVE, "--socket", path) as tuner:
            tuner.stderr.readline()
            found = subprocess.run([built / "stepper", "0"], env=environment, capture_output=True).stdout
            tuner.send_signal(signal.SIGINT)
            assert b"tuned      10" in tuner.communicate()[0]
        assert (found, tuner.returncode, path.exists()) == (b"size 3\n", 0, False)


def test_a_signal_reaches_the_program_and_the_summary_is_still_printed(project, built):
    with project.start(*SERVE, "--", built / "stepper", stdin=subprocess.PIPE, bufsize=0) as tuner:
        tuner.stdin.write(b"\n")
        tuner.stdout.readline()
        tuner.terminate()
        tuner.wait()
        output, errors = tuner.communicate()
    assert b"was ended by signal 15" in errors
    assert b"stepper   online" in output


@pytest.mark.parametrize(("compiler", "flags"), [("gfortran", ["-Wall", "-Wextra", "-std=f2008"]), ("flang", [])])
def test_fortran(compiler, flags, project, built, tuner):
    project.write(FORTRAN, "main.f90")
    files = [LIBRARY / "loopwright_online_module.f90", "main.f90", built / "online.o"]
    subprocess.run([need(compiler), "-O2", *flags, "-pedantic", "-Werror", *files], cwd=project.folder, check=True)
    assert subprocess.check_output([project.folder / "a.out"]).split() == b"8 1 0.25 T F".split()
    server = tuner()
    with subprocess.Popen([project.folder / "a.out"], stdout=subprocess.PIPE) as program:
        while program.poll() is None:
            server.attend(0.01)
        assert program.stdout.read().split() == b"24 2 0.75 T T".split()
    assert server.contests["fortran"].best == (24, "columns", 0.75)


def test_ranks_in_cpp_with_the_same_values_and_with_their_own(project, built, monkeypatch):
    project.write(RANKS, "main.cpp")
    flags = ["-DOMPI_SKIP_MPICXX", f"-I{LIBRARY}"]
    subprocess.run([need("mpicxx"), *flags, "main.cpp", built / "online.o"], cwd=project.folder, check=True)
    launch = [*mpirun(monkeypatch).split(), "--mca", "mpi_yield_when_idle", "1", "./a.out"]
    output, errors = project.run(*SERVE, "--json", "--", *launch)
    found = {each["name"]: (each["processes"], each["best"]) for each in json.loads(output)["searches"]}
    assert found == {"together": (1, {"common": 3}), "apart": (2, {"own": 5})}
    assert errors.count("own 5\n") == 2


def test_the_example_keeps_its_answer(project, tuner):
    shutil.copytree(EXAMPLE, project.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("diffusion"))
    assert project.run("online", "library", "-o", "a folder")[0].split("\n")[0] == "a folder/loopwright_online.h"
    assert sorted(os.listdir(project.folder / "a folder")) == sorted(LIBRARY_FILES)
    subprocess.run([need("make"), "LIBRARY=a folder", "CFLAGS=-O1"], cwd=project.folder, check=True)
    command = [project.folder / "diffusion", "70", "3000"]
    wanted, server = subprocess.check_output(command), tuner(strategy="random", trials=20)
    with subprocess.Popen(command, stdout=subprocess.PIPE) as program:
        while server.attend(0.01) or program.poll() is None:
            pass
        assert program.stdout.read() == wanted
    server.catch_up()
    assert server.contests["diffusion"].defaults == (64, 64, "reading")


@pytest.mark.parametrize(
    ("words", "status", "reason"),
    [
        (["--listen", "127.0.0.1:0"], 2, "needs a secret"),
        (["--listen", "7000", "--", "true"], 2, "HOST:PORT"),
        (["--socket", "main.c"], 2, "is in use"),
        (["--strategy", "luck"], 2, "no strategy is called"),
        (["--", "./nothing"], 1, "./nothing: No such file"),
        (["--", "true"], 1, "joined no search"),
    ],
    ids=range(6),
)
def test_mistakes(words, status, reason, project):
    assert reason in project.run("online", "serve", *words, status=status)[1]
    assert (project.folder / "main.c").is_file()
