"""Kernels made from matrix algebra, against the same computations as OpenBLAS calls."""

import json
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.harness import LOOPWRIGHT, PROGRAMS, Figure, call
from bench.openblas import against_openblas, is_current

FOLDER = PROGRAMS / "algebra"
ROUNDS = 15
LARGE = {"atax": 6000, "bicg": 6000, "gemver": 6000, "vadd": 10**7, "gesummv": 6000, "product": 1536}
GOALS = {"atax": 1.8, "bicg": 2.0, "gemver": 2.2, "vadd": 1.5}


@dataclass(frozen=True, slots=True)
class Case:
    """Each is tuned at the size and on the threads that it races with."""

    name: str
    size: int
    threads: int = 1
    budget: str = "20s"
    goal: float | None = None


GROUPS = {
    "large": [Case(name, size, budget="60s", goal=GOALS.get(name)) for name, size in LARGE.items()],
    "threads": [Case(name, size, threads=2) for name, size in LARGE.items()],
    "small": [Case(name, 2000 if name == "vadd" else 200, budget="10s") for name in LARGE],
}


def add_to(new: Callable[..., ArgumentParser]) -> None:
    parser = new("algebra", help=__doc__)
    parser.add_argument("--only", default="", metavar="A,B", help=f"kernels, or groups: {', '.join(GROUPS)}")
    parser.set_defaults(run=lambda options, scratch: run(scratch, options.only.split(",")))


def run(scratch: Path, only: Sequence[str]) -> list[Figure]:
    groups, names = [each for each in GROUPS if each in only] or GROUPS, set(only) & set(LARGE) or LARGE
    return [race(case, scratch) for group in groups for case in GROUPS[group] if case.name in names]


def race(case: Case, scratch: Path) -> Figure:
    (folder := scratch / f"{case.name}-{case.size}-{case.threads}").mkdir()
    options = ["--size", str(case.size), "--threads", str(case.threads), "--budget", case.budget, "--cc", "gcc"]
    command = [*LOOPWRIGHT, "kernel", str(FOLDER / f"{case.name}.m"), *options, "-o", "kernel.c", "--json"]
    made = json.loads(call(command, folder))
    call(["gcc", *made["cflags"], "-I.", str(FOLDER / "race.c"), "kernel.c", "-o", "race", "-lopenblas", "-lm"], folder)
    raced = against_openblas(["./race", str(case.size), str(ROUNDS)], folder, case.threads)
    (low, ratio, high), (region,), is_valid = raced.quartiles, made["search"]["regions"], is_current(raced.kernel)
    measured = f"{ratio:.2f} times OpenBLAS ({low:.2f} to {high:.2f}; {1e3 * raced.ours:.3g} ms)"
    measured += f", VOID: old kernel {raced.kernel}" * (not is_valid)
    measured += f"; {region['trials']} trials; {region['winner']['recipe'] if region['winner'] else 'unfused loops'}"
    what = f"{case.name}, n = {case.size}, {case.threads} thread{'s' * (case.threads > 1)}"
    return Figure(what, measured, f"at least {case.goal}" if case.goal else "", is_valid and ratio >= (case.goal or 0))
