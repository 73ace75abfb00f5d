"""The folder in which a build runs on another machine. It is made on each node when it is first needed there."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from loopwright.ir.errors import LoopwrightError
from loopwright.measure.folder import Folder, Layout, Selection, plain_text
from loopwright.measure.outcome import Failed, TrialFailed
from loopwright.measure.probe import Board
from loopwright.measure.process import Ending, GiveUp
from loopwright.measure.remote.connection import Connection, Stamps, Watch
from loopwright.measure.remote.nodes import Lost, Nodes, said


class RemoteFolder(Folder):
    """`make` leaves the build on a node, with the files that a run starts from at `frozen`.

    Its methods are for a thread that has that node's turn.
    """

    def __init__(
        self, selection: Selection, root: Path, frozen: Path, nodes: Nodes, make: Callable[[Connection], Failed | None]
    ) -> None:
        Layout.__init__(self, selection, root)
        self._frozen, self._nodes, self._make = frozen, nodes, make

    @property
    def _connection(self) -> Connection:
        return self._nodes.held

    def restore(self) -> None:
        connection = self._connection
        if failed := self._make(connection):
            raise TrialFailed(failed)
        if (sealed := connection.made.get(self.root)) is None or sealed != connection.stamps(self.root):
            connection.remove(self.root)
            copy_there(connection, self._frozen, self.root)
            connection.made[self.root] = connection.stamps(self.root)

    def evict(self) -> None:
        """Only the processor's caches are emptied there."""

    def link(self, name: str, target: Path) -> None:
        self._connection.link(self.home / name, target)

    def written(self) -> dict[str, Path]:
        """Copies of them, which last until this thread asks again."""
        connection, room = self._connection, self.selection.scratch / f"written-{threading.get_ident()}"
        sealed: Stamps = connection.made[self.root]
        changed = [path for path, stamp in connection.stamps(self.root).items() if stamp and stamp != sealed.get(path)]
        copies = {path: room / str(number) for number, path in enumerate(changed)}
        for path, copy in copies.items():
            connection.fetch(connection.there(path), copy)
            localise(copy, connection)
        return {os.path.relpath(path, self.home): copy for path, copy in copies.items()}

    def execute(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        streams: tuple[Path, Path, Path],
        give_up: GiveUp,
        board: Board | None = None,
        regions: Sequence[int] = (),
        limit: float = math.inf,
        pause: tuple[float, float] = (0, 0),
    ) -> tuple[Ending, bool]:
        """Also tells whether one of the `regions` passed the `limit`. The output's folder goes there and comes back."""
        connection, scratch, (stdin, output, errors) = self._connection, str(self.selection.scratch), streams

        def meant(text: str) -> str:
            return text.replace(scratch, connection.there(scratch))

        own = {k: meant(v) for k, v in environment.items() if os.environ.get(k) != v or k.startswith("OMP_")}
        if self.root not in connection.made:
            raise Lost(f"{connection.name} has lost what the program wrote", way_out="the same command will resume")
        connection.once(stdin, lambda: connection.put(stdin))
        connection.put_all(output.parent)
        watch = Watch(board.path, list(map(board.clock_of, regions)), limit) if board and limit < math.inf else None
        ran = connection.run(list(map(meant, command)), self.home, streams, own, give_up, watch, pause)
        connection.fetch(connection.there(output.parent), output.parent)
        connection.remove(output.parent)
        for log in {output, errors}:
            log.touch()
            localise(log, connection)
        if board:
            board.started = ran.started
        return ran.ending, ran.too_slow


def copy_there(connection: Connection, origin: Path, to: Path) -> None:
    script = 'mkdir -p "${2%/*}" && cp -pRP "$1" "$2"'
    status, _, errors = said(connection, ["sh", "-c", script, "sh", connection.there(origin), connection.there(to)])
    if status:
        raise LoopwrightError(f"on {connection.name}: {errors.decode(errors='replace').strip()[:300]}")


def localise(file: Path, connection: Connection) -> None:
    """Text that names a place there then reads alike from every node."""
    if (data := plain_text(file)) is not None:
        file.write_bytes(data.replace(os.fsencode(connection.root), b""))
