"""Every trial ever made, failed ones too."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from loopwright.store.files import create_store
from loopwright.store.records import ProfileRecord, SearchRecord, TrialRecord

FILE = "history.db"
_SUFFIXES = (".db", ".sqlite", ".sqlite3")
# A path made from an address has lost a slash. Neither that nor libpq's other form may become a file's name.
_ADDRESS = re.compile(r"\s*[A-Za-z][\w+.-]+:/|.*\bpassword\s*=", re.DOTALL)

Location = str | os.PathLike[str]


def is_address(location: Location) -> bool:
    return bool(_ADDRESS.match(os.fspath(location)))


class History:
    """The history of a store, in a SQLite file, or at an address such as postgresql://user@host/database.

    Without `create`, nothing is written by opening it, and one that does not exist reads as empty.
    What is added is committed when the call returns. Every failure is a `LoopwrightError`.
    """

    def __init__(self, location: Location = ".loopwright", *, create: bool = True) -> None:
        from loopwright.store.database.connection import Database
        from loopwright.store.database.profiles import ProfileTables
        from loopwright.store.database.trials import TrialTables

        database = Database(os.fspath(location) if is_address(location) else _file(Path(location), create), create)
        self.title = database.title
        self._trials, self._profiles = TrialTables(database), ProfileTables(database)

    def searches(
        self,
        *,
        project: str | None = None,
        file: str | None = None,
        region: str | None = None,
        tags: Mapping[str, object] | None = None,
        platform: str | None = None,
        run: str | None = None,
        since: datetime | None = None,
    ) -> Iterator[SearchRecord]:
        """Those that match all that is given, oldest first. `file` is relative to the folder that holds the store."""
        equal = {"project": project, "file": file, "region": region, "run": run}
        for search in self._trials.searches({name: value for name, value in equal.items() if value is not None}):
            is_recent = since is None or search.time >= since.astimezone()
            on_platform = platform is None or search.key.platform.answers_to(platform)
            if is_recent and on_platform and _has(search.key.tags, tags):
                yield search

    def trials(
        self,
        *,
        project: str | None = None,
        file: str | None = None,
        region: str | None = None,
        tags: Mapping[str, object] | None = None,
        platform: str | None = None,
        run: str | None = None,
        since: datetime | None = None,
        outcome: str | None = None,
    ) -> Iterator[TrialRecord]:
        """The trials of those `searches`, read a few hundred at a time."""
        for search in self.searches(
            project=project, file=file, region=region, tags=tags, platform=platform, run=run, since=since
        ):
            yield from self.trials_of(search, outcome)

    def trials_of(self, search: SearchRecord, outcome: str | None = None) -> Iterator[TrialRecord]:
        for page in self._trials.pages(search, outcome):
            yield from page

    def profiles(
        self, *, project: str | None = None, tags: Mapping[str, object] | None = None, since: datetime | None = None
    ) -> Iterator[ProfileRecord]:
        for head in self._profiles.heads():
            is_recent = since is None or head.time >= since.astimezone()
            if is_recent and project in (None, head.project) and _has(head.tags, tags):
                yield replace(head, threads=self._profiles.threads(head.id))

    def merge(self, other: History) -> int:
        """Add what only `other` has. Returns the number of new trials."""
        added = 0
        for search in other.searches():
            pages = other._trials.pages(search)
            added += self.add(search, next(pages, [])) + sum(self.add(search, page) for page in pages)
        for profile in other.profiles():
            self.add_profile(profile)
        return added

    def add(self, search: SearchRecord, trials: Sequence[TrialRecord]) -> int:
        """Add whatever is new of these, timings too. Returns the number of new trials."""
        return self._trials.add(search, trials)

    def add_profile(self, profile: ProfileRecord) -> bool:
        return self._profiles.add(profile)

    def latest(self, identities: Collection[str]) -> list[TrialRecord]:
        """The last trial of each identity that has any, without timings."""
        return self._trials.latest(identities)

    def akin(self, search: SearchRecord, structure: str | None, most: int) -> list[SearchRecord]:
        """The latest others of its region, and of nests with this `structure` anywhere. They have no timings."""
        return self._trials.akin(search, structure, most)

    def best_trials(self, search: SearchRecord, most: int) -> list[TrialRecord]:
        """Without timings. Failures come last."""
        return self._trials.best(search, most)

    def tried(self, space: str, best: int, others: int) -> tuple[int, list[TrialRecord]]:
        """How many variants of a space were tried, and the `latest` of the best ones and of some others."""
        count, identities = self._trials.sample(space, best, others)
        return count, self.latest(identities)


def _file(path: Path, create: bool) -> Path:
    if os.path.isfile(path) or (path.suffix in _SUFFIXES and not os.path.isdir(path)):
        return path
    if create:
        create_store(path)
    return path / FILE


def _has(tags: Mapping[str, str], wanted: Mapping[str, object] | None) -> bool:
    return all(tags.get(name) == str(value) for name, value in (wanted or {}).items())
