"""Reading the values of flags."""

import re
import shlex
from collections.abc import Sequence

from loopwright.tuning.errors import UsageError

_SECONDS = {"": 1.0, "us": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0}
_AMOUNT = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?) ?([a-z]*)")


def amount(flag: str, text: str | None) -> float | None:
    """A positive number. With a unit of time, it is turned into seconds."""
    if text is None:
        return None
    found = _AMOUNT.fullmatch(text.strip().lower())
    if not found or found[2] not in _SECONDS or float(found[1]) <= 0:
        raise UsageError(f"{flag} takes a positive amount such as 500ms, 90s, 5m or 1h, not {text!r}")
    return float(found[1]) * _SECONDS[found[2]]


def words(flag: str, text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"{flag} cannot be split into words: {str(error).lower()}") from error


def pairs(flag: str, texts: Sequence[str] | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise UsageError(f"{flag} takes NAME=VALUE, not {text!r}")
        if found.setdefault(name, value) != value:
            raise UsageError(f"{flag} gives {name} two values")
    return found


def pattern(flag: str, text: str | None) -> re.Pattern[str] | None:
    try:
        return None if text is None else re.compile(text, re.MULTILINE)
    except re.error as error:
        raise UsageError(f"{flag} is not a regular expression: {error}") from error
