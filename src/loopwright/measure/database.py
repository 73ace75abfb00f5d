"""Reading compile_commands.json, in which a build system tells how it compiles each file."""

import json
import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from loopwright.deploy import Language, language_of
from loopwright.deploy.invocation import Invocation, Role
from loopwright.deploy.languages import is_source
from loopwright.ir.errors import LoopwrightError
from loopwright.measure.toolchain import Toolchain
from loopwright.measure.units import Unit, Units, from_home

NAME = "compile_commands.json"


@dataclass(frozen=True, slots=True)
class Entry:
    """`words` follow the compiler. A launcher before it, such as ccache, is dropped."""

    folder: Path
    source: Path
    compiler: str
    words: tuple[str, ...]


def find_database(home: Path) -> Path | None:
    places = [home / NAME, home / "build" / NAME, *sorted(home.glob(f"*/{NAME}"))]
    return next(filter(os.path.isfile, places), None)


def entries(database: Path) -> list[Entry]:
    try:
        return [_entry(each, database.parent) for each in json.loads(os.fsdecode(database.read_bytes()))]
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        reason = f"an entry lacks {error}" if isinstance(error, KeyError) else error
        raise LoopwrightError(
            f"{os.path.relpath(database)} is no valid list of commands: {reason}",
            way_out="make it again, or give --cc and --cflags",
        ) from error


def listed_toolchain(files: Sequence[str], given: Toolchain) -> Toolchain:
    """The compilers of `files` by the project's database. Those that it does not have get `given`."""
    if not (files and (database := find_database(Path.cwd()))):
        return given
    return toolchain_by(entries(database), os.path.relpath(database), files, given)


def toolchain_by(compiled: Sequence[Entry], origin: str, files: Sequence[str], given: Toolchain) -> Toolchain:
    every, threads = list(_units(compiled, origin)), given.target.threads
    known = Units(every, threads)
    wanted = [unit for path in files for unit in known.of(path) or known.including(path)[:1]]
    if not wanted:
        return given
    return replace(Units(wanted, threads).toolchain(given, files), look_up=partial(known.look_up, given))


def listed_files(files: Sequence[str]) -> list[str]:
    """All the sources in the project's database, if it has one of `files`."""
    database = find_database(Path.cwd()) if files else None
    sources = (
        {os.path.realpath(each.source): os.path.relpath(each.source) for each in entries(database)} if database else {}
    )
    return list(sources.values()) if any(os.path.realpath(path) in sources for path in files) else []


def _units(compiled: Sequence[Entry], origin: str) -> Iterator[Unit]:
    for entry in compiled:
        own = Invocation.of(entry.words, entry.folder).words(Role.FLAG)
        moved = from_home(own, entry.folder, language_of(entry.source) is Language.FORTRAN, [Path.cwd()])
        yield Unit(os.path.relpath(entry.source), (entry.compiler,), moved, origin=origin)


def _entry(entry: dict[str, str], beside: Path) -> Entry:
    words = list(entry["arguments"]) if "arguments" in entry else shlex.split(entry["command"] + "")
    folder = Path(os.path.realpath(beside / entry["directory"]))
    count = 1 + len(list(takewhile(lambda word: not (word.startswith(("-", "@")) or is_source(word)), words[1:])))
    compiler = words[count - 1]
    compiler = os.path.normpath(folder / compiler) if os.sep in compiler else compiler
    return Entry(folder, Path(os.path.normpath(folder / entry["file"])), compiler, tuple(map(os.fspath, words[count:])))
