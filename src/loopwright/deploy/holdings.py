"""Looking up what a store holds for one source file."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Sequence

from loopwright.deploy.layout import USUAL_STORE, relative_to_project, stores_for
from loopwright.deploy.variant import Variant, path_for, variants_of


@dataclass(frozen=True)
class Holding:
    """Paths in the `variants` are from the folder that holds `store`. They were read from the `files`."""

    store: Path
    variants: Sequence[Variant] = ()
    notes: Sequence[str] = ()
    files: Sequence[Path] = ()


LookUp = Callable[[Path], Holding]


def held_in(store: Path, source: Path) -> Holding:
    variants, notes = variants_of(store, relative_to_project(store, source))
    return Holding(store, variants, notes, [path_for(store, variant.key) for variant in variants])


def held_above(source: Path) -> Holding:
    """In the first store that knows the file."""
    found = (held_in(store, source) for store in stores_for(source) if store.is_dir())
    return next((holding for holding in found if holding.variants or holding.notes), Holding(USUAL_STORE))
