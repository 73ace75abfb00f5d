"""Comparing all that two runs of a program printed and wrote."""

from __future__ import annotations

import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice
from pathlib import Path

from loopwright.measure.folder import plain_text
from loopwright.measure.metric import Metric

STDOUT = "standard output"
_RENAMED = "a file whose name varies"
_MOST_NOISE = 10_000
_MOST_METRIC_WORDS = 200
_COARSEST_DIGIT = 1e-5
_SHOWN = 60
_WORD = re.compile(
    r"\b(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[0-9e]*[a-df])[0-9a-f]{7,})\b|"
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


@dataclass(frozen=True, slots=True)
class Noise:
    """What differs between runs of one program, as the times that they print do.

    Files whose names are not `steady` are told apart by their order, or left out if they are not `countable`. Lines of
    the `passing` forms come and go, as progress reports do. `places` count without either.
    """

    steady: frozenset[str] | None = None
    countable: bool = True
    passing: frozenset[tuple[str, str]] = frozenset()
    places: frozenset[Place] = frozenset()

    def settled(self, output: Output) -> Output:
        streams = {name: text for name, text in output.streams.items() if self.steady is None or name in self.steady}
        others = sorted(output.streams.keys() - streams.keys(), key=lambda name: (Path(name).suffix, _form(name)))
        for number, name in enumerate(others if self.countable else (), start=1):
            streams[f"{_RENAMED} ({number})" if number > 1 else _RENAMED] = output.streams[name]
        for name in {name for name, _ in self.passing}:
            if isinstance(text := streams.get(name), str):
                streams[name] = "\n".join(line for line in text.split("\n") if (name, _form(line)) not in self.passing)
        return Output(streams, output.stderr)

    def coverage(self, output: Output) -> Coverage:
        streams = {name: text for name, text in self.settled(output).streams.items() if text}
        compared = tuple(name for name in streams if Place(name) not in self.places)
        lines = {(place.stream, place.line) for place in self.places if place.stream in compared} | self.passing
        skipped = [name for name in streams if name not in compared]
        if not self.countable:
            skipped.append("files that come and go")
        return Coverage(compared, len(lines), tuple(skipped))


@dataclass(frozen=True, slots=True)
class Coverage:
    """The streams that were `compared`, but for `masked` lines, and those that vary too much for that."""

    compared: tuple[str, ...] = ()
    masked: int = 0
    skipped: tuple[str, ...] = ()


def contents(path: Path, scratch: Path) -> str | bytes:
    """Each build has its own `scratch` folder, which shows where a program prints its name or its working folder."""
    if (data := plain_text(path)) is not None:
        return data.decode(errors="surrogateescape").replace(str(scratch), "")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def noise(*outputs: Output) -> Noise:
    """From runs of one program."""
    names = [frozenset(each.streams) for each in outputs]
    found = Noise(frozenset.intersection(*names), len(set(map(len, names))) == 1) if len(set(names)) > 1 else Noise()
    passing = set()
    for name, texts in _by_stream(map(found.settled, outputs)):
        lines = [text.split("\n") for text in texts if isinstance(text, str)]
        if len(set(map(len, lines))) > 1:
            first, *others = (Counter(map(_form, each)) for each in lines)
            passing |= {(name, form) for other in others for form in (first - other) + (other - first)}
    found, places = replace(found, passing=frozenset(passing)), set()
    for name, (text, *later) in _by_stream(map(found.settled, outputs)):
        own = {place for other in later for place, _, _ in islice(_differences(name, text, other), _MOST_NOISE)}
        places |= own if len(own) < _MOST_NOISE else {Place(name)}
    return replace(found, places=frozenset(places))


def _by_stream(outputs: Iterable[Output]) -> Iterator[tuple[str, list[str | bytes]]]:
    all_streams = [each.streams for each in outputs]
    return ((name, [each[name] for each in all_streams]) for name in all_streams[0])


def _form(line: str) -> str:
    """What is left without its numbers."""
    return " ".join("0" if any(map(str.isdigit, word)) else word for word in _WORD.findall(line))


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
    reference, other = ignored.settled(reference), ignored.settled(other)
    if odd := reference.streams.keys() ^ other.streams.keys():
        return f"only one of the two programs writes {min(odd)}"
    tested = 0
    for name in sorted(reference.streams.keys() & other.streams.keys()):
        if Place(name) in ignored.places:
            continue
        ours, theirs = reference.streams[name], other.streams[name]
        for each in metrics:
            ours, theirs = _without_metric(ours, name, each), _without_metric(theirs, name, each)
        for place, old, new in _differences(name, ours, theirs):
            if place in ignored.places or Place(name, place.line) in ignored.places:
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
    """Each word that a pattern's group finds first becomes a zero, so that the other words keep their places."""
    if isinstance(text, bytes) or name != STDOUT or not isinstance(metric.source, re.Pattern):
        return text

    def blank(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        before, after = text[match.start() : match.start(1)], text[match.end(1) : match.end()]
        return f"{before.rstrip(' ')} {_WORD.sub('0 ', match[1].strip(' '))}{after.lstrip(' ')}"

    return metric.source.sub(blank, text, count=1)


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
