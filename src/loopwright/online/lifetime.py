"""How long the tuner serves: until its program ends, or with no program until it is told to stop."""

import os
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)

Ending = Callable[[], int | None]
"""The exit status, once there is one. A negative one is a signal."""


@contextmanager
def until_signalled() -> Iterator[Ending]:
    received: list[int] = []
    with _handling(received.append):
        yield lambda: 0 if received else None


@contextmanager
def launched(command: Sequence[str], environment: Mapping[str, str], stdout: int | None) -> Iterator[Ending]:
    """This is a real run, so a fault of the tuner's does not end it. Signals are passed on to it."""
    received: list[int] = []

    def ending() -> int | None:
        while received:
            number = received.pop(0)
            if not (number in _FROM_THE_KEYBOARD and _is_in_the_foreground()):
                program.send_signal(number)
        return program.poll()

    with ExitStack() as waiting, _handling(received.append):
        program = waiting.enter_context(subprocess.Popen(command, env={**os.environ, **environment}, stdout=stdout))
        yield ending


@contextmanager
def _handling(handle: Callable[[int], None]) -> Iterator[None]:
    heeded = [number for number in _ENDINGS if signal.getsignal(number) != signal.SIG_IGN]
    previous = {number: signal.signal(number, lambda number, _: handle(number)) for number in heeded}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _is_in_the_foreground() -> bool:
    """If so, the terminal has sent the signal to the program too, and mpirun takes a second one for a kill."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
