"""Lines, labelled rows and tables, as all reports lay them out."""

from collections.abc import Iterable, Iterator, Sequence

_LABEL_WIDTH = 10


def as_text(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def paragraphs(parts: Iterable[Sequence[str]]) -> str:
    """Empty parts are left out."""
    return "\n".join(as_text(lines) for lines in parts if lines)


def labelled(rows: Iterable[tuple[str, str]]) -> Iterator[str]:
    for label, text in rows:
        yield f"  {label:<{_LABEL_WIDTH}} " + text.replace("\n", "\n" + " " * (_LABEL_WIDTH + 3))


def columns(rows: Sequence[Sequence[str]], gap: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [gap.join(map(str.ljust, row, widths)).rstrip() for row in rows]


def printable(text: str) -> str:
    """A store or a history may come from anyone in the team, and must not steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
