"""Which folders a build needs a copy of: the working folder, and those that its commands and Makefiles lead to."""

import os
import re
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from loopwright.deploy.languages import is_header, is_source
from loopwright.ir.errors import LoopwrightError
from loopwright.measure.folder import Selection, lies_in
from loopwright.measure.inputs import MOST_BYTES

MOST_ENTRIES = 100_000
MAKEFILE = re.compile(r"(GNU)?[Mm]ake(file.*|\..*)|.*\.(mk|make|sh)|CMakeLists\.txt|build\.ninja")

_SMALL_BYTES = 1 << 20
_SKIPPED = {".git", ".hg", ".svn", ".loopwright"}
_LIBRARY = re.compile(r".*\.(o|a|so[.\d]*)")
_STEP = re.compile(
    r"""(?P<verb>\bcd\s+|\s-[CSBo]\s+|--build\s+)["']?(?P<folder>[^\s;&|"')]+)"""
    r"|(?:(?<![\w./-])(?:-[IL])?|(?<=[)}]/))(?P<upward>\.\.(?:/[\w.+@-]+)*)(?![\w.])"
)
_UPWARD_INCLUDE = re.compile(r"""include\s*["'](\.\./[^"'\n]+)""", re.IGNORECASE)
_CMAKE_FOLDER = re.compile(r"^(?:CMAKE_HOME_DIRECTORY|CMAKE_CACHEFILE_DIR):INTERNAL=(.+)$", re.MULTILINE)


@dataclass(slots=True)
class _Listing:
    folders: list[Path] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    links: dict[Path, Path] = field(default_factory=dict)


def project(
    home: Path, commands: Sequence[str], sources: Sequence[str], inputs: Iterable[str], scratch: Path
) -> Selection:
    """`inputs` are any words that might name files for the run, which are then taken whatever their size."""
    named = {Path(os.path.normpath(home / word)) for word in inputs if word and not _is_foreign(home, word)}
    leads = deque([home, *(Path(each) for each in [os.environ.get("PWD", "")] if _same(each, home))])
    leads += (Path(os.path.abspath(path)) for path in sources)
    leads += (lead for command in commands for lead in _leads(command, home, given=True))
    listings: dict[Path, _Listing] = {}
    aliases: dict[Path, Path] = {}
    while leads:
        lead = leads.popleft()
        if _within(lead, [*listings, *aliases]) or lead.is_char_device():
            continue
        real = Path(os.path.realpath(lead))
        if real != lead:
            aliases[lead] = real
            leads.appendleft(real)
        elif lead.is_file() and not (lead.parent in home.parents or _is_shared(lead.parent)):
            leads.appendleft(lead.parent)
        elif lead == home or not _is_shared(lead):
            if listing := _listing(lead, scratch):
                listings = {tree: each for tree, each in listings.items() if not tree.is_relative_to(lead)}
                listings[lead] = listing
                leads += dict.fromkeys(each for path in listing.files for each in _leads_in(path))
            elif lead == home:
                raise LoopwrightError(
                    f"{home} has more than {MOST_ENTRIES} files, too many to copy for a build",
                    way_out="start from the folder of the project itself",
                )
    for path in named:
        if os.path.exists(path) and path not in home.parents and not _within(path, [*listings, *aliases]):
            listings[path] = _listing(path, scratch) or _Listing()
    return _selection(home, listings, aliases, named, scratch)


def _selection(
    home: Path, listings: dict[Path, _Listing], aliases: dict[Path, Path], named: set[Path], scratch: Path
) -> Selection:
    aliases = {
        alias: real
        for alias, real in aliases.items()
        if _within(real, listings) and not _within(alias.parent, [*listings, *aliases])
    }
    files, room, left_out = [], MOST_BYTES, None
    for path in dict.fromkeys(path for each in listings.values() for path in each.files):
        size = path.stat().st_size
        if size > _SMALL_BYTES and not (path in named or is_source(path) or _LIBRARY.fullmatch(path.name)):
            if size > room:
                left_out = left_out or path
                continue
            room -= size
        files.append(path)
    links = {path: target for each in listings.values() for path, target in each.links.items()} | aliases
    above = (path.parent for path in (*listings, *aliases, *named) if os.path.isdir(path.parent))
    folders = [path for each in listings.values() for path in each.folders]
    folders += (path for path in above if not _within(path, links))
    return Selection(home, scratch, tuple(folders), tuple(files), left_out, (*listings, *aliases), links)


def _listing(tree: Path, scratch: Path) -> _Listing | None:
    """None if it is too long. A link that leads out is followed, so that writing through it cannot reach its target."""
    found = _Listing()
    pending = deque([(tree, frozenset({scratch}))])
    while pending:
        if len(pending) + len(found.files) + len(found.folders) > MOST_ENTRIES:
            return None
        path, enclosing = pending.popleft()
        if path.is_symlink() and (real := Path(os.path.realpath(path))).is_relative_to(tree):
            found.links[path] = real
        elif os.path.isfile(path) and os.access(path, os.R_OK):
            found.files.append(path)
        elif os.path.isdir(path) and os.access(path, os.R_OK | os.X_OK) and (real := path.resolve()) not in enclosing:
            names = sorted(set(os.listdir(path)) - _SKIPPED)
            if path != tree and {"pyvenv.cfg", "conda-meta"} & set(names):
                found.links[path] = path
            else:
                found.folders.append(path)
                pending += ((path / name, enclosing | {real}) for name in names)
    return found


def _leads_in(path: Path) -> Iterator[Path]:
    if path.name == "CMakeCache.txt":
        folders = [Path(each) for each in _CMAKE_FOLDER.findall(_text(path))]
        # The cache of a folder that was moved or copied names places that are no longer the project's.
        yield from folders if any(_same(each, path.parent) for each in folders) else ()
    elif MAKEFILE.fullmatch(path.name) and "CMakeFiles" not in path.parts:
        lines = [line for line in _text(path).replace("\\\n", " ").splitlines() if not line.startswith("#")]
        # A script stays in the folder that it changes to, and a Makefile starts each line anew.
        for command in ["\n".join(lines)] if path.suffix == ".sh" else lines:
            yield from filter(os.path.exists, _leads(command, path.parent, given=False)) if ".." in command else ()
    elif is_source(path) or is_header(path):
        included = (Path(os.path.normpath(path.parent / name)) for name in _UPWARD_INCLUDE.findall(_text(path)))
        yield from filter(os.path.exists, included)


def _leads(command: str, here: Path, *, given: bool) -> Iterator[Path]:
    """Where a command works or writes, and the paths that start with `..`. Not all of them need exist yet.

    A command that the user has not `given`, but that was found in a file, may never run.
    """
    for match in _STEP.finditer(command):
        word = os.path.expanduser(match["folder"] or match["upward"])
        path = Path(os.path.normpath(here / word))
        leaving = False
        if (match["verb"] or "").startswith("cd"):
            # A rule that steps out of the project, to pack it for example, does not build what lies around it.
            leaving, here = path in here.parents and not _has_makefile(path), path
        if given or not (os.path.isabs(word) or leaving):
            yield path


def _has_makefile(folder: Path) -> bool:
    return os.access(folder, os.R_OK) and any(map(MAKEFILE.fullmatch, os.listdir(folder)))


def _text(path: Path) -> str:
    return os.fsdecode(path.read_bytes()).replace("\0", "")


def _within(path: Path, trees: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, trees))


def _same(one: str | Path, other: Path) -> bool:
    return os.path.isabs(one) and os.path.realpath(one) == os.path.realpath(other)


def _is_foreign(home: Path, word: str) -> bool:
    return os.path.isabs(word) and not lies_in(home, word)


def _is_shared(path: Path) -> bool:
    """A folder that holds much besides projects."""
    return path in (Path.home(), Path(tempfile.gettempdir())) or (path.is_dir() and len(path.parts) <= 2)
