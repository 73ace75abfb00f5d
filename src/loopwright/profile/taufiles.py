"""The profile.N.C.T files of TAU, read and written."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from html import unescape
from pathlib import Path
from xml.sax.saxutils import escape

from loopwright.ir.errors import LoopwrightError, Span
from loopwright.measure.timers import Event, Thread, Timer

FILE = re.compile(r"profile\.(\d{1,9})\.(\d{1,9})\.(\d{1,9})")
POSITION = re.compile(r"\[\{([^{}]+)\}\s*\{(\d{1,9})(?:,\s*-?\d+)?\}(?:\s*-\s*\{(\d{1,9})(?:,\s*-?\d+)?\})?\]")
_HEAD = re.compile(r"(\d{1,9})\s+templated_functions(?:_MULTI_(.+)|_(hw_counters))?")
_SECTION = re.compile(r"(\d{1,9})\s+(aggregates|userevents)")
_NUMBER = r"\s+([-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:E[-+]?\d+)?|NAN|INF))"
_VALUES = re.compile(rf"{_NUMBER * 5}\s*", re.IGNORECASE)
_PARAMETER = re.compile(r"<([^<>]*)>\s*=\s*<(.*?)>(?=\s*[]<,])")
_ATTRIBUTE = re.compile(r"<attribute>(.*?)</attribute>", re.DOTALL)
_FIELD = re.compile(r"<(\w+)>([^<]*)</\1>")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ENTITIES = {'"': "&quot;", "'": "&apos;", "\n": "&#xa;", "\r": "&#xd;", "\t": "&#x9;"}

_Lines = list[tuple[Span, str]]


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if FILE.fullmatch(path.name))


def read_timers(path: Path) -> Thread:
    """Without the events, which may then be damaged."""
    return _read(path)[0]


def read_thread(path: Path) -> Thread:
    thread, rest = _read(path)
    return replace(thread, events=tuple(_events(rest)))


def _read(path: Path) -> tuple[Thread, _Lines]:
    if path.exists() and not path.is_file():
        raise LoopwrightError(f"{path}: not a plain file")
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        numbered = ((Span(str(path), number), line.strip()) for number, line in enumerate(file, 1) if line.strip())
        span, first = next(numbered, (Span(str(path), 1), ""))
        if not (head := _HEAD.fullmatch(first)):
            raise LoopwrightError("not a TAU profile, which starts like '3 templated_functions_MULTI_TIME'", span)
        lines = list(numbered)
    end = next((at for at, (_, line) in enumerate(lines) if _SECTION.fullmatch(line)), len(lines))
    timers = tuple(_timer(*each) for each in lines[:end] if not each[1].startswith("#"))
    _require_all(int(head[1]), len(timers), "timers", span)
    metadata = dict(_metadata("".join(line for _, line in lines[:end] if line.startswith("#"))))
    node, context, thread = map(int, named.groups()) if (named := FILE.fullmatch(path.name)) else (0, 0, 0)
    return Thread(head[2] or head[3] or "TIME", node, context, thread, timers, (), metadata), lines[end:]


def _require_all(announced: int, found: int, what: str, span: Span) -> None:
    if found != announced:
        reason = f"this line announces {announced} {what}, but {found} follow"
        raise LoopwrightError(reason, span, "see that the file is whole")


def _named_values(row: str) -> tuple[str, list[float]] | None:
    """A name may hold quotes, so its end is found from the right."""
    name, _, rest = row.rpartition('"')
    values = _VALUES.fullmatch(rest)
    return (name[1:], [float(each) for each in values.groups()]) if name.startswith('"') and values else None


def _timer(span: Span, line: str) -> Timer:
    row, _, groups = line.rpartition("GROUP=") if line.endswith('"') else (line, "", "")
    if not ((found := _named_values(row)) and all(map(math.isfinite, found[1]))):
        raise LoopwrightError('a timer should be a name in quotes, five numbers, and GROUP="..."', span)
    name, (calls, child_calls, exclusive, inclusive, _) = found
    *callers, own = (part.strip() for part in re.split(r"\s=>\s", name))
    position = POSITION.search(own)
    return Timer(
        name,
        calls,
        child_calls,
        exclusive,
        inclusive,
        groups=tuple(filter(None, (group.strip() for group in groups.strip('"').split("|")))),
        callers=tuple(callers),
        parameters=dict(_PARAMETER.findall(own)),
        file=position[1] if position else None,
        line=int(position[2]) if position else None,
        last_line=int(position[3]) if position and position[3] else None,
    )


def _events(lines: _Lines) -> Iterator[Event]:
    for at, (span, line) in enumerate(lines):
        if (head := _SECTION.fullmatch(line)) and head[2] == "userevents":
            rows = [each for each in lines[at + 1 :] if not each[1].startswith("#")]
            _require_all(int(head[1]), len(rows), "user events", span)
            for place, row in rows:
                if not (found := _named_values(row)):
                    raise LoopwrightError("a user event should be a name in quotes and five numbers", place)
                yield Event(found[0], *found[1])


def _metadata(comment: str) -> Iterator[tuple[str, str]]:
    """What belongs to one call of a timer has more fields, which join its name."""
    for attribute in _ATTRIBUTE.findall(comment):
        fields = {tag: unescape(text) for tag, text in _FIELD.findall(attribute)}
        value = fields.pop("value", "")
        yield " | ".join(fields.values()), value


def write_thread(thread: Thread) -> bytes:
    attributes = "".join(
        f"<attribute><name>{_xml(name)}</name><value>{_xml(value)}</value></attribute>"
        for name, value in thread.metadata.items()
    )
    lines = [
        f"{len(thread.timers)} templated_functions_MULTI_{thread.metric}",
        f"# Name Calls Subrs Excl Incl ProfileCalls # <metadata>{attributes}</metadata>",
        *(
            _row(t.name, t.calls, t.child_calls, t.exclusive, t.inclusive, 0) + f' GROUP="{" | ".join(t.groups)}"'
            for t in thread.timers
        ),
        "0 aggregates",
    ]
    if thread.events:
        lines += [f"{len(thread.events)} userevents", "# eventname numevents max min mean sumsqr"]
        lines += [_row(e.name, e.count, e.greatest, e.least, e.mean, e.sum_of_squares) for e in thread.events]
    return "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")


def place_of(thread: Thread, among_metrics: bool) -> Path:
    folder = f"MULTI__{re.sub(r'[^A-Za-z0-9_.+=-]', '_', thread.metric)}" if among_metrics else ""
    return Path(folder, f"profile.{thread.node}.{thread.context}.{thread.thread}")


def _row(name: str, *values: float) -> str:
    one_line = re.sub("[\r\n]", " ", name)
    return " ".join([f'"{one_line}"', *(repr(float(value)).removesuffix(".0").upper() for value in values)])


def _xml(text: str) -> str:
    return escape(_NOT_XML.sub("\ufffd", text), _ENTITIES)
