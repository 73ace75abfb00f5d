"""Which pragmas a compiler accepts together on one loop."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import combinations

from loopwright.ir.errors import Refusal, Span

_SUBJECTS = (
    re.compile(r"\b(no)?unroll(_count)?\b"),
    re.compile(r"\b(no)?unroll_and_jam\b"),
    # Clang's spelling of `ivdep` is a `vectorize` option.
    re.compile(r"\b(ivdep|novector|vectorize)\b"),
    *(re.compile(rf"\b{option}\b") for option in ("vectorize_width", "interleave", "interleave_count", "distribute")),
)


def check_together(texts: Iterable[str], span: Span) -> None:
    """Refuses two pragmas that settle the same matter, and any company for one that must touch its loop."""
    for pair in combinations(dict.fromkeys(texts), 2):
        is_exclusive = any(text.startswith(("omp ", "acc ")) for text in pair)
        if is_exclusive or any(all(map(subject.search, pair)) for subject in _SUBJECTS):
            raise Refusal(f"'{pair[0]}' and '{pair[1]}' cannot both stand on one loop", span, "keep one of them")
