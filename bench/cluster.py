"""Trials that only sleep, on 16 Dask workers and on one; and 1,000 nodes, simulated. It takes a quarter of an hour."""

import heapq
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import mean

from bench.harness import LOOPWRIGHT, PROGRAMS, BenchmarkError, Figure, call
from bench.searching import digits, rugged
from loopwright.ir.target import Target
from loopwright.search import Search
from loopwright.source import read
from loopwright.tuning.plan import plan

TRIALS, SLEEP, WORKERS = 320, 2.0, 16
GOAL_RATIO, GOAL_ADDED = 13.0, 0.2
NODES, SIMULATED, TRIAL_SECONDS = 1000, 20_000, (2, 20, 200, 2000)
# Costs lie far apart, since a trial that comes near the best is run again.
_TRIAL = f"""start=$(date +%s.%N); sleep {SLEEP}; echo "$1 $start $(date +%s.%N)" >> "$LOG"
echo "cost $((1 + (137 * $1 + 200) % {TRIALS + 1}))"
"""
_QUIET = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@dataclass(frozen=True, slots=True)
class _Spent:
    """`trials` includes each node's own timing of the original. `driver` is the tuner's CPU time for a trial."""

    trials: float
    whole: float
    added: float
    driver: float


def run(scratch: Path) -> list[Figure]:
    many, one = tuned(scratch / "many", WORKERS), tuned(scratch / "one", 1)
    ratio = one.trials / many.trials
    return [
        Figure(
            f"{TRIALS} trials on {WORKERS} workers",
            f"{ratio:.1f} times as fast as on one ({many.trials:.1f} s, {one.trials:.1f} s)",
            f"at least {GOAL_RATIO:.0f}",
            ratio >= GOAL_RATIO,
        ),
        Figure(
            "the whole command, which starts and ends on one node",
            f"{one.whole / many.whole:.1f} times ({many.whole:.1f} s, {one.whole:.1f} s)",
        ),
        Figure("a trial adds to its run", f"{one.added:.3f} s", f"under {GOAL_ADDED} s", one.added < GOAL_ADDED),
        *simulated(many.driver),
    ]


def tuned(folder: Path, count: int) -> _Spent:
    (project := folder / "project").mkdir(parents=True)
    (project / "trial.sh").write_text(_TRIAL)
    words = "--param", f"X=0..{TRIALS}", "--run", "sh trial.sh {X}", "--metric", r"cost (\d+)", "--budget", "1h"
    with _cluster(folder, count) as address:
        started, before = time.perf_counter(), os.times()
        call([*LOOPWRIGHT, "tune", *words, "--strategy", "exhaustive", "--cluster", address], project)
        whole, after = time.perf_counter() - started, os.times()
    runs = [tuple(map(float, line.split())) for line in (folder / "runs").read_text().splitlines()]
    firsts = sorted({x: (start, end) for x, start, end in reversed(runs) if x}.values())
    if len(firsts) != TRIALS:
        raise BenchmarkError(f"{len(firsts)} trials ran, not {TRIALS}")
    starts = [start for _, start, _ in runs if firsts[0][0] <= start <= firsts[-1][0]]
    added = mean(later - earlier - SLEEP for earlier, later in pairwise(starts))
    driver = after.children_user + after.children_system - before.children_user - before.children_system
    return _Spent(max(end for _, end in firsts) - firsts[0][0] + SLEEP, whole, added, driver / TRIALS)


@contextmanager
def _cluster(folder: Path, count: int) -> Iterator[str]:
    file, log = folder / "scheduler.json", folder / "log"

    def start(what: str, *words: str) -> None:
        command = [sys.executable, "-m", f"distributed.cli.dask_{what}", *_QUIET, "--scheduler-file", str(file), *words]
        variables = os.environ | {"LOG": str(folder / "runs"), "TMPDIR": str(folder)}
        stack.callback(stack.enter_context(subprocess.Popen(command, stderr=output, env=variables)).kill)

    with log.open("a") as output, ExitStack() as stack:
        start("scheduler", "--port", "0")
        for _ in range(count):
            start("worker", "--no-nanny", "--nthreads", "1", "--resources", "node=1")
        deadline = time.monotonic() + 120
        while log.read_text().count("Registered to:") < count:
            if time.monotonic() > deadline:
                raise BenchmarkError(f"Dask did not start: {log.read_text()[-300:]}")
            time.sleep(0.2)
        yield json.loads(file.read_text())["address"]


def simulated(driver: float) -> list[Figure]:
    """The one driver works on each trial in turn, for as long as is measured here."""
    choosing, rewriting = _choosing(), _rewriting()
    costs = {"parameters": driver + choosing, "a matrix product": driver + choosing + rewriting}
    parts = f"talking and recording {driver:.3f} s, choosing {choosing:.3f} s, rewriting a nest {rewriting:.3f} s"
    return [Figure("the driver's work for a trial", parts)] + [
        Figure(
            f"{what}: nodes of {NODES:,} kept busy",
            "; ".join(f"{_busy(cost, each):.0f} with trials of {each} s" for each in TRIAL_SECONDS),
        )
        for what, cost in costs.items()
    ]


def _busy(driver: float, seconds: float) -> float:
    """On average, with trials that take from half to one and a half times `seconds`."""
    free, clock = [0.0] * NODES, 0.0
    for number in range(SIMULATED):
        clock = max(clock, free[0] - seconds / 4) + driver
        heapq.heapreplace(free, max(clock, free[0]) + seconds * (0.5 + number % 11 / 10))
    return SIMULATED * seconds / max(free)


def _choosing(count: int = 200) -> float:
    """With as many trials told as there are nodes, and as many again in flight."""
    search = Search(digits, seed=0)
    flying = search.ask(2 * NODES)
    started = 0.0
    for number in range(NODES + count):
        point = flying.pop(0)
        search.tell(point, rugged(point.value))
        if number >= NODES:
            started = started or time.process_time()
            flying += search.ask()
    return (time.process_time() - started) / count


def _rewriting(count: int = 30) -> float:
    source = read(PROGRAMS / "dispatch" / "product.c", (), "gcc")
    search, started = Search(plan(source, source.regions[0], Target()).space, "random", seed=0), time.process_time()
    for _ in range(count):
        search.ask()[0].value.code()
    return (time.process_time() - started) / count
