"""What the ways to build the user's program have in common."""

import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Protocol, TypeVar

from loopwright.ir.errors import LoopwrightError
from loopwright.measure import process
from loopwright.measure.folder import Folder
from loopwright.measure.outcome import Abandoned, Cause, Failed
from loopwright.measure.process import GiveUp
from loopwright.measure.sources import Mode, Texts
from loopwright.measure.toolchain import Toolchain, c_compilers

LOOSE_FLAGS = "these flags change the arithmetic"
"""Why a build fails in `Mode.EXACT`."""
_ERROR = re.compile("error|Error:|undefined reference")
_Job = TypeVar("_Job")
_LINK_SUMMARIES = ("ld returned", "linker command failed")


@dataclass(frozen=True, slots=True, kw_only=True)
class Commands:
    """A way to build and run the program: by a compiler and its flags, or else by the shell command `build`."""

    cc: str | None = None
    cflags: str | None = None
    prebuild: str | None = None
    build: str | None = None
    run: str | None = None

    def as_dict(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass(frozen=True, slots=True)
class Binary:
    """`executable` is None when the user's own command did the build, inside `folder`. `run` is a shell command.

    `modules` are the folders with the Fortran modules that this build made. It runs with the environment `variables`.
    `commands` are those that made it, unless they were the workload's own.
    """

    directory: Path
    folder: Folder
    executable: Path | None
    run: str | None
    modules: tuple[Path, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    commands: Commands | None = None

    def discard(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)


class Builder(Protocol):
    def build(self, texts: Texts, mode: Mode, give_up: GiveUp, link: Sequence[str]) -> Binary | Failed:
        """Several builds may run at once. Raises `Abandoned` when `give_up` says so."""

    def users_path(self, path: Path) -> Path | None: ...


def loose_flags(mode: Mode, toolchains: Iterable[Toolchain]) -> Failed | None:
    """The failure of a build that must be exact, if the flags of one of its files are not."""
    is_refused = mode is Mode.EXACT and any(each.loose for each in toolchains)
    return Failed(Cause.DID_NOT_COMPILE, LOOSE_FLAGS) if is_refused else None


def side_by_side(
    build: Callable[[_Job, GiveUp], Binary | Failed], jobs: Iterable[_Job], give_up: GiveUp
) -> list[Binary | Failed]:
    """Returns only when all have ended, so that none runs beside a timing."""
    leaving, jobs = threading.Event(), list(jobs)
    if len(jobs) == 1:
        return [build(jobs[0], give_up)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        try:
            return list(pool.map(lambda job: build(job, lambda: leaving.is_set() or give_up()), jobs))
        finally:
            leaving.set()


def unpack(resource: Traversable, folder: Path) -> Path:
    """Copy a file of our package into `folder`."""
    (path := folder / resource.name).write_bytes(resource.read_bytes())
    return path


def try_compiling_c(toolchain: Toolchain, source: Path, output: Path, flags: Sequence[str]) -> Failed | None:
    """Compile a file of ours with whichever C compiler works. The failure is that of the last one."""
    failed: Failed | None = Failed(Cause.DID_NOT_COMPILE, "there is no C compiler")
    for compiler in c_compilers(toolchain):
        command = [*compiler, "-O2", "-fPIC", str(source), "-o", str(output), *flags]
        if not (failed := step(command, Path.cwd(), output.parent, process.never)):
            break
    return failed


def compile_c(toolchain: Toolchain, source: Path, output: Path, flags: Sequence[str], purpose: str) -> Path:
    if try_compiling_c(toolchain, source, output, flags):
        raise LoopwrightError(f"{purpose} needs a C compiler, and none works", way_out="install gcc, or set CC")
    return output


def new_directory(scratch: Path) -> Path:
    """For a copy of the project. All have names of one length, so one can replace another inside a program."""
    return Path(tempfile.mkdtemp(dir=scratch, prefix="build-"))


def step(
    command: Sequence[str], folder: Path, directory: Path, give_up: GiveUp, variables: Mapping[str, str] | None = None
) -> Failed | None:
    log = directory / "build.log"
    # A compiler that is killed leaves its temporary files, so they go where we clean up.
    environment = {**os.environ, **(variables or {}), "TMPDIR": str(directory), "PWD": str(folder)}
    ending = process.run(command, folder=folder, environment=environment, log=log, give_up=give_up)
    if ending.status is None:
        raise Abandoned
    if ending.status == 0:
        return None
    return Failed(Cause.DID_NOT_COMPILE, errors_in(directory) or f"the build {ending}")


def errors_in(directory: Path) -> str:
    """What went wrong in the last step there."""
    log = directory / "build.log"
    with log.open(errors="replace") as lines:
        errors = [line.rstrip() for line in lines if _ERROR.search(line)]
    # The driver's last word on a failed link says "error", and the linker's own, which give the cause, do not.
    errors = [line for line in errors if not any(summary in line for summary in _LINK_SUMMARIES)]
    return "\n".join(errors[:5]) or process.tail(log)
