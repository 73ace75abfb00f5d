"""Building with any command, or with none, in a fresh copy of the project."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from loopwright.measure.build import Binary, new_directory, step
from loopwright.measure.folder import Folder, Selection, words_of
from loopwright.measure.outcome import Abandoned, Cause, Failed
from loopwright.measure.process import GiveUp
from loopwright.measure.sources import Mode, Texts
from loopwright.measure.watch.leftovers import clear, leftovers


@dataclass(slots=True)
class Cleaning:
    """What keeps an earlier build in the user's folder from passing for a new one, as far as the first build bore it.

    `removed` is None until that has shown which files are made again. `forced`: Make takes all targets to be old.
    """

    removed: Sequence[Path] | None = None
    forced: bool = True


class ShellBuilder:
    """Nothing is watched or rewritten, so the command may run any tools."""

    def __init__(self, command: str | None, run: str | None, selection: Selection, cleaning: Cleaning) -> None:
        self._command = command
        self._run = run
        self._selection = selection
        self._cleaning = cleaning

    def build(self, texts: Texts, mode: Mode, give_up: GiveUp, link: Sequence[str]) -> Binary | Failed:
        directory = new_directory(self._selection.scratch)
        folder = Folder(self._selection, directory / "folder")
        if not self._command:
            return Binary(directory, folder, None, self._run)
        is_first = self._cleaning.removed is None
        try:
            failed = self._first(folder, give_up) if is_first else self._built(folder, give_up)
        except Abandoned:
            shutil.rmtree(directory)
            raise
        if failed:
            shutil.rmtree(directory)
            return failed
        # What a run changes of the build's files can be put back only from a copy of those.
        built = folder.frozen(directory / "frozen")
        shutil.rmtree(folder.root)
        return Binary(directory, Folder(built, folder.root), None, self._run)

    def users_path(self, path: Path) -> Path | None:
        return None

    def _first(self, folder: Folder, give_up: GiveUp) -> Failed | None:
        """What seems left over and is not made again came with the project, and the build or the run may need it."""
        cleaning, words = self._cleaning, words_of(self._run or "")
        outside = [word for word in words if os.path.isabs(word) and folder.relocated(word) == word]
        dates, seeming = list(map(_date, outside)), leftovers(folder, set(map(os.path.basename, words)))
        cleaning.removed = list(map(folder.original, seeming))
        # Forced, the Makefiles of Autotools configure the project again and again.
        cleaning.forced = not any(path.name in ("configure", "config.status") for path in self._selection.files)
        failed = self._built(folder, give_up)
        made = [folder.original(path) for path in seeming if path.exists() or (path.suffix == ".o" and not failed)]
        if failed or made != cleaning.removed:
            cleaning.removed, cleaning.forced = made, cleaning.forced and not failed
            shutil.rmtree(folder.root)
            failed = self._built(Folder(self._selection, folder.root), give_up)
        for path in (path for path, date in zip(outside, dates, strict=True) if _date(path) != date):
            reason = f"it writes {path}, outside the project, which all points would share; use a path inside"
            return failed or Failed(Cause.DID_NOT_COMPILE, reason)
        return failed

    def _built(self, folder: Folder, give_up: GiveUp) -> Failed | None:
        clear(folder, map(folder.place, self._cleaning.removed or ()))
        variables = folder.environment()
        if self._cleaning.forced:
            variables["MAKEFLAGS"] = _forcing(variables.get("MAKEFLAGS", os.environ.get("MAKEFLAGS", "")))
        command = ["/bin/sh", "-c", folder.relocated(self._command or "")]
        return step(command, folder.home, folder.root.parent, give_up, variables)


def _forcing(flags: str) -> str:
    """Make's first word may be option letters with no dash."""
    first = flags.partition(" ")[0]
    return f"B{flags}" if first.isalpha() else f"B {flags}".rstrip()


def _date(path: str) -> int | None:
    return os.stat(path).st_mtime_ns if os.path.isfile(path) else None
