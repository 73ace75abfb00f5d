"""The history as one run of the tuner uses it: when it fails, the search goes on."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from loopwright.ir.errors import LoopwrightError
from loopwright.store.files import create_store
from loopwright.store.history import History, Location, is_address
from loopwright.store.project import project_name
from loopwright.store.records import SearchRecord, TrialRecord, new_id
from loopwright.tuning.results import Note, Progress

T = TypeVar("T")


def history_at(store: Path, history: Location | None) -> Location:
    """The one that is named, or else the environment's, or else the store's own."""
    return history or os.environ.get("LOOPWRIGHT_HISTORY") or store


class Logbook:
    """One that cannot be opened is an error, before any time is spent. With `afresh`, nothing is recalled.

    The project is that of `anchor`, which is the store itself, except for a capture.
    """

    def __init__(self, store: Path, anchor: Path, history: Location | None, afresh: bool, progress: Progress) -> None:
        place, own = history_at(store, history), store.absolute()
        place = place if is_address(place) else Path(place).absolute()
        create_store(store)
        self._history: History | None = History(place)
        self._spare = None if place == own else own
        self._afresh = afresh
        self._progress = progress
        self._written: set[str] = set()
        self.run, self.project = new_id(), project_name(anchor)

    def read(self, query: Callable[[History], T], nothing: T) -> T:
        if self._history and not self._afresh:
            try:
                return query(self._history)
            except LoopwrightError as error:
                self._give_up(error)
        return nothing

    def write(self, search: SearchRecord, changed: Sequence[TrialRecord], trials: Sequence[TrialRecord]) -> None:
        """A history that has taken over gets all the `trials` of the search."""
        while self._history:
            try:
                self._history.add(search, changed if search.id in self._written else trials)
                self._written.add(search.id)
                return
            except LoopwrightError as error:
                self._give_up(error)

    def _give_up(self, error: LoopwrightError) -> None:
        spare, self._spare, self._history, self._written = self._spare, None, None, set()
        sequel = "the search goes on, but its further trials are not recorded"
        if spare:
            try:
                self._history = History(spare)
                sequel = f"the trials go to {self._history.title} now; `loopwright store import` can copy them over"
            except LoopwrightError as second:
                sequel = f"{second.reason}; {sequel}"
        self._progress(Note(f"{error.reason}; {sequel}"))
