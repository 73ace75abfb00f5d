"""The machines that a program is built and run on, and what happens when one drops out."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from loopwright.deploy.machine import Machine, machine_of
from loopwright.ir.errors import LoopwrightError
from loopwright.measure.remote.connection import Connection, Shell, Start
from loopwright.measure.remote.pipe import Pipe

T = TypeVar("T")

_PAUSES = (0.0, 1.0, 3.0, 8.0)
"""Before each attempt to connect again."""
_MOST_DROPS = 3
_SURVEY = """uname -n; uname -m; getconf _NPROCESSORS_ONLN || echo 1; [ -z "$1" ] || "$1" --version | sed 1q; echo @
for each in /sys/devices/system/cpu/cpu0/cache/index*; do
    echo $(cd "$each" && cat type level size coherency_line_size)
done; echo @; sed '/^$/q' /proc/cpuinfo"""


class Lost(LoopwrightError):
    """A node could not be reached again."""


@dataclass(frozen=True, slots=True)
class Facts:
    """Nodes whose facts are equal are alike. `caches` has a line of Linux's words for each."""

    machine: Machine
    cores: int
    caches: tuple[str, ...]
    compiler: str
    host: str = field(compare=False)

    def __str__(self) -> str:
        words = f"{self.machine.cpu} ({self.machine.instruction_set})", f"{self.cores} cores", self.compiler
        return ", ".join(filter(None, words))


@dataclass(eq=False)
class Node:
    name: str
    shell: Callable[[], Shell]
    start: Start
    facts: Facts | None = None
    is_lost: bool = False
    _connection: Connection | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def connection(self) -> Connection:
        """A new one, with nothing there, if the last was dropped. Raises `Lost`."""
        with self._lock:
            if not (self._connection and self._connection.is_open):
                self._connection = self._connected(_PAUSES if self.facts else _PAUSES[:1])
            return self._connection

    def close(self) -> None:
        self.is_lost = True
        if self._connection:
            self._connection.close()

    def _connected(self, pauses: Sequence[float]) -> Connection:
        cause = "it was given up"
        for pause in pauses:
            if self.is_lost:
                break
            time.sleep(pause)
            try:
                connection = Connection(self.shell(), self.start, self.name)
                facts = _facts(connection, self.start.compiler)
            except ConnectionError as error:
                cause = str(error)
                continue
            if self.facts in (None, facts):
                self.facts = facts
                return connection
            connection.close()
            cause = f"another kind of machine answers now: {facts}"
        self.is_lost = True
        if self.facts:
            raise Lost(f"the connection to {self.name} was lost: {cause}", way_out="the same command will resume")
        raise Lost(f"cannot work on {self.name}: {cause}")


class Nodes:
    """`offered` gives those that there are just now. The first one to answer sets the `facts` that all must have.

    With `patience`, a node that is yet to come is waited for. Builds go to the `builder`, if there is one.
    `spread`: there may be several.
    """

    def __init__(
        self,
        offered: Callable[[], Sequence[Node]],
        note: Callable[[str], None],
        patience: float = 0.0,
        spread: bool = True,
    ) -> None:
        self._offered, self._patience, self.note, self.spread = offered, patience, note, spread
        self.builder: Node | None = None
        self._own, self._met = threading.local(), dict[Node, None]()
        self._home: Node | None = None
        self._facts: Facts | None = None

    @property
    def facts(self) -> Facts:
        facts = self._facts or self.home.facts
        assert facts
        return facts

    @property
    def home(self) -> Node:
        """Where all is done that is not a trial."""
        deadline = time.monotonic() + self._patience
        error = Lost("no node came", way_out="the same command will resume")
        while not self._home or self._home.is_lost:
            for node in self.live():
                try:
                    self.admit(node)
                except Lost as lost:
                    error = lost
                    if self.spread:
                        self.note(lost.reason)
                else:
                    self._home = node
                    return node
            if time.monotonic() >= deadline:
                raise error
            time.sleep(0.2)
        return self._home

    def live(self) -> list[Node]:
        self._met |= dict.fromkeys(offered := self._offered())
        return [each for each in offered if not each.is_lost]

    def admit(self, node: Node) -> None:
        """Raises `Lost` for one that does not answer, or is unlike the others."""
        node.connection()
        self._facts = self._facts or node.facts
        if node.facts != self._facts:
            node.close()
            raise Lost(f"{node.name} is left out, since it is {node.facts}, and the others are {self._facts}")

    @contextmanager
    def using(self, node: Node) -> Iterator[None]:
        """This thread's work goes there, and to no other."""
        self._own.node = node
        try:
            yield
        finally:
            del self._own.node

    @property
    def current(self) -> Node:
        node: Node = getattr(self._own, "node", None) or self.home
        return node

    def with_turn(self, work: Callable[[Connection], T], node: Node | None = None) -> T:
        """After a drop, `work` starts again on a new connection, and must put there again all that it needs."""
        drops = 0
        while True:
            chosen = node or self.current
            try:
                with (connection := chosen.connection()).turn:
                    return self._holding(connection, work)
            except ConnectionError as error:
                self.note(f"the connection to {chosen.name} was dropped ({error}); trying again")
                if (drops := drops + 1) > _MOST_DROPS:
                    chosen.close()
                    raise Lost(
                        f"the connection to {chosen.name} keeps dropping", way_out="the same command will resume"
                    ) from error
            except Lost as lost:
                if node or hasattr(self._own, "node") or not (self._patience or self.live()):
                    raise
                self.note(lost.reason)

    @property
    def held(self) -> Connection:
        """The connection whose turn this thread has."""
        connection: Connection = self._own.held
        return connection

    def _holding(self, connection: Connection, work: Callable[[Connection], T]) -> T:
        outer, self._own.held = getattr(self._own, "held", None), connection
        try:
            return work(connection)
        finally:
            self._own.held = outer

    def close(self) -> None:
        closing = [threading.Thread(target=each.close) for each in filter(None, (*self._met, self.builder))]
        for thread in closing:
            thread.start()
        for thread in closing:
            thread.join()


def here(start: Start) -> Node:
    return Node("this machine", partial(Pipe, ["/bin/sh"]), start)


def by_ssh(program: Sequence[str], host: str, start: Start) -> Node:
    """The user's configuration comes first, and is left to decide on keys and host checking."""
    return Node(host, partial(Pipe, [*program, "-T", "-o", "ServerAliveInterval=15", "--", host, "sh"]), start)


def said(connection: Connection, command: Sequence[str], folder: Path = Path("/")) -> tuple[int | None, bytes, bytes]:
    """Its status, its output and its errors."""
    streams = Path("/said/output"), Path("/said/errors")
    with connection.turn:
        status = connection.run(command, folder, (None, *streams)).ending.status
        output, errors = (connection.read(each) for each in streams)
        connection.remove(streams[0].parent)
    return status, output, errors


def _facts(connection: Connection, compiler: str) -> Facts:
    head, caches, cpu = said(connection, ["sh", "-c", _SURVEY, "sh", compiler])[1].decode("latin-1").split("@\n", 2)
    host, architecture, cores, *version = head.splitlines()
    return Facts(machine_of(cpu, architecture), int(cores), tuple(caches.splitlines()), "".join(version), host)
