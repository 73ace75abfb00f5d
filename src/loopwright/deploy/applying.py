"""Putting into a file the best usable variant of each of its regions."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping, Sequence

from loopwright.deploy.choosing import Wanted
from loopwright.deploy.errors import DeployError
from loopwright.deploy.holdings import Holding, held_in
from loopwright.deploy.languages import language_of
from loopwright.deploy.layout import project_root
from loopwright.deploy.placing import Placer
from loopwright.deploy.splicing import Edit, splice
from loopwright.deploy.variant import Variant


@dataclass(frozen=True)
class Applied:
    """`text` is decoded as Latin-1, and is the file as it was if `used` is empty. `notes` are for standard error."""

    text: str
    used: tuple[Variant, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Placed:
    variant: Variant
    edit: Edit


def apply(
    path: str | Path,
    store: str | Path,
    region: str | None = None,
    tags: Mapping[str, str] | None = None,
    *,
    compiler: str | None = None,
    threads: int | None = None,
    processes: int | None = None,
    platform: str | None = None,
) -> Applied:
    """Return the file at `path` with the best usable variant of each region, or of the regions named `region`.

    `compiler` is a family and a version, such as "gcc 12.2.0".
    """
    wanted = Wanted(region, dict(tags or {}), compiler, threads, processes, platform)
    return applied(Path(path), held_in(Path(store), Path(path)), wanted)


def applied(path: Path, holding: Holding, wanted: Wanted) -> Applied:
    placer, variants, notes = Placer(path, holding.store), holding.variants, list(holding.notes)
    if not any(wanted.region in (None, variant.key.region) for variant in variants):
        of_region = "" if wanted.region is None else f" of region {wanted.region}"
        notes.append(f"{path}: no variant{of_region} in {holding.store}")
    chosen, remarks = choose(placer, variants, wanted)
    used = tuple(placed.variant for placed in chosen)
    if not used:
        return Applied(placer.text, used, (*notes, *remarks))
    helpers, macros = [helper for each in used for helper in each.helpers], placer.source(used[0]).unit.macros
    text = splice(placer.text, [placed.edit for placed in chosen], helpers, macros, language_of(path))
    return Applied(text, used, (*notes, *remarks))


def choose(placer: Placer, variants: Sequence[Variant], wanted: Wanted) -> tuple[list[Placed], list[str]]:
    """The variants to use, in the order of the file, and notes on those and on the regions that get none."""
    by_region: dict[tuple[str, int], list[Variant]] = defaultdict(list)
    for variant in wanted.ranked([each for each in variants if wanted.region in (None, each.key.region)]):
        by_region[variant.key.region, variant.key.ordinal].append(variant)
    chosen: list[Placed] = []
    notes = []
    for candidates in by_region.values():
        placed, remarks = _first_usable(candidates, placer, wanted, chosen)
        chosen += [placed] if placed else []
        notes += [f"{placer.path}: region {candidates[0].key.label}: {remark}" for remark in remarks]
    return sorted(chosen, key=lambda placed: placed.edit.start), notes


def headers(path: Path, holding: Holding) -> set[str]:
    """Return the files that `path` includes, as found beside it or in the include folders of its variants.

    The files of inlined functions count too.
    """
    placer, variants = Placer(path, holding.store), holding.variants
    callees = {str(project_root(placer.store) / callee.file) for each in variants for callee in each.callees}
    return callees.union(*(source.unit.headers for source in {placer.source(), *map(placer.source, variants)}))


def _first_usable(
    candidates: Sequence[Variant], placer: Placer, wanted: Wanted, chosen: Sequence[Placed]
) -> tuple[Placed | None, list[str]]:
    """Turning a variant off gives the original, not the next best: the point is to find what changes a result."""
    reasons = []
    for variant in candidates:
        try:
            if objection := wanted.objection(variant, candidates):
                raise DeployError(objection)
            edit = placer.place(variant)
            _check_free(edit, chosen)
        except DeployError as reason:
            reasons.append(str(reason))
            if wanted.turns_off(variant.key):
                break
        else:
            return Placed(variant, edit), list(wanted.remarks(variant))
    return None, [f"{reason}; the original stays" for reason in dict.fromkeys(reasons)]


def _check_free(edit: Edit, chosen: Sequence[Placed]) -> None:
    for other in chosen:
        if edit.start < other.edit.end and other.edit.start < edit.end:
            raise DeployError(f"its variant overlaps that of region {other.variant.key.region}")
