"""Which of a file's regions a stored variant was made for, after any edits."""

import re
from difflib import SequenceMatcher

from loopwright.deploy import Variant
from loopwright.ir.region import Region, SourceFile

_LEAST_LIKENESS = 0.5
_WORD = re.compile(r"\w+|\S")


def successor(variant: Variant, source: SourceFile) -> Region | None:
    """An edit may rename a region without markers, so the most similar one of the same function stands in.

    Regions of one name may change places, so one that is unchanged goes before the one at the old place.
    """
    key, words = variant.key, _WORD.findall(variant.original)

    def words_of(region: Region) -> list[str]:
        return _WORD.findall(source.text[region.span.start : region.span.end])

    def likeness(region: Region) -> float:
        return SequenceMatcher(None, words, words_of(region), autojunk=False).ratio()

    if namesakes := [each for each in source.regions if each.name == key.region]:
        in_place = namesakes[key.ordinal : key.ordinal + 1]
        unchanged = [each for each in (*in_place, *namesakes) if words_of(each) == words]
        return next(iter(unchanged or in_place), None)
    function = key.region.rpartition(".")[0]
    fellows = [each for each in source.regions if not source.marked and each.name.rpartition(".")[0] == function]
    nearest = max(fellows, key=likeness, default=None)
    return nearest if nearest and likeness(nearest) >= _LEAST_LIKENESS else None
