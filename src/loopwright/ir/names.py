"""Fresh names for generated counters, parameters and buffers."""

import re
from collections.abc import Container
from itertools import count


def fresh(wanted: str, taken: Container[str]) -> str:
    """`wanted`, made a plain identifier, with a number added if it is taken."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", wanted).strip("_")[:24].rstrip("_")
    stem = stem if stem[:1].isalpha() else f"v{stem}"
    return next(name for number in count(1) if (name := stem if number == 1 else f"{stem}{number}") not in taken)


class Names:
    """Hands out each name once."""

    def __init__(self, taken: frozenset[str] = frozenset()) -> None:
        self.taken = set(taken)

    def new(self, wanted: str) -> str:
        name = fresh(wanted, self.taken)
        self.taken.add(name)
        return name
