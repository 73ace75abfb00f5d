"""A decision tree against the best single variant, on matrix products of mixed sizes."""

import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from statistics import median

from bench.harness import LOOPWRIGHT, PROGRAMS, BenchmarkError, Figure, call
from loopwright import tuning
from loopwright.deploy.variant import variants_of
from loopwright.learn.tree import leaf_for
from loopwright.tuning.dispatch.stored import remade
from loopwright.tuning.site import edit_of, spliced

COMPILE = ("gcc", "-O3", "-march=native")
BUDGET = "60s"
ROUNDS = 21
GOAL, GOAL_NANOSECONDS = 1.3, 10
SIDES = {"the smallest common size": 5, "a size that fails every test": 1}


def run(scratch: Path) -> list[Figure]:
    folder = shutil.copytree(PROGRAMS / "dispatch", scratch / "dispatch")
    for name, flags in {"single": ["--no-dispatch"], "tree": []}.items():
        call([*LOOPWRIGHT, "tune", "product.c", "main.c", "--budget", BUDGET, "--store", name, *flags], folder)
        call([*LOOPWRIGHT, "apply", "product.c", "--store", name, "-o", f"{name}.c"], folder)
    for name in ("product", "single", "tree"):
        call([*COMPILE, f"{name}.c", "main.c", "-o", f"{name}.fast"], folder)
        call([*COMPILE, "-ffp-contract=off", f"{name}.c", "main.c", "-o", f"{name}.strict"], folder)
    seen, unseen = _race("1", folder), _race("2", folder)
    is_right = all(
        len({call([f"./{name}.strict", seed], folder) for name in ("product", "tree")}) == 1 for seed in "12"
    )
    small, large = _parts("product", "1", folder)
    return [
        Figure("the original's time in small products", f"{small / (small + large):.0%}"),
        Figure(
            "the tree: times the best single variant",
            f"{seen['single']:.2f}",
            f"at least {GOAL}",
            seen["single"] >= GOAL,
        ),
        Figure("the same with other large sizes", f"{unseen['single']:.2f}"),
        Figure("the tree: times gcc", f"{seen['product']:.2f}"),
        Figure("results", "the same bits" if is_right else "DIFFERENT", "the same bits", is_right),
        *(_cost_of_tests(what, side, folder) for what, side in SIDES.items()),
    ]


def _race(seed: str, folder: Path) -> Mapping[str, float]:
    names = ("tree", "single", "product")
    rounds = [{name: sum(_parts(name, seed, folder)) for name in names[:: (-1) ** turn]} for turn in range(ROUNDS)]
    return {name: median(seconds[name] / seconds["tree"] for seconds in rounds) for name in names}


def _parts(name: str, seed: str, folder: Path) -> list[float]:
    done = subprocess.run([f"./{name}.fast", seed], cwd=folder, capture_output=True, text=True, check=True)
    return list(map(float, done.stderr.split()))


def _cost_of_tests(what: str, side: int, folder: Path) -> Figure:
    (variant,), _ = variants_of(folder / "tree")
    if not variant.dispatch:
        raise BenchmarkError("no decision tree was stored")
    (plan,) = tuning.explain(folder / "product.c").plans
    fork, tree, leaves = remade(plan, variant.dispatch)
    leaf = leaves[leaf_for(tree, {**dict.fromkeys("mnk", side), "m*k*n": side**3})]
    rewrites = {
        "product": fork.rewrite(fork.unchanged, tree, leaves),
        "alone": replace(fork.unchanged, pieces=(leaf.piece,)),
    }
    for name, each in rewrites.items():
        (folder / "part.c").write_text(spliced(plan.source, [edit_of(plan.region, each.code())], each.helpers))
        call([*COMPILE, f"-Dproduct={name}", "-c", "part.c", "-o", f"{name}.o"], folder)
    call([*COMPILE, "calls.c", "product.o", "alone.o", "-o", "calls"], folder)
    through, alone = map(float, call(["./calls", str(side)], folder).split())
    measured = f"{through - alone:.1f} ns ({through:.1f} against {alone:.1f})"
    return Figure(f"the tests, at {what}", measured, f"under {GOAL_NANOSECONDS} ns", through - alone < GOAL_NANOSECONDS)
