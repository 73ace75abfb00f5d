"""Answers that are slow to work out and cheap to lose, in the user's cache folder."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, Callable, TypeVar

T = TypeVar("T")


def remembered(kind: str, question: object, work_out: Callable[[], T]) -> T:
    """`question` holds all that the answer depends on. Both are JSON. Without a cache folder, nothing is kept."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "loopwright", kind)
    path = folder / sha256(json.dumps(question).encode()).hexdigest()[:32]
    with suppress(OSError, ValueError):
        known: Any = json.loads(path.read_bytes())
        return known  # type: ignore[no-any-return]
    answer = work_out()
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(answer))  # What a reader finds half written is no JSON, and is worked out again.
    return answer
