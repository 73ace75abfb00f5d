"""The permutations of some items, as a sequence that is never listed."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from math import factorial
from typing import Any

Order = tuple[Hashable, ...]

# The length of a sequence must fit in 63 bits.
MAX_ITEMS = 20


@dataclass(frozen=True, slots=True)
class Orders(Sequence[Hashable]):
    """Like `tuple(itertools.permutations(items))`."""

    items: Order

    def __post_init__(self) -> None:
        if len(set(self.items)) < len(self.items):
            raise ValueError(f"the items of a permutation must differ, and {self.items} do not")
        if len(self.items) > MAX_ITEMS:
            raise ValueError(f"a permutation has at most {MAX_ITEMS} items, not {len(self.items)}")

    def __len__(self) -> int:
        return factorial(len(self.items))

    def __iter__(self) -> Iterator[Order]:
        return permutations(self.items)

    def __contains__(self, value: object) -> bool:
        return isinstance(value, tuple) and len(value) == len(self.items) and set(value) == set(self.items)

    def __getitem__(self, index: Any) -> Any:
        number = range(len(self))[index]
        if isinstance(number, range):
            return tuple(self[each] for each in number)
        left, order = list(self.items), []
        while left:
            place, number = divmod(number, factorial(len(left) - 1))
            order.append(left.pop(place))
        return tuple(order)

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        left, number = list(self.items), 0
        for item in value:
            number = number * len(left) + left.index(item)
            left.remove(item)
        if left or number not in range(len(self))[start:stop]:
            raise ValueError(f"{value} is not among these orders")
        return number

    def like(self, wanted: Order) -> Order:
        """Return the items in the order that they have in `wanted`, and then those that it lacks."""
        return tuple(item for item in dict.fromkeys((*wanted, *self.items)) if item in self.items)


def rearrangements(order: Order) -> list[Order]:
    """Return the orders that come from moving one item, or from swapping two."""
    found = []
    for left, right in combinations(range(len(order)), 2):
        head, a, between, b, tail = order[:left], order[left], order[left + 1 : right], order[right], order[right + 1 :]
        found += [(*head, *middle, *tail) for middle in ((b, *between, a), (b, a, *between), (*between, b, a))]
    return list(dict.fromkeys(found))
