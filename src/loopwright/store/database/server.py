"""A history on a PostgreSQL server. Its address may hold a password, which no message repeats."""

import logging
import re

import sqlalchemy as sql

from loopwright.ir.errors import LoopwrightError

_NAMESPACE = "loopwright"
_CREATION_LOCK = 0x6C6F6F70
_ADDRESS = re.compile(r"postgres(?:ql)?(?:\+psycopg)?://((?:[^@/?]*@)?[^@?]*(?:\?[^@]*)?)")
_FORM = "write postgresql://USER@HOST:PORT/DATABASE; in a password, write @ as %40, / as %2F, ? as %3F and % as %25"
# A server that vanishes without a word is given up within half a minute.
_DEFAULTS = {
    "connect_timeout": "10",
    "tcp_user_timeout": "30000",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
}
# The driver would print its own account of a failure that we report.
logging.getLogger("psycopg").addHandler(logging.NullHandler())


class Server:
    namespace: str | None = _NAMESPACE
    is_there = True

    def __init__(self, address: str) -> None:
        try:
            import psycopg
            from psycopg.conninfo import conninfo_to_dict, make_conninfo
        except ImportError as error:
            reason = "a history on PostgreSQL needs the package psycopg, with libpq"
            raise LoopwrightError(reason, way_out="pip install 'loopwright[postgres]'") from error
        unreadable = LoopwrightError("the address of the history cannot be read", way_out=_FORM)
        if not (found := _ADDRESS.fullmatch(address)):
            raise unreadable
        try:
            parts = conninfo_to_dict(f"postgresql://{found[1]}")
        except (psycopg.Error, UnicodeError):
            raise unreadable from None
        # Where the host is left out, a password is taken for the port.
        if not re.fullmatch(r"[\d,]*", str(parts.get("port", ""))):
            raise unreadable
        user, host, port, name = (parts.get(part) or "" for part in ("user", "host", "port", "dbname"))
        self.title = f"postgresql://{user and f'{user}@'}{host}{port and f':{port}'}/{name}"
        settings = make_conninfo(**{**_DEFAULTS, **parts, "client_encoding": "utf8"})  # type: ignore[arg-type]
        self.engine = sql.create_engine(
            "postgresql+psycopg://",
            creator=lambda: psycopg.connect(settings),
            poolclass=sql.NullPool,
            execution_options={"schema_translate_map": {None: _NAMESPACE}},
        )

    def begin(self, connection: sql.Connection, writing: bool) -> None:
        connection.exec_driver_sql("SET LOCAL lock_timeout = '30s'")

    def make_room(self, connection: sql.Connection) -> None:
        """Even `IF NOT EXISTS` fails when two do it at once. The lock ends with the transaction."""
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(_CREATION_LOCK)))
        if not sql.inspect(connection).has_schema(_NAMESPACE):
            connection.execute(sql.schema.CreateSchema(_NAMESPACE))

    def way_out(self, error: BaseException) -> str:
        return "see to the server, or leave out --history and LOOPWRIGHT_HISTORY to use the store's own"
