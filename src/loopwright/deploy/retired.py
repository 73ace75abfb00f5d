"""The faults that earlier releases wrote into variants. A release that corrects a wrong answer adds it here."""

from __future__ import annotations

import re
from typing import NamedTuple

from loopwright.deploy.variant import Variant


class Fault(NamedTuple):
    """It may be in any variant from before the release `corrected_in` in whose recipe the pattern `sign` is found."""

    corrected_in: str
    sign: str
    what: str


FAULTS: tuple[Fault, ...] = ()


def fault_in(variant: Variant) -> Fault | None:
    """Code that was tuned by hand has none of ours."""
    suspects = (fault for fault in FAULTS if _release(variant.generator) < _release(fault.corrected_in))
    recipes = [] if variant.by_hand else [variant.recipe, *(each.recipe for each in variant.runners_up)]
    return next((fault for fault in suspects if any(re.search(fault.sign, recipe) for recipe in recipes)), None)


def _release(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
