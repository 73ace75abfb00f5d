"""The `store` commands that build and run nothing: list, show, check, remove, merge and pin."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from loopwright.deploy.layout import USUAL_STORE
from loopwright.ir.errors import LoopwrightError
from loopwright.store import History, save
from loopwright.store.files import locked
from loopwright.store.inventory import Item, Judge, Standing, items_in, meanings
from loopwright.store.merging import Merged, take_in
from loopwright.store.variants import discard, rivals_for_pin
from loopwright.tuning import values
from loopwright.tuning.errors import UsageError
from loopwright.tuning.logbook import history_at

StoreLike = str | os.PathLike[str] | None
Names = str | Sequence[str]
_MOST_SHOWN = 8


@dataclass(frozen=True, slots=True)
class Removal:
    """The `spared` are stale, but were written by hand and not named."""

    removed: Sequence[Item]
    spared: Sequence[Item]


@dataclass(frozen=True, slots=True)
class Merger:
    other: Path
    variants: Sequence[Merged]
    trials: int


def find_store(store: StoreLike, must_exist: bool = True) -> Path:
    """If none is named, the nearest one in the working folder or above."""
    above = (Path(os.path.relpath(folder / USUAL_STORE)) for folder in Path.cwd().parents)
    owners = (0, os.geteuid(), os.stat(".").st_uid)  # Recorded commands are code, and anyone can write to /tmp.
    nearest = (each for each in above if each.is_dir() and each.lstat().st_uid in owners)
    found = Path(store) if store is not None else USUAL_STORE if USUAL_STORE.exists() else next(nearest, USUAL_STORE)
    if not found.is_dir() and (must_exist or found.exists()):
        raise LoopwrightError(f"there is no store at {found}", way_out="name one with --store")
    return found


def listing(names: Names = (), *, store: StoreLike = None, quick: bool = False) -> list[Item]:
    """The variants, baselines and bad files with these names, or all, each judged against its source.

    A name is an id or its start, a source file, a region, or FILE:REGION. With `quick`, a variant whose file and
    headers have not changed by a byte is not looked at further.
    """
    folder = find_store(store)
    items = items_in(folder)
    if names:
        named = {
            item.path for name in values.texts(names) for group in _meanings(name, items, folder) for item in group
        }
        items = [item for item in items if item.path in named]
    return list(map(Judge(folder, quick), items))


def remove(names: Names = (), *, stale: bool = False, every: bool = False, store: StoreLike = None) -> Removal:
    """Remove what each name stands for: one variant, or with `every` all those of a file or region.

    With `stale`, only what is stale, retired or orphaned goes, and no name is needed.
    """
    if not (names or stale):
        raise UsageError("name what to remove, or give --stale")
    folder = find_store(store)
    with locked(folder):
        items = items_in(folder)
        groups = [
            _one_meaning(name, items, folder, None if every or stale else "--all") for name in values.texts(names)
        ]
        doomed = list({item.path: item for group in groups or [items] for item in group}.values())
        spared = []
        if stale:
            outdated = (Standing.STALE, Standing.RETIRED, Standing.ORPHANED)
            doomed = [item for item in map(Judge(folder), doomed) if item.standing in outdated]
            alone = {group[0].path for group in groups if len(group) == 1}
            spared = [item for item in doomed if item.variant and item.variant.by_hand and item.path not in alone]
            doomed = [item for item in doomed if item not in spared]
        for item in doomed:
            discard(folder, item.path)
    return Removal(doomed, spared)


def merge(
    others: Sequence[str | os.PathLike[str]],
    *,
    theirs: bool = False,
    store: StoreLike = None,
    history: str | None = None,
) -> list[Merger]:
    """Take in the variants and trials of other stores, which stay as they are. `theirs` lets them win every clash."""
    folder, sources = find_store(store, must_exist=False), [_other_store(Path(other)) for other in others]
    if any(folder.exists() and source.samefile(folder) for source in sources):
        raise UsageError(f"{folder} cannot be merged into itself")
    own, histories = History(history_at(folder, history)), [History(source, create=False) for source in sources]
    return [
        Merger(source, take_in(folder, source, theirs), own.merge(trials))
        for source, trials in zip(sources, histories, strict=True)
    ]


def pin(name: str, *, pinned: bool = True, store: StoreLike = None) -> list[Item]:
    """Put a variant before the others of its region and platform, or free it again. Returns all that changed."""
    folder = find_store(store)
    with locked(folder):
        items = [item for item in items_in(folder) if item.variant and not item.is_baseline]
        named = _one_meaning(name, items, folder, "" if pinned else None)
        variants = [item.variant for item in named if item.variant]
        if pinned and not (item := Judge(folder)(named[0])).standing.is_sound:
            raise LoopwrightError(f"{item.title} is {item.standing}, so no build would use it: {item.cause}")
        rivals = rivals_for_pin(variants[0], [item.variant for item in items if item.variant]) if pinned else []
        changed = [replace(each, pinned=False) for each in rivals if each.pinned]
        changed += [replace(each, pinned=pinned) for each in variants if each.pinned != pinned]
        return [Item(save(folder, each), each) for each in changed]


def _other_store(path: Path) -> Path:
    for folder in (path / USUAL_STORE, path):
        if any((folder / name).exists() for name in ("variants", "baselines", "history.db")):
            return folder
    raise LoopwrightError(f"there is no store at {path}")


def _meanings(name: str, items: Sequence[Item], store: Path) -> list[list[Item]]:
    if not (groups := meanings(name, items, store)):
        raise UsageError(f"nothing in {store} is called {name!r}", way_out="`loopwright store list` gives the ids")
    return groups


def _one_meaning(name: str, items: Sequence[Item], store: Path, flag_for_all: str | None) -> list[Item]:
    """Unless `flag_for_all` is None, the name must stand for a single variant."""
    groups = _meanings(name, items, store)
    if len(groups) == 1 and (len(groups[0]) == 1 or flag_for_all is None):
        return groups[0]
    titles = list(dict.fromkeys(item.title for group in groups for item in group))
    more = f" and {len(titles) - _MOST_SHOWN} more" if len(titles) > _MOST_SHOWN else ""
    way_out = f"give an id, or {flag_for_all} for all of them" if flag_for_all and len(groups) == 1 else "give an id"
    raise UsageError(f"{name!r} may mean {', '.join(titles[:_MOST_SHOWN])}{more}", way_out=way_out)
