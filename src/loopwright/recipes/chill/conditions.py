"""The affine conditions of `known` and `split`."""

import re
from collections.abc import Mapping

from loopwright.analysis.formula import Formula, at_least, equal, every
from loopwright.ir.affine import Affine
from loopwright.steps.pieces import affine_of
from loopwright.transform.nest import Nest

_COMPARISON = re.compile(r"(<=|>=|==|<|>)")


def names_in(text: str) -> set[str]:
    return set(re.findall(r"\b[A-Za-z_]\w*", text)) - {"and"}


def condition(nest: Nest, text: str, known: Mapping[str, Affine]) -> Formula:
    """Comparisons, which `&&` may join."""
    return every(_comparison(nest, part, known) for part in re.split(r"&&|\band\b", text))


def _comparison(nest: Nest, text: str, known: Mapping[str, Affine]) -> Formula:
    if len(parts := _COMPARISON.split(text)) != 3:
        raise nest.refusal(f"{text.strip()[:80]!r} is not one comparison by <, <=, >, >= or ==")
    left, right = (affine_of(nest, side, known) for side in parts[::2])
    larger, smaller = (right, left) if "<" in parts[1] else (left, right)
    gap = 1 if parts[1] in ("<", ">") else 0
    return equal(left, right) if parts[1] == "==" else at_least(larger, smaller + gap)
