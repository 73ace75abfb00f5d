"""A copy of the working folder, in which a program finds its inputs and may write what it likes."""

import os
import re
import shutil
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

MOST_BYTES = 256 << 20
MOST_ENTRIES = 5000


@dataclass(frozen=True, slots=True)
class Selection:
    """The absolute paths that get copied. `left_out` is the first one that did not fit, if any.

    With `root`, they are taken from an earlier copy that lies there.
    """

    home: Path
    folders: tuple[Path, ...]
    files: tuple[Path, ...]
    left_out: Path | None
    root: Path | None = None

    def origin(self, path: Path) -> Path:
        return self.root / path.relative_to(path.anchor) if self.root else path


def select(home: Path, mentioned: Iterable[str], scratch: Path) -> Selection:
    """Take the mentioned files whatever their size, then the rest up to the limits, nearest to `home` first.

    `mentioned` holds any words that might be paths. Relative ones may lead out of `home`.
    Hidden folders such as .git are taken only when they are mentioned.
    """
    near = (word for word in mentioned if not os.path.isabs(word) or lies_in(home, word))
    paths = [Path(os.path.normpath(home / word)) for word in near]
    files = dict.fromkeys(path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK))
    folders = dict.fromkeys([home, *(path.parent for path in paths if os.path.isdir(path.parent))])
    roots = [home, *(path for path in paths if os.path.isdir(path) and path not in home.parents)]
    folders.update(dict.fromkeys(roots))
    room, left_out = MOST_BYTES, None
    for count, path in enumerate(_breadth_first(roots, scratch)):
        if count == MOST_ENTRIES:
            left_out = left_out or path
            break
        if path.is_dir():
            folders[path] = None
        elif path not in files:
            size = path.stat().st_size
            if size > room:
                left_out = left_out or path
            else:
                files[path] = None
                room -= size
    return Selection(home, tuple(folders), tuple(files), left_out)


def words_of(command: str) -> list[str]:
    """The parts of a shell command that might be paths."""
    return re.split(r"""[\s<>|;&'"]+""", command)


def lies_in(home: Path, word: str) -> bool:
    """Whether the word is an absolute path into `home`."""
    return Path(os.path.normpath(word)).is_relative_to(home)


def _breadth_first(roots: Iterable[Path], scratch: Path) -> Iterator[Path]:
    """Readable folders and plain files. Links are followed, so that writing through one cannot reach its target."""
    pending = deque((root, frozenset({scratch})) for root in dict.fromkeys(roots))
    while pending:
        folder, enclosing = pending.popleft()
        real = folder.resolve()
        if real in enclosing or not os.access(folder, os.R_OK | os.X_OK):
            continue
        for path in sorted(folder.iterdir()):
            if os.path.isdir(path) and not path.name.startswith("."):
                pending.append((path, enclosing | {real}))
                yield path
            elif os.path.isfile(path) and os.access(path, os.R_OK):
                yield path


class Folder:
    """Each file lies under `root` at its own absolute path, so `..` means what it did."""

    def __init__(self, selection: Selection, root: Path) -> None:
        self._root = root
        self._selection = selection
        self._origins = {str(self.place(path)): selection.origin(path) for path in selection.files}
        self.home = self.place(selection.home)
        for folder in selection.folders:
            self.place(folder).mkdir(parents=True, exist_ok=True)
        for copy in self._origins:
            with suppress(FileNotFoundError):
                self._copy(copy)
        self.seal()

    def place(self, path: Path) -> Path:
        return self._root / path.relative_to(path.anchor)

    def seal(self) -> None:
        """Make the present state the one that `restore` returns to."""
        self._sealed = dict(_stamps(str(self._root)))

    def restore(self) -> None:
        """Remove what a run made, and copy again the user's files that it changed."""
        found = dict(_stamps(str(self._root)))
        if found == self._sealed:
            return
        for path in reversed(found):
            if path not in self._sealed:
                (os.rmdir if found[path] is None else os.unlink)(path)
        for path, stamp in self._sealed.items():
            if stamp is None:
                os.makedirs(path, exist_ok=True)
            elif found.get(path) != stamp and path in self._origins:
                Path(path).unlink(missing_ok=True)
                self._copy(path)
        self.seal()

    def written(self) -> dict[str, Path]:
        """The plain files that were made or changed since the last seal, by their path from `home`."""
        changed = (Path(path) for path, stamp in _stamps(str(self._root)) if stamp != self._sealed.get(path))
        return {os.path.relpath(path, self.home): path for path in changed if path.is_file() and not path.is_symlink()}

    def as_selection(self) -> Selection:
        """For making copies of this copy, as it is now."""
        found = {Path("/", os.path.relpath(path, self._root)): stamp for path, stamp in _stamps(str(self._root))}
        folders, files = (tuple(path for path in found if bool(found[path]) is kind) for kind in (False, True))
        return replace(self._selection, folders=folders, files=files, root=self._root)

    def _copy(self, path: str) -> None:
        # A link in an earlier copy was made there by a command, and stays a link.
        shutil.copy2(self._origins[path], path, follow_symlinks=self._selection.root is None)


def _stamps(folder: str) -> Iterator[tuple[str, tuple[int, int, int] | None]]:
    """Every path, parents first, with what shows a change to it. Folders have None."""
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            yield entry.path, None
            yield from _stamps(entry.path)
        else:
            status = entry.stat(follow_symlinks=False)
            yield entry.path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
