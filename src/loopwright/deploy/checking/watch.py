"""What a variant keeps of its region's model, so that it can be checked where there is no parser."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

# In a variant's code, a comment with these words opens each rewritten nest but the first.
NEXT_NEST = "loopwright: the next nest"
# The code in `writes` calls WRITES(first, end, real_size) for each range of addresses, and then LISTED().
WRITES, LISTED = "LOOPWRIGHT_WRITES", "LOOPWRIGHT_LISTED"


@dataclass(frozen=True)
class Variable:
    """`type` is given in Fortran only. `real_size` is 4 or 8 if it holds real numbers of that size, and otherwise 0."""

    name: str
    type: str
    real_size: int


@dataclass(frozen=True)
class WatchedNest:
    """`before` is the region's text since the last nest. `writes` is empty if they cannot be known beforehand.

    It leaves out the `variables`, since taking their addresses would slow the original down.
    """

    before: str
    original: str
    writes: str
    variables: tuple[Variable, ...]


@dataclass(frozen=True)
class Watch:
    """`after` ends the region. `helpers` are those that the `writes` need and the variant does not."""

    nests: tuple[WatchedNest, ...]
    after: str
    helpers: tuple[str, ...]

    def to_json(self) -> dict[str, Any]:
        nests = [
            {
                **{name: getattr(nest, name).split("\n") for name in ("before", "original", "writes")},
                "variables": [asdict(variable) for variable in nest.variables],
            }
            for nest in self.nests
        ]
        return {"nests": nests, "after": self.after.split("\n"), "helpers": [each.split("\n") for each in self.helpers]}

    @staticmethod
    def from_json(document: Any) -> Watch:
        """Raises `KeyError`, `TypeError` or `ValueError` if it is damaged."""
        nests = tuple(
            WatchedNest(
                _source(nest["before"]),
                _source(nest["original"]),
                _source(nest["writes"]),
                tuple(map(_variable, nest["variables"])),
            )
            for nest in document["nests"]
        )
        return Watch(nests, _source(document["after"]), tuple(map(_source, document["helpers"])))


def _variable(entry: Any) -> Variable:
    if entry["real_size"] not in (0, 4, 8):
        raise ValueError(f"expected a real_size of 0, 4 or 8, found {entry['real_size']!r}")
    return Variable(_source([entry["name"]]), _source([entry["type"]]), int(entry["real_size"]))


def _source(lines: Any) -> str:
    if not isinstance(lines, list):
        raise TypeError(f"expected list, found {type(lines).__name__}")
    return "\n".join(lines).encode("latin-1").decode("latin-1")
