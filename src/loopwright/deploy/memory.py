"""Answers that are slow to work out and cheap to lose, in the user's cache folder. Without one, nothing is kept."""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress
from typing import Any

_KEPT_SECONDS = 30 * 24 * 3600


def recall(kind: str, name: str) -> Any:
    """None if it is not known. What is half written is no JSON, and counts as not known."""
    with suppress(OSError, ValueError), open(os.path.join(_folder(kind), name), "rb") as file:
        if os.fstat(file.fileno()).st_uid == os.geteuid():
            return json.load(file)
    return None


def keep(kind: str, name: str, answer: object) -> None:
    """`name` ends in a hash, by which a few of the calls also clear out old answers."""
    with suppress(OSError):
        os.makedirs(_folder(kind), 0o700, exist_ok=True)
        path = os.path.join(_folder(kind), name)
        with suppress(FileNotFoundError):
            os.unlink(path)
        with open(path, "x") as file:
            file.write(json.dumps(answer))
        for entry in list(os.scandir(_folder(kind))) if name.endswith("0") else ():
            if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                os.unlink(entry.path)


def _folder(kind: str) -> str:
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "loopwright", kind)
