"""The property test: a random nest under a random recipe leaves the same bits in all memory as the original.

python tests/fuzz/run.py --cases 5000
python tests/fuzz/run.py --language c --first 1234 --cases 1 --keep folder     one case again, with its files
python tests/fuzz/run.py --cases 200 --sabotage dependences                    must fail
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

from fuzz.builds import BATCH, BUILDS, build_for
from fuzz.kernels import Kernel
from fuzz.recipes import random_nest
from fuzz.typical import Typical

from loopwright.analysis.formula import limited_effort
from loopwright.ir.errors import Refusal
from loopwright.ir.target import Target
from loopwright.search import Invalid
from loopwright.source import read
from loopwright.tuning.plan import plan

ENVIRONMENT = {"OMP_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive", "ASAN_OPTIONS": "handle_sigill=1"}


@dataclass(frozen=True)
class Case:
    """`outcome` is "ran", "fell back", "left alone" or "FAILED"."""

    seed: int
    outcome: str
    detail: str = ""


def is_typical(seed):
    """One batch in three holds nests of the classes that the rules look for, and mostly gets the automatic recipe."""
    return seed // BATCH % 3 == 2


def rewritten(source, region, seed, sabotage, reread):
    """The region's new text, its helpers and its recipe; or why it is left alone."""
    whole, random = plan(source, region, Target(), reread=reread), Random(seed)
    try:
        with limited_effort(region.span):
            nests = [random_nest(nest, random, is_typical(seed)) for nest in whole.nests]
        if sabotage == "guards":
            nests = [replace(nest, model=replace(nest.model, overlaps=())) for nest in nests]
        rewrite = whole.rewrite(nests)
    except (Refusal, Invalid) as why:
        return str(why)
    if not rewrite.changed:
        return "; ".join(map(str, whole.refusals))
    return rewrite.code(), rewrite.helpers, rewrite.recipe


def run_batch(seeds, language, harnesses, sabotage=None, keep=None):
    with ExitStack() as stack:
        folder = Path(keep or stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(exist_ok=True)
        if sabotage == "dependences":
            stack.enter_context(patch("loopwright.transform.legality._is_broken", lambda *_: False))
        build = build_for(language, seeds[0])
        kernels = {seed: build.writer((Typical if is_typical(seed) else Kernel)(seed)) for seed in seeds}
        originals = {seed: kernel.text(f"original_{seed}") for seed, kernel in kernels.items()}
        path = folder / f"originals{build.suffix}"
        path.write_text(build.writer.prelude() + "".join(originals.values()))
        reread = partial(read, path, build.reading, build.compiler)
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
            if isinstance(result, str):
                cases.append(Case(seed, "left alone", result))
                continue
            code, needed, recipes[seed] = result
            helpers |= dict.fromkeys(needed)
            marked = source.text[region.span.start : region.span.end]
            variants[seed] = kernels[seed].text(f"variant_{seed}").replace(marked, build.writer.counting(code))
        ran = _build_and_run(build, folder, harnesses, list(helpers), variants, kernels) if variants else []
        return cases + [replace(case, detail=f"{recipes[case.seed]}\n{case.detail}") for case in ran]


def _build_and_run(build, folder, harnesses, helpers, variants, kernels):
    seeds = list(variants)
    parts = {
        "prelude": build.writer.prelude(),
        **{("original", seed): kernels[seed].text(f"original_{seed}") for seed in seeds},
        "helpers": "".join(f"{helper}\n" for helper in helpers),
        **{("variant", seed): text for seed, text in variants.items()},
    }
    errors, said = build.program(folder, harnesses, parts, [kernels[seed] for seed in seeds])
    if errors:
        broken = {seed: text for seed in seeds if "error" in (text := "\n".join(said["variant", seed])).lower()}
        broken = broken or dict.fromkeys(seeds, errors)
        others = {seed: text for seed, text in variants.items() if seed not in broken}
        failed = [Case(seed, "FAILED", text[:1000]) for seed, text in broken.items()]
        return failed + (_build_and_run(build, folder, harnesses, helpers, others, kernels) if others else [])
    cases = []
    while len(cases) < len(seeds):
        done = subprocess.run(["./all", str(len(cases))], cwd=folder, capture_output=True, text=True, env=ENVIRONMENT)
        for position, ran, wrong in (map(int, line) for line in re.findall(r"end (\d+) (\d+) (-?\d+)", done.stdout)):
            seed = seeds[position]
            known = {_kind_of(message) for message in said["original", seed]}
            new = [message for message in said["variant", seed] + said["helpers"] if _kind_of(message) not in known]
            if wrong >= 0:
                cases.append(Case(seed, "FAILED", f"another answer in round {wrong}"))
            elif new:
                cases.append(Case(seed, "FAILED", "\n".join(new)[:1500]))
            else:
                cases.append(Case(seed, "ran" if ran > 3 else "fell back"))
        if done.returncode and len(cases) < len(seeds):
            cases.append(Case(seeds[len(cases)], "FAILED", f"exit {done.returncode}: {done.stderr[:1200]}"))
        elif done.returncode:
            cases[-1] = Case(seeds[-1], "FAILED", f"exit {done.returncode} after this batch: {done.stderr[:1200]}")
    return cases


def _kind_of(message):
    """The option that controls a warning, or else its words without names and numbers."""
    option = re.search(r"\[(-W[\w+-]+)=?\]", message)
    return option[1] if option else re.sub(r"'[^']*'|\d+", "", message)


def fuzz(language, first, count, sabotage=None, keep=None, workers=1, only_typical=False):
    """Yields each case as its batch ends. One worker starts a batch only when it is asked for."""
    with tempfile.TemporaryDirectory() as harnesses, ProcessPoolExecutor(workers) as pool:
        run = partial(run_batch, language=language, harnesses=Path(harnesses), sabotage=sabotage, keep=keep)
        batches = [range(start, min(start + BATCH, first + count)) for start in range(first, first + count, BATCH)]
        batches = [seeds for seeds in batches if is_typical(seeds[0]) or not only_typical]
        for cases in (pool.map if workers > 1 else map)(run, batches):
            yield from cases


def passes(language, options):
    counts, taken = Counter(), Counter()
    manner = options.sabotage, options.keep, options.workers, options.typical
    for case in fuzz(language, options.first, options.cases, *manner):
        counts[case.outcome] += 1
        if case.outcome == "ran":
            taken.update(set(re.findall(r"(\w+)\(", case.detail)))
        if case.outcome == "FAILED" or (options.verbose and case.outcome != "ran"):
            print(f"{language} case {case.seed} {case.outcome}: {case.detail}", flush=True)
        if counts.total() % 500 == 0:
            print(f"{counts.total()} cases", file=sys.stderr)
    print("steps in variants that ran: " + ", ".join(f"{name} {count}" for name, count in sorted(taken.items())))
    outcomes = ", ".join(f"{counts[k]} {k}" for k in ("ran", "fell back", "left alone", "FAILED"))
    print(f"{counts.total()} {language} cases: {outcomes}", flush=True)
    return not counts["FAILED"] and 2 * counts["ran"] >= counts.total()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--language", choices=list(BUILDS), help="default: each in turn")
    parser.add_argument("--cases", type=int, default=5000, help="for each language")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--sabotage", choices=["dependences", "guards"])
    parser.add_argument("--typical", action="store_true", help="only the third of the cases that suit the rules")
    parser.add_argument("--keep", metavar="FOLDER")
    parser.add_argument("--verbose", action="store_true", help="also list the cases whose variant did not run")
    options = parser.parse_args()
    verdicts = [passes(language, options) for language in ([options.language] if options.language else BUILDS)]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
