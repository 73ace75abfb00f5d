"""Parameters as users declare them: `BLOCK=16,32,64`, `T=1..8`, `N=0..100:25`, `TILE=8..256*2`."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import islice

NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
MOST_VALUES = 100_000

_PLAIN = r"[-+]?\d{1,18}(?:\.\d{1,9})?"
_NUMBER = re.compile(r"[-+]?(?:\d{1,18}(?:\.\d{0,18})?|\.\d{1,18})(?:[eE][-+]?\d{1,2})?", re.ASCII)
_RANGE = re.compile(rf"({_PLAIN}) *\.\. *({_PLAIN})(?: *([:*]) *({_PLAIN}))?", re.ASCII)
_MEANT_AS_RANGE = re.compile(r"[-+]?\d[\d.e+-]* *\.\.[^/]*|\.\. *[-+]?\d+", re.ASCII)
_ITEM = re.compile(r"\s*((?:\\[\\,.\s]|[^,])*?)\s*,")
_ESCAPE = re.compile(r"\\([\\,.\s])")
_SPECIAL = re.compile(r"[\\,]|\.(?=\.)|^\s|\s\Z")


@dataclass(frozen=True)
class Parameter:
    """`texts` are its values as they were written, the default first. A fault in them raises `ValueError`."""

    name: str
    texts: tuple[str, ...]

    def __post_init__(self) -> None:
        if not NAME.fullmatch(self.name):
            raise ValueError(f"{self.name!r} is no name for a parameter; use letters, digits and _")
        if not any(self.texts):
            raise ValueError(f"{self.name} has no values")
        if len(self.texts) > MOST_VALUES:
            raise ValueError(f"{self.name} has more than {MOST_VALUES} values; give its range a step")
        if any("\0" in text for text in self.texts):
            raise ValueError(f"a value of {self.name} has a null character")

    @staticmethod
    def parse(spec: str) -> Parameter:
        """Commas part values and ranges. A backslash makes a comma, a dot, a space or itself plain."""
        name, equals, items = spec.partition("=")
        if not equals:
            raise ValueError(f"a parameter is NAME=VALUES, as in BLOCK=16,32,64 or T=1..8, not {spec!r}")
        return Parameter.of(name.strip(), _texts(items))

    @staticmethod
    def of(name: str, values: Iterable[object]) -> Parameter:
        return Parameter(name, tuple(dict.fromkeys(map(str, islice(values, 2 * MOST_VALUES)))))

    @cached_property
    def choices(self) -> Mapping[Hashable, str]:
        """What a search is offered for each text: numbers in their order if all are numbers, or else the texts."""
        numbers = {value: text for text in self.texts if (value := number(text)) is not None}
        if len(numbers) < len(self.texts):
            return {text: text for text in self.texts}
        return {value: numbers[value] for value in sorted(numbers)}

    def __str__(self) -> str:
        """As `parse` reads it."""
        return f"{self.name}=" + ",".join(_SPECIAL.sub(r"\\\g<0>", text) for text in self.texts)


def number(text: str) -> int | float | None:
    if not _NUMBER.fullmatch(text):
        return None
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def _texts(items: str) -> Iterator[str]:
    # A last backslash is doubled, or it would take the comma that ends the last item.
    backslashes = len(items) - len(items.rstrip("\\"))
    for item in _ITEM.findall(items + ("\\," if backslashes % 2 else ",")):
        if found := _RANGE.fullmatch(item):
            yield from (f"{value:f}" for value in _range(item, *found.groups()))
        elif _MEANT_AS_RANGE.fullmatch(item):
            raise ValueError(f"{item!r} is no range; write 1..8, 0..100:25 with a step, or 8..256*2 with a factor")
        else:
            yield _ESCAPE.sub(r"\1", item)


def _range(item: str, start: str, end: str, kind: str | None, amount: str | None) -> Iterator[Decimal]:
    """Both ends count, and the first may be the higher."""
    first, last, step = Decimal(start), Decimal(end), Decimal(amount or 1)
    if kind is None and "." in start + end:
        raise ValueError(f"the range {item} needs a step, as in 0.5..2:0.25")
    if kind == "*" and not (step > 1 and min(first, last) > 0):
        raise ValueError(f"the range {item} needs positive ends and a factor above 1")
    if step <= 0:
        raise ValueError(f"the range {item} needs a positive step")
    value, rising = first, first <= last
    is_whole = "." not in start + end + (amount or "")
    while min(first, last) <= value <= max(first, last):
        yield value.normalize()
        if kind != "*":
            value += step if rising else -step
        elif rising:
            value *= step
        else:
            value = value // step if is_whole else value / step
