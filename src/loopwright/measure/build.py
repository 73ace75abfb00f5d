"""Building the user's program with some of its files replaced, without touching those."""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from enum import Enum
from pathlib import Path
from typing import Protocol

from loopwright.ir.errors import LoopwrightError
from loopwright.measure import process
from loopwright.measure.folder import Folder
from loopwright.measure.outcome import Abandoned, Cause, Failed
from loopwright.measure.probe import HEADER
from loopwright.measure.process import GiveUp
from loopwright.measure.toolchain import Toolchain

LOOSE_FLAGS = "these flags change the arithmetic"
"""What probe.h says when it fails a build in `Mode.EXACT`."""
_HEADER_NAME = "loopwright_probe.h"
_LINK_SUMMARIES = ("ld returned", "linker command failed")
_BYTE_ORDER_MARK = "\xef\xbb\xbf"

Texts = Mapping[str, str]
"""New text for some of the program's files, by path."""


class Mode(Enum):
    WATCHED = "probes time the region and can record what it writes"
    STRICT = "as WATCHED, with the arithmetic done exactly as written"
    UNFUSED = "as WATCHED, with no fused operations; the flags decide the rest"
    EXACT = "as UNFUSED, but the build fails if the flags allow other arithmetic"
    TIME_ONLY = "probes only time the region"
    BARE = "no probes"


_UNFUSED = ("-ffp-contract=off",)
_FLAGS = {Mode.STRICT: ("-fno-fast-math", *_UNFUSED), Mode.UNFUSED: _UNFUSED, Mode.EXACT: _UNFUSED}
_MACROS = {Mode.EXACT: "LOOPWRIGHT_EXACT", Mode.TIME_ONLY: "LOOPWRIGHT_TIME_ONLY"}
_PRAGMAS = {Mode.STRICT: "LOOPWRIGHT_STRICT", Mode.UNFUSED: "LOOPWRIGHT_UNFUSED", Mode.EXACT: "LOOPWRIGHT_UNFUSED"}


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
    """`executable` is None when the user's own command did the build, inside `folder`. `run` is a shell command."""

    directory: Path
    folder: Folder
    executable: Path | None
    run: str | None

    def discard(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)


class Builder(Protocol):
    def build(self, texts: Texts, mode: Mode, give_up: GiveUp) -> Binary | Failed:
        """Several builds may run at once. Raises `Abandoned` when `give_up` says so."""


class CompilerBuilder:
    """Compiles and links the files. Each is compiled once as it is, and again only where its text is replaced."""

    def __init__(
        self, files: Sequence[str], toolchain: Toolchain, run: str | None, folder: Folder, scratch: Path
    ) -> None:
        self._compiler = (*toolchain.command, *toolchain.family.quiet)
        self._flags = toolchain.flags
        self._run = run
        self._home = Path.cwd()
        self._scratch = scratch
        self._folder = folder
        self._objects = {path: str(scratch / f"{number}.o") for number, path in enumerate(files)}
        for path, output in self._objects.items():
            source = os.path.join(".", path) if path.startswith("-") else path
            command = [*self._compiler, "-c", source, "-o", output, *self._flags]
            if failed := step(command, self._home, scratch, process.never):
                raise LoopwrightError(f"{path} does not compile:\n{failed.detail}")

    def build(self, texts: Texts, mode: Mode, give_up: GiveUp) -> Binary | Failed:
        directory = Path(tempfile.mkdtemp(dir=self._scratch, prefix="build-"))
        binary = Binary(directory, self._folder, directory / "program", self._run)
        flags = (*self._flags, *_FLAGS.get(mode, ()))
        objects, commands = dict(self._objects), []
        for number, (path, text) in enumerate(texts.items()):
            source = directory / f"{number}.c"
            objects[path] = str(source.with_suffix(".o"))
            write_source(source, path, text, mode, pragmas=False)
            beside = str((self._home / path).parent)
            commands.append([*self._compiler, "-iquote", beside, "-c", str(source), "-o", objects[path], *flags])
        commands.append([*self._compiler, *objects.values(), "-o", str(binary.executable), *flags, "-lm"])
        for command in commands:
            if failed := step(command, self._home, directory, give_up):
                binary.discard()
                return failed
        if not (directory / "program").exists():
            return Failed(Cause.DID_NOT_COMPILE, "the flags stop the compiler before it links (leave out -c, -S or -E)")
        return binary


def write_source(destination: Path, path: str, text: str, mode: Mode, *, pragmas: bool) -> None:
    """Put the probe ahead of the text, and keep the file's name and line numbers for messages and `__FILE__`.

    `pragmas` ask for the mode's arithmetic where flags cannot.
    """
    name = "".join(chr(b) if chr(b).isalnum() and b < 128 else f"\\{b:03o}" for b in os.fsencode(path))
    preamble = f'#line 1 "{name}"\n'
    if mode is not Mode.BARE:
        macros = (_MACROS.get(mode), pragmas and _PRAGMAS.get(mode))
        settings = "".join(f"#define {macro}\n" for macro in macros if macro)
        destination.with_name(_HEADER_NAME).write_bytes(HEADER)
        preamble = f'{settings}#include "{_HEADER_NAME}"\n{preamble}'
    destination.write_bytes((preamble + text.removeprefix(_BYTE_ORDER_MARK)).encode("latin-1"))


def step(command: Sequence[str], folder: Path, directory: Path, give_up: GiveUp) -> Failed | None:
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
