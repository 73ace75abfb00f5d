"""The tuner's side of agent.c. A path here lies at the same path below the connection's `root` there."""

from __future__ import annotations

import os
import re
import shlex
import stat
import struct
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from secrets import token_hex
from typing import Any, Protocol, TypeVar

from loopwright.ir.errors import LoopwrightError
from loopwright.measure.process import Ending, GiveUp, never

AGENT = files(__package__).joinpath("agent.c")
_WAIT_NANOSECONDS = 500_000_000
_PIECE, _LARGEST_REQUEST = 1 << 16, 16 << 20
_RUNNING, _ENDED, _TOO_SLOW = range(3)
# A shell reads ahead, so all of this is one command, and nothing more is sent until it has answered.
_START = """{{
folder=${{TMPDIR:-/tmp}}/loopwright-{token}; mkdir -m 700 "$folder" || exit
trap 'cd /; rm -rf "$folder" || {{ chmod -R u+rwx "$folder"; rm -rf "$folder"; }}' EXIT; trap exit HUP TERM PIPE
cd "$folder"; PATH={folders}$PATH
for cc in {compilers} ""; do command -v "$cc" >/dev/null && break; done
printf '\\n%s\\n%s\\n%s' "$(pwd -P)" "$cc" {token}; read -r size && dd bs=1 count="$size" of=agent.c 2>/dev/null || exit
if [ "$cc" ]; then "$cc" -w -o agent agent.c >&2; else mv agent.c agent; chmod +x agent; prefix={prefix}; fi &&
printf %s {token} && eval "${{prefix:-}} ./agent"; exit
}}
"""

T = TypeVar("T")
Stamps = dict[Path, tuple[int, ...]]
"""What shows a change to each file. Folders have nothing."""


class Shell(Protocol):
    def exchange(self, request: bytes, ending: bytes) -> bytes: ...

    def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Start:
    """The first of the `compilers` that is there builds the agent. Else `prebuilt` gives it, to run under the `prefix`.

    The `folders` are searched for programs first. The program's own `compiler` tells nodes apart.
    """

    compilers: Sequence[str]
    prebuilt: Callable[[], bytes]
    prefix: Sequence[str] = ()
    folders: Sequence[str] = ()
    compiler: str = ""


@dataclass(frozen=True, slots=True)
class Watch:
    """A run is too slow once the seconds at one of these `offsets` of the `board` pass the `limit`."""

    board: Path = Path("/")
    offsets: Sequence[int] = ()
    limit: float = 0.0


@dataclass(frozen=True, slots=True)
class Ran:
    """`started` is by the clock there, in nanoseconds."""

    ending: Ending
    too_slow: bool
    started: int


class Connection:
    """Hold `turn` for as long as a build or run takes. Every method may raise `ConnectionError`.

    What has no answer is sent with the next request that has one. `made` is for what others have put there.
    """

    def __init__(self, shell: Shell, start: Start, name: str) -> None:
        self._shell, self._token, self._queued = shell, token_hex(12).encode(), bytearray()
        self.name, self.turn, self.is_open = name, threading.RLock(), True
        self.made: dict[Hashable, Any] = {}
        self._forgotten = deque[Path]()
        script = _START.format(
            token=self._token.decode(),
            folders="".join(f"{shlex.quote(each)}:" for each in start.folders),
            compilers=shlex.join(start.compilers),
            prefix=shlex.quote(shlex.join(start.prefix)),
        )
        try:
            *_, self.root, compiler = os.fsdecode(shell.exchange(os.fsencode(script), self._token)).split("\n")[:-1]
            if not re.fullmatch(r"[\w/.+@-]+", self.root):
                raise LoopwrightError(f"{name} has special characters in {self.root}", way_out="set TMPDIR there")
            agent = AGENT.read_bytes() if compiler else start.prebuilt()
            shell.exchange(b"%d\n%s" % (len(agent), agent), self._token)
            self._ask()
        except BaseException:
            shell.close()
            raise

    def close(self) -> None:
        self.is_open = False
        self._shell.close()

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        with self.turn:
            if key not in self.made:
                self.made[key] = make()
            found: T = self.made[key]
            return found

    def forget(self, folder: Path) -> None:
        """Any thread may have it removed, with what was made in it, before the next command runs."""
        self._forgotten.append(folder)

    def there(self, path: str | Path) -> str:
        return f"{self.root}{path}"

    def put(self, path: Path, origin: Path | None = None) -> None:
        """The file or empty folder `origin`, which keeps its date; or else the one at the same path."""
        source = origin or path
        status = source.stat()
        if stat.S_ISDIR(status.st_mode):
            return self._tell("P", self.there(path) + "/", 0, 0, 0, 0)
        pieces = list(_pieces(source))
        mode, time = status.st_mode & 0o777 | 0o600, status.st_mtime_ns if origin else 0
        self._tell("P", self.there(path), mode, time, status.st_size, len(pieces), *(x for p in pieces for x in p))
        if len(self._queued) > _LARGEST_REQUEST:
            self._ask()
        return None

    def put_all(self, folder: Path) -> None:
        for path in (folder, *folder.rglob("*")):
            self.put(path)

    def fetch(self, path: str, to: Path) -> None:
        """The file at this path there, or all the files below it."""
        reply = self._ask("F", path)
        for name, mode, size, *_ in _entries(reply):
            (copy := to / os.path.relpath(name, path)).parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)
            with open(os.open(copy, os.O_WRONLY | os.O_CREAT, mode & 0o777 | 0o600), "wb") as file:
                file.truncate(size)
                while (offset := _number(reply)) >= 0:
                    os.pwrite(file.fileno(), reply.read(_number(reply)), offset)

    def read(self, path: Path) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder, "copy")).touch()
            self.fetch(self.there(path), copy)
            return copy.read_bytes()

    def stamps(self, folder: Path) -> Stamps:
        entries = _entries(self._ask("L", self.there(folder)))
        return {
            Path(name.removeprefix(self.root)): (mode, *rest) if stat.S_ISREG(mode) else ()
            for name, mode, *rest in entries
        }

    def share(self, origin: Path, to: Path) -> None:
        """A likeness of the tree, by hard links."""
        self._tell("H", self.there(origin), self.there(to))

    def link(self, path: Path, target: Path) -> None:
        self._tell("Y", self.there(path), self.there(target))

    def remove(self, path: Path) -> None:
        self._tell("R", self.there(path))

    def run(
        self,
        command: Sequence[str],
        folder: Path,
        streams: tuple[Path | None, Path, Path],
        variables: Mapping[str, str] | None = None,
        give_up: GiveUp = never,
        watch: Watch | None = None,
        pause: tuple[float, float] = (0, 0),
    ) -> Ran:
        """The words and values are as they are meant there. A `pause` is when to stop the command, and for how long."""
        while self._forgotten:
            self.remove(gone := self._forgotten.pop())
            self.made.pop(gone, None)
        names = [self.there(each) if each else os.devnull for each in streams]
        settings = [f"{name}={value}" for name, value in (variables or {}).items()]
        self._tell("S", self.there(folder), names, settings, list(command), *(int(1e9 * each) for each in pause))
        watch = watch or Watch()
        waiting = self.there(watch.board), _WAIT_NANOSECONDS, int(1e9 * watch.limit), list(watch.offsets)
        while True:
            reply = self._ask("W", *waiting)
            state, started, nanoseconds, status = (_number(reply) for _ in range(4))
            if state == _RUNNING and give_up():
                self._ask("K", "")
            elif state == _RUNNING:
                continue
            return Ran(Ending(status if state == _ENDED else None, nanoseconds / 1e9), state == _TOO_SLOW, started)

    def _tell(self, letter: str, *parts: object) -> None:
        self._queued += letter.encode() + b"".join(map(_packed, parts))

    def _ask(self, letter: str = "", *parts: object) -> BytesIO:
        with self.turn:
            if letter:
                self._tell(letter, *parts)
            self._tell("?", self._token)
            request, self._queued = bytes(self._queued), bytearray()
            try:
                reply = self._shell.exchange(request, self._token)
            except BaseException:
                # After Ctrl-C too, since the rest of the answer is still to come.
                self.close()
                raise
        if error := _number(BytesIO(reply[-8:])):
            raise LoopwrightError(f"on {self.name}, in {self.root}: {os.strerror(error)}")
        return BytesIO(reply)


def _packed(part: object) -> bytes:
    if isinstance(part, int):
        return struct.pack("<q", part)
    if isinstance(part, list):
        return _packed(len(part)) + b"".join(map(_packed, part))
    assert isinstance(part, str | bytes)
    return _packed(len(data := os.fsencode(part))) + data


def _number(reply: BytesIO) -> int:
    return int.from_bytes(reply.read(8), "little", signed=True)


def _entries(reply: BytesIO) -> Iterator[tuple[str, int, int, int, int]]:
    """Each with its mode, its size and its two times."""
    while length := _number(reply):
        yield os.fsdecode(reply.read(length)), _number(reply), _number(reply), _number(reply), _number(reply)


def _pieces(path: Path) -> Iterable[tuple[int, bytes]]:
    """Holes and zeros are left out."""
    with path.open("rb", buffering=0) as file:
        offset = 0
        while True:
            try:
                offset = os.lseek(file.fileno(), offset, os.SEEK_DATA)
            except OSError:
                return
            if not (data := file.read(_PIECE)):
                return
            if kept := data.rstrip(b"\0"):
                yield offset, kept
            offset += len(data)
