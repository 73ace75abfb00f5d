"""Transactions on either kind of database. No connection or lock is held between them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from json import JSONDecodeError
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError

from loopwright.ir.errors import LoopwrightError
from loopwright.store.database.file import File
from loopwright.store.database.server import Server
from loopwright.store.database.tables import FORMAT, SCHEMA, VERSION

Row = Mapping[str, Any]
_PAGE = 500


class Database:
    """One that has no tables, and is not to `create` them, reads as empty."""

    def __init__(self, place: Path | str, create: bool) -> None:
        self._home = File(place) if isinstance(place, Path) else Server(place)
        self.title, version = self._home.title, None
        if self._home.is_there:
            with self.transaction() as connection:
                version = self._version(connection)
        if version is None and create:
            version = self._create()
        if version not in (None, FORMAT):
            reason = f"the history in {self.title} has format {version}, which needs a newer loopwright"
            raise LoopwrightError(reason, way_out="upgrade, or name another with --history")
        self._has_tables = version is not None

    @contextmanager
    def transaction(self, writing: bool = False) -> Iterator[sql.Connection]:
        try:
            with self._home.engine.begin() as connection:
                self._home.begin(connection, writing)
                yield connection
        except (DBAPIError, JSONDecodeError) as error:
            cause = getattr(error, "orig", error)
            said = str(cause).strip().partition("\n")[0]
            reason = f"cannot use the history in {self.title}: {said}"
            raise LoopwrightError(reason, way_out=self._home.way_out(cause)) from None

    def rows(self, query: sql.Select[Any]) -> list[Row]:
        if not self._has_tables:
            return []
        with self.transaction() as connection:
            return [dict(row) for row in connection.execute(query).mappings()]

    def pages(self, query: sql.Select[Any], key: sql.Column[Any]) -> Iterator[list[Row]]:
        """In the order of `key`. Each is read by itself, so a slow reader keeps no writer waiting."""
        query = query.order_by(key).limit(_PAGE)
        page = self.rows(query)
        while page:
            yield page
            page = self.rows(query.where(key > page[-1][key.name])) if len(page) == _PAGE else []

    def insert(self, table: sql.Table) -> sqlite.Insert | postgresql.Insert:
        return sqlite.insert(table) if isinstance(self._home, File) else postgresql.insert(table)

    def add_missing(self, connection: sql.Connection, table: sql.Table, rows: Sequence[Row]) -> None:
        if rows:
            connection.execute(self.insert(table).on_conflict_do_nothing(), rows)

    def _version(self, connection: sql.Connection) -> int | None:
        if not sql.inspect(connection).has_table(VERSION.name, self._home.namespace):
            return None
        return max(connection.scalars(sql.select(VERSION.c.version)), default=None)

    def _create(self) -> int:
        with self.transaction(writing=True) as connection:
            self._home.make_room(connection)
            if (version := self._version(connection)) is not None:
                return version
            SCHEMA.create_all(connection, checkfirst=False)
            connection.execute(VERSION.insert().values(version=FORMAT))
        return FORMAT
