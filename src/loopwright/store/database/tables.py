"""The tables. No key counts rows, so two histories merge by adding what one of them lacks."""

from typing import Any

import sqlalchemy as sql
from sqlalchemy import Boolean, Integer

from loopwright.store.database.columns import Json, Real, Text, Time

FORMAT = 1
SCHEMA = sql.MetaData()


def _table(name: str, /, *, key: str, optional: str = "", parent: sql.Table | None = None, **types: Any) -> sql.Table:
    """The first columns of the `key` refer to the `parent`'s."""
    keys, theirs = key.split(), list(parent.primary_key) if parent is not None else []
    columns = (
        sql.Column(each, kind, primary_key=each in keys, nullable=each in optional.split(), autoincrement=False)
        for each, kind in types.items()
    )
    return sql.Table(
        name, SCHEMA, *columns, *([sql.ForeignKeyConstraint(keys[: len(theirs)], theirs)] if theirs else [])
    )


VERSION = _table("format", key="version", version=Integer)
SEARCHES = _table(
    "searches",
    key="id",
    optional="metric",
    id=Text,
    run=Text,
    time=Time,
    generator=Text,
    project=Text,
    file=Text,
    region=Text,
    ordinal=Integer,
    line=Integer,
    last_line=Integer,
    tags=Json,
    cpu=Text,
    instruction_set=Text,
    compiler=Text,
    flags=Text,
    threads=Integer,
    processes=Integer,
    machine=Json,
    workload=Json,
    sizes=Json,
    options=Json,
    metric=Text,
    maximize=Boolean,
    original_cost=Real,
    counters=Json,
)
TRIALS = _table(
    "trials",
    key="search number",
    parent=SEARCHES,
    optional="cost relative difference identity space",
    search=Text,
    number=Integer,
    time=Time,
    trace=Json,
    recipe=Text,
    outcome=Text,
    cause=Text,
    cost=Real,
    relative=Real,
    difference=Real,
    counters=Json,
    recalled=Boolean,
    identity=Text,
    space=Text,
)
TIMINGS = _table(
    "timings",
    key="search trial number",
    parent=SEARCHES,
    search=Text,
    trial=Integer,
    number=Integer,
    stage=Text,
    value=Real,
    counters=Json,
)
PROFILES = _table("profiles", key="id", id=Text, time=Time, project=Text, name=Text, tags=Json)
THREADS = _table(
    "threads",
    key="profile number",
    parent=PROFILES,
    profile=Text,
    number=Integer,
    metric=Text,
    node=Integer,
    context=Integer,
    thread=Integer,
    metadata=Json,
    events=Json,
)
TIMERS = _table(
    "timers",
    key="profile thread number",
    parent=THREADS,
    optional="file line last_line",
    profile=Text,
    thread=Integer,
    number=Integer,
    name=Text,
    calls=Real,
    child_calls=Real,
    exclusive=Real,
    inclusive=Real,
    groups=Json,
    callers=Json,
    parameters=Json,
    file=Text,
    line=Integer,
    last_line=Integer,
)

sql.Index("searches_by_region", SEARCHES.c.file, SEARCHES.c.region)
sql.Index("trials_by_identity", TRIALS.c.identity, TRIALS.c.time)
sql.Index("trials_by_space", TRIALS.c.space, TRIALS.c.identity)
sql.Index("trials_by_rank", TRIALS.c.space, TRIALS.c.relative)
