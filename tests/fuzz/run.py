"""The property test: a random nest under a random recipe leaves the same bits in all memory as the original.

python tests/fuzz/run.py --cases 5000
python tests/fuzz/run.py --first 1234 --cases 1 --keep folder     one case again, with its files
python tests/fuzz/run.py --cases 200 --sabotage dependences       must fail
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from random import Random
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1]))

from fuzz.kernels import PRELUDE, Kernel
from fuzz.recipes import random_nest

from loopwright.analysis.formula import limited_effort
from loopwright.ir.errors import Refusal
from loopwright.ir.target import Target
from loopwright.search import Invalid
from loopwright.source import read
from loopwright.tuning.plan import plan

HERE = Path(__file__).parent
BATCH = 10
FLAGS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-ffp-contract=off", "-fopenmp", f"-I{HERE}"]
# Checks that trap, and checks that are calls, compile nearly three times as fast.
QUICK = ["-fsanitize-undefined-trap-on-error", "--param=asan-instrumentation-with-call-threshold=0"]
WARNINGS = ["-Wall", "-Wno-unknown-pragmas", "-Wno-psabi"]
ENVIRONMENT = {"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive", "ASAN_OPTIONS": "handle_sigill=1"}


@dataclass(frozen=True)
class Case:
    """`outcome` is "ran", "fell back", "left alone" or "FAILED"."""

    seed: int
    outcome: str
    detail: str = ""


def rewritten(source, region, seed, sabotage, reread):
    """The region's new text, its helpers and its recipe; None if it is left alone."""
    whole, random = plan(source, region, Target(), reread=reread), Random(seed)
    try:
        with limited_effort(region.span):
            nests = [random_nest(nest, random) for nest in whole.nests]
        if sabotage == "guards":
            nests = [replace(nest, model=replace(nest.model, overlaps=())) for nest in nests]
        rewrite = whole.rewrite(nests)
    except (Refusal, Invalid):
        return None
    if not rewrite.changed:
        return None
    return rewrite.code().replace("lw_done = 1;", "lw_done = 1; call->ran++;"), rewrite.helpers, rewrite.recipe


def run_batch(seeds, harness, sabotage=None, keep=None):
    with ExitStack() as stack:
        folder = Path(keep or stack.enter_context(tempfile.TemporaryDirectory()))
        if sabotage == "dependences":
            stack.enter_context(patch("loopwright.transform.legality._is_broken", lambda *_: False))
        kernels = {seed: Kernel(seed) for seed in seeds}
        originals = folder / "originals.c"
        originals.write_text(PRELUDE + "".join(kernel.text(f"original_{seed}") for seed, kernel in kernels.items()))
        reread = partial(read, originals, [f"-I{HERE}"], "gcc")
        source = reread(None)
        cases = [Case(int(name[1:]), "FAILED", f"not read: {why}") for name, why in source.refused]
        variants, helpers, recipes = {}, {}, {}
        for region in source.regions:
            seed = int(region.name[1:])
            try:
                result = rewritten(source, region, seed, sabotage, reread)
            except Exception:
                cases.append(Case(seed, "FAILED", traceback.format_exc(limit=-4)))
                continue
            if result is None:
                cases.append(Case(seed, "left alone"))
                continue
            code, needed, recipes[seed] = result
            helpers |= dict.fromkeys(needed)
            marked = source.text[region.span.start : region.span.end]
            variants[seed] = kernels[seed].text(f"variant_{seed}").replace(marked, code)
        ran = _build_and_run(folder, harness, list(helpers), variants, kernels) if variants else []
        return cases + [replace(case, detail=f"{recipes[case.seed]}\n{case.detail}") for case in ran]


def _build_and_run(folder, harness, helpers, variants, kernels):
    seeds = list(variants)
    # An optimiser may drop an operation that traps from the original, so traps are compared without one.
    level = "-O2" if min(kernels) // BATCH % 8 == 4 else "-O0"
    table = (
        f"const struct kernel kernels[] = {{{', '.join(kernels[seed].descriptor() for seed in seeds)}}};\n"
        f"const int kernel_count = {len(seeds)}, check_traps = {int(level == '-O0')};\n"
    )
    (folder / "all.c").write_text("\n".join(['#include "originals.c"', *helpers, *variants.values(), table]))
    # gcc 12's vectoriser fuses complex products even under -ffp-contract=off.
    flags = [level, "-fno-tree-vectorize", "-march=native", *FLAGS, *QUICK, *WARNINGS]
    command = ["gcc", *flags, "all.c", harness, "-o", "all", "-lm"]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"})
    said = {
        (kind, int(seed)): text
        for kind, seed, text in re.findall(
            r"In function '(\w+)_(\d+)[^']*':\n((?:(?!.*In function).*\n)*)", built.stderr
        )
    }
    if built.returncode:
        broken = {seed: text for seed in seeds if "error" in (text := said.get(("variant", seed), ""))}
        broken = broken or dict.fromkeys(seeds, built.stderr)
        others = {seed: text for seed, text in variants.items() if seed not in broken}
        failed = [Case(seed, "FAILED", text[:1000]) for seed, text in broken.items()]
        return failed + (_build_and_run(folder, harness, helpers, others, kernels) if others else [])
    cases = []
    while len(cases) < len(seeds):
        done = subprocess.run(["./all", str(len(cases))], cwd=folder, capture_output=True, text=True, env=ENVIRONMENT)
        for position, ran, wrong in (map(int, line) for line in re.findall(r"end (\d+) (\d+) (-?\d+)", done.stdout)):
            seed = seeds[position]
            warnings = [
                set(re.findall(r"\[(-W[\w-]+)=?\]", said.get((kind, seed), ""))) for kind in ("variant", "original")
            ]
            if wrong >= 0:
                cases.append(Case(seed, "FAILED", f"another answer in round {wrong}"))
            elif warnings[0] - warnings[1]:
                cases.append(Case(seed, "FAILED", said["variant", seed][:1500]))
            else:
                cases.append(Case(seed, "ran" if ran > 3 else "fell back"))
        if done.returncode and len(cases) < len(seeds):
            cases.append(Case(seeds[len(cases)], "FAILED", f"exit {done.returncode}: {done.stderr[:1200]}"))
        elif done.returncode:
            cases[-1] = Case(seeds[-1], "FAILED", f"exit {done.returncode} after this batch: {done.stderr[:1200]}")
    return cases


def fuzz(first, count, sabotage=None, keep=None, workers=1):
    """Yields each case as its batch ends."""
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(workers) as pool:
        harness = Path(folder, "harness.o")
        subprocess.run(["gcc", "-O1", *FLAGS, *QUICK, "-c", HERE / "harness.c", "-o", harness], check=True)
        batches = [range(start, min(start + BATCH, first + count)) for start in range(first, first + count, BATCH)]
        for cases in pool.map(partial(run_batch, harness=harness, sabotage=sabotage, keep=keep), batches):
            yield from cases


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", type=int, default=5000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--sabotage", choices=["dependences", "guards"])
    parser.add_argument("--keep", metavar="FOLDER")
    options = parser.parse_args()
    counts, taken = Counter(), Counter()
    for case in fuzz(options.first, options.cases, options.sabotage, options.keep, options.workers):
        counts[case.outcome] += 1
        if case.outcome == "ran":
            taken.update(set(re.findall(r"(\w+)\(", case.detail)))
        if case.outcome == "FAILED":
            print(f"case {case.seed}: {case.detail}", flush=True)
        if counts.total() % 500 == 0:
            print(f"{counts.total()} cases", file=sys.stderr)
    print("steps in variants that ran: " + ", ".join(f"{name} {count}" for name, count in sorted(taken.items())))
    print(
        f"{counts.total()} cases: "
        + ", ".join(f"{counts[k]} {k}" for k in ("ran", "fell back", "left alone", "FAILED"))
    )
    return int(counts["FAILED"] > 0 or 2 * counts["ran"] < counts.total())


if __name__ == "__main__":
    sys.exit(main())
