"""Looking up what a store holds for one source file. Where that is nothing, little is loaded."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Iterator, NamedTuple, Sequence

from loopwright.deploy.layout import USUAL_STORE, folder_for, readable, relative_to_project, stores_for

if TYPE_CHECKING:
    from loopwright.deploy.variant import Variant


class Holding(NamedTuple):
    """Paths in the `variants` are from the folder that holds `store`. They were read from the `files`."""

    store: Path
    variants: Sequence[Variant] = ()
    notes: Sequence[str] = ()
    files: Sequence[Path] = ()


LookUp = Callable[[Path], Holding]


def held_in(store: Path, source: Path) -> Holding:
    file = relative_to_project(store, source)
    if not os.path.isdir(folder_for(store, file)):
        return Holding(store)

    from loopwright.deploy.variant import path_for, variants_of

    variants, notes = variants_of(store, file)
    return Holding(store, variants, notes, [path_for(store, variant.key) for variant in variants])


def look_up_in(named: Path | None) -> LookUp:
    """In the `named` store, or else in the first that knows a file."""
    return Stores(named).held


class Stores:
    """The `named` store, or else those above each file. Each is listed only once, for any number of files."""

    def __init__(self, named: Path | None) -> None:
        self._named = named
        self._above: dict[str, list[Path]] = {}
        self._listings: dict[Path, str] = {}

    def held(self, source: Path) -> Holding:
        found = (held_in(store, source) for store, _ in self.shelves(str(source)))
        return next((each for each in found if each.variants or each.notes), Holding(self._named or USUAL_STORE))

    def shelves(self, source: str) -> Iterator[tuple[Path, Path]]:
        """Each store that has a folder for the file, with that folder."""
        folder, name = os.path.split(source)
        for store in self._stores(folder):
            if f"{readable(name)}-" in self._listing(store):
                shelf = folder_for(store, relative_to_project(store, source))
                yield from [(store, shelf)] if _is_open(shelf) else []

    def _stores(self, folder: str) -> list[Path]:
        if folder not in self._above:
            trusted = (store for store in stores_for(Path(folder, "_")) if _is_trusted(store, folder))
            self._above[folder] = [self._named] if self._named else list(trusted)
        return self._above[folder]

    def _listing(self, store: Path) -> str:
        if store not in self._listings:
            self._listings[store] = "/".join(os.listdir(store / "variants") if _is_open(store / "variants") else ())
        return self._listings[store]


def _is_open(folder: Path) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.R_OK | os.X_OK)


def _is_trusted(store: Path, folder: str) -> bool:
    """Variants are code, and anyone can make /tmp/.loopwright."""
    try:
        owners = (0, os.geteuid(), os.stat(folder or ".").st_uid)
        return os.lstat(store).st_uid in owners and _is_open(store)
    except OSError:
        return False
