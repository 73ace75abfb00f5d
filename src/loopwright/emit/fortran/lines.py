"""Laying statements out in a file's own source form and line length."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from textwrap import wrap

from loopwright.ir.region import Form

INDENT = "  "
_STANDARD_LENGTH = {True: 72, False: 132}
_LEAST_ROOM = 36


def indented(lines: Iterable[str]) -> Iterator[str]:
    return (INDENT + line for line in lines)


def laid_out(lines: Iterable[str], form: Form, margin: int = 0) -> Iterator[str]:
    """A build may allow shorter lines than this one does, but never shorter than the standard's."""
    length = min(form.line_length or 1 << 30, _STANDARD_LENGTH[form.fixed])
    for line in lines:
        text = line.lstrip()
        depth = min(max(margin, 6 * form.fixed) + len(line) - len(text), max(length - _LEAST_ROOM, 6))
        pad = " " * depth
        if text.startswith(("#", "!cuda|")):
            yield text
        elif text.startswith("!$ "):
            yield "!$" + pad[2:].ljust(4) + text[3:]
        elif text.startswith("! "):
            yield from (
                ("!" + pad[1:] if form.fixed else pad + "! ") + part for part in wrap(text[2:], length - depth - 2)
            )
        elif text.startswith("!"):
            yield from _directive(text, "" if form.fixed else pad, length, form)
        else:
            yield from _statement(text, pad, length, form)


def _statement(text: str, pad: str, length: int, form: Form) -> Iterator[str]:
    parts = wrap(text, length - len(pad) - 4, drop_whitespace=False, break_on_hyphens=False)
    for position, part in enumerate(parts):
        if form.fixed:
            yield (f"     &{pad[6:]}{INDENT}" if position else pad) + part.strip()
        else:
            yield pad + (f"{INDENT}&" if position else "") + part + ("&" if position + 1 < len(parts) else "")


def _directive(text: str, pad: str, length: int, form: Form) -> Iterator[str]:
    sentinel, _, rest = text.partition(" ")
    parts = wrap(rest, length - len(pad) - len(sentinel) - 4, break_long_words=False, break_on_hyphens=False)
    for position, part in enumerate(parts):
        goes_on = not form.fixed and position + 1 < len(parts)
        yield f"{pad}{sentinel}{'&' if position else ''} {part}{' &' if goes_on else ''}"
