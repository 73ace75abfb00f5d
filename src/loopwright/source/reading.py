"""What the readers of all languages do alike with a file's text."""

from __future__ import annotations

from collections.abc import Container
from itertools import count
from pathlib import Path

from loopwright.ir.errors import LoopwrightError

PREFIX = r"lw\d*_"


def read_text(file: str | Path) -> str:
    try:
        return Path(file).read_bytes().decode("latin-1")
    except OSError as error:
        raise LoopwrightError(f"cannot read {file}: {error.strerror}") from error


def free_prefix(taken: Container[str]) -> str:
    """The first match of `PREFIX` that the file does not use."""
    return next(prefix for number in count() if (prefix := f"lw{number or ''}_") not in taken)
