"""Writing into a store so that no reader ever sees half a file, and no writer undoes another's work."""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from loopwright.ir.errors import LoopwrightError


class _Held(threading.local):
    def __init__(self) -> None:
        self.stores: set[Path] = set()


_HELD = _Held()
_DRAFTS = "[0-9a-f]" * 32 + ".tmp"


def create_store(store: Path) -> None:
    """It also removes what a killed writer had begun. The folder may hold the user's own files too."""
    if not os.path.exists(store / ".gitignore"):
        write_into(store, store / ".gitignore", "history.db*\n*.tmp\nlock\n")
    if any(store.glob(_DRAFTS)):
        with locked(store):
            for path in store.glob(_DRAFTS):
                path.unlink(missing_ok=True)


@contextmanager
def locked(store: Path) -> Iterator[None]:
    """For a few reads and writes that belong together. The lock goes with its process, and blocks may be nested."""
    if (place := store.resolve()) in _HELD.stores:
        yield
        return
    with _writing_to(store):
        store.mkdir(parents=True, exist_ok=True)
        lock = (store / "lock").open("ab")
    with lock:
        with suppress(OSError):  # Some cluster file systems have no locks. Each file is still replaced in one step.
            fcntl.flock(lock, fcntl.LOCK_EX)
        _HELD.stores.add(place)
        try:
            yield
        finally:
            _HELD.stores.remove(place)


def write_into(store: Path, path: Path, text: str) -> None:
    """Write a file of the store."""
    with locked(store):
        write_atomically(path, text, drafts=store)


def write_atomically(path: Path, text: str, drafts: Path | None = None) -> None:
    """The file is first written in `drafts`, by default its own folder."""
    draft = (drafts or path.parent) / f"{uuid4().hex}.tmp"
    try:
        with _writing_to(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
            with draft.open("xb") as file:
                file.write(text.encode(errors="surrogateescape"))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = f"cannot write to {folder}: {error.strerror}"
        raise LoopwrightError(reason, way_out="name another folder with --store") from error
