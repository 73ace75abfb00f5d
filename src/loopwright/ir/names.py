"""Fresh names for generated counters, parameters and buffers."""

import re
from collections.abc import Container
from itertools import count

# The variable that says whether a variant has run.
DONE = "done"


def fresh(wanted: str, taken: Container[str]) -> str:
    """`wanted`, made a plain identifier, with a number added if it is taken."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", wanted).strip("_")[:24].rstrip("_")
    stem = stem if stem[:1].isalpha() else f"v{stem}"
    names = (stem if number == 1 else f"{stem}{number}" for number in count(1))
    return next(name for name in names if name not in taken and name.lower() != DONE)


class Names:
    """Hands out each name once."""

    def __init__(self, taken: frozenset[str] = frozenset()) -> None:
        self.taken = set(taken)

    def new(self, wanted: str) -> str:
        name = fresh(wanted, self.taken)
        self.taken.add(name)
        return name
