"""A history in a SQLite file. Its locks are the kernel's, and so end with the process that holds them."""

import os
from pathlib import Path

import sqlalchemy as sql

LOCK_WAIT_SECONDS = 30.0
_WAYS_OUT = {
    "BUSY": "another program keeps it locked; end that, or name another with --history",
    "FULL": "make room on the disk",
    "IOERR": "see whether the disk or your quota is full",
    "CANTOPEN": "see that its folder exists and can be written to",
    "READONLY": "make it writable, or name another with --history",
}


class File:
    namespace: str | None = None

    def __init__(self, path: Path) -> None:
        self.title, self.is_there = str(path), os.path.exists(path)
        url = sql.URL.create("sqlite", database=str(path.absolute()))
        self.engine = sql.create_engine(url, poolclass=sql.NullPool, connect_args={"timeout": LOCK_WAIT_SECONDS})

    def begin(self, connection: sql.Connection, writing: bool) -> None:
        """A reader that went on to write could not wait for the lock, so a writer takes it first."""
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")

    def make_room(self, connection: sql.Connection) -> None:
        """The file is the history's alone."""

    def way_out(self, error: BaseException) -> str:
        kind = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").partition("_")[0]
        return _WAYS_OUT.get(kind, "if it is damaged, move it away; the variants do not need it")
