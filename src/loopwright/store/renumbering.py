"""Keeping each variant with its region when regions of one name come, go or change places."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from loopwright.deploy import Key, Variant
from loopwright.deploy.variant import path_for, variants_of
from loopwright.store.files import locked
from loopwright.store.variants import DIRECT, discard, save, save_direct


def renumber(store: Path, key: Key, ordinals: Callable[[Variant], Sequence[int]]) -> None:
    """Move the variants whose keys differ from `key` at most in the ordinal.

    `ordinals` gives those of the regions that a variant fits now. Only a stale, generated variant is displaced.
    """
    with locked(store):
        variants = [each for each in variants_of(store, key.file)[0] if replace(each.key, ordinal=key.ordinal) == key]
        fitting = {each.key.id: ordinals(each) for each in variants}
        goals = {
            each.key.id: replace(each.key, ordinal=found[0])
            for each in variants
            if (found := fitting[each.key.id]) and each.key.ordinal not in found
        }
        guarded = {each.key.id for each in variants if fitting[each.key.id] or each.by_hand}
        while blocked := _blocked(goals, guarded):
            del goals[blocked]
        moves = [(each, _direct(store, each.key)) for each in variants if each.key.id in goals]
        # The last goes first, so that after an insertion each is saved before its place is taken.
        for variant, direct in sorted(moves, key=lambda move: -move[0].key.ordinal):
            save(store, replace(variant, key=goals[variant.key.id]))
            if direct:
                save_direct(store, goals[variant.key.id], direct)
        for variant, _ in moves:
            if variant.key not in goals.values():
                discard(store, path_for(store, variant.key))


def _blocked(goals: dict[str, Key], guarded: set[str]) -> str | None:
    """A variant whose new place is taken, by one that stays or by another that moves there."""
    taken = guarded - goals.keys()
    for mover, goal in goals.items():
        if goal.id in taken:
            return mover
        taken.add(goal.id)
    return None


def _direct(store: Path, key: Key) -> str | None:
    path = path_for(store, key).with_suffix(DIRECT)
    return path.read_text(errors="surrogateescape") if path.exists() else None
