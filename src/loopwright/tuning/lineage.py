"""Which of a file's regions a stored variant was made for, after any edits."""

import re
from difflib import SequenceMatcher

from loopwright.deploy import Variant
from loopwright.ir.region import Region, SourceFile

_LEAST_LIKENESS = 0.5
_WORD = re.compile(r"\w+|\S")


def successor(variant: Variant, source: SourceFile) -> Region | None:
    """An edit may rename a region without markers, so the most similar one of the same function stands in."""
    key = variant.key
    if namesakes := [each for each in source.regions if each.name == key.region]:
        return namesakes[key.ordinal] if key.ordinal < len(namesakes) else None
    function, words = key.region.rpartition(".")[0], _WORD.findall(variant.original)

    def likeness(region: Region) -> float:
        text = source.text[region.span.start : region.span.end]
        return SequenceMatcher(None, words, _WORD.findall(text), autojunk=False).ratio()

    fellows = [each for each in source.regions if not source.marked and each.name.rpartition(".")[0] == function]
    nearest = max(fellows, key=likeness, default=None)
    return nearest if nearest and likeness(nearest) >= _LEAST_LIKENESS else None
