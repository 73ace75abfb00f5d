"""Types of columns that give back what was put in, on SQLite and on PostgreSQL."""

import json
import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sql

_UNFIT = re.compile("[\\\\\0\ud800-\udfff]")
_ESCAPE = re.compile(r"\\(\\|u[0-9a-f]{4})")


class Text(sql.TypeDecorator[str]):
    """Paths and compiler messages may hold NUL and bytes that are not UTF-8. Those and the backslash are escaped."""

    impl = sql.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sql.Dialect) -> str | None:
        return value and _UNFIT.sub(lambda found: "\\\\" if found[0] == "\\" else f"\\u{ord(found[0]):04x}", value)

    def process_result_value(self, value: str | None, dialect: sql.Dialect) -> str | None:
        return value and _ESCAPE.sub(lambda found: "\\" if found[1] == "\\" else chr(int(found[1][1:], 16)), value)


class Json(sql.TypeDecorator[Any]):
    """As text, since PostgreSQL's own types refuse NaN or NUL."""

    impl = sql.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sql.Dialect) -> str:
        return json.dumps(value, separators=(",", ":"), default=repr)

    def process_result_value(self, value: str | None, dialect: sql.Dialect) -> Any:
        return json.loads(value or "null")


class Time(sql.TypeDecorator[datetime]):
    """ISO 8601 in UTC, at a fixed width, so that it sorts as text."""

    impl = sql.Text
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sql.Dialect) -> str | None:
        return value.astimezone(UTC).isoformat(timespec="microseconds") if value else None

    def process_result_value(self, value: str | None, dialect: sql.Dialect) -> datetime | None:
        return datetime.fromisoformat(value) if value else None


class Real(sql.types.UserDefinedType[float]):
    """SQLite would turn NaN into NULL, and so gets it as a word."""

    cache_ok = True

    def get_col_spec(self, **_: object) -> str:
        return "DOUBLE PRECISION"

    def bind_processor(self, dialect: sql.Dialect) -> Callable[[float | None], float | str | None]:
        nan = "NaN" if dialect.name == "sqlite" else math.nan
        return lambda value: None if value is None else nan if math.isnan(value) else float(value)

    def result_processor(self, dialect: sql.Dialect, coltype: object) -> Callable[[Any], float | None]:
        return lambda value: None if value is None else float(value)
