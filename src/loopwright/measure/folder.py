"""A copy of the working folder, in which a program finds its inputs and may write what it likes."""

import filecmp
import mmap
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from loopwright.deploy.languages import is_header, is_source

_LONGEST_TEXT = 64 << 20


@dataclass(frozen=True, slots=True)
class Selection:
    """The absolute paths that get copied. `left_out` is the first one that did not fit, if any.

    `trees` are the folders to which absolute paths are turned to the copy. `links` become links, to the copy of their
    target unless that is the link itself.

    With `root`, the files are taken from an earlier copy that lies there. If that was `built_at` another place, it
    will not change, and paths in its files name that place.
    """

    home: Path
    scratch: Path
    folders: tuple[Path, ...]
    files: tuple[Path, ...]
    left_out: Path | None
    trees: tuple[Path, ...] = ()
    links: Mapping[Path, Path] = field(default_factory=dict)
    root: Path | None = None
    built_at: Path | None = None

    def origin(self, path: Path) -> Path:
        return self.root / path.relative_to(path.anchor) if self.root else path


def words_of(command: str) -> list[str]:
    """The parts of a shell command that might be paths."""
    return re.split(r"""[\s<>|;&'"]+""", command)


def lies_in(home: Path, word: str) -> bool:
    """Whether the word is an absolute path into `home`."""
    return Path(os.path.normpath(word)).is_relative_to(home)


def plain_text(path: Path) -> bytes | None:
    """Its contents, unless it is binary or huge."""
    if path.stat().st_size > _LONGEST_TEXT or b"\0" in (data := path.read_bytes()):
        return None
    return data


class Layout:
    """Each file lies under `root` at its own absolute path, so `..` means what it did."""

    def __init__(self, selection: Selection, root: Path) -> None:
        self.root = root
        self.selection = selection
        self._mentions = _mentions(selection)
        self.home = self.place(selection.home)

    def place(self, path: Path) -> Path:
        return self.root / path.relative_to(path.anchor)

    def original(self, place: Path) -> Path:
        """Where the user has, or would have, what lies at `place`."""
        place = Path(os.path.normpath(place))
        return Path("/", place.relative_to(self.root)) if place.is_relative_to(self.root) else place

    def relocated(self, text: str) -> str:
        """The text with its paths into the user's trees turned to the copy."""

        def moved(match: re.Match[str]) -> str:
            return f"{match['option']}{self.root}{re.sub('^~', lambda _: str(Path.home()), match['path'])}"

        named = any(_plain_end(tree) in text for tree in self.selection.trees)
        return self._mentions.sub(moved, text) if named else text

    def relocated_file(self, file: Path) -> bytes | None:
        """None for one that stays as it is, as source and binary files do."""
        if not self.selection.trees or _is_code(file) or (data := plain_text(file)) is None:
            return None
        moved = os.fsencode(self.relocated(os.fsdecode(data)))
        return None if moved == data else moved

    def environment(self) -> dict[str, str]:
        """The variables that must differ in the copy."""
        moved = {name: self.relocated(value) for name, value in os.environ.items()}
        return dict(moved.items() - os.environ.items()) | {"PWD": str(self.home)}


class Folder(Layout):
    def __init__(self, selection: Selection, root: Path) -> None:
        super().__init__(selection, root)
        self._origins = {str(self.place(path)): selection.origin(path) for path in selection.files}
        for folder in selection.folders:
            self.place(folder).mkdir(parents=True, exist_ok=True)
        for link, target in selection.links.items():
            self.place(link).symlink_to(target if target == link else self.place(target))
        for copy in self._origins:
            with suppress(FileNotFoundError):
                self._copy(copy)
        self.seal()

    def link(self, name: str, target: Path) -> None:
        (self.home / name).unlink(missing_ok=True)
        (self.home / name).symlink_to(target)

    def was_only_touched(self, place: Path) -> bool:
        return str(place) in self._origins and filecmp.cmp(place, self._origins[str(place)], shallow=False)

    def seal(self) -> None:
        """Make the present state the one that `restore` returns to."""
        self._sealed = dict(_stamps(str(self.root)))

    def restore(self) -> None:
        """Remove what a run made, and copy again the user's files that it changed."""
        found = dict(_stamps(str(self.root)))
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

    def evict(self) -> None:
        """Have its files read from the disk again, as far as the file system keeps them on one."""
        for path in (path for path, stamp in self._sealed.items() if stamp):
            with suppress(OSError), open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                os.fdatasync(file)
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def written(self) -> dict[str, Path]:
        """The plain files that were made or changed since the last seal, by their path from `home`."""
        changed = (Path(path) for path, stamp in _stamps(str(self.root)) if stamp != self._sealed.get(path))
        return {os.path.relpath(path, self.home): path for path in changed if path.is_file() and not path.is_symlink()}

    def as_selection(self) -> Selection:
        """For making copies of this copy, as it is now."""
        start = len(str(self.root))
        found = {Path(path[start:]): stamp for path, stamp in _stamps(str(self.root))}
        folders = tuple(path for path, stamp in found.items() if stamp is None)
        files = tuple(path for path, stamp in found.items() if stamp is not None)
        return replace(self.selection, folders=folders, files=files, links={}, root=self.root)

    def frozen(self, root: Path) -> Selection:
        """As `as_selection`, but held under `root` by hard links, so that files here may be replaced."""
        selection = replace(self.as_selection(), root=root, built_at=self.root)
        for folder in selection.folders:
            os.makedirs(f"{root}{folder}")
        for file in selection.files:
            _share(f"{self.root}{file}", f"{root}{file}")
        return selection

    def _copy(self, path: str) -> None:
        origin, earlier = self._origins[path], self.selection.built_at or self.selection.root
        if earlier and origin.is_symlink():
            os.symlink(os.readlink(origin).replace(str(earlier), str(self.root)), path)
        elif self.selection.built_at and (_is_code(origin) or origin.suffix == ".o"):
            _share(str(origin), path)
        elif not earlier or origin.is_file():
            shutil.copyfile(origin, path)
            if earlier:
                _patch(path, os.fsencode(earlier), os.fsencode(self.root))
            elif (moved := self.relocated_file(origin)) is not None:
                Path(path).write_bytes(moved)
            shutil.copystat(origin, path)


def _mentions(selection: Selection) -> re.Pattern[str]:
    """Matches a tree where a path starts, however a shell, Make or Ninja would escape it or spell the home folder."""

    def escaped(path: object) -> str:
        return re.sub(r"[^\w/]", lambda match: rf"[\\$]?{re.escape(match[0])}", str(path))

    home = Path.home()
    spellings = list(map(escaped, selection.trees))
    below = (tree.relative_to(home) for tree in selection.trees if home in tree.parents)
    spellings += (rf"(?:~|\$HOME|\$[({{]HOME[)}}])/{escaped(path)}" for path in below)
    ours = re.escape(str(selection.scratch))
    return re.compile(rf"(?<![\w./+-])(?P<option>(?:-[A-Za-z]+)?)(?!{ours})(?P<path>{'|'.join(spellings)})(?![\w.+-])")


def _plain_end(tree: Path) -> str:
    """A part of the path that every spelling of it has."""
    return re.split(r"\W", tree.name)[-1]


def _is_code(path: Path) -> bool:
    return is_source(path) or is_header(path)


def _share(origin: str, path: str) -> None:
    try:
        os.link(origin, path, follow_symlinks=False)
    except OSError:
        shutil.copy2(origin, path, follow_symlinks=False)


def _patch(path: str, old: bytes, new: bytes) -> None:
    """The two are equally long, so this is safe in a program too, where it moves the search for its libraries."""
    if os.path.getsize(path):
        with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as data:
            at = data.find(old)
            while at >= 0:
                data[at : at + len(old)] = new
                at = data.find(old, at + len(old))


def _stamps(folder: str) -> Iterator[tuple[str, tuple[int, ...] | None]]:
    """Every path, parents first, with what shows a change to it. Folders have None."""
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            yield entry.path, None
            yield from _stamps(entry.path)
        else:
            status = entry.stat(follow_symlinks=False)
            yield entry.path, (status.st_size, status.st_mtime_ns, status.st_ino, status.st_mode)
