import argparse
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType

from rich.table import Table
from rich.text import Text

from bench import (
    adaptive,
    algebra,
    applications,
    cluster,
    dispatch,
    gpu,
    languages,
    launching,
    matmul,
    online,
    overhead,
    products,
    profiled,
    reporting,
    searching,
    storing,
    timing,
    warm,
)
from bench.harness import BenchmarkError, Figure, show
from bench.race import commands

PLAIN: Mapping[str, ModuleType] = {
    "matmul": matmul,
    "products": products,
    "languages": languages,
    "applications": applications,
    "overhead": overhead,
    "launching": launching,
    "storing": storing,
    "searching": searching,
    "online": online,
    "adaptive": adaptive,
    "profiled": profiled,
    "dispatch": dispatch,
    "reporting": reporting,
    "cluster": cluster,
}
DEFAULT = (*PLAIN, "algebra", "timing", "kernels")


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=f"With no NAME, runs {', '.join(DEFAULT)}. Exit status 1 means that a goal was missed.",
    )
    names = parser.add_subparsers(dest="name", metavar="NAME")
    for name, module in PLAIN.items():
        plain = names.add_parser(name, help=module.__doc__)
        plain.set_defaults(run=lambda _, scratch, module=module: module.run(scratch))
    names.add_parser("gpu", help=gpu.__doc__).set_defaults(run=lambda _, scratch: gpu.run(scratch))
    algebra.add_to(names.add_parser)
    timing.add_to(names.add_parser)
    warm.add_to(names.add_parser)
    commands.add_to(names.add_parser)
    asked = parser.parse_args()
    runs = [asked] if asked.name else [parser.parse_args([name]) for name in DEFAULT]
    met = [report(options, options.run) for options in runs]
    return int(not all(met))


def report(options: argparse.Namespace, run: Callable[[argparse.Namespace, Path], list[Figure]]) -> bool:
    with tempfile.TemporaryDirectory(prefix="loopwright-bench-") as scratch:
        try:
            figures = run(options, Path(scratch))
        except BenchmarkError as error:
            figures = [Figure("failed", str(error), "runs", met=False)]
    table = Table("what", "measured", "goal", "", title=options.name)
    for figure in figures:
        verdict = ("met" if figure.met else "MISSED") if figure.goal else ""
        table.add_row(*map(Text, (figure.what, figure.measured, figure.goal, verdict)))
    show(table)
    return all(figure.met for figure in figures)


sys.exit(main())
