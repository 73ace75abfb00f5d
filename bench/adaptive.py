"""Picking among variants at run time: a time-stepping program is tuned at one size and run at others."""

import os
import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.harness import LOOPWRIGHT, BenchmarkError, Figure, call, tune

EXAMPLE = Path(__file__).parent.parent / "examples" / "picking" / "chain.c"
TUNED_AT = ("128", "128", "300")
SEARCH = ("--budget", "40s", "--seed", "1")
SHAPES = ((12, 12), (40, 40), (128, 128), (300, 3), (16, 4000), (400, 400))
ROUNDS = 5
SECONDS = 0.15
PICKING_SECONDS = 1.0
GOAL_NANOSECONDS, GOAL_RATIO = 3, 1.05


@dataclass(frozen=True, slots=True)
class Program:
    """`version` is fixed by LOOPWRIGHT_PICK, unless it is None."""

    path: Path
    shape: tuple[int, int]
    version: int | None = None

    def run(self, steps: int) -> tuple[float, str]:
        variables = {
            "LOOPWRIGHT_PICK": "" if self.version is None else str(self.version),
            "LOOPWRIGHT_PICK_REPORT": "1",
        }
        command = [str(self.path), *map(str, self.shape), str(steps)]
        done = subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True)
        if not (found := re.search(r"^seconds: (\S+)", done.stderr, re.MULTILINE)):
            raise BenchmarkError(f"{' '.join(command)} exited with {done.returncode}")
        return float(found[1]), done.stderr

    def steps_in(self, seconds: float) -> int:
        steps = 1
        while (taken := self.run(steps)[0]) < seconds / 10:
            steps *= 4
        return max(round(steps * seconds / taken), 3)


def run(scratch: Path) -> list[Figure]:
    shutil.copy(EXAMPLE, scratch)
    region = tune([EXAMPLE.name, "--keep", "4", *SEARCH, "--", *TUNED_AT], scratch).region
    if not region["runners_up"]:
        raise BenchmarkError("no runners-up were kept")
    picking = _built(scratch, "picking")
    tune([EXAMPLE.name, "--keep", "0", "--trials", "1", "--afresh", "--", *TUNED_AT], scratch)
    alone, versions = _built(scratch, "alone"), [region["winner"], *region["runners_up"]]
    if b"LOOPWRIGHT_PICK" in alone.read_bytes():
        raise BenchmarkError("the runners-up were not removed")
    return [
        *(Figure(f"version {n}", f"{each['speedup']:.1f}x: {each['recipe']}") for n, each in enumerate(versions, 1)),
        _overhead(picking, alone),
        *(figure for shape in SHAPES for figure in _choice(picking, shape, len(versions))),
    ]


def _built(scratch: Path, name: str) -> Path:
    call([*LOOPWRIGHT, "cc", "gcc", "-O3", "-march=native", EXAMPLE.name, "-o", name], scratch)
    return scratch / name


def _step_seconds(programs: Sequence[Program], rounds: int) -> list[float]:
    """The least of runs that take turns."""
    steps = {each: each.steps_in(SECONDS) for each in programs}
    runs = [[each.run(count)[0] / count for each, count in steps.items()] for _ in range(rounds)]
    return [min(column) for column in zip(*runs, strict=True)]


def _overhead(picking: Path, alone: Path) -> Figure:
    settled, plain = (
        1e9 * each for each in _step_seconds([Program(p, (1, 1), 1) for p in (picking, alone)], 3 * ROUNDS)
    )
    measured = f"{settled - plain:+.1f} ns ({settled:.1f} against {plain:.1f} with the winner alone)"
    return Figure(
        "added to a call once settled", measured, f"under {GOAL_NANOSECONDS} ns", settled - plain < GOAL_NANOSECONDS
    )


def _choice(path: Path, shape: tuple[int, int], last: int) -> list[Figure]:
    """The cost of picking is that of a run which ends just as it settles, over the same calls of its pick."""
    fixed = [Program(path, shape, version) for version in range(last + 1)]
    times, size = _step_seconds(fixed, ROUNDS), "{} x {}".format(*shape)
    free, steps = Program(path, shape), max(round(PICKING_SECONDS / times[1]), 200)
    reports = (re.search(r"picked step=(\d) in call (\d+)", free.run(steps)[1]) for _ in range(ROUNDS))
    picks = [(int(found[1]), int(found[2])) for found in reports if found]
    if len(picks) < ROUNDS:
        return [Figure(f"{size}: picked", f"nothing in {steps} calls", "a pick", met=False)]
    calls, counts = round(median(call for _, call in picks)), Counter(version for version, _ in picks)
    usual = fixed[counts.most_common(1)[0][0]]
    pairs = [(free.run(calls)[0], usual.run(calls)[0]) for _ in range(ROUNDS)]
    phase, ideal = (min(column) for column in zip(*pairs, strict=True))
    ratio = sum(times[version] for version, _ in picks) / ROUNDS / min(times)
    chosen = ", ".join(f"{version} in {count} of {ROUNDS} runs" for version, count in counts.most_common())
    return [
        Figure(f"{size}: versions 0 to {last}, over the best", " ".join(f"{each / min(times):.2f}" for each in times)),
        Figure(
            f"{size}: picked, over the best", f"{ratio:.2f}; {chosen}", f"at most {GOAL_RATIO}", ratio <= GOAL_RATIO
        ),
        Figure(f"{size}: picking", f"{calls} calls in {phase:.2f} s, which is {1e3 * (phase - ideal):+.0f} ms"),
    ]
