"""What a store holds, as text and as JSON."""

import json
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from difflib import unified_diff
from typing import Any

from loopwright.deploy import Variant
from loopwright.deploy.facts import NAME
from loopwright.deploy.tags import spelt
from loopwright.deploy.variant import build_text, to_json, unproved_text
from loopwright.learn.tree import stored_outline
from loopwright.report.layout import as_text, columns, printable
from loopwright.store.inventory import Item
from loopwright.store.merging import Action
from loopwright.store.variants import DIRECT
from loopwright.tuning.keeping import Merger, Removal

_HEADINGS = ("id", "file", "region", "platform", "threads", "processes", "tags", "gain", "standing")


def item_document(item: Item) -> dict[str, Any]:
    document = {"id": item.id, "path": str(item.path), "standing": item.standing, "cause": item.cause or None}
    if not (variant := item.variant):
        return document
    key = variant.key
    platform = None if item.is_baseline else {"name": key.platform.name, **vars(key.platform)}
    place = {"file": key.file, "region": key.region, "ordinal": key.ordinal, "platform": platform, "tags": key.tags}
    marks = {"pinned": variant.pinned, "by_hand": variant.by_hand, "baseline": item.is_baseline}
    return {**document, **place, "speedup": _speedup(variant), **marks, "runners_up": len(variant.runners_up)}


def table(items: Sequence[Item]) -> str:
    rows = [_HEADINGS, *(tuple(map(printable, _row(item, item.variant))) for item in items if item.variant)]
    lines = columns(rows, "  ") if rows[1:] else []
    return as_text([*lines, *(f"{item.standing}: {item.cause}" for item in items if not item.variant)])


def problems_text(items: Sequence[Item]) -> str:
    bad = [item for item in items if not item.standing.is_sound]
    return as_text([*map(_problem, bad), f"{len(items)} checked, {len(bad) or 'none'} in need of attention"])


def full_document(item: Item) -> dict[str, Any]:
    if not (variant := item.variant):
        return item_document(item)
    return {**item_document(item), "variant": json.loads(to_json(variant)), "diff": as_text(_diff(variant))}


def full_text(item: Item) -> str:
    if not (variant := item.variant):
        return as_text([_problem(item)])
    rows = (f"  {label:<11} {printable(text)}" for label, text in _particulars(item, variant) if text)
    return as_text([printable(item.title), *rows, "", *_diff(variant)])


def removal_document(removal: Removal) -> dict[str, Any]:
    return {name: [_mention(item) for item in getattr(removal, name)] for name in ("removed", "spared")}


def removal_text(removal: Removal) -> str:
    spared = (f"kept {item.title}, which was written by hand; its id removes it" for item in removal.spared)
    return as_text([*(f"removed {item.title}" for item in removal.removed), *spared]) or "nothing to remove\n"


def merger_document(merger: Merger) -> dict[str, Any]:
    variants = [{**_mention(each.item), "action": each.action, "reason": each.reason} for each in merger.variants]
    return {"store": str(merger.other), "variants": variants, "trials": merger.trials}


def merger_text(merger: Merger) -> str:
    counts = Counter(each.action for each in merger.variants)
    totals = ", ".join(f"{count} {action}" for action, count in counts.items()) or "no variants"
    told = (each for each in merger.variants if each.action is not Action.SAME)
    lines = [f"  {each.action}: {each.item.title}" + (f": {each.reason}" if each.reason else "") for each in told]
    return as_text([f"{merger.other}: {totals}; new trials: {merger.trials}", *lines])


def pins_text(changed: Sequence[Item]) -> str:
    lines = (f"{'pinned' if item.variant and item.variant.pinned else 'unpinned'} {item.title}" for item in changed)
    return as_text(lines) or "nothing to change\n"


def pins_document(changed: Sequence[Item]) -> dict[str, Any]:
    return {"changed": [{**_mention(item), "pinned": item.variant.pinned} for item in changed if item.variant]}


def _mention(item: Item) -> dict[str, Any]:
    return {name: value for name, value in item_document(item).items() if name in ("id", "path", "file", "region")}


def _problem(item: Item) -> str:
    subject = "its baseline is " if item.is_baseline else ""
    what = f"{item.title}: {subject}" if item.variant else ""
    return printable(f"{what}{item.standing}: {item.cause}")


def _row(item: Item, variant: Variant) -> tuple[str, ...]:
    key, speedup = variant.key, _speedup(variant)
    platform = (key.platform.name, str(key.platform.threads), str(key.platform.processes))
    tags = ",".join(f"{name}={value}" for name, value in key.tags.items())
    middle = ("-",) * 3 if item.is_baseline else platform
    return item.id, key.file, key.label, *middle, tags or "-", f"{speedup:g}x" if speedup else "-", _standing(item)


def _standing(item: Item) -> str:
    assert item.variant
    origin = "baseline" if item.is_baseline else "by hand" if item.variant.by_hand else ""
    picks = f"picks among {len(item.variant.runners_up) + 2}" if item.variant.runners_up else ""
    return ", ".join(filter(None, (item.standing, "pinned" if item.variant.pinned else "", origin, picks)))


def _speedup(variant: Variant) -> float | None:
    speedup = variant.figures.get("speedup")
    return speedup if isinstance(speedup, int | float) else None


def _particulars(item: Item, variant: Variant) -> Iterator[tuple[str, str]]:
    platform, direct = variant.key.platform, item.path.with_suffix(DIRECT)
    yield "standing", _standing(item) + (f": {item.cause}" if item.cause else "")
    if not item.is_baseline:
        yield "platform", f"{platform.name}: {platform.cpu}, {platform.compiler} {platform.flags}"
        yield "team", f"threads: {platform.threads}, processes: {platform.processes}"
        yield "tags", spelt(variant.key.tags)
        yield "figures", _figures(variant.figures)
    yield "recipe", variant.recipe
    yield "choices", ", ".join(f"{c.get('name')}={c.get('value')}" for c in variant.trace if isinstance(c, dict))
    for number, each in enumerate(variant.runners_up, start=2):
        yield f"version {number}", f"{each.recipe}; {_figures(each.figures)}"
    yield from (("dispatch", line) for line in stored_outline(variant.dispatch))
    yield "result", unproved_text(variant.unproved) if variant.unproved else "proved to keep every dependence"
    yield "sums", "regrouped" if variant.reassociated else ""
    yield "build", build_text(variant.build)
    yield "tuned with", ", ".join(f"{name}: {json.dumps(value)}" for name, value in variant.tuned_with.items())
    yield "relies on", ", ".join(f"`{k.removeprefix(NAME)}`" if k.startswith(NAME) else k for k in variant.fingerprint)
    yield "any value of", ", ".join(variant.symbols)
    yield "callees", ", ".join(f"{callee.name} in {callee.file}" for callee in variant.callees)
    yield "read from", ", ".join(variant.sources)
    yield "folders", ", ".join(variant.include_dirs)
    yield "forced", ", ".join(variant.forced_includes)
    yield "form", json.dumps(asdict(variant.form)) if variant.form else ""
    yield "made", f"{variant.created} by loopwright {variant.generator}"
    yield "stored in", f"{item.path} and {direct.name}" if direct.exists() else str(item.path)


def _figures(figures: Mapping[str, Any]) -> str:
    def shown(name: str, value: object) -> str:
        if isinstance(value, list) and value and all(isinstance(each, int | float) for each in value):
            if name == "interval":
                return " to ".join(f"{each:.3g}" for each in value)
            return f"{statistics.median(value):.3g}{'' if figures.get('basis') == 'metric' else ' s'}"
        return str(value)

    return ", ".join(f"{name} {shown(name, value)}" for name, value in figures.items() if value not in (None, False))


def _diff(variant: Variant) -> Iterator[str]:
    """Source goes out as the bytes that it is stored as."""
    old, new = (
        text.encode("latin-1").decode(errors="surrogateescape").replace("\r\n", "\n").strip("\n").split("\n")
        for text in (variant.original, "\n\n".join([*variant.helpers, variant.code]))
    )
    file = printable(variant.key.file)
    return unified_diff(old, new, f"{file} (original)", f"{file} (stored)", n=len(old), lineterm="")
