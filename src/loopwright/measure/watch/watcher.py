"""The tuner's side of preload.c: running a build, and answering for each compiler that it starts."""

import os
import re
import socketserver
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib.resources import files
from io import BufferedIOBase
from pathlib import Path

from loopwright.measure.build import compile_c, step, unpack
from loopwright.measure.families import families
from loopwright.measure.folder import Folder
from loopwright.measure.outcome import Failed
from loopwright.measure.process import GiveUp
from loopwright.measure.serving import serving
from loopwright.measure.toolchain import Toolchain

Run = Callable[[Sequence[str]], int]
"""Runs a command as the build would have, with its folder, environment and streams, and gives the exit status."""
StandIn = Callable[[Sequence[str], Path, Run], int]
"""Does the work of a command that was started in a folder."""

_GENERIC_NAMES = ("cc", "c++", "f77", "f95", "strip")
_NO_CACHES = {"CCACHE_DISABLE": "1", "DISTCC_HOSTS": "localhost", "ICECC": "no"}


class Watcher:
    def __init__(self, toolchain: Toolchain, directory: Path) -> None:
        self._directory = directory
        source = unpack(files(__package__) / "preload.c", directory)
        self._library = compile_c(toolchain, source, directory / "preload.so", ["-shared"], "watching a build")
        names = {*_GENERIC_NAMES, *(driver for family in families() for driver in family.drivers.values())}
        choices = "|".join(re.sub(r"[^\w-]", r"[\g<0>]", name) for name in sorted(names))
        self._tools = f"^(.*-)?({choices})(-new|-mp)?(-?[0-9][0-9.]*)?$"

    def run(self, command: str, folder: Folder, stand_in: StandIn, give_up: GiveUp) -> Failed | None:
        """Run the shell command in `folder`, one at a time."""
        variables = folder.environment() | _NO_CACHES
        variables |= {
            "LD_PRELOAD": f"{self._library} {variables.get('LD_PRELOAD', '')}".strip(),
            "ASAN_OPTIONS": f"{variables.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0",
            "LOOPWRIGHT_WATCHER": str(self._directory),
            "LOOPWRIGHT_TOOLS": self._tools,
            "LOOPWRIGHT_ROOT": str(folder.root),
            "LOOPWRIGHT_SCRATCH": str(folder.selection.scratch),
            "LOOPWRIGHT_TREES": "".join(f"{tree}\n" for tree in folder.selection.trees),
        }
        with serving(self._directory, _Server, _handler(folder, stand_in)):
            return step(["/bin/sh", "-c", folder.relocated(command)], folder.home, self._directory, give_up, variables)


class _Server(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True
    request_queue_size = 1024


def _handler(folder: Folder, stand_in: StandIn) -> type[socketserver.StreamRequestHandler]:
    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            # A build that is given up on is killed in the middle of a sentence.
            with suppress(ConnectionError, EOFError):
                _answer(_words(self.rfile), self.wfile, folder, stand_in)

    return Handler


def _answer(heard: Iterator[str], replies: BufferedIOBase, folder: Folder, stand_in: StandIn) -> None:
    def listen() -> list[str]:
        return [next(heard) for _ in range(int(next(heard)))]

    def say(*words: str) -> None:
        replies.write(b"".join(os.fsencode(word) + b"\0" for word in (str(len(words)), *words)))

    def run(command: Sequence[str]) -> int:
        say("run", *command)
        return int(listen()[0])

    kind, place, program, name, *given = listen()
    words = list(map(folder.relocated, given))
    if kind == "tool":
        say("exit", str(stand_in([os.path.join(place, program), *words], Path(place), run)))
    elif words != given:
        say("restart", name, *words)
    else:
        say("proceed")


def _words(stream: BufferedIOBase) -> Iterator[str]:
    rest = b""
    while chunk := stream.read1():
        *words, rest = (rest + chunk).split(b"\0")
        yield from map(os.fsdecode, words)
    raise EOFError
