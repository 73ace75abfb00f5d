"""Trials on real Dask workers, and through a real Slurm."""

import json
import os
import signal
import subprocess
from collections import Counter

import pytest
from support.machines import dask_cluster, processes_in, slurm, until
from support.programs import need

from loopwright import History
from loopwright.measure.remote.cluster import queue_cluster

MODEL = """\
mkdir "$LOG/busy-$NODE" || echo overlap >> "$LOG/runs"
echo "$NODE $1" >> "$LOG/runs"; sleep 0.2; rmdir "$LOG/busy-$NODE"
echo "cost $(( PACE * (10 + ($1 - 17) * ($1 - 17)) ))"
"""
SEARCH = (
    "tune",
    "--json",
    "--param",
    "X=1..30",
    "--run",
    "sh model.sh {X}",
    "--metric",
    r"cost (\d+)",
    "--strategy",
    "exhaustive",
)


def nodes(folder, *paces):
    return [{"NODE": str(number), "PACE": str(pace), "LOG": str(folder)} for number, pace in enumerate(paces)]


def runs(folder):
    return [line.split() for line in (folder / "runs").read_text().splitlines()] if (folder / "runs").exists() else []


def trials(project):
    return list(History(project.folder / ".loopwright", create=False).trials())


def test_nodes_compare_through_their_own_original_and_a_killed_one_costs_only_its_trial(project, tmp_path):
    project.write(MODEL, "model.sh")
    with dask_cluster(tmp_path / "dask", nodes(tmp_path, 1, 3, 7)) as (address, workers):
        with project.start(*SEARCH, "--cluster", address) as process:
            until(lambda: len(trials(project)) >= 6 or process.poll() is not None)
            home = int(runs(tmp_path)[0][0])
            workers[home].kill()
            output, errors = process.communicate(timeout=300)
        assert process.returncode == 0, errors
        until(
            lambda: (
                not (
                    list((tmp_path / "dask" / "room").glob("loopwright-*")) or processes_in(tmp_path / "dask" / "room")
                )
            )
        )
    (region,), pace = json.loads(output)["regions"], (1, 3, 7)[home]
    assert (region["winner"]["choices"], region["outcomes"], region["nodes"]) == ({"param.X": 17}, {"timed": 29}, 3)
    costs = {each.choices["param.X"]: each.cost for each in trials(project)}
    assert costs == pytest.approx({x: pace * (10 + (x - 17) ** 2) for x in range(2, 31)})
    assert ["overlap"] not in runs(tmp_path) and len({node for node, _ in runs(tmp_path)[-10:]}) == 1
    assert sum(count > 2 for x, count in Counter(x for _, x in runs(tmp_path)).items() if int(x) > 20) == 0


def test_regions_are_tuned_and_an_unlike_node_is_left_out(project, tmp_path):
    (tools := tmp_path / "tools").mkdir()
    (tools / "getconf").write_text("#!/bin/sh\necho 999\n")
    (tools / "getconf").chmod(0o755)
    with dask_cluster(tmp_path / "dask", [{}, {"PATH": f"{tools}:{os.environ['PATH']}"}]) as (address, _):
        output, errors = project.run("tune", "main.c", "--json", "--cluster", address, "--trials", "3", "--", "80")
    (region,) = json.loads(output)["regions"]
    assert (region["trials"], region["nodes"]) == (3, 1) and set(region["outcomes"]) <= {"timed", "cut short"}
    assert "is left out, since it is" in errors and "999 cores" in errors


def test_workers_that_share_a_host_are_one_node(project, tmp_path):
    project.write(MODEL, "model.sh")
    with dask_cluster(tmp_path / "dask", nodes(tmp_path, 1, 1), declared=False) as (address, _):
        project.run(*SEARCH, "--cluster", address, "--trials", "3")
    assert len({node for node, _ in runs(tmp_path)}) == 1


def test_a_scheduler_beyond_loopback_needs_tls(project):
    """The address is one of those that are kept for examples, and it is refused before anything is sent."""
    assert "has no TLS" in project.run("tune", "main.c", "--cluster", "tcp://192.0.2.1:8786", status=1)[1]


def test_slurm_runs_the_trials_and_is_left_with_no_job(project, tmp_path, monkeypatch):
    project.write(MODEL, "model.sh")
    monkeypatch.setenv("DASK_JOBQUEUE__SLURM__SHARED_TEMP_DIRECTORY", str(tmp_path / "shared"))
    setup = f"setup=export NODE=$SLURM_JOB_NAME PACE=1 LOG={tmp_path} TMPDIR={tmp_path}"
    with slurm(tmp_path / "slurm") as variables:
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        words = [
            *SEARCH,
            "--cluster",
            "slurm",
            "--wait",
            "90s",
            "--trials",
            "3",
            "--job",
            "host=127.0.0.1",
            "--job",
            setup,
        ]
        (region,) = json.loads(project.run(*words, "--job", "queue=short")[0])["regions"]
        assert region["winner"]["choices"] == {"param.X": 4} and {node for node, _ in runs(tmp_path)} == {"loopwright"}
        until(lambda: not subprocess.check_output([need("squeue"), "--noheader"]))
        with project.start(*words, "--job", "directive=--hold") as process:
            until(lambda: subprocess.check_output([need("squeue"), "--noheader"]))
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        until(lambda: not subprocess.check_output([need("squeue"), "--noheader"]))
        assert "invalid partition" in project.run(*words, "--job", "queue=none", status=1)[1].lower()
    assert not list(tmp_path.glob("loopwright-*")) and not list((tmp_path / "shared").glob(".dask*"))


@pytest.mark.parametrize(
    ("queue", "lines"),
    [
        ("slurm", ["#SBATCH --exclusive", "#SBATCH -p short", "#SBATCH --cpus-per-task=48", "#SBATCH -t 2:00:00"]),
        ("pbs", ["#PBS -l place=excl", "#PBS -q short", "#PBS -l select=1:ncpus=48", "#PBS -l walltime=2:00:00"]),
    ],
)
def test_a_job_has_a_whole_node_one_worker_and_tls(queue, lines, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    job = {
        "queue": ["short"],
        "cores": ["48"],
        "walltime": ["2:00:00"],
        "host": ["127.0.0.1"],
        "setup": ["module load gcc"],
    }
    with queue_cluster(queue, job) as cluster:
        script = cluster.job_script()
    assert {*lines, "module load gcc"} <= set(script.splitlines())
    assert all(
        each in script for each in ("tls://127.0.0.1", "--tls-key", "--nthreads 1", "--dashboard-address 127.0.0.1:0")
    )
