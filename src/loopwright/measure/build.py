"""Building the user's program with some of its files replaced, without touching those."""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Protocol

from loopwright.ir.errors import LoopwrightError
from loopwright.measure import process
from loopwright.measure.folder import Folder, Selection
from loopwright.measure.outcome import Abandoned, Cause, Failed
from loopwright.measure.probe import HEADER
from loopwright.measure.process import GiveUp
from loopwright.measure.toolchain import Toolchain

STRICT_FLAGS = ("-fno-fast-math", "-ffp-contract=off")
_HEADER_NAME = "loopwright_probe.h"
_LINK_SUMMARIES = ("ld returned", "linker command failed")
_BYTE_ORDER_MARK = "\xef\xbb\xbf"

Texts = Mapping[str, str]
"""New text for some of the program's files, by path."""


class Mode(Enum):
    WATCHED = "probes time the region and can record what it writes"
    STRICT = "as WATCHED, with the arithmetic done exactly as written"
    TIME_ONLY = "probes only time the region"
    BARE = "no probes"


@dataclass(frozen=True, slots=True)
class Binary:
    """`executable` is None when the user's own command did the build, inside `folder`."""

    directory: Path
    folder: Folder
    executable: Path | None

    def discard(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)


class Builder(Protocol):
    def build(self, texts: Texts, mode: Mode, give_up: GiveUp) -> Binary | Failed:
        """Several builds may run at once. Raises `Abandoned` when `give_up` says so."""


class CompilerBuilder:
    """Compiles and links the files. Each is compiled once as it is, and again only where its text is replaced."""

    def __init__(self, files: Sequence[str], toolchain: Toolchain, selection: Selection, scratch: Path) -> None:
        self._compiler = (*toolchain.command, *(["-Qunused-arguments"] if toolchain.family == "clang" else []))
        self._flags = toolchain.flags
        self._home = selection.home
        self._scratch = scratch
        self._folder = Folder(selection, scratch / "folder")
        self._objects = {path: str(scratch / f"{number}.o") for number, path in enumerate(files)}
        for path, output in self._objects.items():
            source = os.path.join(".", path) if path.startswith("-") else path
            command = [*self._compiler, "-c", source, "-o", output, *self._flags]
            if failed := _step(command, self._home, scratch, process.never):
                raise LoopwrightError(f"{path} does not compile:\n{failed.detail}")

    def build(self, texts: Texts, mode: Mode, give_up: GiveUp) -> Binary | Failed:
        directory = Path(tempfile.mkdtemp(dir=self._scratch, prefix="build-"))
        binary = Binary(directory, self._folder, directory / "program")
        flags = (*self._flags, *(STRICT_FLAGS if mode is Mode.STRICT else ()))
        objects, commands = dict(self._objects), []
        for number, (path, text) in enumerate(texts.items()):
            source = directory / f"{number}.c"
            objects[path] = str(source.with_suffix(".o"))
            _write(source, path, text, mode, "")
            beside = str((self._home / path).parent)
            commands.append([*self._compiler, "-iquote", beside, "-c", str(source), "-o", objects[path], *flags])
        commands.append([*self._compiler, *objects.values(), "-o", str(binary.executable), *flags, "-lm"])
        for command in commands:
            if failed := _step(command, self._home, directory, give_up):
                binary.discard()
                return failed
        if not (directory / "program").exists():
            return Failed(Cause.DID_NOT_COMPILE, "the flags stop the compiler before it links (leave out -c, -S or -E)")
        return binary


class CommandBuilder:
    """Runs the user's shell command in a fresh copy of the working folder.

    The command owns the flags, so a strict build can only ask for exact arithmetic with a pragma.
    """

    def __init__(self, command: str, selection: Selection, scratch: Path) -> None:
        self._command = command
        self._selection = selection
        self._scratch = scratch

    def build(self, texts: Texts, mode: Mode, give_up: GiveUp) -> Binary | Failed:
        directory = Path(tempfile.mkdtemp(dir=self._scratch, prefix="build-"))
        binary = Binary(directory, Folder(self._selection, directory / "folder"), None)
        for path, text in texts.items():
            copy = binary.folder.place(Path(os.path.normpath(self._selection.home / path)))
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.unlink(missing_ok=True)
            _write(copy, path, text, mode, "#define LOOPWRIGHT_STRICT\n" if mode is Mode.STRICT else "")
        if failed := _step(["/bin/sh", "-c", self._command], binary.folder.home, directory, give_up):
            binary.discard()
            return failed
        binary.folder.seal()
        return binary


def _write(destination: Path, path: str, text: str, mode: Mode, settings: str) -> None:
    """Put the probe ahead of the text, and keep the file's name and line numbers for messages and `__FILE__`."""
    name = "".join(chr(b) if chr(b).isalnum() and b < 128 else f"\\{b:03o}" for b in os.fsencode(path))
    preamble = f'#line 1 "{name}"\n'
    if mode is not Mode.BARE:
        settings += "#define LOOPWRIGHT_TIME_ONLY\n" if mode is Mode.TIME_ONLY else ""
        destination.with_name(_HEADER_NAME).write_bytes(HEADER)
        preamble = f'{settings}#include "{_HEADER_NAME}"\n{preamble}'
    destination.write_bytes((preamble + text.removeprefix(_BYTE_ORDER_MARK)).encode("latin-1"))


def _step(command: Sequence[str], folder: Path, directory: Path, give_up: GiveUp) -> Failed | None:
    log = directory / "build.log"
    # A compiler that is killed leaves its temporary files, so they go where we clean up.
    environment = {**os.environ, "TMPDIR": str(directory), "PWD": str(folder)}
    ending = process.run(command, folder=folder, environment=environment, log=log, give_up=give_up)
    if ending.status is None:
        raise Abandoned
    if ending.status == 0:
        return None
    with log.open(errors="replace") as lines:
        errors = [line.rstrip() for line in lines if "error" in line or "undefined reference" in line]
    # The driver's last word on a failed link says "error", and the linker's own, which give the cause, do not.
    errors = [line for line in errors if not any(summary in line for summary in _LINK_SUMMARIES)]
    return Failed(Cause.DID_NOT_COMPILE, "\n".join(errors[:5]) or process.tail(log) or f"the build {ending}")
