"""Temporary folders that a later run removes if their maker was killed.

The maker holds a lock on the folder, and the kernel drops that with the process.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Iterator
from zlib import crc32

# On a network file system, another machine does not see the lock on a folder.
_PREFIX = f"loopwright-{crc32(os.fsencode(os.uname().nodename)):08x}-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    folder, handle = _claimed()
    try:
        yield folder
    finally:
        _remove(folder)
        os.close(handle)


def sweep() -> None:
    """Remove this user's folders that no process holds."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError), ExitStack() as stack:
            handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            stack.callback(os.close, handle)
            if os.fstat(handle).st_uid == os.geteuid():
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove(folder)


def _claimed() -> tuple[Path, int]:
    """A sweep may take a new folder before it is locked, and then another is made."""
    while True:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        with suppress(FileNotFoundError):
            handle = os.open(folder, os.O_RDONLY)
            with suppress(OSError):  # Where there are no locks, a sweep gets none either.
                fcntl.flock(handle, fcntl.LOCK_SH)
            if folder.is_dir():
                return folder, handle
            os.close(handle)


def _remove(folder: Path) -> None:
    """A build may have made folders that cannot be written to."""
    for parent, inner, _ in os.walk(folder):
        for path in filter(lambda path: not path.is_symlink(), (Path(parent, name) for name in inner)):
            with suppress(OSError):
                path.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
