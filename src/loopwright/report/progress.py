"""Showing a search as it goes: a live display on a terminal, plain lines elsewhere."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from loopwright.measure.outcome import Failed
from loopwright.report.profile import brief
from loopwright.report.units import cost, rounded
from loopwright.tuning.results import Event, Note, Profiled, Progress, Step, TrialEnded


@contextmanager
def progress_display() -> Iterator[Progress]:
    console = Console(stderr=True)
    if not (sys.stderr.isatty() and console.is_interactive):
        yield print_plainly
        return
    # It is drawn only when something happens, since a refreshing thread would run beside the timings.
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
        yield _LiveDisplay(live)


def print_plainly(event: Event) -> None:
    if isinstance(event, Profiled):
        sys.stderr.writelines(f"{line}\n" for line in brief(event.hot))
    else:
        print(f"{event.region} {_trial(event)}" if isinstance(event, TrialEnded) else event.text, file=sys.stderr)


class _LiveDisplay:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._step = ""

    def __call__(self, event: Event) -> None:
        rows: list[RenderableType] = []
        match event:
            case Note(text):
                self._live.console.print(Text(text), soft_wrap=True)
            case Profiled(hot):
                for line in brief(hot):
                    self._live.console.print(Text(line), soft_wrap=True)
            case Step(text):
                self._step = text
            case TrialEnded():
                best, original = cost(event.best_cost, event.basis), cost(event.original_cost, event.basis)
                gain = f": {rounded(event.gain)}x" if 0 < event.gain < math.inf else ""
                rows = [
                    Group(ProgressBar(1.0, event.fraction, width=40), ""),
                    _line(f"best {best}, original {original}{gain}", "green"),
                    _line(_trial(event), "dim"),
                ]
        self._live.update(Group(_line(self._step, "bold"), *rows), refresh=True)


def _line(text: str, style: str) -> Text:
    return Text(text, style, no_wrap=True, overflow="ellipsis")


def _trial(event: TrialEnded) -> str:
    outcome = event.trial.outcome
    if isinstance(outcome, Failed):
        ending = str(outcome).splitlines()[0]
    else:
        ending = cost(outcome.cost, event.basis) + (" (best)" if outcome.cost == event.best_cost else "")
    return f"#{event.number}: {ending}  {event.trial.recipe}"
