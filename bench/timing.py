"""How often a search claims a gain that is not there, and misses one that is, with and without a busy neighbour."""

import math
import multiprocessing
import os
import random
import shutil
import statistics
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, nullcontext
from pathlib import Path

import loopwright
from bench.harness import PROGRAMS, BenchmarkError, Figure
from loopwright import Chooser, Nest, steps
from loopwright.tuning.results import TuneResult

SEARCHES = 40
MOST_FALSE, LEAST_FOUND = 2 / 40, 36 / 40
TRUE_GAIN = 1.1
VARIANTS = 4
NEIGHBOURS_BYTES = 32 << 20

Recipe = Callable[[Nest, Chooser], Nest]


def add_to(new: Callable[..., ArgumentParser]) -> None:
    parser = new("timing", help=__doc__)
    parser.add_argument("--searches", type=int, default=SEARCHES, metavar="N", help="of each kind (default: 40)")
    parser.set_defaults(run=lambda options, scratch: run(scratch, max(options.searches, 1)))


def all_alike(nest: Nest, choose: Chooser) -> Nest:
    return steps.unroll(nest, "i", choose.one_of("unroll", range(2, 2 + VARIANTS)))


def one_faster(nest: Nest, choose: Chooser) -> Nest:
    factor = choose.one_of("unroll", range(2, 2 + VARIANTS))
    return steps.unroll(steps.fuse(nest, "i", "j") if factor == VARIANTS else nest, "i", factor)


def run(scratch: Path, searches: int) -> list[Figure]:
    figures = []
    for setting, company in (("alone", nullcontext), ("busy neighbour", neighbours)):
        started = time.monotonic()
        with company():
            alike, faster = ([search(scratch, each, n) for n in range(searches)] for each in (all_alike, one_faster))
        figures += judged(setting, alike, faster)
        figures.append(Figure(f"{setting}: time for a search", f"{(time.monotonic() - started) / searches / 2:.1f} s"))
    return figures


def search(scratch: Path, recipe: Recipe, seed: int) -> TuneResult:
    """In a new folder, so that it knows nothing of the others."""
    (folder := scratch / "search").mkdir()
    shutil.copy(PROGRAMS / "chains.c", folder)
    with chdir(folder):
        result = loopwright.tune("chains.c", recipe=recipe, trials=VARIANTS, seed=seed, cc="gcc", cflags="-O1")
    shutil.rmtree(folder)
    if len(result.regions[0].trials) != VARIANTS:
        raise BenchmarkError(f"a search made {len(result.regions[0].trials)} trials: {result.regions[0].reason}")
    return result


def judged(setting: str, alike: list[TuneResult], faster: list[TuneResult]) -> Iterator[Figure]:
    count, claims = len(alike), sum(bool(each.regions[0].winner) for each in alike)
    winners = [winner for each in faster if (winner := each.regions[0].winner) and winner.choices["unroll"] == VARIANTS]
    most, least = math.floor(MOST_FALSE * count), math.ceil(LEAST_FOUND * count)
    yield Figure(f"{setting}: false gains", f"{claims} of {count}", f"at most {most}", claims <= most)
    yield Figure(f"{setting}: 10% found", f"{len(winners)} of {count}", f"at least {least}", len(winners) >= least)
    if winners:
        gain = statistics.median(winner.speedup for winner in winners)
        covered = sum(winner.interval[0] <= TRUE_GAIN <= winner.interval[1] for winner in winners)
        yield Figure(f"{setting}: median gain", f"{gain:.3f}x; {covered} of {len(winners)} intervals hold {TRUE_GAIN}x")
    warned = sum(bool(each.timing.load) for each in (*alike, *faster))
    yield Figure(f"{setting}: warned of a busy machine", f"{warned} of {2 * count}")


@contextmanager
def neighbours() -> Iterator[None]:
    """One on every core, so that pinning cannot avoid them."""
    start = multiprocessing.get_context("fork").Process
    processes = [start(target=disturb, args=(core, os.getpid()), daemon=True) for core in os.sched_getaffinity(0)]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.join()


def disturb(core: int, parent: int) -> None:
    """Stream through memory for two thirds of the time, in spells of 2 ms to half a second."""
    os.setsid()
    os.sched_setaffinity(0, [core])
    memory, chance = bytearray(NEIGHBOURS_BYTES), random.Random()
    while os.getppid() == parent:
        spell = 0.002 * 250 ** chance.random()
        end = time.monotonic() + spell
        while time.monotonic() < end:
            memory.reverse()
        time.sleep(chance.uniform(0, spell))
