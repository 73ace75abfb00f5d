"""Stop a Python recipe that never ends, however long its steps take."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from traceback import walk_stack
from types import FrameType

PATIENCE_SECONDS = 5
_TICK_SECONDS = 0.02
_TRUSTED = ("loopwright", "importlib")


class Endless(BaseException):
    """Not an `Exception`, so that a recipe's own handlers let it pass."""


@contextmanager
def watching(path: str) -> Iterator[None]:
    """Raise `Endless` once the code of that file has used up its time. A step or an import costs one tick at most.

    A signal also ends a sleep or a huge multiplication, but only the main thread can receive one.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    ticks = 0
    last_call: FrameType | None = None

    def tick(_: int, frame: FrameType | None) -> None:
        nonlocal ticks, last_call
        call = _trusted_call(frame, path)
        ticks += call is None or call is not last_call
        last_call = call
        if ticks * _TICK_SECONDS > PATIENCE_SECONDS:
            raise Endless

    handler = signal.signal(signal.SIGALRM, tick)
    timer = signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)


def _trusted_call(innermost: FrameType | None, path: str) -> FrameType | None:
    """The step or import that the file's code is waiting for."""
    stack = (frame for frame, _ in walk_stack(innermost))
    called = list(takewhile(lambda frame: frame.f_code.co_filename != path, stack))
    return next((f for f in reversed(called) if f.f_globals.get("__name__", "").partition(".")[0] in _TRUSTED), None)
