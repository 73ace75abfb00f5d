"""Changes to files as a unified diff, which `patch -p1` and `git apply` take."""

from __future__ import annotations

import difflib
import os
import re
from typing import Iterator

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_SPECIAL = re.compile(r'[^!-~]|["\\]')


def patch(name: str, old: str, new: str) -> str:
    """All text is Latin-1, one character for each byte."""
    names = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    return "".join(_ended(difflib.unified_diff(_LINE.findall(old), _LINE.findall(new), *names)))


def _quoted(name: str) -> str:
    plain = os.fsencode(name).decode("latin-1")
    escaped = _SPECIAL.sub(lambda found: " " if found[0] == " " else f"\\{ord(found[0]):03o}", plain)
    return f'"{escaped}"' if _SPECIAL.search(plain) else plain


def _ended(lines: Iterator[str]) -> Iterator[str]:
    return (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
