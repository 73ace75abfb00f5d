"""Temporary folders that a later run removes if their maker was killed.

The maker holds a lock on the folder, and the kernel drops that with the process.
"""

from __future__ import annotations

import fcntl
import os
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Iterator
from zlib import crc32

# On a network file system, another machine does not see the lock on a folder.
_PREFIX = f"loopwright-{crc32(os.fsencode(os.uname().nodename)):08x}-"


@contextmanager
def scratch_folder(name: str = "") -> Iterator[Path]:
    """With a `name`, its path is the same every time, unless that one is taken."""
    folder, handle = _claimed(name)
    try:
        yield folder
    finally:
        _remove(str(folder))
        os.close(handle)


def sweep() -> None:
    """Remove this user's folders that no process holds."""
    home = _home()
    for folder in (os.path.join(home, name) for name in os.listdir(home) if name.startswith(_PREFIX)):
        with suppress(OSError), ExitStack() as stack:
            handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            stack.callback(os.close, handle)
            if os.fstat(handle).st_uid == os.geteuid():
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if _is_open_as(folder, handle):
                    _remove(folder)


def _home() -> str:
    """As `tempfile` has it, which takes too long to load for the launcher."""
    named = (os.environ.get(name, "") for name in ("TMPDIR", "TEMP", "TMP"))
    usable = (
        each for each in (*named, "/tmp", "/var/tmp") if os.path.isdir(each) and os.access(each, os.R_OK | os.W_OK)
    )
    return os.path.realpath(next(usable, "."))


def _claimed(name: str) -> tuple[Path, int]:
    """A sweep may take a new folder before it is locked, and then another is made."""
    while True:
        folder, name = os.path.join(_home(), _PREFIX + (name or os.urandom(4).hex())), ""
        try:
            os.mkdir(folder, 0o700)
        except FileExistsError:
            continue
        with suppress(FileNotFoundError), ExitStack() as stack:
            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            with suppress(OSError):  # Where there are no locks, a sweep gets none either.
                fcntl.flock(handle, fcntl.LOCK_EX)
            if _is_open_as(folder, handle):
                stack.pop_all()
                return Path(folder), handle


def _is_open_as(folder: str, handle: int) -> bool:
    return os.path.samestat(os.fstat(handle), os.lstat(folder))


def _remove(folder: str) -> None:
    """A build may have made folders that cannot be written to. Links are not followed."""
    with suppress(OSError):
        os.chmod(folder, 0o700)
        for entry in list(os.scandir(folder)):
            with suppress(OSError):
                (_remove if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
        os.rmdir(folder)
