"""The race's own judgement, at a tiny size, with a stand-in for `polycc` that is right, wrong or broken."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RACE = ("kernels", "--only", "sparse_vector", "--size", "50", "--first-guess", "--rounds", "2", "--peers", "pluto")


def bench(folder, *arguments, polycc="exit 1"):
    script = folder / "polycc"
    script.write_text(f"#!/bin/sh\n{polycc}\n")
    script.chmod(0o755)
    environment = {**os.environ, "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    command = [sys.executable, "-m", "bench", *arguments, "--results", str(folder / "saved")]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def entries(folder, race="kernels-first-guess"):
    return json.loads((folder / "saved" / race / "sparse_vector.json").read_text())["entries"]


@pytest.mark.parametrize(
    ("polycc", "failure"),
    [
        ('grep -q "pragma scop" "$1" && cp "$1" pluto.c', ""),
        ('sed "s/+= value/-= value/" "$1" > pluto.c', "wrong answer"),
    ],
)
def test_a_peer_is_timed_only_if_its_answer_is_right(tmp_path, polycc, failure):
    done = bench(tmp_path, *RACE, polycc=polycc)
    assert done.returncode == 0, done.stdout + done.stderr
    found = entries(tmp_path)
    assert found["Pluto"]["failure"] == failure
    assert bool(found["Pluto"]["seconds"]) == (not failure)
    assert len(found["loopwright"]["seconds"]) == 2


def test_saved_results_are_resumed_and_written_to_a_page(tmp_path):
    bench(tmp_path, *RACE)
    before = entries(tmp_path)
    assert bench(tmp_path, *RACE, "--resume").returncode == 0
    assert entries(tmp_path) == before

    page = tmp_path / "page.md"
    page.write_text("Before\n<!-- results: kernels-first-guess -->\nstale\n<!-- end -->\nAfter\n")
    done = bench(tmp_path, "page", str(page))
    assert done.returncode == 0, done.stdout + done.stderr
    text = page.read_text()
    assert text.startswith("Before\n") and text.endswith("After\n") and "stale" not in text
    assert "| sparse_vector | Indirect | C |" in text and "| did not build |" in text
    assert "sparse_vector" in (tmp_path / "kernels-first-guess.svg").read_text()


def test_searches_at_two_budgets_are_saved_and_later_run_in_one_race(tmp_path):
    race = [*(word for word in RACE if word != "--first-guess"), "--budget", "2s,1s"]
    assert bench(tmp_path, *race, "--search-only").returncode == 0
    assert not list(tmp_path.glob("saved/*/*.json"))

    saved = tmp_path / "saved/kernels-1s/sparse_vector.c"
    saved.write_text("#error stop\n")
    bench(tmp_path, *race, "--resume")
    long, short = (entries(tmp_path, name) for name in ("kernels-2s", "kernels-1s"))
    assert long["gcc"] == short["gcc"]
    assert len(long["loopwright"]["seconds"]) == 2 and short["loopwright"]["failure"] == "did not build"


def test_a_folder_that_is_no_checkout_is_refused(tmp_path):
    done = bench(tmp_path, "polybench", str(tmp_path))
    assert done.returncode == 1
    assert "benchmark_list" in done.stdout
