"""The one copy of the project in which the user's build command runs."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from loopwright.deploy.invocation import Invocation
from loopwright.measure import database
from loopwright.measure.build import errors_in, new_directory, step
from loopwright.measure.folder import Folder, Selection, words_of
from loopwright.measure.outcome import Cause, Failed
from loopwright.measure.process import GiveUp
from loopwright.measure.sources import Texts, Writer
from loopwright.measure.toolchain import Toolchain
from loopwright.measure.watch.calls import Cache, Call, Calls, Changes
from loopwright.measure.watch.extent import MAKEFILE
from loopwright.measure.watch.leftovers import clear, is_compiled, leftovers
from loopwright.measure.watch.watcher import Watcher

_ICE = re.compile(rb"\bice\b")


class Workshop:
    """`listed` are the commands of the project's database, if the build's own compilers cannot be watched."""

    def __init__(self, command: str, run: str, files: Sequence[str], given: Toolchain, selection: Selection) -> None:
        self.directory = new_directory(selection.scratch)
        self.folder = Folder(selection, self.directory / "folder")
        self.listed: Sequence[database.Entry] = ()
        self._command = command
        self._named = set(map(os.path.basename, words_of(run)))
        self._watcher = Watcher(given, self.directory)
        self._cache = Cache(self.directory)
        self._leftovers = leftovers(self.folder, self._named)
        self._used = False
        self._files = files
        # Only on request, since a Makefile that builds `*.c` would find every function twice.
        makefiles = (selection.origin(path) for path in selection.files if MAKEFILE.fullmatch(path.name))
        self._ice = any(map(_ICE.search, [os.fsencode(command), *map(Path.read_bytes, makefiles)]))

    def reset(self) -> None:
        """Make the copy as the user's folder is, but with nothing built."""
        if self._used:
            shutil.rmtree(self.folder.root)
            self.folder = Folder(self.folder.selection, self.folder.root)
        self._used = True
        for path in self._files:
            self._twin(self._place(path))
        clear(self.folder, self._leftovers)
        self.folder.seal()

    def build_in_full(self, give_up: GiveUp) -> Sequence[Call] | Failed:
        self.reset()
        calls, failed = self.build(Changes(), give_up, reuse=False)
        # What seemed left over and was not made again came with the project, and the build may have needed it.
        absent = {path for path in self._leftovers if not path.exists() and (failed or path.suffix != ".o")}
        removed = set(self._leftovers)
        if absent and not (failed and any(call.source and call.status for call in calls[-1:])):
            self._leftovers = [path for path in self._leftovers if path not in absent]
            self.reset()
            calls, failed = self.build(Changes(), give_up)
        if not (failed or calls) and (listed := database.find_database(self.folder.home)):
            self.listed = [each for each in database.entries(listed) if each.folder.is_relative_to(self.folder.root)]
            for path in filter(is_compiled, self.folder.written().values()):
                path.unlink()
            calls, failed = self.build(Changes(), give_up)
        links = [call for call in calls if not call.source]
        made = {call.output for call in links if not call.status}
        wanted = {call.output for call in links if call.output in removed or call.output.name in self._named}
        if not failed and any(call.status for call in calls) and (wanted - made or not made):
            failed = self.hidden_failure()
        return failed or self._straying(calls) or calls

    def build(self, changes: Changes, give_up: GiveUp, *, reuse: bool = True) -> tuple[list[Call], Failed | None]:
        calls = Calls(changes, self._cache, self.directory, reuse=reuse)
        for entry in self.listed:
            if failed := self._compile_ahead(entry, calls, give_up):
                return calls.made, failed
        ahead = {call.output: call.output.stat().st_mtime_ns for call in calls.made if call.added}
        failed = self._watcher.run(self._command, self.folder, calls, give_up)
        if not failed and any(not path.exists() or path.stat().st_mtime_ns != date for path, date in ahead.items()):
            reason = "the build's compiler cannot be watched, and it compiles again what was compiled for it"
            failed = Failed(Cause.DID_NOT_COMPILE, reason)
        return calls.made, failed

    def notes(self) -> Iterator[str]:
        """Call it after the first build."""
        made = {path.name for path in self.folder.written().values()}
        files = map(self.folder.place, self.folder.selection.files)
        old = [path.name for path in files if path.name in self._named and is_compiled(path)]
        if old and not made & self._named:
            yield f"the run command names {old[0]}, which the build does not make; it will not get any variant"

    def hidden_failure(self) -> Failed:
        errors = errors_in(self.directory)
        return Failed(Cause.DID_NOT_COMPILE, f"a compiler failed, though the build went on:\n{errors}".rstrip(":\n"))

    def write(self, texts: Texts, writer: Writer) -> list[Path]:
        places = list(map(self._place, texts))
        for place, (path, text) in zip(places, texts.items(), strict=True):
            writer.write(place, path, text)
            self._twin(place)
        return places

    def put_back(self, paths: Iterable[str]) -> None:
        for place in map(self._place, paths):
            place.unlink(missing_ok=True)
            shutil.copyfile(self.folder.selection.origin(self.folder.original(place)), place)
            self._twin(place)

    def holds(self, path: str) -> bool:
        return self._place(path).is_file()

    def _straying(self, calls: Sequence[Call]) -> Failed | None:
        """All variants would share a program or an object that lies outside the copy."""
        for path in (call.output.resolve() for call in calls if call.output.is_file()):
            if not path.is_relative_to(self.folder.selection.scratch):
                reason = f"it writes {path}, outside the project; start from a folder that holds that too"
                return Failed(Cause.DID_NOT_COMPILE, reason)
        return None

    def _place(self, path: str) -> Path:
        """The file itself, if the copy has a link to it."""
        place = self.folder.place(Path(os.path.abspath(path)))
        real = Path(os.path.realpath(place))
        return real if real.is_relative_to(self.folder.root) else self.folder.root / "not in the copy"

    def _twin(self, place: Path) -> None:
        twin = place.with_suffix(f".ice{place.suffix}")
        if (self._ice or twin.exists()) and place.is_file():
            twin.unlink(missing_ok=True)
            shutil.copyfile(place, twin)

    def _compile_ahead(self, entry: database.Entry, calls: Calls, give_up: GiveUp) -> Failed | None:
        """Make an object that is missing, so that the build finds it up to date."""
        failures: list[Failed] = []

        def run(command: Sequence[str]) -> int:
            failures.extend(filter(None, [step(command, entry.folder, self.directory, give_up)]))
            return len(failures)

        output = Invocation.of(entry.words, entry.folder).output or f"{entry.source.stem}.o"
        if not (entry.folder / output).exists() and (entry.folder / output).parent.is_dir():
            calls([entry.compiler, *entry.words], entry.folder, run)
        return next(iter(failures), None)
