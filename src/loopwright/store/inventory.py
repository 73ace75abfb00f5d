"""All that a store holds, how each thing stands, and finding things by name."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from pathlib import Path, PurePosixPath

from loopwright.deploy import DeployError, Variant, stale_callees, this_machine
from loopwright.deploy.errors import MergeConflict, NewerFormat
from loopwright.deploy.layout import folder_for, project_root, relative_to_project
from loopwright.deploy.placing import Placer, Stale
from loopwright.deploy.retired import fault_in
from loopwright.deploy.variant import read_variant
from loopwright.store.variants import BASELINES, DIRECT, digest_of, is_baseline

_ID = re.compile(r"[0-9a-f]{4,}")


class Standing(StrEnum):
    USABLE = "usable"
    ELSEWHERE = "another platform"
    STALE = "stale"
    RETIRED = "retired"
    ORPHANED = "orphaned"
    DAMAGED = "damaged"
    CONFLICTED = "conflicted"
    NEWER = "newer format"

    @property
    def is_sound(self) -> bool:
        return self in (Standing.USABLE, Standing.ELSEWHERE)


@dataclass(frozen=True, slots=True)
class Item:
    """A file of the store. `variant` is None if it holds none that can be read. `cause` says why it is not sound."""

    path: Path
    variant: Variant | None
    standing: Standing = Standing.USABLE
    cause: str = ""

    @property
    def id(self) -> str:
        return self.variant.key.id if self.variant else self.path.stem.rpartition("-")[2]

    @property
    def is_baseline(self) -> bool:
        return self.variant is not None and is_baseline(self.variant.key)

    @property
    def title(self) -> str:
        return f"{self.id} {self.variant.key.file}:{self.variant.key.label}" if self.variant else str(self.path)


def items_in(store: Path) -> list[Item]:
    """By file and region, with bad files last. None is judged against the source yet."""
    paths = sorted(path for kind in ("variants", BASELINES) for path in store.glob(f"{kind}/*/*"))
    found = [_read(path) for path in paths if path.suffix == ".json"]
    owned = {item.path.with_suffix(DIRECT) for item in found}
    strays = [path for path in paths if path.suffix == DIRECT and path not in owned]
    found += [Item(path, None, Standing.ORPHANED, f"{path} belongs to no variant") for path in strays]
    return sorted(found, key=_order)


def _read(path: Path) -> Item:
    try:
        return Item(path, read_variant(path))
    except NewerFormat as error:
        return Item(path, None, Standing.NEWER, str(error))
    except MergeConflict as error:
        return Item(path, None, Standing.CONFLICTED, str(error))
    except DeployError as error:
        return Item(path, None, Standing.DAMAGED, str(error))


def _order(item: Item) -> tuple[object, ...]:
    if not item.variant:
        return (True,)
    key = item.variant.key
    return False, key.file, key.region, key.ordinal, key.platform.name, key.platform.threads, sorted(key.tags.items())


class Judge:
    """Tells how variants stand against the sources as they are now. It needs no compiler.

    A `quick` one takes a variant to be fresh if its file and headers have the very bytes that it was tuned on.
    That overlooks only a new file, which hides one of those or is found where none was.
    """

    def __init__(self, store: Path, quick: bool = False) -> None:
        self._store, self._root, self._quick = store, project_root(store), quick
        self._machine = this_machine()
        self._placer = cache(lambda file: Placer(self._root / file, store))
        self._folder = cache(lambda file: folder_for(store, file).name)
        self._digest = cache(self._digest_of)
        self._causes: dict[object, str] = {}

    def __call__(self, item: Item) -> Item:
        if not (variant := item.variant):
            return item
        kind = BASELINES if item.is_baseline else "variants"
        if item.path.parts[-3:-1] != (kind, self._folder(variant.key.file)):
            return Item(item.path, variant, Standing.ORPHANED, f"no build looks for it in {item.path.parent}")
        return Item(item.path, variant, *self.standing(variant))

    def standing(self, variant: Variant) -> tuple[Standing, str]:
        key = variant.key
        if self._digest(key.file) is None:
            return Standing.ORPHANED, f"{key.file} is gone, or cannot be read"
        if fault := fault_in(variant):
            return Standing.RETIRED, f"before loopwright {fault.corrected_in}, {fault.what}"
        if cause := self._staleness(variant):
            return Standing.STALE, cause
        is_here = is_baseline(key) or key.platform.instruction_set == self._machine.instruction_set
        return Standing.USABLE if is_here else Standing.ELSEWHERE, ""

    def _staleness(self, variant: Variant) -> str:
        sources = variant.sources.items() if self._quick else ()
        is_untouched = bool(sources) and all(self._digest(name) == digest for name, digest in sources)
        reading = (variant.include_dirs, variant.forced_includes, variant.form, variant.symbols, variant.original)
        reliance = () if is_untouched else (*reading, variant.generated, *variant.fingerprint.items())
        if (case := (variant.key.file, variant.callees, reliance)) not in self._causes:
            self._causes[case] = self._cause(variant, only_callees=is_untouched)
        return self._causes[case]

    def _cause(self, variant: Variant, only_callees: bool) -> str:
        try:
            if only_callees:
                return ", ".join(stale_callees(variant, self._store)) if variant.callees else ""
            self._placer(variant.key.file).place(variant)
        except Stale as error:
            return error.cause
        except DeployError as error:
            return str(error)
        return ""

    def _digest_of(self, name: str) -> str | None:
        try:
            return digest_of(path.read_bytes()) if (path := self._root / name).is_file() else None
        except (OSError, ValueError):
            return None


def meanings(name: str, items: Sequence[Item], store: Path) -> list[list[Item]]:
    """What `name` may stand for: a variant by its id or path, a file, or one file's region.

    A file that is there stands for itself alone, and never for its namesake in another folder.
    """
    groups: dict[object, list[Item]] = {}
    file, _, region = name.partition(":")
    paths = {text: relative_to_project(store, text) for text in (name, file) if text and "\0" not in text}
    exact = {item.variant.key.file for item in items if item.variant}
    present = set(filter(os.path.isfile, paths))

    def is_file(text: str, stored: str) -> bool:
        if text in present or paths.get(text) in exact:
            return paths[text] == stored
        return text == stored if text in exact else text == PurePosixPath(stored).name

    def senses(item: Item) -> Iterator[object]:
        if (_ID.fullmatch(name) and item.id.startswith(name)) or os.path.abspath(name) == os.path.abspath(item.path):
            yield item.path
        if key := item.variant and item.variant.key:
            if is_file(name, key.file):
                yield key.file
            if name == key.region or (region == key.region and is_file(file, key.file)):
                yield key.file, key.region

    for item in items:
        for sense in senses(item):
            groups.setdefault(sense, []).append(item)
    return list({tuple(item.path for item in group): group for group in groups.values()}.values())
