"""Building on another machine, or here for another. Only the files that differ from the user's are sent for a build."""

from __future__ import annotations

import os
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from loopwright.deploy.invocation import FORCED_INCLUDES, INCLUDE_FOLDERS
from loopwright.deploy.languages import Language, is_header, is_source, language_of
from loopwright.ir.errors import LoopwrightError
from loopwright.measure import flags
from loopwright.measure.build import Binary, Commands, errors_in, loose_flags, new_directory, unpack
from loopwright.measure.database import Entry
from loopwright.measure.direct import in_order, link_flags
from loopwright.measure.families import families
from loopwright.measure.folder import Layout, Selection
from loopwright.measure.outcome import Abandoned, Cause, Failed
from loopwright.measure.probe import SOURCES
from loopwright.measure.process import GiveUp, never
from loopwright.measure.remote.connection import Connection
from loopwright.measure.remote.folder import RemoteFolder, copy_there, localise
from loopwright.measure.remote.nodes import Nodes
from loopwright.measure.sources import Mode, Texts, Writer, write_interface
from loopwright.measure.toolchain import Toolchain, c_compilers

PROJECT = Path("/project")
"""Where a node has the user's files, each below it at its own path."""
WRAPPERS = ("cc", "c++", "f95", "mpicc", "mpicxx", "mpic++", "mpif90", "mpifort", "ftn", "CC")
# It stands first in the path under a compiler's name. A wrapper's own call of a compiler gets nothing more.
_SHIM = """#!/bin/sh
PATH=$LOOPWRIGHT_PATH; added=$LOOPWRIGHT_FLAGS; has_input=
printf '%s\\0' "$(pwd -P)" "${0##*/}" "$@" > "$LOOPWRIGHT_SEEN/$$"
for word; do case $word in -c | -E | -S | -M | -MM) LOOPWRIGHT_LINK= ;; [!-]*) has_input=1 ;; esac; done
[ "$has_input" ] || exec "${0##*/}" "$@"
exec "${0##*/}" "$@" $added $LOOPWRIGHT_LINK
"""
_START = """#!/bin/sh
self=$(readlink "$0" || echo "$0")
exec {} "${{self%/*}}/program" "$@"
"""


@dataclass(frozen=True, slots=True)
class _Built(Binary):
    forget: Callable[[], None] = lambda: None

    def discard(self) -> None:
        self.forget()
        Binary.discard(self)


def send_project(connection: Connection, selection: Selection) -> None:
    """Each file goes once."""
    sent: set[Path] = connection.once(PROJECT, set)
    for path in (*selection.folders, *selection.files):
        if path not in sent:
            sent.add(path)
            with suppress(FileNotFoundError):
                connection.put(Path(f"{PROJECT}{path}"), selection.origin(path))


class RemoteBuilder:
    """By the compilers, or else by the command in `commands`. Programs start under the `prefix`."""

    def __init__(
        self,
        files: Sequence[str],
        toolchain: Toolchain,
        commands: Commands,
        selection: Selection,
        nodes: Nodes,
        prefix: Sequence[str],
    ) -> None:
        self._files, self._toolchain, self._commands = files, toolchain, commands
        self._selection, self._nodes, self._prefix = selection, nodes, prefix
        self._own = Path(tempfile.mkdtemp(dir=selection.scratch, prefix="builder-"))
        self._compiles = bool(toolchain.command) and not commands.build
        self._calls: list[Entry] | None = None

    def survey(self) -> list[Entry]:
        """Build the user's files as they are. Returns how each was compiled."""
        self._calls = calls = list[Entry]()
        if isinstance(built := self.build({}, Mode.BARE, never, ()), Failed):
            raise LoopwrightError(f"the program does not build with {self._commands.build!r}:\n{built.detail}")
        built.discard()
        self._calls = None
        return calls

    def build(self, texts: Texts, mode: Mode, give_up: GiveUp, link: Sequence[str]) -> Binary | Failed:
        if failed := loose_flags(mode, map(self._toolchain.for_file, texts)):
            return failed
        directory = new_directory(self._selection.scratch)
        tree, holders = Layout(self._selection, directory / "folder"), list[Connection]()
        self._stage(texts, mode, tree)
        script = self._script(texts, mode, tree)
        frozen = directory / "frozen" if self._commands.build else PROJECT

        def compiled(connection: Connection, give_up: GiveUp) -> Failed | None:
            holders.append(connection)
            return self._compile(connection, script, tree, mode, give_up)

        def make(connection: Connection, give_up: GiveUp = never) -> Failed | None:
            return connection.once(directory, lambda: installed(connection, give_up))

        def installed(connection: Connection, give_up: GiveUp) -> Failed | None:
            send_project(connection, self._selection)
            if not (builder := self._nodes.builder):
                return compiled(connection, give_up) if script else None
            failed = self._nodes.with_turn(lambda own: own.once(directory, lambda: brought(own, give_up)), builder)
            holders.append(connection)
            for path in (directory / "program", directory / "start", frozen):
                if path.is_relative_to(directory) and path.exists():
                    connection.put_all(path)
            return failed

        def brought(connection: Connection, give_up: GiveUp) -> Failed | None:
            send_project(connection, self._selection)
            result = frozen if self._commands.build else directory / "program"
            if not (failed := compiled(connection, give_up) if script else None):
                connection.fetch(connection.there(result), result)
            return failed

        def forget() -> None:
            for connection in holders:
                connection.forget(directory)

        root = tree.root if self._commands.build else self._own / "folder"
        executable = directory / ("start" if self._prefix else "program") if self._compiles else None
        folder = RemoteFolder(self._selection, root, frozen, self._nodes, make)
        binary = _Built(directory, folder, executable, self._commands.run, forget=forget)
        try:
            failed = self._nodes.with_turn(lambda connection: make(connection, give_up))
        except Abandoned:
            binary.discard()
            raise
        if failed:
            binary.discard()
        return failed or binary

    def users_path(self, path: Path) -> Path | None:
        return None

    def _stage(self, texts: Texts, mode: Mode, tree: Layout) -> None:
        """The files that replace the user's, in the build's folder here."""
        writer = Writer(mode, in_place=True, linked=True)
        for path, text in texts.items():
            (place := tree.place(Path(os.path.abspath(path)))).parent.mkdir(parents=True, exist_ok=True)
            writer.write(place, path, text)
            if language_of(path) is Language.FORTRAN:
                write_interface(place.parent)
        start = tree.root.with_name("start")
        start.write_bytes(os.fsencode(_START.format(shlex.join(self._prefix))))
        start.chmod(0o700)

    def _compile(self, connection: Connection, script: str, tree: Layout, mode: Mode, give_up: GiveUp) -> Failed | None:
        directory, scratch = tree.root.parent, str(self._selection.scratch)
        connection.once(self._own, lambda: self._send_tools(connection))
        connection.remove(directory)
        if self._compiles:
            connection.share(PROJECT, tree.root)
        else:
            copy_there(connection, PROJECT, tree.root)
        for path in (*tree.root.rglob("*"), directory / "start"):
            connection.put(path)
        self._send_relocated(connection, tree)
        log, meant = directory / "build.log", script.replace(scratch, connection.there(scratch))
        variables = {"TMPDIR": connection.there(directory), "PWD": connection.there(tree.home)}
        ending = connection.run(["/bin/sh", "-c", meant], tree.home, (None, log, log), variables, give_up).ending
        if ending.status is None:
            raise Abandoned
        if not ending.status:
            if self._calls is not None:
                connection.fetch(connection.there(directory / "seen"), directory / "seen")
                self._calls += _entries(directory / "seen", connection.there(tree.root))
            return None
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            connection.fetch(connection.there(log), copy := Path(folder, log.name))
            localise(copy, connection)
            return Failed(
                Cause.DID_NOT_COMPILE, errors_in(Path(folder)).replace(str(tree.root), "") or f"the build {ending}"
            )

    def _send_relocated(self, connection: Connection, tree: Layout) -> None:
        """Makefiles and input decks whose absolute paths would lead a build command out of the copy."""
        scratch = self._selection.scratch
        for path in self._mentioning if self._commands.build else ():
            text = tree.relocated(os.fsdecode(path.read_bytes())).replace(str(scratch), connection.there(scratch))
            with tempfile.NamedTemporaryFile(dir=scratch) as moved:
                Path(moved.name).write_bytes(os.fsencode(text))
                shutil.copystat(path, moved.name)
                connection.put(tree.place(path), Path(moved.name))

    @cached_property
    def _mentioning(self) -> list[Path]:
        tree = Layout(self._selection, self._own)
        return [path for path in self._selection.files if tree.relocated_file(path) is not None]

    def _send_tools(self, connection: Connection) -> None:
        if not (shim := self._own / "shim").exists():
            for source in SOURCES.values():
                unpack(source, self._own)
            shim.write_text(_SHIM)
            shim.chmod(0o700)
        connection.put_all(self._own)

    def _script(self, texts: Texts, mode: Mode, tree: Layout) -> str:
        """Empty for a program that needs no build."""
        probe = [] if mode is Mode.BARE or not texts else [str(self._own / "probe.o")]
        lines = [
            _unless_there(each, [*self._c_compiler, "-O2", "-fPIC", "-c", str(self._own / "probe.c")]) for each in probe
        ]
        if self._commands.build:
            lines += self._by_command(self._commands.build, mode, probe, tree)
        elif self._compiles:
            lines += self._by_compilers(texts, mode, probe, tree)
        return "\n".join(["set -e", *lines]) if lines else ""

    @property
    def _c_compiler(self) -> Sequence[str]:
        if compiler := next(c_compilers(self._toolchain), None):
            return compiler
        raise LoopwrightError("timing a region needs a C compiler there")

    def _by_compilers(self, texts: Texts, mode: Mode, probe: Sequence[str], tree: Layout) -> Iterator[str]:
        """A file that is as the user's is compiled once, unless it may use a header or module that is not."""
        directory, objects, home = tree.root.parent, [], self._selection.home
        fortran = in_order([path for path in self._files if language_of(path) is Language.FORTRAN], self._toolchain)
        replaced, through_header = set(map(os.path.abspath, texts)), any(map(is_header, texts))

        def moved(option: str, path: str) -> tuple[str, str]:
            is_ours = os.path.isabs(path) and Path(path).is_relative_to(home)
            return option, str(tree.place(Path(path))) if is_ours else path

        for number, path in enumerate([*(p for p in self._files if p not in fortran and not is_header(p)), *fortran]):
            toolchain, is_replaced = self._toolchain.for_file(path), os.path.abspath(path) in replaced
            own = flags.rewritten(toolchain.flags, INCLUDE_FOLDERS + FORCED_INCLUDES, moved)
            command = [*toolchain.driver, "-c", os.path.join(".", os.path.relpath(path, home)), *own]
            command += mode.flags(toolchain.family) if is_replaced or through_header else ()
            is_fresh = is_replaced or through_header or path in fortran
            objects.append(str((directory if is_fresh else self._own) / f"{number}.o"))
            yield _unless_there(objects[-1], command)
        last = [*self._toolchain.driver, *objects, *probe, "-o", str(directory / "program")]
        yield shlex.join([*last, *flags.rewritten(link_flags(self._toolchain, mode), flags.LIBRARY_FOLDERS, moved)])

    def _by_command(self, command: str, mode: Mode, probe: Sequence[str], tree: Layout) -> Iterator[str]:
        """The compilers that it calls by name get the mode's flags, and link the probe."""
        directory, added = tree.root.parent, mode.flags(self._toolchain.family)
        shims, seen = shlex.quote(str(directory / "shims")), shlex.quote(str(directory / "seen"))
        names = {*WRAPPERS, *(name for each in families() for name in each.drivers.values())}
        names |= {
            os.path.basename(each.command[-1]) for each in (self._toolchain, *self._toolchain.others) if each.command
        }
        if self._toolchain.command:
            yield f"mkdir {shims} {seen}; for name in {shlex.join(sorted(names))}; do"
            yield f'  ! command -v "$name" >/dev/null || ln -s {shlex.quote(str(self._own / "shim"))} {shims}/"$name"'
            yield f'done; export LOOPWRIGHT_PATH="$PATH" PATH={shims}:"$PATH" LOOPWRIGHT_SEEN={seen}'
            yield f"export LOOPWRIGHT_FLAGS={shlex.quote(' '.join(added))}"
            yield f"export LOOPWRIGHT_LINK={shlex.quote(' '.join(probe))}"
        # Forced, the Makefiles of Autotools configure the project again and again.
        forced = not any(path.name == "configure" for path in self._selection.files)
        yield ("MAKEFLAGS=B " if forced else "") + shlex.join(["/bin/sh", "-c", tree.relocated(command)])
        if added or probe:
            yield f"! rmdir {seen} 2>/dev/null || {{ echo 'error: it must call its compiler by its name'; exit 1; }}"
        yield shlex.join(["mv", str(tree.root), str(directory / "frozen")])


def _entries(records: Path, root: str) -> Iterator[Entry]:
    """From what the shim has written of each call, in the copy at `root`."""
    for record in sorted(records.glob("*")):
        folder, compiler, *words = os.fsdecode(record.read_bytes()).replace(root, "").split("\0")[:-1]
        sources = (Path(os.path.normpath(Path(folder, word))) for word in words if is_source(word))
        yield from (Entry(Path(folder), each, compiler, tuple(words)) for each in sources if each.is_file())


def _unless_there(output: str, command: Sequence[str]) -> str:
    """A compiler that is killed leaves no half of it under that name."""
    made, part = shlex.quote(output), shlex.quote(f"{output}.part.o")
    return f"if [ ! -e {made} ]; then {shlex.join(command)} -o {part}; mv {part} {made}; fi"
