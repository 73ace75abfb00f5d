"""The part of a space that has been seen, as a tree of choices."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from loopwright.search.trace import Offer, Pick, Trace


@dataclass(slots=True)
class Tree:
    """Each run of the space, valid or not, is a path from the root. `exhausted`: every path below here was run."""

    offer: Offer | None = None
    branches: dict[Hashable, Tree] = field(default_factory=dict)
    exhausted: bool = False

    def add(self, trace: Trace) -> bool:
        """Record a run, and return whether it is new."""
        path = [self]
        for choice in trace:
            path[-1].offer = path[-1].offer or choice.offer
            path.append(path[-1].branches.setdefault(choice.value, Tree()))
        if path[-1].exhausted:
            return False
        path.pop().exhausted = True
        while path and not path[-1]._open_values():
            path.pop().exhausted = True
        return True

    def has_seen(self, pick: Pick) -> bool:
        """Tell, without running the space, whether `pick` would repeat a run."""
        node: Tree | None = self
        while node and node.offer and not node.exhausted:
            node = node.branches.get(pick(node.offer))
        return node is not None and node.exhausted

    def somewhere_new(self, select: Callable[[Sequence[Hashable]], Hashable]) -> Pick:
        """Return a pick for one run that repeats none, since `select` sees only values with something left below."""
        node = self

        def pick(offer: Offer) -> Hashable:
            nonlocal node
            value = select(node._open_values() or offer.values)
            node = node.branches.get(value, Tree())
            return value

        return pick

    def _open_values(self) -> list[Hashable]:
        closed = {value for value, branch in self.branches.items() if branch.exhausted}
        return [value for value in self.offer.values if value not in closed] if self.offer else []
