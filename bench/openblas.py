"""Racing against OpenBLAS, at its best."""

import os
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.harness import call

# The OpenBLAS kernels that make full use of each vector unit, widest first.
KERNELS = {
    "avx512f": {"skylakex", "cooperlake", "sapphirerapids"},
    "avx2": {"haswell", "zen", "excavator"},
}


@dataclass(frozen=True, slots=True)
class Raced:
    """`quartiles` are of how many times as fast ours is. The times are medians."""

    kernel: str
    quartiles: Sequence[float]
    ours: float
    theirs: float


def against_openblas(command: Sequence[str], folder: Path, threads: int) -> Raced:
    """The command prints OpenBLAS's kernel, and then our time and its time in each round."""
    # Threads stay unbound, since OpenBLAS's would inherit the one core that OpenMP gives the main thread.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("OPENBLAS_", "OMP_"))}
    environment |= {"OPENBLAS_NUM_THREADS": str(threads), "OMP_NUM_THREADS": str(threads)}
    kernel, *lines = call(command, folder, environment).splitlines()
    ours, theirs = zip(*(map(float, line.split()) for line in lines), strict=True)
    quartiles = statistics.quantiles([b / a for a, b in zip(ours, theirs, strict=True)], n=4)
    return Raced(kernel, quartiles, statistics.median(ours), statistics.median(theirs))


def is_current(kernel: str) -> bool:
    features = Path("/proc/cpuinfo").read_text().split()
    return next((kernel.lower() in names for unit, names in KERNELS.items() if unit in features), True)
