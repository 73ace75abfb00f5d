"""What 100,000 trials and 1,000 variants add to `store list` and to the start of `tune`."""

import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import median

from bench.harness import LOOPWRIGHT, BenchmarkError, Figure, call
from loopwright.deploy.variant import path_for, to_json, variants_of
from loopwright.search import Choice, Trace
from loopwright.store.history import History
from loopwright.store.records import new_id

SEARCHES, TRIALS_EACH, VARIANTS = 200, 500, 1000
FILES = 50
ROUNDS = 5
GOAL_SECONDS = 1.0
SOURCE = """\
#include <stdio.h>
double a[300][300], b[300][300], c[300][300];
int main(void)
{
    for (int i = 0; i < 300 * 300; i++)
        a[i / 300][i % 300] = b[i % 300][i / 300] = i % 7;
#pragma loopwright loop=product
    for (int j = 0; j < 300; j++)
        for (int k = 0; k < 300; k++)
            for (int i = 0; i < 300; i++)
                c[i][j] += a[i][k] * b[k][j];
    printf("%g\\n", c[7][9]);
}
"""
TUNE = ("tune", "main.c", "--cflags", "-O1", "--budget", "10m")
# It ends when the search first asks for a build, by which time the history has been opened and read.
UNTIL_THE_FIRST_BUILD = """\
import sys
from loopwright.cli import main
from loopwright.measure.referee import Referee
from loopwright.tuning.trials import Trials

def stop(*_):
    print("recalled", started[0].recalled)
    sys.exit()

started, run = [], Trials.run
Referee.build, Trials.run = stop, lambda self, *rest: started.append(self) or run(self, *rest)
main()
"""


def run(scratch: Path) -> list[Figure]:
    (folder := scratch / "storing").mkdir()
    (folder / "main.c").write_text(SOURCE)
    call([*LOOPWRIGHT, *TUNE, "--trials", "1", "--store", "full"], folder)
    _add_variants(folder)
    _add_trials(History(folder / "full"))

    def start(store: str) -> None:
        recalled = int(call([LOOPWRIGHT[0], "-c", UNTIL_THE_FIRST_BUILD, *TUNE, "--store", store], folder).split()[-1])
        if (recalled >= SEARCHES * TRIALS_EACH) != (store == "full"):
            raise BenchmarkError(f"{recalled} trials were recalled from the {store} store")

    def listing(store: str) -> None:
        call([*LOOPWRIGHT, "store", "list", "--store", store], folder)

    return [
        _added("`store list`", listing, folder),
        _added("the start of `tune`, all trials being its own", start, folder),
    ]


def _add_variants(folder: Path) -> None:
    variants, _ = variants_of(folder / "full")
    if not variants:
        raise BenchmarkError("no variant was stored")
    for number in range(1, VARIANTS):
        file = f"copy{number % FILES}.c"
        (folder / file).write_text(SOURCE)
        key = replace(variants[0].key, file=file, tags={"n": str(number)})
        (path := path_for(folder / "full", key)).parent.mkdir(exist_ok=True)
        path.write_text(to_json(replace(variants[0], key=key)))


def _add_trials(history: History) -> None:
    """Other points of the real trial's space, too slow to be finalists."""
    real, random = next(history.trials()), Random(0)
    for _ in range(SEARCHES):
        search = replace(real.search, id=new_id())
        trials = [
            replace(
                real,
                search=search,
                number=number + 1,
                trace=Trace(tuple(Choice(each.offer, random.choice(each.offer.values)) for each in real.trace)),
                identity=random.randbytes(16).hex(),
                outcome="cut short",
                cost=search.original_cost * (relative := random.uniform(1.5, 3)),
                relative=relative,
                timings=real.timings[:1],
            )
            for number in range(TRIALS_EACH)
        ]
        history.add(search, trials)


def _added(what: str, command: Callable[[str], None], folder: Path) -> Figure:
    """The median over pairs of runs, whose order alternates."""

    def seconds(store: str) -> float:
        shutil.rmtree(folder / "empty", ignore_errors=True)
        (folder / "empty").mkdir()
        started = time.perf_counter()
        command(store)
        return time.perf_counter() - started

    pairs = [{store: seconds(store) for store in ("empty", "full")[:: (-1) ** number]} for number in range(ROUNDS)]
    added, plain = median(pair["full"] - pair["empty"] for pair in pairs), median(pair["empty"] for pair in pairs)
    return Figure(
        f"time that 100,000 trials and 1,000 variants add to {what}",
        f"{added:+.2f} s to {plain:.2f} s",
        f"under {GOAL_SECONDS:.0f} s",
        added < GOAL_SECONDS,
    )
