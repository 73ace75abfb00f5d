import json
import subprocess

import pytest
from support.application import BUILD, application, copy_example, mpirun
from support.programs import need

STRICT = "-O2 -march=native -ffp-contract=off"
OWN = ["--build", BUILD, "--run", "./app 300", "--trials", "1"]


def tuned(project, *words):
    return json.loads(project.run("tune", "--json", *words)[0])


def files_of(project):
    return {
        path: path.read_bytes()
        for path in project.folder.rglob("*")
        if path.is_file() and ".loopwright" not in path.parts
    }


def result_of(project):
    subprocess.run(f"gcc {STRICT} *.c -o strict && ./strict input.txt", shell=True, check=True, capture_output=True)
    return project.read("result.txt")


@pytest.mark.parametrize("tool", ["make", "cmake", "mpi"])
def test_the_example_is_tuned_by_its_own_build(project, monkeypatch, tool):
    copy_example(project)
    build, run = "make", "./plate input.txt"
    if tool == "cmake":
        need("cmake")
        build, run = "cmake -B out -DCMAKE_BUILD_TYPE=Release && cmake --build out", "out/plate input.txt"
    if tool == "mpi":
        build, run = "make MPI=1", f"{mpirun(monkeypatch)} {run}"
    before = files_of(project)
    document = tuned(project, "--build", build, "--run", run, "--trials", "1")
    regions = {region["file"]: region for region in document["regions"]}
    assert files_of(project) == before
    assert (regions["project.c"]["status"], regions["project.c"]["runner"]) == (
        "tuned",
        "ranks" if tool == "mpi" else "fork",
    )
    assert sorted(document["application"]["compared"]) == ["standard output", "the file result.txt"]
    assert document["application"]["winners"] == len(project.variants())

    original = result_of(project)
    for name in ("project.c", "sweep.c"):
        project.write(project.run("apply", name)[0], name)
    assert "loopwright:" in project.read("project.c") and result_of(project) == original


def test_a_printed_time_is_masked_and_the_longer_input_confirms(project):
    project.write(
        application("#include <time.h>", after='printf("took %ld\\n", (long)clock()); fclose(fopen(argv[1], "w"));')
    )
    summary, _ = project.run("tune", *OWN, "--confirm-run", "./app 350 && echo done > long.txt")
    assert "whole program   with 1 winner, as ./app 350" in summary
    assert "the same in the file long.txt, standard output, but for 1 line" in summary


def test_a_winner_that_changes_the_output_is_not_stored(project):
    project.write(application())
    telltale = "./app 300; grep -c vectorize main.c; true"
    (region,) = tuned(project, "--build", BUILD, "--run", telltale, "--trials", "1")["regions"]
    assert "line 2 of standard output" in region["reason"] and not project.variants()


@pytest.mark.parametrize(("check", "status"), [("grep -q 0x1", "tuned"), ("! grep -q vectorize main.c", "left alone")])
def test_the_users_check_decides_in_place_of_the_output(project, check, status):
    project.write(application(after='if (system("grep -c vecto.ize main.c")) return 0;'))
    document = tuned(project, *OWN, "--check", check)
    assert document["regions"][0]["status"] == status
    assert (document["application"] or {}).get("check") == (check if status == "tuned" else None)


@pytest.mark.parametrize(
    ("words", "message"),
    [(["--check", "echo no; false"], "the check exited with status 1:\nno"), (["--confirm-run", "exit 3"], "status 3")],
)
def test_a_check_or_input_that_fails_on_the_original_is_reported_before_the_search(project, words, message):
    project.write(application())
    _, errors = project.run("tune", *OWN, *words, status=1)
    assert message in errors and "searching" not in errors


def test_an_mpirun_that_dies_leaves_no_files(project, monkeypatch):
    project.write(application("#include <signal.h>", "kill(getppid(), SIGKILL);"))
    _, errors = project.run("tune", "--build", BUILD, "--run", f"{mpirun(monkeypatch, 1)} ./app", status=1)
    assert "before any change" in errors and not list(project.scratch.iterdir())
