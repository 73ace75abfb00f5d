"""The most operations and bytes a second that this machine allows, by limits.c."""

import os
import subprocess
from dataclasses import dataclass
from importlib.resources import files

from loopwright.ir.errors import LoopwrightError
from loopwright.measure.build import unpack
from loopwright.measure.process import scratch_folder
from loopwright.measure.toolchain import find_toolchain

SOURCE = files(__package__).joinpath("limits.c")
_DOUBLE, _SINGLE = 0, 1
_LARGEST_DATA = 1 << 29


@dataclass(frozen=True, slots=True)
class Roof:
    """Operations a second in each precision, and the bytes a second that are read from memory and the second cache."""

    double: float
    single: float
    memory: float
    cache: float


def measure_limits(threads: int) -> Roof:
    toolchain = find_toolchain(None, ["-O3", "-march=native"], threads)
    caches, environment = toolchain.target.caches, {**os.environ, "OMP_NUM_THREADS": str(threads)}
    with scratch_folder() as scratch:
        unpack(SOURCE, scratch)

        def output(*command: str) -> str:
            done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True, text=True)
            if done.returncode:
                raise LoopwrightError(f"the machine's limits could not be measured: {done.stderr.strip()[:200]}")
            return done.stdout

        output(*toolchain.driver, *toolchain.flags, *toolchain.family.openmp[:1], "limits.c", "-o", "limits")
        tries = (_DOUBLE, min(4 * max(caches), _LARGEST_DATA)), (_SINGLE, threads * caches[:2][-1] // 2)
        (double, memory), (single, cache) = (map(float, output("./limits", *map(str, each)).split()) for each in tries)
    return Roof(double, single, memory, cache)
