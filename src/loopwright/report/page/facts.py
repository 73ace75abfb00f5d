"""What the page says of each region. A variant's figures may have been edited, so none is taken on trust."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from loopwright.learn.tree import stored_outline
from loopwright.profile.tau import shares_of
from loopwright.report.units import cost, counted, rounded
from loopwright.search.trace import is_number
from loopwright.store.records import ProfileRecord
from loopwright.tuning.overview import Account, Overview
from loopwright.tuning.results import Basis

MOST_DETAILED = 40
_MOST_TIMERS = 10
_GUARD = re.compile(r"(?:/\*|!) needs: (.*?)(?: \*/)?\s*$", re.MULTILINE)
_VERSION = re.compile(r"(?:/\*|!) (version \d+):")


@dataclass(frozen=True, slots=True)
class Section:
    """`label` tells it from the region's other sections, if it has any."""

    number: int
    account: Account
    label: str

    @property
    def region(self) -> str:
        key = self.account.key
        return f"{key.file}: {key.label}" + "".join(f" [{name}={value}]" for name, value in sorted(key.tags.items()))

    @property
    def machine(self) -> str:
        platform = self.account.key.platform
        processor = f"{platform.cpu} ({platform.instruction_set})"
        return ", ".join(filter(None, (processor, platform.compiler, counted(platform.threads, "thread"))))

    def figure(self, name: str) -> float | None:
        return next(iter(self._numbers(name)), None)

    @property
    def interval(self) -> Sequence[float]:
        return ends if len(ends := self._numbers("interval")) == 2 else ()

    def seconds(self, side: str) -> float | None:
        """Of the region, in the "original" or the "tuned" program."""
        return median(self._numbers(side)) if self._numbers(side) and self._basis is Basis.REGION else None

    def cost(self, side: str) -> str:
        scope = " (whole run)" if self._basis is Basis.PROGRAM else ""
        return cost(median(costs), self._basis) + scope if (costs := self._numbers(side)) else ""

    @property
    def best_figure(self) -> str:
        if not (best := self.account.best_trial):
            return ""
        return f"{best.cost:.4g}" if self.account.metric else f"{rounded(1 / self.account.value(best))}x"

    @property
    def standing(self) -> str:
        item = self.account.item
        return ": ".join(filter(None, (item.standing, item.cause))) if item else "no variant is stored"

    @property
    def share(self) -> float | None:
        share = self.account.searches[-1].options.get("share") if self.account.searches else None
        return share if is_number(share) else None

    @property
    def cases(self) -> list[str]:
        """The commonest values of its parameters, with their share of its time."""
        cases = self.account.searches[-1].options.get("cases", {}) if self.account.searches else {}
        return [f"{title} ({share:.0%})" for title, share in cases.items()]

    @property
    def guards(self) -> dict[str, list[str]]:
        """By the version of a tree that they are for. With no tree, that is ""."""
        first, *rest = _VERSION.split(self.account.variant.code if self.account.variant else "")
        parts = zip(["", *rest[::2]], [first, *rest[1::2]], strict=True)
        return {title: list(dict.fromkeys(found)) for title, code in parts if (found := _GUARD.findall(code))}

    @property
    def tree(self) -> str:
        return "\n".join(stored_outline(self.account.variant.dispatch)) if self.account.variant else ""

    @property
    def _basis(self) -> Basis:
        basis = self.account.variant and self.account.variant.figures.get("basis")
        return next((each for each in Basis if each == basis), Basis.METRIC)

    def _numbers(self, name: str) -> list[float]:
        found = self.account.variant.figures.get(name) if self.account.variant else None
        listed = found if isinstance(found, list) else [found]
        return [float(each) for each in listed if is_number(each) and 0 < each < math.inf]


def sections(overview: Overview) -> list[Section]:
    counts = Counter(each.key.label for each in overview.accounts)
    return [
        Section(number, each, each.key.label + (f" #{number}" if counts[each.key.label] > 1 else ""))
        for number, each in enumerate(overview.accounts, start=1)
    ]


def detailed(sections: Sequence[Section]) -> list[Section]:
    """Those with a variant go first, and then those with the most trials."""
    ranked = sorted(sections, key=lambda each: (each.account.variant is None, -len(each.account.trials)))
    return sorted(ranked[:MOST_DETAILED], key=lambda each: each.number)


def side_by_side(sections: Sequence[Section]) -> tuple[list[str], dict[str, list[list[Section]]]]:
    """The machines, and for each region its sections on each of them."""
    machines = list(dict.fromkeys(each.machine for each in sections))
    rows = {each.region: [list[Section]() for _ in machines] for each in sections}
    for each in sections:
        rows[each.region][machines.index(each.machine)].append(each)
    return machines, rows


def hottest_timers(profile: ProfileRecord) -> tuple[str, list[tuple[str, float]]]:
    metric, shares = shares_of(profile.threads)
    return metric, shares[:_MOST_TIMERS]
