"""What the first build shows: which of the user's files it compiled and how, and what it made."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from loopwright.deploy import Language, language_of
from loopwright.deploy.invocation import FORCED_INCLUDES, INCLUDE_FOLDERS, MODULE_FOLDERS, Role
from loopwright.deploy.languages import is_header, is_source
from loopwright.measure import flags
from loopwright.measure.folder import Folder
from loopwright.measure.units import Unit, Units, from_home
from loopwright.measure.watch.calls import Call
from loopwright.measure.watch.leftovers import is_compiled

_INCLUDED = (".mod", ".inc", ".fh", ".def", ".tpp")


@dataclass(frozen=True, slots=True)
class Survey:
    """`calls` has the compilations of each of the user's files, by its real path.

    `generated` files and the folders of `modules` have the paths that they would have in the user's tree. `products`,
    the programs and libraries, lie in the copy, as do the sources and programs that were `failures` already.
    """

    units: Units
    calls: Mapping[str, Sequence[Call]]
    digests: frozenset[bytes]
    generated: frozenset[Path]
    products: tuple[Path, ...]
    modules: tuple[Path, ...]
    failures: frozenset[Path]


def survey(calls: Sequence[Call], folder: Folder, lasting: Folder, threads: int) -> Survey:
    """The build has just run in `folder`. Flags point into `lasting`, a copy of that which will not change."""
    made = list(folder.written().values())
    generated = frozenset(folder.original(path) for path in made if not folder.was_only_touched(path))
    by_file = _by_file(calls, folder, generated)
    found = {above for path in made if _is_included(path) for above in path.parents}
    units = [_unit(path, call, folder, lasting, found) for path, own in by_file.items() for call in own]
    objects = {Path(os.path.realpath(call.output)) for call in calls if call.source}
    return Survey(
        Units(units, threads),
        by_file,
        frozenset(call.digest for call in calls),
        generated,
        tuple(path for path in made if path not in objects and "CMakeFiles" not in path.parts and is_compiled(path)),
        tuple(sorted({folder.original(path.parent) for path in made if path.suffix == ".mod"})),
        frozenset(call.source or call.output for call in calls if call.status),
    )


def stem(path: Path | str) -> str:
    return os.path.basename(path).partition(".")[0]


def _by_file(calls: Sequence[Call], folder: Folder, generated: frozenset[Path]) -> dict[str, list[Call]]:
    """A generated source stands for the one file of the user's that has its stem, and is not itself compiled."""
    sources = {folder.original(call.source): None for call in calls if call.source and not call.status}
    users = set(folder.selection.files) - generated
    spare: dict[str, list[Path]] = {}
    for path in filter(is_source, users - sources.keys()):
        spare.setdefault(stem(path), []).append(path)
    found: dict[str, list[Call]] = {}
    for call in calls:
        if call.source and not call.status and call.source.is_relative_to(folder.root):
            path = folder.original(call.source)
            origins = [path] if path in users else spare.get(stem(path), [])
            if len(origins) == 1 and is_source(origins[0]) and "CMakeFiles" not in path.parts:
                found.setdefault(str(origins[0]), []).append(call)
    return found


def _unit(path: str, call: Call, folder: Folder, lasting: Folder, found: set[Path]) -> Unit:
    fortran, own = language_of(path) is Language.FORTRAN, call.invocation.words(Role.FLAG)

    def is_made(name: str) -> bool:
        return (call.folder / name).is_file() and not folder.original(call.folder / name).is_file()

    def users(word: str) -> str:
        return word.replace(str(folder.root), "")

    def later(name: str | Path) -> str:
        return str(lasting.place(folder.original(call.folder / name)))

    def generated() -> Iterator[str]:
        places = [("-I", "."), ("-I", os.path.dirname(call.source or ""))] if fortran else []
        places += [] if fortran else [("-iquote", str(folder.place(Path(path).parent)))]
        options = INCLUDE_FOLDERS + MODULE_FOLDERS
        places += [("-I" if fortran else option, each) for option in options for each in flags.values(own, [option])]
        for option, place in dict.fromkeys((option, os.path.normpath(call.folder / each)) for option, each in places):
            if Path(place) in found and Path(place).is_relative_to(folder.root):
                yield from [f"-I{later(place)}"] if option == "-I" else [option, later(place)]
        for option in FORCED_INCLUDES:
            for name in filter(is_made, flags.values(own, [option])):
                yield from (option, later(name))

    kept = flags.rewritten(own, FORCED_INCLUDES, lambda option, name: () if is_made(name) else (option, name))
    moved = from_home(list(map(users, kept)), folder.original(call.folder), fortran, folder.selection.trees)
    return Unit(os.path.relpath(path), (os.path.normpath(users(call.compiler)),), moved, tuple(generated()))


def _is_included(path: Path) -> bool:
    return is_header(path) or is_source(path) or path.suffix in _INCLUDED
