"""The textbook matrix product in C++ and in Fortran after a minute of tuning, against OpenBLAS."""

import shutil
from pathlib import Path

from bench.harness import LOOPWRIGHT, PROGRAMS, BenchmarkError, Figure, call, tune
from bench.matmul import BUDGET, FLAGS, race

TUNED_SIZE = 1536
SIZES = (1536, 1001)
# For each source file: its compiler, its goal, and the main program that it is tuned with.
LANGUAGES = {"product.cpp": ("g++", 0.90, "main.cpp"), "product.f90": ("gfortran", 0.80, "main.f90")}


def run(scratch: Path) -> list[Figure]:
    figures = []
    for source, (compiler, goal, main) in LANGUAGES.items():
        folder = Path(shutil.copytree(PROGRAMS / "languages", scratch / compiler))
        tuned = tune([source, main, "--budget", BUDGET, "--", str(TUNED_SIZE)], folder, compiler)
        if tuned.region["status"] != "tuned":
            raise BenchmarkError(f"nothing was stored for {source}: {tuned.region['reason']}")
        output = f"tuned{Path(source).suffix}"
        call([*LOOPWRIGHT, "apply", source, "--strict", "-o", output], folder)
        call([compiler, *FLAGS, "-c", output], folder)
        call(["gcc", *FLAGS, "-c", str(PROGRAMS / "openblas_race.c")], folder)
        call([compiler, "tuned.o", "openblas_race.o", "-o", "race", "-lopenblas"], folder)
        for size in SIZES:
            _, figure = race(folder, size, TUNED_SIZE, 1, goal)
            figures.append(Figure(f"{compiler}, {figure.what}", figure.measured, figure.goal, figure.met))
    return figures
