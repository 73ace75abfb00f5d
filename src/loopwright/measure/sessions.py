"""Killing a command with all that it has started. Run as a script, this does so after the tuner's death."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress


def kill(session: int) -> None:
    """A process group is not enough, since Ninja and mpirun give each of their children one."""
    killed: set[int] = set()
    while found := set(members(session)) - killed:
        for member in found:
            with suppress(OSError):
                os.kill(member, signal.SIGKILL)
        killed |= found


def killer(log: str) -> list[str]:
    """A command that kills what writes to the log, or the session that is added as one more argument."""
    return [sys.executable, "-I", "-S", __file__, log, str(os.getsid(0))]


def members(session: int) -> Iterator[int]:
    for number in _processes():
        with suppress(OSError):
            if session in (number, os.getsid(number)):
                yield number


def workers(session: int) -> int:
    """Its threads, less one for each parent among its processes, as a shell only waits."""
    threads, parents, found = 0, set(), set(members(session))
    for member in found:
        with suppress(OSError), open(f"/proc/{member}/stat", "rb") as file:
            if fields := file.read().rpartition(b")")[2].split():
                threads += int(fields[17])
                parents.add(int(fields[1]))
    return threads - len(parents & found)


def _processes() -> Iterator[int]:
    return map(int, filter(str.isdigit, os.listdir("/proc")))


def _writing_to(log: str, tuners: int) -> Iterator[int]:
    """The session of a command that the tuner had only just started, and whose number it could no longer tell.

    A child gets its output before it leaves the tuner's session, which is the user's own and must be spared.
    """
    for number in _processes():
        with suppress(OSError):
            if os.readlink(f"/proc/{number}/fd/1") == log and os.path.isfile(log):
                session = os.getsid(number)
                yield number if session == tuners else session


if __name__ == "__main__":
    log, tuners, *told = sys.argv[1:]
    for each in set(map(int, told)) or set(_writing_to(log, int(tuners))):
        kill(each)
