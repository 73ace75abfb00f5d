"""Looking up what a store holds for one source file. Where that is nothing, little is loaded."""

from __future__ import annotations

import os
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Callable, NamedTuple, Sequence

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


def held_above(source: Path) -> Holding:
    """In the first store that knows the file."""
    return look_up_in(None)(source)


def look_up_in(named: Path | None) -> LookUp:
    """In the `named` store, or else in the first that knows a file. Each store is listed only once."""

    @lru_cache(None)
    def stores(folder: str) -> list[tuple[Path, str]]:
        found = [named] if named else [store for store in stores_for(Path(folder, "_")) if _is_trusted(store, folder)]
        return [(store, listing(store)) for store in found]

    @lru_cache(None)
    def listing(store: Path) -> str:
        return "/".join(os.listdir(store / "variants")) if os.path.isdir(store / "variants") else ""

    def look_up(source: Path) -> Holding:
        folder, name = os.path.split(source)
        found = (held_in(store, source) for store, names in stores(folder) if f"{readable(name)}-" in names)
        return next((holding for holding in found if holding.variants or holding.notes), Holding(named or USUAL_STORE))

    return look_up


def _is_trusted(store: Path, folder: str) -> bool:
    """Variants are code, and anyone can make /tmp/.loopwright."""
    try:
        owners = (0, os.geteuid(), os.stat(folder or ".").st_uid)
        return os.lstat(store).st_uid in owners and os.access(store, os.R_OK | os.X_OK)
    except OSError:
        return False
