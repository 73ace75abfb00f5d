"""Reading the values of flags, and of the arguments that stand for them in Python."""

import math
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence

from loopwright.tuning.errors import UsageError

PathLike = str | os.PathLike[str]

_SECONDS = {"": 1.0, "us": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0}
_AMOUNT = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?) ?([a-z]*)")


def amount(flag: str, given: str | float | None, *, signed: bool = False) -> float | None:
    """A number, positive unless `signed`. With a unit of time, it is turned into seconds."""
    if given is None:
        return None
    value = math.nan if isinstance(given, str) else given
    if isinstance(given, str) and (found := _AMOUNT.fullmatch(given.strip().lower())) and found[2] in _SECONDS:
        value = float(found[1]) * _SECONDS[found[2]]
    if signed and math.isnan(value):
        raise UsageError(f"{flag} takes a number, not {given!r}")
    if not (signed or value > 0):
        raise UsageError(f"{flag} takes a positive amount such as 500ms, 90s, 5m or 1h, not {given!r}")
    return value


def words(flag: str, given: str | Iterable[object]) -> list[str]:
    try:
        return shlex.split(given) if isinstance(given, str) else [str(word) for word in given]
    except ValueError as error:
        raise UsageError(f"{flag} cannot be split into words: {str(error).lower()}") from error


def cflags(given: str | Iterable[object] | None) -> str | None:
    """As one text, quoted for a shell."""
    return None if given is None else shlex.join(words("--cflags", given))


def texts(given: str | Iterable[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def tags(given: Mapping[str, object] | None) -> dict[str, str]:
    return {name: str(value) for name, value in (given or {}).items()}


def paths(given: PathLike | Iterable[PathLike]) -> list[str]:
    return [os.fspath(file) for file in ([given] if isinstance(given, str | os.PathLike) else given)]


def numbers(flag: str, text: str | None) -> list[int]:
    if text is not None and not re.fullmatch(r" *\d{1,18} *(, *\d{1,18} *)*", text, re.ASCII):
        raise UsageError(f"{flag} takes whole numbers with commas between them, not {text!r}")
    return [int(word) for word in text.split(",")] if text else []


def pairs(flag: str, given: Sequence[str] | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in given or ():
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise UsageError(f"{flag} takes NAME=VALUE, not {text!r}")
        if found.setdefault(name, value) != value:
            raise UsageError(f"{flag} gives {name} two values")
    return found


def lists(flag: str, given: Sequence[str] | None) -> dict[str, list[str]]:
    """As `pairs`, but a name may have several values."""
    found: dict[str, list[str]] = {}
    for name, value in (pair for text in given or () for pair in pairs(flag, [text]).items()):
        found.setdefault(name, []).append(value)
    return found


def pattern(flag: str, text: str | re.Pattern[str]) -> re.Pattern[str]:
    try:
        return re.compile(text, re.MULTILINE) if isinstance(text, str) else text
    except re.error as error:
        raise UsageError(f"{flag} is not a regular expression: {error}") from error
