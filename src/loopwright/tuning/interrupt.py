"""Ctrl-C: the first one asks the search to end, and the second one stops everything."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(slots=True)
class Interrupt:
    requested: bool = False


@contextmanager
def deferred_interrupt() -> Iterator[Interrupt]:
    """Leaves signals alone outside the main thread, and where the caller has its own plans for them."""
    interrupt = Interrupt()

    def handle(*_: object) -> None:
        if interrupt.requested:
            raise KeyboardInterrupt
        interrupt.requested = True

    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or previous is not signal.default_int_handler:
        yield interrupt
        return
    signal.signal(signal.SIGINT, handle)
    try:
        yield interrupt
    finally:
        signal.signal(signal.SIGINT, previous)
