"""Relatives of the matrix product, each tuned briefly, against their own originals."""

import shutil
from pathlib import Path

from bench.harness import PROGRAMS, Figure, tune

BUDGET = "15s"


def run(scratch: Path) -> list[Figure]:
    folder = shutil.copytree(PROGRAMS / "products", scratch / "products")
    return [gain(program) for program in sorted(folder.glob("*.c"))]


def gain(program: Path) -> Figure:
    region = tune([program.name, "--budget", BUDGET], program.parent).region
    if region["status"] != "tuned":
        return Figure(program.stem, f"left alone: {region['reason']}", "faster", met=False)
    winner = region["winner"]
    ratios = [old / new for old, new in zip(winner["original_costs"], winner["costs"], strict=True)]
    speed = f", {winner['gflops']:.1f} GFLOP/s" if winner["gflops"] else ""
    return Figure(program.stem, f"{winner['speedup']:.1f}x ({min(ratios):.1f} to {max(ratios):.1f}){speed}", "faster")
