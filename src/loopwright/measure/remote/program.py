"""A program whose builds and runs are on other machines."""

import os
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from loopwright.deploy.invocation import INCLUDE_FOLDERS
from loopwright.ir.errors import LoopwrightError
from loopwright.measure import flags
from loopwright.measure.build import Binary, Builder, Commands
from loopwright.measure.folder import Selection
from loopwright.measure.inputs import select
from loopwright.measure.outcome import Abandoned, Cause, Failed
from loopwright.measure.probe import Board, Orders, Setting
from loopwright.measure.process import Ending, GiveUp, never
from loopwright.measure.program import Program
from loopwright.measure.remote.builder import RemoteBuilder
from loopwright.measure.remote.folder import RemoteFolder
from loopwright.measure.remote.nodes import Nodes
from loopwright.measure.run import Limits, Run, read_run, with_metrics
from loopwright.measure.sources import Mode
from loopwright.measure.timing import Circumstances
from loopwright.measure.toolchain import Toolchain
from loopwright.measure.whole.program import AnyProgram
from loopwright.measure.workload import Workload, possible_paths

_ELSEWHERE = "the runs are not this machine's own"
_LEFT_OVER = ("*.o", "*.mod", "CMakeCache.txt", ".ninja_log")


@dataclass(frozen=True, slots=True, kw_only=True)
class RemoteWorkload(Workload):
    """The program runs on the `nodes`. Where the compilers build it, it starts under the `prefix`."""

    nodes: Nodes
    prefix: Sequence[str] = ()


class RemoteProgram(Program):
    """No trial runs in place, and nothing is pinned or counted."""

    is_local = False
    workload: RemoteWorkload

    @property
    def circumstances(self) -> Circumstances:
        return Circumstances(self.workload.timing, 0, _ELSEWHERE, None, (), _ELSEWHERE)

    @property
    def host(self) -> dict[str, Any]:
        facts = self.workload.nodes.facts
        return {"host": facts.host, "system": "", "cores": facts.cores}

    def library(
        self, path: str, sources: Mapping[str, str], mode: Mode, give_up: GiveUp = never, host: Binary | None = None
    ) -> Path | Failed:
        return Failed(Cause.UNCHECKED, _ELSEWHERE)

    def run(self, binary: Binary, orders: Mapping[int, Orders], limits: Limits, **options: Any) -> Run:
        self.input.record()
        return self.workload.nodes.with_turn(lambda _: self._run(binary, orders, limits, **options))

    def _run(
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
        pause: tuple[float, float] = (0, 0),
    ) -> Run:
        folder = binary.folder
        assert isinstance(folder, RemoteFolder)
        folder.restore()
        directory = self.new_folder("run")
        setting = self._setting(directory, bool(orders), counted=False) if timed else Setting()
        board, deadline = Board(directory, orders, setting), time.monotonic() + limits.wall
        ending, too_slow = folder.execute(
            self._command(binary),
            self._environment(serial) | folder.environment() | board.environment,
            (self.input.recording, directory / "output", directory / "errors"),
            lambda: give_up() or time.monotonic() > deadline,
            board,
            list(orders),
            limits.region,
            pause,
        )
        if ending.status is None and give_up():
            raise Abandoned
        run = read_run(binary, board, orders, ending, too_slow, keep_output)
        return with_metrics(run, self.workload, timed) if ending.status == 0 else run

    def _checked(self, binary: Binary, command: Sequence[str], output: Path, log: Path) -> Ending:
        folder = binary.folder
        assert isinstance(folder, RemoteFolder)
        own = self.new_folder("check")
        streams = Path(shutil.copy(output, own)), own / log.name, own / log.name
        ending, _ = self.workload.nodes.with_turn(
            lambda _: folder.execute(command, folder.environment(), streams, never)
        )
        shutil.copy(streams[1], log)
        shutil.rmtree(own)
        return ending

    def _new_builder(self, commands: Commands, toolchain: Toolchain) -> Builder:
        own = self.workload
        return RemoteBuilder(own.files, toolchain, commands, self.selection, own.nodes, own.prefix)

    def _selection(self, commands: Commands) -> Selection:
        if commands.prebuild or self.workload.prebuild:
            raise LoopwrightError(
                "a recipe's prebuild cannot run on another machine", way_out="make it part of --build"
            )
        return to_send(self.workload, self.toolchain.flags, self._scratch)


class AnyRemoteProgram(AnyProgram, RemoteProgram):
    _new_builder = RemoteProgram._new_builder
    _selection = RemoteProgram._selection


def to_send(workload: Workload, own_flags: Sequence[str], scratch: Path) -> Selection:
    """What a build here has left over stays here, unless the flags name it."""
    folders = (
        *map(os.path.dirname, map(os.path.relpath, workload.files)),
        *flags.values(own_flags, INCLUDE_FOLDERS + flags.LIBRARY_FOLDERS),
    )
    found = select(home := Path.cwd(), [*possible_paths(workload), *folders, *own_flags], scratch)
    named = {Path(os.path.abspath(flag)) for flag in own_flags}
    files = tuple(path for path in found.files if path in named or not any(map(path.match, _LEFT_OVER)))
    return replace(found, files=files, trees=(home,))
