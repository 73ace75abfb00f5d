"""The user's program in scratch space: builds of it, and runs of those."""

import copy
import math
import os
import platform
import re
import shlex
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

from loopwright.deploy import Language
from loopwright.ir.errors import LoopwrightError
from loopwright.measure import copies, counters, process, stutter
from loopwright.measure.build import Binary, Builder, Commands, new_directory, side_by_side
from loopwright.measure.direct import CompilerBuilder
from loopwright.measure.folder import Folder, Selection, lies_in
from loopwright.measure.inputs import select
from loopwright.measure.library import Libraries
from loopwright.measure.outcome import Abandoned, Cause, Failed
from loopwright.measure.placement import Placement, Seats
from loopwright.measure.probe import Board, Meeting, Orders, Setting
from loopwright.measure.process import Ending, GiveUp, never
from loopwright.measure.run import Limits, Run, read_run, with_metrics
from loopwright.measure.sources import Mode, Texts, texts_of
from loopwright.measure.start import Starter
from loopwright.measure.stdin import Input
from loopwright.measure.timing import Circumstances
from loopwright.measure.toolchain import Toolchain, find_toolchain
from loopwright.measure.watch.builder import CommandBuilder, prepared
from loopwright.measure.watch.extent import project
from loopwright.measure.workload import Workload, possible_paths

_LARGEST_FILLER = 1 << 30


class Program:
    """With a build command, `first` is its first build, which must not be discarded, and `toolchain` is what it used.

    `compiled` are the user's source files that make up the program.
    """

    has_probes = True
    is_local = True

    def __init__(self, workload: Workload, toolchain: Toolchain, scratch: Path) -> None:
        self.workload = workload
        self.toolchain = toolchain
        self.input = Input(workload.stdin, scratch / "stdin")
        self.placement = Placement(workload.timing)
        self._twins = copies.Folders(scratch, workload.timing.copies - 1)
        self._scratch = scratch
        self._selections: dict[tuple[str | None, bool], Selection] = {}
        self._folders: dict[str | None, Folder] = {}
        self._libraries = Libraries(scratch)
        self._lock = threading.Lock()
        self._other_run: str | None = None
        own = Commands(prebuild=workload.prebuild, build=workload.build, run=workload.run)
        self.selection = self._selection(replace(own, prebuild=None))
        self._own = builder = self._new_builder(own, toolchain)
        self._builders: dict[Commands | None, Builder | Failed] = dict.fromkeys([None, replace(own, run=None)], builder)
        self.first: Binary | None = None
        self.compiled: Sequence[str] = workload.files
        self.notes: Sequence[str] = ()
        if isinstance(builder, CommandBuilder):
            if failed := builder.start(never):
                left_out = self.selection.left_out
                lack = f"\nthe copy in which it ran lacks {left_out}" if left_out else ""
                raise LoopwrightError(f"the program does not build with {workload.build!r}:\n{failed.detail}{lack}")
            self.first, self.compiled, self.toolchain = builder.first, builder.survey.units.paths, builder.toolchain
            self.notes = builder.notes

    @property
    def circumstances(self) -> Circumstances:
        place, lack = self.placement, counters.obstacle("cycles")
        return Circumstances(
            self.workload.timing, place.pinned, place.unpinned, place.cores.load, counters.recorded(), lack
        )

    @property
    def host(self) -> dict[str, Any]:
        """Where it runs, for the history."""
        return {"host": platform.node(), "system": f"{platform.system()} {platform.release()}", "cores": os.cpu_count()}

    def users_path(self, path: str | Path) -> str | None:
        """The user's file for a path in debug information, unless it is a system's or a generated one."""
        found = self._own.users_path(Path(os.path.abspath(path)))
        return os.path.relpath(found) if found else None

    def run_by(self, command: str) -> Self:
        """The same program, started by another shell command, to which no arguments are added."""
        other = copy.copy(self)
        other._other_run = command
        other.workload = replace(self.workload, run=command)
        return other

    def new_folder(self, prefix: str) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch, prefix=f"{prefix}-"))

    def sources(self) -> Texts:
        return texts_of(self.workload.files)

    def build(
        self,
        texts: Texts,
        mode: Mode,
        give_up: GiveUp = never,
        limit: float = math.inf,
        commands: Commands | None = None,
        link: Sequence[str] = (),
    ) -> Binary | Failed:
        """`commands` replace the workload's and the toolchain. `link` joins every link, in place of the probe."""
        if isinstance(builder := self._builder(commands), Failed):
            return builder
        # The clock starts at the first look, since a build may have to wait for its turn.
        deadline = cache(lambda: time.monotonic() + limit)
        try:
            built = builder.build(texts, mode, lambda: give_up() or time.monotonic() > deadline(), link)
        except Abandoned:
            if give_up():
                raise
            return Failed(Cause.DID_NOT_COMPILE, f"the build took more than {limit:.0f} s")
        return replace(built, commands=commands, run=commands.run) if commands and isinstance(built, Binary) else built

    def build_with(self, texts: Texts, flags: Sequence[str]) -> Binary | Failed:
        """With no probes, and with more flags for these files and for the link."""
        assert isinstance(self._own, CompilerBuilder | CommandBuilder)
        return self._own.build(texts, Mode.BARE, never, (), flags)

    def library(
        self, path: str, sources: Mapping[str, str], mode: Mode, give_up: GiveUp = never, host: Binary | None = None
    ) -> Path | Failed:
        """Compile new files as if they stood beside `path`. They see the Fortran modules of `host`.

        The library lies in a folder of its own, which the caller may remove.
        """
        return self._libraries.build(path, sources, self._beside(path, host), mode, give_up)

    def remarks(self, path: str, binary: Binary) -> str:
        """The compiler's, on the loops of a file of `binary` that it does not vectorise."""
        toolchain = self._beside(path, binary)
        return self._libraries.remarks(path, toolchain) if toolchain.family.remarks else ""

    def _beside(self, path: str, host: Binary | None) -> Toolchain:
        toolchain = self.toolchain.for_file(path)
        if host and toolchain.language is Language.FORTRAN:
            return replace(toolchain, generated=(*(f"-I{each}" for each in host.modules), *toolchain.generated))
        return toolchain

    def build_all(
        self,
        batch: Iterable[tuple[Texts, Commands | None]],
        mode: Mode,
        give_up: GiveUp = never,
        limit: float = math.inf,
    ) -> list[Binary | Failed]:
        return side_by_side(lambda job, stop: self.build(job[0], mode, stop, limit, job[1]), batch, give_up)

    def run(
        self,
        binary: Binary,
        orders: Mapping[int, Orders],
        limits: Limits,
        *,
        timed: bool = True,
        counted: bool = True,
        serial: bool = False,
        keep_output: bool = False,
        give_up: GiveUp = never,
        until: Callable[[], bool] = never,
        prefix: Sequence[str] = (),
        variables: Mapping[str, str] | None = None,
        pause: tuple[float, float] | None = None,
    ) -> Run:
        """Run once, with the probes in `orders`. `serial` keeps OpenMP to one thread, whatever the source asks for.

        It is ended early once `until` holds. The command follows `prefix`, and gets the environment `variables` too.
        Only a run that is `timed` follows the workload's options for that. If it is also `counted`, it reads the usual
        counters besides those that are metrics. With a `pause`, it stutters, and is stopped at that time for that long.
        """
        prefix = [sys.executable, "-I", "-S", stutter.__file__, *map(str, pause)] if pause else prefix
        twins = self._twins.twins(binary) if timed else []
        if twins and not self.input.is_recorded:
            self.run(binary, {}, limits, timed=False, give_up=give_up, prefix=prefix, variables=variables).discard()
        binary.folder.restore()
        directory, is_probed = self.new_folder("run"), bool(orders) and self.has_probes
        setting = self._setting(directory, is_probed, counted) if timed else Setting()
        if timed and self.workload.timing.is_cold and not setting.filler_bytes:
            for each in (binary, *twins):
                each.folder.evict()
        board, deadline = Board(directory, orders, setting), time.monotonic() + limits.wall
        events = [*setting.vital, *(() if is_probed else setting.spare)]

        def too_slow() -> bool:
            return any(board.seconds_so_far(region) > limits.region for region in orders)

        def must_stop() -> bool:
            return give_up() or until() or too_slow() or time.monotonic() > deadline

        def command(own: Binary) -> list[str]:
            return [*prefix, *self._command(own)]

        with self._seats(binary, variables or {}) if timed else nullcontext(Seats([], False)) as seats:
            starter = Starter(command, self._environment(serial), variables or {}, self.input, seats, bool(twins))
            others = [partial(starter.beside, n, twin, board, orders, setting) for n, twin in enumerate(twins, 1)]
            with copies.running(others) as failures:
                seats.ending = ending = starter.start(binary, board, must_stop, events)
        if ending.status is None and give_up():
            raise Abandoned
        run = read_run(binary, board, orders, ending, ending.status is None and too_slow(), keep_output)
        if ending.status != 0:
            return run
        return replace(run, metric=failures[0]) if failures else with_metrics(run, self.workload, timed)

    def _seats(self, binary: Binary, variables: Mapping[str, str]) -> AbstractContextManager[Seats]:
        """Runs with the same commands and variables are placed alike."""
        own = (pair for pair in (*binary.variables, *variables.items()) if pair[1] != str(binary.directory))
        kind = binary.commands, binary.run, self._other_run, self.workload.arguments, *own
        return self.placement.seats(kind, self.toolchain.team)

    def _setting(self, directory: Path, is_probed: bool, counted: bool) -> Setting:
        """A program's own timer would take in the time that the probe spends on emptying the caches or on waiting."""
        workload, timing = self.workload, self.workload.timing
        may_hold = is_probed and not (workload.metric and workload.metric.is_printed)
        vital = [metric.name for metric in workload.metrics if metric.is_counter]
        filler_bytes = min(2 * max(self.toolchain.target.caches), _LARGEST_FILLER)
        return Setting(
            filler_bytes=filler_bytes if may_hold and timing.is_cold else 0,
            meeting=Meeting(directory, timing.copies) if may_hold and timing.copies > 1 else None,
            vital=vital,
            spare=[name for name in counters.recorded() if name not in vital] if counted else (),
        )

    def check(self, binary: Binary, run: Run) -> Failed | None:
        """Run the user's check in the folder as `run` has just left it, with that run's standard output as input."""
        if not self.workload.check:
            return None
        log, command = run.directory / "check", ["/bin/sh", "-c", binary.folder.relocated(self.workload.check)]
        ending = self._checked(binary, command, run.directory / "output", log)
        detail = f"the check {ending}:\n{process.tail(log)}".removesuffix(":\n")
        return Failed(Cause.WRONG_ANSWER, detail) if ending.status else None

    def _checked(self, binary: Binary, command: Sequence[str], output: Path, log: Path) -> Ending:
        folder, environment = binary.folder.home, os.environ | binary.folder.environment()
        with output.open("rb") as file:
            return process.run(command, folder=folder, environment=environment, log=log, stdin=file.fileno())

    def _builder(self, commands: Commands | None) -> Builder | Failed:
        with self._lock:
            if commands and commands.build and not commands.run:
                return Failed(Cause.DID_NOT_COMPILE, "a build command needs a run command")
            key = commands and replace(commands, run=None)
            if commands and key not in self._builders:
                try:
                    flags, threads = shlex.split(commands.cflags or ""), self.toolchain.target.threads
                    toolchain = (
                        self.toolchain
                        if commands.build
                        else find_toolchain(commands.cc, flags, threads, self.workload.files)
                    )
                    self._builders[key] = self._new_builder(commands, toolchain)
                except LoopwrightError as error:
                    self._builders[key] = Failed(Cause.DID_NOT_COMPILE, error.reason)
            return self._builders[key]

    def _new_builder(self, commands: Commands, toolchain: Toolchain) -> Builder:
        prebuild, files, selection = commands.prebuild, self.workload.files, self._selection(commands)
        if commands.build:
            return CommandBuilder(commands.build, commands.run or "", files, toolchain, selection)
        if prebuild not in self._folders:
            self._folders[prebuild] = Folder(selection, new_directory(self._scratch) / "folder")
        return CompilerBuilder(files, toolchain, commands.run, self._folders[prebuild], self.new_folder("builder"))

    def _selection(self, commands: Commands) -> Selection:
        """A build command needs the whole project, and a run only its inputs."""
        if (key := (commands.prebuild, bool(commands.build))) not in self._selections:
            home, mentioned = Path.cwd(), possible_paths(self.workload)
            if commands.prebuild:
                found = prepared(commands.prebuild, self._selection(replace(commands, prebuild=None)))
            elif commands.build:
                _require_plain(self._scratch)
                used = filter(None, (self.workload.prebuild, commands.build, commands.run))
                found = project(home, list(used), self.workload.files, mentioned, self._scratch)
            else:
                found = select(home, mentioned, self._scratch)
            self._selections[key] = found
        return self._selections[key]

    def _command(self, binary: Binary) -> list[str]:
        arguments = [
            str(binary.folder.place(Path(word))) if lies_in(self.selection.home, word) else word
            for word in self.workload.arguments
        ]
        if binary.run is None and self._other_run is None:
            return [str(binary.executable), *arguments]
        if binary.executable:
            binary.folder.link("a.out", binary.executable)
        return ["/bin/sh", "-c", binary.folder.relocated(self._other_run or f"{binary.run} {shlex.join(arguments)}")]

    def _environment(self, serial: bool) -> dict[str, str]:
        threads = self.toolchain.team
        binding = {"OMP_PROC_BIND": "close", "OMP_PLACES": "cores"} if threads > 1 else {}
        limit = {"OMP_THREAD_LIMIT": "1"} if serial else {}
        # Of a run that is ended early, Open MPI would kill the ranks only after a second, and may leave its files.
        open_mpi = {"OMPI_MCA_odls_base_sigkill_timeout": "0", "OMPI_MCA_orte_tmpdir_base": str(self._scratch)}
        return {**binding, **open_mpi, **os.environ, "OMP_NUM_THREADS": str(threads), **limit}


@contextmanager
def open_program(workload: Workload, toolchain: Toolchain, kind: type[Program] = Program) -> Iterator[Program]:
    with process.scratch_folder() as scratch:
        yield kind(workload, toolchain, scratch)


def _require_plain(scratch: Path) -> None:
    """The copy's path goes as it is into commands and Makefiles, where half of it could name something else."""
    if special := re.search(r"[^\w/.+@\x80-\U0010ffff-]", str(scratch)):
        raise LoopwrightError(
            f"a build cannot run in {scratch.parent}, since that path has {special[0]!r} in it",
            way_out="set TMPDIR to a folder with a plain name",
        )
