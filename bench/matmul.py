"""The textbook matrix product after a minute of tuning, against OpenBLAS."""

import shutil
import statistics
import time
from pathlib import Path
from random import Random

from bench.harness import LOOPWRIGHT, PROGRAMS, BenchmarkError, Figure, call, tune
from bench.openblas import against_openblas, is_current
from loopwright.measure.toolchain import find_toolchain
from loopwright.search import sample
from loopwright.source import read
from loopwright.tuning.plan import plan

EXAMPLE = Path(__file__).parent.parent / "examples" / "matmul.c"
FLAGS = ("-O3", "-march=native")
BUDGET = "60s"
ROUNDS = 15

# For each size and thread count that is tuned: the sizes at which its variant races, with the goal for each.
CASES = {
    (1536, 1): {1536: 0.90, 500: 0.70, 2500: 0.70},
    (1001, 1): {1001: 0.90},
    (1536, 2): {1536: 0.85},
    (1001, 2): {1001: 0.85},
}


def run(scratch: Path) -> list[Figure]:
    figures, peaks, kernel = [], [], ""
    for (tuned_size, threads), goals in CASES.items():
        folder = scratch / f"{tuned_size}-{threads}"
        folder.mkdir()
        shutil.copy(EXAMPLE, folder)
        tuned = tune([EXAMPLE.name, "--budget", BUDGET, "--threads", str(threads), "--", str(tuned_size)], folder)
        if tuned.region["status"] != "tuned":
            raise BenchmarkError(f"nothing was stored at n = {tuned_size}: {tuned.region['reason']}")
        peaks.append(tuned.peak_bytes)
        link(folder, threads)
        for size, goal in goals.items():
            kernel, figure = race(folder, size, tuned_size, threads, goal)
            figures.append(figure)
    return [
        *figures,
        Figure("OpenBLAS kernel", kernel, "as new as the CPU", is_current(kernel)),
        generation_time(),
        Figure("peak memory of the tuner", f"{max(peaks) / 1e6:.0f} MB", "under 500 MB", max(peaks) < 500e6),
    ]


def link(folder: Path, threads: int) -> None:
    flags = [*FLAGS, *(["-fopenmp"] if threads > 1 else [])]
    call([*LOOPWRIGHT, "apply", EXAMPLE.name, "--strict", "-o", "tuned.c"], folder)
    call(["gcc", *flags, "-Dmain=example_main", "-c", "tuned.c"], folder)
    call(["gcc", *flags, str(PROGRAMS / "openblas_race.c"), "tuned.o", "-o", "race", "-lopenblas", "-lm"], folder)


def race(folder: Path, size: int, tuned_size: int, threads: int, goal: float) -> tuple[str, Figure]:
    raced = against_openblas(["./race", str(size), str(ROUNDS)], folder, threads)
    kernel, (low, ratio, high) = raced.kernel, raced.quartiles
    our_speed, their_speed = (2e-9 * size**3 / seconds for seconds in (raced.ours, raced.theirs))
    measured = f"{ratio:.2f} of OpenBLAS (quartiles {low:.2f} to {high:.2f}; {our_speed:.1f} against "
    measured += f"{their_speed:.1f} GFLOP/s)" + ("" if is_current(kernel) else ", VOID: old kernel")
    what = f"n = {size}, {threads} thread{'s' * (threads > 1)}" + f", tuned at {tuned_size}" * (size != tuned_size)
    return kernel, Figure(what, measured, f"at least {goal:.2f}", ratio >= goal and is_current(kernel))


def generation_time() -> Figure:
    toolchain = find_toolchain("gcc", FLAGS)
    source = read(EXAMPLE, toolchain.flags)
    space = plan(source, source.regions[0], toolchain.target).space
    times = []
    for seed in range(20):
        started = time.perf_counter()
        sample(space, Random(seed))[0].code()
        times.append(time.perf_counter() - started)
    measured = f"median {statistics.median(times):.2f} s, longest {max(times):.2f} s of {len(times)} random points"
    return Figure("generating one variant", measured, "under 0.5 s", max(times) < 0.5)
