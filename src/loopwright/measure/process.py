"""Running a command so that nothing of it is left behind."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

_LOOK_EVERY = 0.025
_TAIL_BYTES = 2000

GiveUp = Callable[[], bool]


def never() -> bool:
    return False


@dataclass(frozen=True, slots=True)
class Ending:
    """`status` is negative for a signal, and None if we ended the command."""

    status: int | None
    seconds: float

    def __str__(self) -> str:
        if self.status is None:
            return f"did not finish in {self.seconds:.1f} s"
        if self.status < 0:
            return f"died of signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"


def run(
    command: Sequence[str],
    *,
    folder: Path,
    environment: Mapping[str, str],
    log: Path,
    errors: Path | None = None,
    stdin: int = subprocess.DEVNULL,
    give_up: GiveUp = never,
) -> Ending:
    """Run until the command ends or `give_up` says so, then kill its process group.

    All output goes to `log`, unless standard error has a file of its own.
    """
    started = time.perf_counter()
    ended: list[float] = []

    def wait() -> None:
        # Not reaping yet keeps the group's number from being reused before the kill.
        with suppress(ChildProcessError):
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        ended.append(time.perf_counter())

    with log.open("wb") as output, errors.open("wb") if errors else nullcontext(output) as stderr:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=stdin, stdout=output, stderr=stderr, start_new_session=True
        )
        try:
            waiter = threading.Thread(target=wait, daemon=True)
            waiter.start()
            while not ended:
                waiter.join(_LOOK_EVERY)
                if not ended and give_up():
                    return Ending(None, time.perf_counter() - started)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    return Ending(process.returncode, ended[0] - started)


def tail(log: Path) -> str:
    """The last lines of a command's output."""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _TAIL_BYTES, 0))
        return "\n".join(file.read().decode(errors="replace").strip().splitlines()[-10:])
