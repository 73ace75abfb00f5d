"""How long a report on 10,000 trials takes to write, and to open in headless Chromium."""

import shutil
import time
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import median

from bench.harness import LOOPWRIGHT, PROGRAMS, BenchmarkError, Figure, call
from loopwright.search import Choice, Trace
from loopwright.store.history import History
from loopwright.store.records import new_id

REGIONS, TRIALS_EACH = 10, 1000
ROUNDS = 5
GOAL_SECONDS = 2.0


def run(scratch: Path) -> list[Figure]:
    if not shutil.which("chromium"):
        raise BenchmarkError("chromium is not installed")
    folder = shutil.copytree(PROGRAMS / "dispatch", scratch / "reporting")
    call([*LOOPWRIGHT, "tune", "product.c", "main.c", "--trials", "3", "--dispatch"], folder)
    _add_trials(History(folder / ".loopwright"))
    (folder / "empty.html").write_text("")

    def timed(*command: str) -> float:
        started = time.perf_counter()
        call(command, folder)
        return time.perf_counter() - started

    def opening(name: str) -> float:
        flags = "--headless", "--no-sandbox", f"--user-data-dir={folder / 'browser'}", "--window-size=1280,1000"
        return median(
            timed("chromium", *flags, "--screenshot=shot.png", (folder / name).as_uri()) for _ in range(ROUNDS)
        )

    written, opened = timed(*LOOPWRIGHT, "report", "-o", "report.html"), opening("report.html")
    return [
        Figure("writing it", f"{written:.1f} s, {(folder / 'report.html').stat().st_size / 1e6:.1f} MB"),
        Figure(
            "from starting the browser to a screenshot",
            f"{opened:.2f} s",
            f"under {GOAL_SECONDS:.0f} s",
            opened < GOAL_SECONDS,
        ),
        Figure("the same for an empty page", f"{opening('empty.html'):.2f} s"),
    ]


def _add_trials(history: History) -> None:
    """Copies of a real trial, with other choices and costs."""
    real, chance = next(history.trials()), Random(0)
    for number in range(REGIONS):
        key = replace(real.search.key, region=f"other{number}") if number else real.search.key
        search = replace(real.search, id=new_id(), key=key)
        traces = (
            Trace(tuple(Choice(c.offer, chance.choice(c.offer.values)) for c in real.trace)) for _ in range(TRIALS_EACH)
        )
        trials = [
            replace(real, search=search, number=at, trace=trace, relative=chance.lognormvariate(-1, 0.5), timings=())
            for at, trace in enumerate(traces, start=1)
        ]
        history.add(search, trials)
