"""Giving every run the same standard input."""

import os
import select
import shutil
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

IDLE_SECONDS = 5.0


class Input:
    """Records what the first run is offered from the descriptor `source`, and replays that to later runs.

    A pipe is passed on as it arrives, so a program that reads nothing never waits for it. After `IDLE_SECONDS` of
    silence the pipe counts as ended, and `went_idle` is set. A terminal counts as empty. A file is left unread.
    """

    def __init__(self, source: int | None, recording: Path) -> None:
        self.recording = recording
        self._pipe: int | None = None
        self.went_idle = False
        recording.touch()
        if source is None or os.isatty(source):
            return
        if stat.S_ISREG(os.fstat(source).st_mode):
            with open(source, "rb", closefd=False) as file, recording.open("wb") as copy:
                start = file.tell()
                shutil.copyfileobj(file, copy)
            os.lseek(source, start, os.SEEK_SET)
        else:
            self._pipe = source

    @property
    def is_recorded(self) -> bool:
        return self._pipe is None

    def record(self) -> None:
        """All of it at once, for a program that cannot be handed a pipe."""
        if not self.is_recorded:
            with self.opened() as pipe:
                while os.read(pipe, 1 << 16):
                    pass

    @contextmanager
    def opened(self) -> Iterator[int]:
        source, self._pipe = self._pipe, None
        if source is None:
            with self.recording.open("rb") as file:
                yield file.fileno()
            return
        reader, writer = os.pipe()
        finished = threading.Event()
        forwarder = threading.Thread(target=self._forward, args=(source, writer, finished), daemon=True)
        forwarder.start()
        try:
            yield reader
        finally:
            finished.set()
            os.close(reader)
            forwarder.join(1)

    def _forward(self, source: int, writer: int, finished: threading.Event) -> None:
        with suppress(OSError), open(writer, "wb") as program, self.recording.open("wb", buffering=0) as recording:
            heard = time.monotonic()
            while not finished.is_set() and not self.went_idle:
                if not select.select([source], [], [], 0.05)[0]:
                    self.went_idle = time.monotonic() - heard > IDLE_SECONDS
                    continue
                if not (data := os.read(source, 1 << 16)):
                    return
                recording.write(data)
                program.write(data)
                program.flush()
                heard = time.monotonic()
