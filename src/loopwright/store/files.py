"""Writing into a store so that no reader ever sees half a file."""

import os
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from loopwright.ir.errors import LoopwrightError


def create_store(store: Path) -> None:
    if not os.path.exists(store / ".gitignore"):
        write_atomically(store / ".gitignore", "history.db*\n*.tmp\n")


def write_atomically(path: Path, text: str) -> None:
    temporary = path.with_name(f"{uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("xb") as file:
            file.write(text.encode(errors="surrogateescape"))
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        reason = f"cannot write to {path.parent}: {error.strerror}"
        raise LoopwrightError(reason, way_out="name another folder with --store") from error
    finally:
        with suppress(OSError):
            temporary.unlink()
