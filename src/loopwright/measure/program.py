"""The user's program in scratch space: builds of it, and runs of those."""

import math
import os
import re
import shlex
import shutil
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from loopwright.measure import process
from loopwright.measure.build import Binary, Builder, CommandBuilder, CompilerBuilder, Mode, Texts
from loopwright.measure.folder import lies_in, select
from loopwright.measure.images import Images
from loopwright.measure.outcome import Abandoned, Cause, Failed
from loopwright.measure.probe import Board, Counts, Orders
from loopwright.measure.process import Ending, GiveUp, never
from loopwright.measure.stdin import Input
from loopwright.measure.toolchain import Toolchain


@dataclass(frozen=True, slots=True)
class Workload:
    """What to build and how to run it. `build` and `run` are shell commands; `stdin` is a file descriptor.

    The first group of `metric`, found in the program's output, replaces the region's time as the cost.
    """

    files: tuple[str, ...]
    arguments: tuple[str, ...] = ()
    stdin: int | None = None
    build: str | None = None
    run: str | None = None
    metric: re.Pattern[str] | None = None


@dataclass(frozen=True, slots=True)
class Limits:
    """Seconds for the whole run, and for each probed region within it."""

    wall: float = math.inf
    region: float = math.inf


@dataclass(frozen=True, slots=True)
class Run:
    """`too_slow`: a region passed its limit. The images last until the run's `with` block ends."""

    ending: Ending
    too_slow: bool
    counts: Mapping[int, Counts]
    images: Mapping[int, Images]
    metric: float | None
    output: str
    directory: Path

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)

    @property
    def failure(self) -> Failed | None:
        if self.ending.status == 0:
            return None
        if self.too_slow:
            return Failed(Cause.CUT_SHORT)
        cause = Cause.HUNG if self.ending.status is None else Cause.CRASHED
        return Failed(cause, f"the program {self.ending}" + (f":\n{self.output}" if self.output else ""))


class Program:
    def __init__(self, workload: Workload, toolchain: Toolchain, scratch: Path) -> None:
        self.workload = workload
        self.toolchain = toolchain
        self.selection = select(Path.cwd(), _possible_paths(workload), scratch)
        self.input = Input(workload.stdin, scratch / "stdin")
        self._scratch = scratch
        self._builder: Builder = (
            CommandBuilder(workload.build, self.selection, scratch)
            if workload.build
            else CompilerBuilder(workload.files, toolchain, self.selection, scratch)
        )

    def build(self, texts: Texts, mode: Mode, give_up: GiveUp = never, limit: float = math.inf) -> Binary | Failed:
        deadline = time.monotonic() + limit
        try:
            return self._builder.build(texts, mode, lambda: give_up() or time.monotonic() > deadline)
        except Abandoned:
            if give_up():
                raise
            return Failed(Cause.DID_NOT_COMPILE, f"the build took more than {limit:.0f} s")

    def build_all(
        self, batch: Iterable[Texts], mode: Mode, give_up: GiveUp = never, limit: float = math.inf
    ) -> list[Binary | Failed]:
        """Build side by side, and return only when all have ended."""
        leaving = threading.Event()

        def build(texts: Texts) -> Binary | Failed:
            return self.build(texts, mode, lambda: leaving.is_set() or give_up(), limit)

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            try:
                return list(pool.map(build, batch))
            finally:
                leaving.set()

    def run(
        self,
        binary: Binary,
        orders: Mapping[int, Orders],
        limits: Limits,
        *,
        serial: bool = False,
        give_up: GiveUp = never,
    ) -> Run:
        """Run once, with the probes in `orders`. `serial` keeps OpenMP to one thread, whatever the source asks for."""
        binary.folder.restore()
        directory = Path(tempfile.mkdtemp(dir=self._scratch, prefix="run-"))
        board, log = Board(directory, orders), directory / "output"
        environment = self._environment(serial) | board.environment | {"PWD": str(binary.folder.home)}
        deadline = time.monotonic() + limits.wall

        def too_slow() -> bool:
            return any(board.seconds_so_far(region) > limits.region for region in orders)

        with self.input.opened() as stdin:
            ending = process.run(
                self._command(binary),
                folder=binary.folder.home,
                environment=environment,
                log=log,
                stdin=stdin,
                give_up=lambda: give_up() or too_slow() or time.monotonic() > deadline,
            )
        if ending.status is None and give_up():
            raise Abandoned
        counts = {region: board.counts(region) for region in orders}
        images = {region: board.images(region) for region in orders}
        cut = ending.status is None and too_slow()
        return Run(ending, cut, counts, images, self._metric(log), process.tail(log), directory)

    def _command(self, binary: Binary) -> list[str]:
        arguments = [
            str(binary.folder.place(Path(word))) if lies_in(self.selection.home, word) else word
            for word in self.workload.arguments
        ]
        if self.workload.run is None:
            return [str(binary.executable), *arguments]
        if binary.executable:
            link = binary.folder.home / "a.out"
            link.unlink(missing_ok=True)
            link.symlink_to(binary.executable)
        return ["/bin/sh", "-c", f"{self.workload.run} {shlex.join(arguments)}"]

    def _environment(self, serial: bool) -> dict[str, str]:
        threads = self.toolchain.target.threads
        binding = {"OMP_PROC_BIND": "close", "OMP_PLACES": "cores"} if threads > 1 else {}
        limit = {"OMP_THREAD_LIMIT": "1"} if serial else {}
        return {**binding, **os.environ, "OMP_NUM_THREADS": str(threads), **limit}

    def _metric(self, log: Path) -> float | None:
        found = self.workload.metric and self.workload.metric.search(log.read_text(errors="replace"))
        try:
            value = float(found[1] or "") if found else math.nan
        except ValueError:
            return None
        return value if 0 < value < math.inf else None


@contextmanager
def open_program(workload: Workload, toolchain: Toolchain) -> Iterator[Program]:
    with tempfile.TemporaryDirectory(prefix="loopwright-", ignore_cleanup_errors=True) as scratch:
        yield Program(workload, toolchain, Path(scratch).resolve())


def _possible_paths(workload: Workload) -> Iterator[str]:
    """The files, the words of the command line, and the strings in the source."""
    for word in (*workload.arguments, *re.split(r"""[\s<>|;&'"]+""", f"{workload.build or ''} {workload.run or ''}")):
        yield from (word, word.partition("=")[2])
    for path in workload.files:
        yield os.path.relpath(path)
        yield from map(os.fsdecode, re.findall(rb'"([^"\\\n\0]{1,255})"', Path(path).read_bytes()))
