"""Reading a program as another machine's compilers do. They answer through stand-ins, and lend their headers."""

import json
import os
import shlex
import socketserver
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from loopwright.deploy.languages import Language
from loopwright.ir.errors import LoopwrightError
from loopwright.measure import flags
from loopwright.measure.folder import Selection
from loopwright.measure.remote import standin
from loopwright.measure.remote.builder import PROJECT, send_project
from loopwright.measure.remote.connection import Connection
from loopwright.measure.remote.nodes import Nodes, said
from loopwright.measure.serving import serving
from loopwright.measure.toolchain import STAND_INS, Toolchain
from loopwright.source.c.build import library_search

_FIND = 'for name; do if command -v "$name" >/dev/null; then echo "$name"; fi; done'


def present(nodes: Nodes, names: Sequence[str]) -> list[str]:
    """Those of the programs that are there."""
    return os.fsdecode(
        nodes.with_turn(lambda connection: said(connection, ["sh", "-c", _FIND, "sh", *names]))[1]
    ).split()


@contextmanager
def stand_ins(nodes: Nodes, names: Sequence[str], selection: Selection) -> Iterator[Path]:
    """A folder of programs with these names, for the front of the PATH."""
    folder = Path(tempfile.mkdtemp(dir=selection.scratch, prefix=STAND_INS))

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            command = json.loads(self.rfile.readline())
            try:
                status, *streams = nodes.with_turn(lambda connection: _asked(connection, command, selection))
            except LoopwrightError as error:
                status, streams = 1, [b"", f"error: {error}".encode(errors="replace")]
            self.wfile.write(json.dumps([status, *(each.decode("latin-1") for each in streams)]).encode())

    for name in names:
        words = [sys.executable, "-I", "-S", standin.__file__, str(folder / "socket"), name]
        (folder / name).write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n'))
        (folder / name).chmod(0o700)
    with serving(folder, socketserver.UnixStreamServer, Handler):
        yield folder


def with_headers(toolchain: Toolchain, files: Sequence[str], nodes: Nodes, selection: Selection) -> tuple[str, ...]:
    """Fetch the headers there that the files include. Returns the flags with which they are found here."""
    if toolchain.language is Language.FORTRAN or not files:
        return ()
    copy, language = selection.scratch / "headers", "-xc++" if toolchain.language is Language.CPP else "-xc"
    question = [*toolchain.command, *toolchain.flags, language]

    def fetched(connection: Connection) -> list[str]:
        _, listed, _ = _asked(connection, [*question, "-M", *files], selection)
        for path in set(shlex.split(os.fsdecode(listed).replace("\\\n", " ").replace("'", "\\'"))):
            if os.path.isabs(path) and not path.startswith(connection.root) and not path.endswith(":"):
                connection.fetch(path, Path(f"{copy}{os.path.normpath(path)}"))
        return library_search(os.fsdecode(_asked(connection, [*question, "-v", "-E", "-"], selection)[2]))

    return tuple(
        word for folder in nodes.with_turn(fetched) for word in ("-isystem", f"{copy}{os.path.normpath(folder)}")
    )


def _asked(connection: Connection, command: Sequence[str], selection: Selection) -> tuple[int | None, bytes, bytes]:
    """The files that it names go there, and its output comes back."""
    send_project(connection, selection)
    outputs = flags.values(command, ["-o"])
    known = {*selection.files, *selection.folders}
    project = connection.there(PROJECT)

    def moved(word: str) -> str:
        option, slash, rest = word.partition("/")
        path = slash + rest
        if option in ("", "-I") and Path(path) in known:
            return option + project + path
        if option or not (path in outputs or (path.startswith(tempfile.gettempdir()) and os.path.isfile(path))):
            return word
        connection.put(Path(path) if os.path.isfile(path) else Path(path).parent)
        return connection.there(path)

    status, *streams = said(connection, list(map(moved, command)), Path(f"{PROJECT}{selection.home}"))
    for path in filter(os.path.isabs, outputs):
        connection.fetch(connection.there(path), Path(path))
    output, errors = (each.replace(os.fsencode(project), b"") for each in streams)
    return status, output, errors.replace(os.fsencode(connection.root), b"")
