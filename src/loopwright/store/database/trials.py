"""Searches, their trials and their timings, to and from rows."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any

import sqlalchemy as sql

from loopwright.deploy import Key, Platform
from loopwright.search import Trace
from loopwright.store.database.connection import Database, Row
from loopwright.store.database.tables import SEARCHES, TIMINGS, TRIALS
from loopwright.store.records import TIMED, SearchRecord, Timing, TrialRecord

_ORIGINAL = 0
_REVISED = ("outcome", "cause", "cost", "relative", "identity", "space")


class TrialTables:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, search: SearchRecord, trials: Sequence[TrialRecord]) -> int:
        """A trial that is there already changes only from timed to failed, as when a final check rejects it."""
        timings = [
            {"search": search.id, "trial": number, **_columns(timing, TIMINGS)}
            for number, own in [(_ORIGINAL, search.timings), *((trial.number, trial.timings) for trial in trials)]
            for timing in own
        ]
        rows = [_columns(trial, TRIALS) | {"search": search.id, "trace": trial.trace.to_json()} for trial in trials]
        insert = self._database.insert(TRIALS)
        revising = insert.on_conflict_do_update(
            index_elements=list(TRIALS.primary_key),
            set_={name: insert.excluded[name] for name in _REVISED},
            where=(TRIALS.c.outcome == TIMED) & (insert.excluded.outcome != TIMED),
        )
        present = sql.select(TRIALS.c.number).where(
            TRIALS.c.search == search.id, TRIALS.c.number.in_([trial.number for trial in trials])
        )
        with self._database.transaction(writing=True) as connection:
            earlier = len(connection.execute(present).all())
            self._database.add_missing(connection, SEARCHES, [_search_row(search)])
            if rows:
                connection.execute(revising, rows)
            self._database.add_missing(connection, TIMINGS, timings)
        return len(rows) - earlier

    def searches(self, equal: Mapping[str, str]) -> Iterator[SearchRecord]:
        query = SEARCHES.select().where(*(SEARCHES.c[name] == value for name, value in equal.items()))
        for page in self._database.pages(query, SEARCHES.c.id):
            chosen = TIMINGS.c.search.in_([row["id"] for row in page]) & (TIMINGS.c.trial == _ORIGINAL)
            timings = self._timings(chosen, "search")
            yield from (replace(_search(row), timings=tuple(timings[row["id"]])) for row in page)

    def pages(self, search: SearchRecord, outcome: str | None = None) -> Iterator[list[TrialRecord]]:
        query = TRIALS.select().where(TRIALS.c.search == search.id)
        query = query if outcome is None else query.where(TRIALS.c.outcome == outcome)
        for page in self._database.pages(query, TRIALS.c.number):
            chosen = (TIMINGS.c.search == search.id) & TIMINGS.c.trial.between(page[0]["number"], page[-1]["number"])
            timings = self._timings(chosen, "trial")
            yield [_trial(row, search, timings[row["number"]]) for row in page]

    def latest(self, identities: Collection[str]) -> list[TrialRecord]:
        """The last trial of each, without timings."""
        other = TRIALS.alias()
        last = sql.select(sql.func.max(other.c.time)).where(other.c.identity == TRIALS.c.identity).scalar_subquery()
        rows = self._database.rows(TRIALS.select().where(TRIALS.c.identity.in_(identities), TRIALS.c.time == last))
        if not rows:
            return []
        owners = self._database.rows(SEARCHES.select().where(SEARCHES.c.id.in_({row["search"] for row in rows})))
        searches = {row["id"]: _search(row) for row in owners}
        return list({row["identity"]: _trial(row, searches[row["search"]], ()) for row in rows}.values())

    def akin(self, search: SearchRecord, structure: str | None, most: int) -> list[SearchRecord]:
        own = SEARCHES.c
        is_akin = (own.project == search.project) & (own.file == search.key.file) & (own.region == search.key.region)
        is_akin |= sql.type_coerce(own.options, sql.Text).contains(structure) if structure else sql.false()
        query = SEARCHES.select().where(is_akin, own.id != search.id).order_by(own.id.desc()).limit(most)
        return list(map(_search, self._database.rows(query)))

    def best(self, search: SearchRecord, most: int) -> list[TrialRecord]:
        query = TRIALS.select().where(TRIALS.c.search == search.id)
        query = query.order_by(TRIALS.c.relative.is_(None), TRIALS.c.relative).limit(most)
        return [_trial(row, search, ()) for row in self._database.rows(query)]

    def sample(self, space: str, best: int, others: int) -> tuple[int, set[str]]:
        """How many variants of a space were tried, and the identities of some. Being hashes, those sort at random."""
        tried = sql.select(TRIALS.c.identity).where(TRIALS.c.space == space)
        leaders = tried.where(TRIALS.c.relative.is_not(None)).order_by(TRIALS.c.relative).limit(best)
        drawn = tried.distinct().order_by(TRIALS.c.identity).limit(others)
        counted = self._database.rows(sql.select(sql.func.count().label("n")).select_from(tried.distinct().subquery()))
        identities = {row["identity"] for query in (leaders, drawn) for row in self._database.rows(query)}
        return sum(row["n"] for row in counted), identities

    def _timings(self, chosen: sql.ColumnElement[bool], by: str) -> Mapping[Any, list[Timing]]:
        found = defaultdict(list)
        for row in self._database.rows(TIMINGS.select().where(chosen).order_by(TIMINGS.c.number)):
            found[row[by]].append(Timing(**_fields(row, Timing)))
        return found


def _columns(record: object, table: sql.Table) -> dict[str, Any]:
    return {column.name: getattr(record, column.name) for column in table.c if hasattr(record, column.name)}


def _fields(row: Row, kind: type[Any]) -> dict[str, Any]:
    return {field.name: row[field.name] for field in fields(kind) if field.name in row}


def _search_row(search: SearchRecord) -> Row:
    return _columns(search.key, SEARCHES) | _columns(search, SEARCHES) | asdict(search.key.platform)


def _search(row: Row) -> SearchRecord:
    key = Key(**_fields(row, Key), platform=Platform(**_fields(row, Platform)))
    return SearchRecord(**_fields(row, SearchRecord), key=key)


def _trial(row: Row, search: SearchRecord, timings: Sequence[Timing]) -> TrialRecord:
    joined: dict[str, Any] = {"search": search, "trace": Trace.from_json(row["trace"]), "timings": tuple(timings)}
    return TrialRecord(**_fields(row, TrialRecord) | joined)
