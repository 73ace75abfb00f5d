"""Warm starts on measured landscapes. Of each pair that shares a space, one is the history for the other."""

import csv
from argparse import ArgumentParser
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from random import Random
from statistics import geometric_mean

from bench.harness import BenchmarkError, Figure
from loopwright.search import Chooser, minimize

ALIKE = (("cpu_syr2k_sm", "cpu_syr2k_xl"), ("cpu_matmul_mlir", "cpu_matmul_tvm"))
UNLIKE = (("gpu_conv2d_a100", "gpu_conv2d_mi250x"),)
WARM_TRIALS, TRIALS, SEEDS = 20, 60, 50
MOST_HARM = 1.05

Point = tuple[Hashable, ...]
Pairs = Sequence[tuple[str, str]]


def add_to(new: Callable[..., ArgumentParser]) -> None:
    parser = new("warm", help=__doc__)
    parser.add_argument("folder", type=Path, help="with a CSV file for each landscape, whose last column is the time")
    parser.add_argument("--seeds", type=int, default=SEEDS, metavar="N")
    parser.set_defaults(run=lambda options, _: run(options.folder, max(options.seeds, 1)))


def run(folder: Path, seeds: int) -> list[Figure]:
    if missing := [name for pair in (*ALIKE, *UNLIKE) for name in pair if not (folder / f"{name}.csv").is_file()]:
        raise BenchmarkError(f"{folder} has no {missing[0]}.csv")

    @cache
    def gap(target: str, history: str | None, trials: int, shuffled: bool) -> float:
        return geometric_mean(pool.map(partial(_gap, folder, target, history, trials, shuffled), range(seeds)))

    def figure(what: str, pairs: Pairs, trials: int, most: float, shuffled: bool = False) -> Figure:
        ways = [way for pair in pairs for way in (pair, pair[::-1])]
        warm = [gap(target, history, trials, shuffled) for target, history in ways]
        cold = [gap(target, None, TRIALS, False) for target, _ in ways]
        each = ", ".join(f"{one:.3f}/{other:.3f}" for one, other in zip(warm, cold, strict=True))
        means = geometric_mean(warm), geometric_mean(cold)
        measured = f"{means[0]:.3f} of the optimum's time; cold, after {TRIALS}: {means[1]:.3f} ({each})"
        return Figure(
            f"{what}, after {trials} trials", measured, f"at most {most} times cold", means[0] <= most * means[1]
        )

    with ProcessPoolExecutor() as pool:
        return [
            figure("CPU pairs", ALIKE, WARM_TRIALS, 1),
            figure("GPU pair", UNLIKE, TRIALS, MOST_HARM),
            figure("shuffled histories", (*ALIKE, *UNLIKE), TRIALS, MOST_HARM, shuffled=True),
        ]


def _gap(folder: Path, target: str, history: str | None, trials: int, shuffled: bool, seed: int) -> float:
    times, known = _landscape(folder / f"{target}.csv"), _landscape(folder / f"{history}.csv") if history else {}
    costs = Random(seed).sample(list(known.values()), len(known)) if shuffled else known.values()
    earlier = [
        ({f"p{at}": value for at, value in enumerate(point)}, cost) for point, cost in zip(known, costs, strict=True)
    ]
    found = minimize(partial(_space, _onward(folder / f"{target}.csv")), times.get, trials, seed, earlier=earlier)
    return found.cost / min(filter(None, times.values()))


@cache
def _landscape(path: Path) -> Mapping[Point, float | None]:
    with path.open(newline="") as file:
        _, *rows = csv.reader(file)
    return {tuple(int(v) if v.isdigit() else v for v in row): float(time) if time else None for *row, time in rows}


@cache
def _onward(path: Path) -> Mapping[Point, Sequence[Hashable]]:
    """The values that can follow the start of a valid point."""
    found: dict[Point, dict[Hashable, None]] = {}
    for point in sorted(_landscape(path)):
        for at, value in enumerate(point):
            found.setdefault(point[:at], {})[value] = None
    return {start: list(values) for start, values in found.items()}


def _space(onward: Mapping[Point, Sequence[Hashable]], choose: Chooser) -> Point:
    point: Point = ()
    while point in onward:
        point += (choose.one_of(f"p{len(point)}", onward[point]),)
    return point
