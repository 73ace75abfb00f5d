"""Taking in the variants of another store."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from loopwright.deploy import Variant
from loopwright.deploy.layout import project_root, relative_to_project
from loopwright.store.files import locked, write_into
from loopwright.store.inventory import Item, Judge, Standing, items_in
from loopwright.store.moving import moved
from loopwright.store.variants import DIRECT, place_of, rivals_for_pin, save


class Action(StrEnum):
    ADDED = "added"
    REPLACED = "replaced"
    SAME = "already here"
    KEPT = "kept ours"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Merged:
    """What became of an `item` of the other store, which has its key as this store would have it."""

    item: Item
    action: Action
    reason: str = ""


def take_in(store: Path, other: Path, theirs: bool) -> list[Merged]:
    """Figures from different runs decide nothing. With `theirs`, the other store wins each clash."""
    judge = Judge(store)
    with locked(store):
        ours = {item.path: item for item in items_in(store)}
        return list(_merged(store, other, ours, judge, theirs))


def _merged(store: Path, other: Path, ours: dict[Path, Item], judge: Judge, theirs: bool) -> Iterator[Merged]:
    for item in items_in(other):
        if not item.variant:
            yield Merged(item, Action.SKIPPED, item.cause)
            continue
        variant = moved(item.variant, other, store) if _shares_source(item.variant, other, store) else item.variant
        new = Item(path := place_of(store, variant.key), variant, *judge.standing(variant))
        action, reason = _decision(judge(ours[path]), new, theirs) if path in ours else (Action.ADDED, "")
        if action in (Action.ADDED, Action.REPLACED):
            others = [each.variant for each in ours.values() if each.variant]
            if variant.pinned and any(each.pinned for each in rivals_for_pin(variant, others)):
                variant, reason = replace(variant, pinned=False), _both(reason, "unpinned, since ours has a pin")
            ours[path] = Item(save(store, variant), variant)
            if (direct := item.path.with_suffix(DIRECT)).is_file():
                write_into(store, path.with_suffix(DIRECT), os.fsdecode(direct.read_bytes()))
            reason = _both(reason, new.cause and f"it is {new.standing} here: {new.cause}")
        yield Merged(new, action, reason)


def _shares_source(variant: Variant, other: Path, store: Path) -> bool:
    """Whether the other store was made for this very checkout, and not for another copy of the project."""
    file = variant.key.file
    source = project_root(other) / file
    is_mirrored = not file.startswith("../") and (project_root(store) / file).exists()
    return source.exists() and not is_mirrored and not relative_to_project(store, source).startswith("../")


def _decision(old: Item, new: Item, theirs: bool) -> tuple[Action, str]:
    assert new.variant
    if old.standing is Standing.NEWER:
        return Action.KEPT, old.cause
    if old.variant and _substance(old.variant) == _substance(new.variant):
        return Action.SAME, ""
    if theirs:
        return Action.REPLACED, "as --theirs asks"
    if not old.variant:
        return Action.KEPT, f"{old.cause}; --theirs replaces it"
    if not new.standing.is_sound:
        return Action.KEPT, f"theirs is {new.standing} here: {new.cause}"
    if old.variant.pinned or old.variant.by_hand:
        return Action.KEPT, f"ours is {'pinned' if old.variant.pinned else 'written by hand'}; --theirs replaces it"
    if not old.standing.is_sound:
        return Action.REPLACED, f"ours was {old.standing}: {old.cause}"
    return Action.KEPT, "both are sound, and times from different runs cannot be compared; --theirs takes the other"


def _substance(variant: Variant) -> tuple[object, ...]:
    return variant.code, variant.helpers, variant.build, variant.fingerprint, variant.generator


def _both(first: str, second: str) -> str:
    return "; ".join(filter(None, (first, second)))
