"""Running a command so that nothing of it is left behind."""

import errno
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from loopwright.deploy import scratch
from loopwright.measure import counters, sessions

_LOOK_EVERY = 0.025
_NOTICE_SECONDS = 5.0
_TAIL_BYTES = 2000
# A compiler that fails for lack of room first removes what it had written.
_LEAST_ROOM = 4 << 20
# Its input ends only if we die. The first line, if there is one, has one more argument.
_EXECUTOR = 'read -r word; read -r _; exec "$@" $word'

GiveUp = Callable[[], bool]


def never() -> bool:
    return False


@dataclass(frozen=True, slots=True)
class Ending:
    """`status` is negative for a signal, and None if we ended the command. `events` are the kernel's counts."""

    status: int | None
    seconds: float
    events: Mapping[str, float] = field(default_factory=dict, compare=False)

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
    needs_notice: Callable[[], bool] = never,
    cores: Collection[int] = (),
    events: Sequence[str] = (),
    look: Callable[[int], None] = lambda session: None,
) -> Ending:
    """Run until the command ends or `give_up` says so, then kill its session. So does our own death.

    All output goes to `log`, unless standard error has a file of its own. A command that `needs_notice` is first
    asked to end, as a launcher of MPI ranks must be if it is to remove its files and shared memory.
    It is kept on the `cores`, if there are any, and its `events` are counted. While it runs, `look` is called often.
    Raises OSError if the log's disk is full by then, since whatever the command did may be due to that.
    """
    ended: list[float] = []

    def wait() -> None:
        # Not reaping yet keeps the session's number from being reused before the kill.
        with suppress(ChildProcessError):
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        ended.append(time.perf_counter())

    with (
        log.open("wb") as output,
        errors.open("wb") if errors else nullcontext(output) as stderr,
        _upon_our_death(sessions.killer(str(log.resolve()))) as add_argument,
        counters.counting(events) as counted,
    ):
        with _confined(cores):
            started = time.perf_counter()
            process = subprocess.Popen(
                command, cwd=folder, env=environment, stdin=stdin, stdout=output, stderr=stderr, start_new_session=True
            )
        try:
            add_argument(process.pid)
            waiter = threading.Thread(target=wait, daemon=True)
            waiter.start()
            while not ended:
                waiter.join(_LOOK_EVERY)
                if not ended:
                    look(process.pid)
                if not ended and give_up():
                    ending = Ending(None, time.perf_counter() - started)
                    if needs_notice():
                        _ask_to_end(process.pid)
                    return ending
        finally:
            sessions.kill(process.pid)
            process.wait()
    require_room(log.parent)
    return Ending(process.returncode, ended[0] - started, counted)


@contextmanager
def _confined(cores: Collection[int]) -> Iterator[None]:
    """A child takes its affinity from the thread that starts it. A core that has been withdrawn is no error."""
    own = os.sched_getaffinity(0)
    try:
        if cores:
            with suppress(OSError):
                os.sched_setaffinity(0, cores)
        yield
    finally:
        if cores:
            os.sched_setaffinity(0, own)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """It goes even if we are killed, after a pause for the commands that work there to be killed too.

    If the whole job is killed at once, the next run removes it.
    """
    scratch.sweep()
    with (
        scratch.scratch_folder() as folder,
        _upon_our_death(["/bin/sh", "-c", 'sleep 1; exec rm -rf -- "$0"', str(folder)]),
    ):
        require_room(folder)
        yield folder


def require_room(folder: Path) -> None:
    disk = os.statvfs(folder)
    if disk.f_blocks and disk.f_bavail * disk.f_frsize < _LEAST_ROOM:
        reason = f"{os.strerror(errno.ENOSPC)} (make room, or set TMPDIR; the same command will resume)"
        raise OSError(errno.ENOSPC, reason, tempfile.gettempdir())


@contextmanager
def _upon_our_death(command: Sequence[str]) -> Iterator[Callable[[int], object]]:
    """Have a command run if this process dies within the block, even by SIGKILL."""
    with subprocess.Popen(
        ["/bin/sh", "-c", _EXECUTOR, "loopwright", *command],
        bufsize=0,
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as executor:
        pipe = executor.stdin
        assert pipe
        try:
            yield lambda number: pipe.write(b"%d\n" % number)
        finally:
            executor.kill()
            executor.wait()


def _ask_to_end(session: int) -> None:
    def is_running(member: int) -> bool:
        return os.path.exists(f"/proc/{member}/cwd")

    with suppress(ProcessLookupError):
        os.killpg(session, signal.SIGTERM)
    deadline = time.monotonic() + _NOTICE_SECONDS
    while any(map(is_running, sessions.members(session))) and time.monotonic() < deadline:
        time.sleep(_LOOK_EVERY)


def tail(log: Path) -> str:
    """The last lines of a command's output. A backtrace's nameless frames would crowd out the error before them."""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _TAIL_BYTES, 0))
        lines = file.read().decode(errors="replace").strip().splitlines()
    return "\n".join([line for line in lines if not line.endswith(" in ???")][-10:])
