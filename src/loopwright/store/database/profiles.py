"""Imported profiles, to and from rows."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, fields

from loopwright.measure.timers import Event, Thread, Timer
from loopwright.store.database.connection import Database, Row
from loopwright.store.database.tables import PROFILES, THREADS, TIMERS
from loopwright.store.records import ProfileRecord

_PLACE = ("metric", "node", "context", "thread", "metadata")


class ProfileTables:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, profile: ProfileRecord) -> bool:
        """All of it or nothing. Returns whether it is new."""
        head = {column.name: getattr(profile, column.name) for column in PROFILES.c}
        insert = self._database.insert(PROFILES).on_conflict_do_nothing().returning(PROFILES.c.id)
        with self._database.transaction(writing=True) as connection:
            if not connection.execute(insert, head).all():
                return False
            for number, thread in enumerate(profile.threads):
                row = {name: getattr(thread, name) for name in _PLACE} | {"events": list(map(asdict, thread.events))}
                connection.execute(THREADS.insert(), {"profile": profile.id, "number": number, **row})
                owner = {"profile": profile.id, "thread": number}
                timers = [{**owner, "number": at, **asdict(timer)} for at, timer in enumerate(thread.timers)]
                self._database.add_missing(connection, TIMERS, timers)
        return True

    def heads(self) -> Iterator[ProfileRecord]:
        """The profiles without their threads, oldest first."""
        for row in self._database.rows(PROFILES.select().order_by(PROFILES.c.time, PROFILES.c.id)):
            yield ProfileRecord(**row, threads=())

    def threads(self, profile: str) -> tuple[Thread, ...]:
        timers = defaultdict(list)
        for row in self._database.rows(TIMERS.select().where(TIMERS.c.profile == profile).order_by(TIMERS.c.number)):
            timers[row["thread"]].append(_timer(row))
        rows = self._database.rows(THREADS.select().where(THREADS.c.profile == profile).order_by(THREADS.c.number))
        return tuple(
            Thread(
                **{name: row[name] for name in _PLACE},
                timers=tuple(timers[row["number"]]),
                events=tuple(Event(**event) for event in row["events"]),
            )
            for row in rows
        )


def _timer(row: Row) -> Timer:
    row = {**row, "groups": tuple(row["groups"]), "callers": tuple(row["callers"])}
    return Timer(**{field.name: row[field.name] for field in fields(Timer)})
