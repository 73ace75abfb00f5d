"""Comparing all that two runs of a program printed and wrote."""

import hashlib
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from pathlib import Path

from loopwright.measure.metric import Metric

STDOUT = "standard output"
_LONGEST_TEXT = 64 << 20
_MOST_NOISE = 10_000
_MOST_METRIC_WORDS = 200
_COARSEST_DIGIT = 1e-5
_SHOWN = 60
_WORD = re.compile(
    r"[-+]?(?:0x[0-9a-f]+\.?[0-9a-f]*(?:p[-+]?\d{1,4})?|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,4})?|nan\b)|[a-z_]+|\S",
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True, slots=True)
class Output:
    """`streams` has standard output and each written file by name: its text, or a digest if it is binary or huge."""

    streams: Mapping[str, str | bytes]
    stderr: str


@dataclass(frozen=True, slots=True)
class Place:
    """A word of a line of a stream, counted from 0. With None, the whole line or stream."""

    stream: str
    line: int | None = None
    word: int | None = None


_FILE_NAMES = Place("")
Noise = frozenset[Place]


def contents(path: Path, scratch: Path) -> str | bytes:
    """Each build has its own `scratch` folder, which shows where a program prints its name or its working folder."""
    if path.stat().st_size <= _LONGEST_TEXT and b"\0" not in (data := path.read_bytes()):
        return data.decode(errors="surrogateescape").replace(str(scratch), "")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def noise(first: Output, second: Output) -> Noise:
    """Where two runs of one program differ, as they do in the times that they print."""
    found = set() if first.streams.keys() == second.streams.keys() else {_FILE_NAMES}
    for name in first.streams.keys() & second.streams.keys():
        differences = _differences(name, first.streams[name], second.streams[name])
        places = [place for place, _, _ in islice(differences, _MOST_NOISE)]
        found.update(places if len(places) < _MOST_NOISE else [Place(name)])
    return frozenset(found)


def mismatch(
    reference: Output,
    other: Output,
    ignored: Noise,
    metric: Metric | None,
    tolerance: float,
    further: Sequence[Metric] = (),
) -> str | None:
    """The first difference that is neither noise, nor a metric, nor a real number within the relative tolerance."""
    metrics = [each for each in (metric, *further) if each and each.is_printed]
    if (odd := reference.streams.keys() ^ other.streams.keys()) and _FILE_NAMES not in ignored:
        return f"only one of the two programs writes {min(odd)}"
    tested = 0
    for name in sorted(reference.streams.keys() & other.streams.keys()):
        if Place(name) in ignored:
            continue
        ours, theirs = reference.streams[name], other.streams[name]
        for each in metrics:
            ours, theirs = _without_metric(ours, name, each), _without_metric(theirs, name, each)
        for place, old, new in _differences(name, ours, theirs):
            if place in ignored or Place(name, place.line) in ignored:
                continue
            if place.line is None:
                return f"{name} differs"
            if place.word is not None and _alike(old, new, tolerance):
                continue
            tested += 1
            if not (tested <= _MOST_METRIC_WORDS and any(_feeds(each, reference, place, new) for each in metrics)):
                return f"line {place.line + 1} of {name} has {new[:_SHOWN]!r} for {old[:_SHOWN]!r}"
    return None


def _differences(name: str, ours: str | bytes, theirs: str | bytes) -> Iterator[tuple[Place, str, str]]:
    if ours == theirs:
        return
    if isinstance(ours, bytes) or isinstance(theirs, bytes) or ours.count("\n") != theirs.count("\n"):
        yield Place(name), "", ""
        return
    for line, (old, new) in enumerate(zip(ours.split("\n"), theirs.split("\n"), strict=True)):
        if old == new:
            continue
        olds, news = _WORD.findall(old), _WORD.findall(new)
        if len(olds) != len(news) or olds == news:
            yield Place(name, line), old, new
        else:
            pairs = enumerate(zip(olds, news, strict=True))
            yield from ((Place(name, line, word), a, b) for word, (a, b) in pairs if a != b)


def _without_metric(text: str | bytes, name: str, metric: Metric) -> str | bytes:
    """Every word that a pattern's group finds becomes a zero, so that the other words keep their places."""
    if isinstance(text, bytes) or name != STDOUT or not isinstance(metric.source, re.Pattern):
        return text

    def blank(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        before, after = text[match.start() : match.start(1)], text[match.end(1) : match.end()]
        return f"{before.rstrip(' ')} {_WORD.sub('0 ', match[1].strip(' '))}{after.lstrip(' ')}"

    return metric.source.sub(blank, text)


def _feeds(metric: Metric, reference: Output, place: Place, word: str) -> bool:
    """Whether a metric's function reads the word at `place`: with `word` there, it gives another number."""
    stdout = reference.streams[STDOUT]
    if isinstance(metric.source, re.Pattern) or place.stream != STDOUT or isinstance(stdout, bytes):
        return False
    if place.line is None or place.word is None:
        return False
    lines = stdout.split("\n")
    old = list(_WORD.finditer(lines[place.line]))[place.word]
    lines[place.line] = old.string[: old.start()] + word + old.string[old.end() :]
    cost = metric.cost("\n".join(lines), reference.stderr)
    return isinstance(cost, float) and cost != metric.cost(stdout, reference.stderr)


def _alike(old: str, new: str, tolerance: float) -> bool:
    """All NaNs are equal. Integers get no tolerance; a real may also be rounded the other way in a late last digit."""
    if {old.lower().lstrip("+-"), new.lower().lstrip("+-")} == {"nan"}:
        return True
    if not tolerance or not re.search(r"[.p]|\de[-+]", old + new, re.IGNORECASE):
        return False
    try:
        a, b = (float.fromhex(word) if "x" in word.lower() else float(word) for word in (old, new))
        digit = 0.0 if "x" in old.lower() else 1.5 * 10.0 ** int(Decimal(old).as_tuple().exponent)
    except (ValueError, OverflowError):
        return False
    return math.isclose(a, b, rel_tol=tolerance, abs_tol=min(digit, _COARSEST_DIGIT * abs(a)))
