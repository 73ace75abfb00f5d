"""Making, saving and loading the variant of a region."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

from loopwright.deploy import Callee, DeployError, Edit, Form, Key, Platform, Variant
from loopwright.deploy.callees import callee_fingerprint
from loopwright.deploy.checking.watch import Watch
from loopwright.deploy.errors import NewerFormat
from loopwright.deploy.layout import project_root, relative_to_project
from loopwright.deploy.sources import source_of
from loopwright.deploy.variant import path_for, read_variant, to_json
from loopwright.ir.errors import LoopwrightError
from loopwright.search import Trace
from loopwright.store.files import create_store, locked, write_into
from loopwright.store.moving import stored_path

DIRECT = ".locus"
BASELINES = "baselines"
_ANYWHERE = Platform("", "", "", "", 0, 0)
_ABSOLUTE_PATH = re.compile(r"(-[A-Za-z]+|-[^/]*[=,]|)(/.*)", re.DOTALL)


def key_for(
    store: Path, path: str | Path, region: str, ordinal: int, platform: Platform, tags: Mapping[str, str]
) -> Key:
    """Return the key of a region of the file at `path`, with the project's paths in it made relative."""

    def portable(word: str) -> str:
        match = _ABSOLUTE_PATH.fullmatch(word)
        return match[1] + stored_path(store, match[2]) if match else word

    platform = replace(platform, flags=shlex.join(map(portable, shlex.split(platform.flags))))
    return Key(relative_to_project(store, path), region, ordinal, platform, dict(sorted(tags.items())))


def new_variant(
    store: Path,
    key: Key,
    path: str | Path,
    text: str,
    edit: Edit,
    *,
    helpers: Sequence[str],
    include_dirs: Sequence[str | Path],
    symbols: Iterable[str],
    trace: Trace,
    recipe: str,
    figures: Mapping[str, Any],
    reassociated: bool,
    forced_includes: Sequence[Path] = (),
    unproved: Sequence[str] = (),
    build: Mapping[str, str] | None = None,
    form: Form | None = None,
    callees: Sequence[Callee] = (),
    watch: Watch | None = None,
) -> Variant:
    """Describe `edit`, which replaces one region of `text`, the contents of `path`, with all that it relies on."""
    try:
        source = source_of(Path(path), text, [Path(folder) for folder in include_dirs], forced_includes, form)
        inlined = tuple(_portable(store, callee) for callee in callees)
    except DeployError as error:
        raise LoopwrightError(str(error)) from error
    variant = Variant(
        key=key,
        generator=version("loopwright"),
        created=datetime.now(UTC).isoformat(timespec="microseconds"),
        recipe=recipe,
        reassociated=reassociated,
        figures=dict(figures),
        original=text[edit.start : edit.end],
        twin=0,
        code=edit.code,
        helpers=tuple(helpers),
        include_dirs=tuple(stored_path(store, folder) for folder in include_dirs),
        forced_includes=tuple(stored_path(store, header) for header in forced_includes),
        symbols=tuple(sorted(symbols)),
        fingerprint={},
        trace=trace.to_json(),
        unproved=tuple(unproved),
        build=dict(build or {}),
        form=form,
        callees=inlined,
        watch=watch,
    )
    own = source.fingerprint(edit.start, edit.end, variant.symbols, variant.generated)
    earlier = [place for place in source.occurrences(variant.original) if place[0] < edit.start]
    twins = [place for place in earlier if source.fingerprint(*place, variant.symbols, variant.generated) == own]
    contents = {key.file: text.encode("latin-1")}
    contents |= {stored_path(store, header): Path(header).read_bytes() for header in source.inputs}
    sources = {name: digest_of(content) for name, content in contents.items()}
    return replace(variant, fingerprint=own, twin=len(twins), sources=sources)


def _portable(store: Path, callee: Callee) -> Callee:
    """A callee whose paths are from the working folder, as it is stored."""
    (file,), folders, forced = (
        tuple(stored_path(store, path) for path in paths)
        for paths in ([callee.file], callee.include_dirs, callee.forced_includes)
    )
    callee = Callee(callee.name, file, folders, forced)
    return replace(callee, fingerprint=callee_fingerprint(project_root(store), callee))


def baseline_key(store: Path, path: str | Path, region: str, ordinal: int) -> Key:
    """A baseline is kept as a variant is, but for no platform, and where no build looks."""
    return key_for(store, path, region, ordinal, _ANYWHERE, {})


def is_baseline(key: Key) -> bool:
    return key.platform == _ANYWHERE


def place_of(store: Path, key: Key) -> Path:
    path = path_for(store, key)
    return store / BASELINES / path.parent.name / path.name if is_baseline(key) else path


def rivals_for_pin(variant: Variant, others: Iterable[Variant]) -> list[Variant]:
    """Those that a build could take in its place."""

    def place(key: Key) -> tuple[object, ...]:
        return key.file, key.region, key.ordinal, key.platform.name

    return [other for other in others if other.key != variant.key and place(other.key) == place(variant.key)]


def digest_of(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]


def load(store: Path, key: Key) -> Variant | None:
    """Return the variant stored under `key`. A damaged one counts as none, so that tuning again replaces it."""
    path = place_of(store, key)
    try:
        return read_variant(path) if os.path.exists(path) else None
    except NewerFormat as error:
        raise LoopwrightError(str(error), way_out="upgrade, or remove the file") from error
    except DeployError:
        return None


def save(store: Path, variant: Variant) -> Path:
    """Write `variant` in place of any with the same key, unless a newer release wrote that one. Returns its file."""
    create_store(store)
    path = place_of(store, variant.key)
    with locked(store):
        old = load(store, variant.key)
        write_into(store, path, to_json(variant))
        if old is None or (old.code, old.build) != (variant.code, variant.build):
            path.with_suffix(DIRECT).unlink(missing_ok=True)
    return path


def save_direct(store: Path, key: Key, program: str) -> Path:
    """Put beside a variant the Locus program that makes it again. Returns its file."""
    path = path_for(store, key).with_suffix(DIRECT)
    write_into(store, path, program)
    return path


def discard(store: Path, path: Path) -> None:
    """Remove a file of the store with its side file, and its folder if that leaves it empty."""
    with locked(store):
        for each in (path.with_suffix(DIRECT), path):
            each.unlink(missing_ok=True)
        with suppress(OSError):
            path.parent.rmdir()
