"""Cutting a variant's stored code into what stands for each nest."""

from __future__ import annotations

import re
from typing import Callable, List, NamedTuple

from loopwright.deploy.checking.watch import NEXT_NEST, Watch
from loopwright.deploy.errors import DeployError

_MARK = re.compile(rf"/\* {NEXT_NEST} \*/|^[ \t]*! {NEXT_NEST}.*\n", re.MULTILINE)


class Word(NamedTuple):
    """A token, or a Fortran statement."""

    text: str
    start: int
    end: int


Scan = Callable[[str], List[Word]]


def pieces_of(code: str, watch: Watch, scan: Scan) -> list[str]:
    """The rest of the region runs once, as the original has it, so the variant must have left it alone."""
    parts = _MARK.split(code)
    if len(parts) != len(watch.nests):
        raise DeployError("it cannot be told which part of its code stands for which nest")
    openings = [watch.nests[0].before, *[""] * (len(parts) - 1)]
    endings = [*(nest.before for nest in watch.nests[1:]), watch.after]
    return [
        _between(part, scan(opening), scan(ending), scan) for part, opening, ending in zip(parts, openings, endings)
    ]


def _between(part: str, opening: list[Word], ending: list[Word], scan: Scan) -> str:
    words = scan(part)
    last = len(words) - len(ending)
    outer = [*words[: len(opening)], *words[last:]]
    if last < len(opening) or [word.text for word in outer] != [word.text for word in (*opening, *ending)]:
        raise DeployError("its code DIFFERS from the original outside the nests, where the writes are not known")
    return part[words[len(opening) - 1].end if opening else 0 : words[last].start if ending else len(part)]
