"""Online tuning of the time-stepping example: what its calls cost, and what it gains."""

import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.harness import LOOPWRIGHT, PROGRAMS, BenchmarkError, Figure, call
from loopwright.online import LIBRARY

EXAMPLE = Path(__file__).parent.parent / "examples" / "online" / "diffusion.c"
GOAL = 0.01


@dataclass(frozen=True, slots=True)
class Phase:
    """Seconds in the library's calls, with two readings of the clock a step, and in the steps themselves."""

    steps: int
    calls: float
    work: float


@dataclass(frozen=True, slots=True)
class Run:
    before: Phase
    after: Phase
    seconds: float
    output: str


def run(scratch: Path, size: int = 1024, steps: int = 4000, rounds: int = 3) -> list[Figure]:
    """Runs with no tuner and with one alternate, and each search has its own seed."""
    sources = [EXAMPLE, LIBRARY / "loopwright_online.c", PROGRAMS / "online" / "stopwatch.c"]
    wraps = [f"-Wl,--wrap=loopwright_{name}" for name in ("fetch", "report_time", "leave")]
    flags = ["-O3", "-march=native", "-ffp-contract=off", f"-I{LIBRARY}"]
    call(["gcc", *flags, *map(str, sources), *wraps, "-o", "app"], scratch)
    program = ["./app", str(size), str(steps)]
    alone, tuned = [], []
    for seed in range(rounds):
        alone.append(_run(program, scratch))
        tuned.append(_run([*LOOPWRIGHT, "online", "serve", "--seed", str(seed), "--", *program], scratch))
    if not all(each.after.steps for each in tuned):
        raise BenchmarkError(f"a search did not converge within {steps} steps")
    plain, after = [each.before for each in alone], [each.after for each in tuned]
    searching = [each.before for each in tuned]
    sums = {re.findall("checksum .*", each.output)[0] for each in alone + tuned}
    return [
        _overhead("with no tuner", plain),
        _overhead("during the search", searching),
        _overhead("after it", after),
        Figure("a step with the defaults", _step_times(plain)),
        Figure("a step during the search", _step_times(searching)),
        Figure("a step after tuning", _step_times(after)),
        Figure("steps to converge", ", ".join(str(phase.steps) for phase in searching)),
        Figure("the tuner's verdicts", "; ".join(re.findall(" result +(.*)", each.output)[0] for each in tuned)),
        Figure(f"all {steps} steps, with no tuner", ", ".join(f"{each.seconds:.1f} s" for each in alone)),
        Figure("the same with one, its start included", ", ".join(f"{each.seconds:.1f} s" for each in tuned)),
        Figure("different checksums", str(len(sums)), "1", len(sums) == 1),
    ]


def _run(command: Sequence[str], folder: Path) -> Run:
    started = time.perf_counter()
    output = call(command, folder, {**os.environ, "LOOPWRIGHT_ONLINE": "", "LOOPWRIGHT_HISTORY": ""})
    seconds = time.perf_counter() - started
    rows = re.findall(r"^phase (\S+) (\S+) (\S+)", output, re.MULTILINE)
    before, after = (Phase(int(steps), float(calls), float(work)) for steps, calls, work in rows)
    return Run(before, after, seconds, output)


def _overhead(when: str, phases: Sequence[Phase]) -> Figure:
    each = median(phase.calls / phase.steps for phase in phases)
    share = median(phase.calls / phase.work for phase in phases)
    return Figure(f"fetch and report, {when}", f"{each * 1e6:.2f} µs, {share:.3%}", f"under {GOAL:.0%}", share < GOAL)


def _step_times(phases: Sequence[Phase]) -> str:
    return ", ".join(f"{phase.work / phase.steps * 1e3:.3g} ms" for phase in phases)
