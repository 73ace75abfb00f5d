"""The tables of the history."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import DBAPIError
from sqlalchemy.schema import CreateIndex, CreateTable

from loopwright.ir.errors import LoopwrightError

FORMAT = 1
LOCK_WAIT_SECONDS = 60


class _AnyText(sql.TypeDecorator[str]):
    """Paths and compiler messages need not be valid Unicode, so what is not ASCII is stored as escapes."""

    impl = sql.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sql.Dialect) -> str | None:
        return value and value.encode("unicode_escape").decode()

    def process_result_value(self, value: str | None, dialect: sql.Dialect) -> str | None:
        return value and value.encode().decode("unicode_escape")


_SCHEMA = sql.MetaData()
_FORMAT = sql.Table("format", _SCHEMA, sql.Column("version", sql.Integer, nullable=False))
_TRIALS = sql.Table(
    "trials",
    _SCHEMA,
    sql.Column("id", sql.Integer, primary_key=True),
    sql.Column("time", sql.Text, nullable=False),
    sql.Column("file", _AnyText, nullable=False),
    sql.Column("region", _AnyText, nullable=False),
    sql.Column("ordinal", sql.Integer, nullable=False),
    sql.Column("platform", sql.JSON, nullable=False),
    sql.Column("tags", sql.JSON, nullable=False),
    sql.Column("trace", sql.JSON, nullable=False),
    sql.Column("outcome", sql.Text, nullable=False),
    sql.Column("cause", _AnyText, nullable=False),
    sql.Column("seconds", sql.JSON, nullable=False),
)
_BY_REGION = sql.Index("trials_by_region", _TRIALS.c.file, _TRIALS.c.region)


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        url = sql.URL.create("sqlite", database=str(path.absolute()))
        self._engine = sql.create_engine(url, poolclass=sql.NullPool, connect_args={"timeout": LOCK_WAIT_SECONDS})
        with self._transaction() as connection:
            # Each step may be repeated, because several tuners can open a new store at once.
            connection.execute(CreateTable(_FORMAT, if_not_exists=True))
            version = connection.scalar(sql.select(sql.func.max(_FORMAT.c.version)))
            if version is None:
                connection.execute(CreateTable(_TRIALS, if_not_exists=True))
                connection.execute(CreateIndex(_BY_REGION, if_not_exists=True))
                connection.execute(_FORMAT.insert().values(version=FORMAT))
            elif version != FORMAT:
                reason = f"{path} has format {version}, which needs a newer loopwright"
                raise LoopwrightError(reason, way_out="upgrade, or name another folder with --store")

    def insert(self, row: Mapping[str, Any]) -> None:
        with self._transaction() as connection:
            connection.execute(_TRIALS.insert(), row)

    def select(self, file: str, region: str) -> list[dict[str, Any]]:
        query = _TRIALS.select().where(_TRIALS.c.file == file, _TRIALS.c.region == region).order_by(_TRIALS.c.id)
        with self._transaction() as connection:
            return [dict(row) for row in connection.execute(query).mappings()]

    @contextmanager
    def _transaction(self) -> Iterator[sql.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except DBAPIError as error:
            reason = f"cannot use the history in {self._path}: {error.orig}"
            raise LoopwrightError(reason, way_out="if it is damaged, remove it; the variants do not need it") from error
