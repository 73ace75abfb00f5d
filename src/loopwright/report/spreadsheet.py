"""CSV in which a spreadsheet finds numbers as numbers, and text as text."""

import csv
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from io import StringIO

_FORMULA = re.compile(r"\s*[=+\-@#'\uff1d\uff0b\uff0d\uff20]|[\t\r\n]")
_MONTHS = "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember)?|oct(ober)?|(nov|dec)(ember)?"
_NUMBER_OR_DATE = re.compile(
    rf"(?!\[)(?=.*\d)([\d\W]|[etz]|[ap]m?|{_MONTHS})+|\s*(true|false)\s*", re.IGNORECASE | re.DOTALL
)
# A spreadsheet keeps fifteen digits.
_PLAIN_NUMBER = re.compile(r"(?!-0$)-?(?=[\d.]{1,15}$)(0|[1-9]\d*)(\.\d*[1-9])?", re.ASCII)


def number_or_text(text: str) -> int | float | str:
    """A number only if that is written in the same way again, as 7 is and 007 is not."""
    return json.loads(text) if _PLAIN_NUMBER.fullmatch(text) else text


def csv_lines(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> Iterator[str]:
    yield _line(columns)
    for row in rows:
        yield _line([row.get(column) for column in columns])


def _line(values: Sequence[object]) -> str:
    line = StringIO()
    csv.writer(line).writerow(map(_cell, values))
    return line.getvalue()


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float() if math.isfinite(value):
            return repr(value)
        case datetime():
            return value.isoformat(timespec="seconds")
        case dict() | list() | tuple():
            return _text(json.dumps(value, ensure_ascii=False))
    return _text(str(value))


def _text(text: str) -> str:
    """An apostrophe goes before whatever would be computed, or be taken for a number, a date or a truth value."""
    text = text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()
    return f"'{text}" if _FORMULA.match(text) or _NUMBER_OR_DATE.fullmatch(text) else text
