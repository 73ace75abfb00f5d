"""A stored variant, and its file."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Mapping, Sequence

from loopwright.deploy.callees import Callee
from loopwright.deploy.checking.watch import Watch
from loopwright.deploy.errors import DeployError, MergeConflict, NewerFormat
from loopwright.deploy.fortran.form import Form
from loopwright.deploy.layout import digest, folder_for, readable
from loopwright.deploy.platforms import Platform

FORMAT = 1
_CONFLICT = b"<<<<<<< "


@dataclass(frozen=True)
class Key:
    """`file` is relative to the folder that holds the store. `ordinal` counts earlier regions of the same name."""

    file: str
    region: str
    ordinal: int
    platform: Platform
    tags: Mapping[str, str]

    @property
    def id(self) -> str:
        """What commands call the variant by. It ends the name of its file."""
        return digest(asdict(self))

    @property
    def label(self) -> str:
        return f"{self.region} (number {self.ordinal + 1})" if self.ordinal else self.region


@dataclass(frozen=True)
class RunnerUp:
    """Another rewrite, whose code the variant holds too."""

    recipe: str
    figures: Mapping[str, Any]
    trace: Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Variant:
    """`code` replaces `original`, and needs the `helpers` at file scope. All three are source decoded as Latin-1.

    `twin` counts the earlier stretches of the file that have the same tokens and the same fingerprint.
    `include_dirs` and `forced_includes` are relative to the folder that holds the store. `created` is an ISO 8601
    time in UTC. `unproved` says what was checked by running only. `build` holds the `cc`, `cflags`, `prebuild`, `build`
    and `run` that it won with, and is empty if those were the user's own. `form` is that of a Fortran file.
    `callees` are the functions of other files that the code has inlined. `native` holds the flags that -march=native
    and its like stood for. One that is `pinned` goes before the other variants of its region.
    `tuned_with` says how the program was built and run. `sources` has a hash of the file and of each of its headers.
    `watch` is what a checking build needs. With `runners_up`, the code picks among those, the winner and the original
    as it runs, and `alone` is a hash of what the code and helpers would be with the winner only.
    `dispatch` describes the decision tree in the code, if it has one.
    """

    key: Key
    generator: str
    created: str
    recipe: str
    reassociated: bool
    figures: Mapping[str, Any]
    original: str
    twin: int
    code: str
    helpers: tuple[str, ...]
    include_dirs: tuple[str, ...]
    forced_includes: tuple[str, ...]
    symbols: tuple[str, ...]
    fingerprint: Mapping[str, str]
    trace: Sequence[Mapping[str, Any]]
    unproved: tuple[str, ...] = ()
    build: Mapping[str, str] = field(default_factory=dict)
    form: Form | None = None
    callees: tuple[Callee, ...] = ()
    native: tuple[str, ...] = ()
    by_hand: bool = False
    pinned: bool = False
    tuned_with: Mapping[str, Any] = field(default_factory=dict)
    sources: Mapping[str, str] = field(default_factory=dict)
    watch: Watch | None = None
    runners_up: tuple[RunnerUp, ...] = ()
    alone: str = ""
    dispatch: Mapping[str, Any] = field(default_factory=dict)

    @property
    def generated(self) -> str:
        """The code whose names the user's could hide. A Fortran helper is a module, which sees none of those."""
        return self.code if self.form else "\n".join([*self.helpers, self.code])


def unproved_text(unproved: Sequence[str]) -> str:
    return f"not proved, checked by running only: {'; '.join(unproved)}"


def build_text(build: Mapping[str, str]) -> str:
    """How to build and run a variant, in words."""
    compiler = " ".join(build[name] for name in ("cc", "cflags") if build.get(name))
    parts = {
        "first run": build.get("prebuild"),
        "build with": build.get("build", compiler),
        "run with": build.get("run"),
    }
    return ", ".join(f"{verb} `{command}`" for verb, command in parts.items() if command)


def path_for(store: Path, key: Key) -> Path:
    return folder_for(store, key.file) / _file_name(key)


def _file_name(key: Key) -> str:
    return f"{readable(key.region)}-{key.id}.json"


def variants_of(store: Path, file: str | None = None) -> tuple[list[Variant], list[str]]:
    """The variants of one source file or of all, and a note for each that cannot be read."""
    variants, notes = [], []
    for path in sorted(store.glob("variants/*/*.json") if file is None else folder_for(store, file).glob("*.json")):
        try:
            variants.append(read_variant(path))
        except DeployError as error:
            notes.append(f"{error}; skipped")
    return variants, notes


def to_json(variant: Variant) -> str:
    document = {"format": FORMAT, **asdict(variant)}
    document["original"] = variant.original.split("\n")
    document["code"] = variant.code.split("\n")
    document["helpers"] = [helper.split("\n") for helper in variant.helpers]
    document["watch"] = variant.watch and variant.watch.to_json()
    if not variant.runners_up:
        del document["runners_up"], document["alone"]
    if not variant.dispatch:
        del document["dispatch"]
    return json.dumps(document, indent=1) + "\n"


def read_variant(path: Path) -> Variant:
    try:
        variant = parse_variant(path.read_bytes(), path)
    except OSError as error:
        raise DeployError(f"cannot read {path}: {error.strerror}") from error
    if path.name != (name := _file_name(variant.key)):
        raise DeployError(f"{path} is a stray copy, or its key was edited (remove it, or rename it to {name})")
    return variant


def parse_variant(content: bytes, path: Path) -> Variant:
    try:
        if content.startswith(_CONFLICT) or b"\n" + _CONFLICT in content:
            raise MergeConflict(f"{path} holds a merge conflict (keep one side whole)")
        document = json.loads(content)
        if _checked(document["format"], int) > FORMAT:
            raise NewerFormat(f"{path} has format {document['format']}, which needs a newer loopwright")
        return _from_json(document)
    except KeyError as error:
        raise DeployError(f"{path} is damaged: it has no {error}") from error
    except (ValueError, TypeError, RecursionError) as error:
        raise DeployError(f"{path} is damaged: {error}") from error


def _from_json(document: Any) -> Variant:
    key = document["key"]
    platform, form = key["platform"], document.get("form")
    return Variant(
        key=Key(
            file=_checked(key["file"], str),
            region=_checked(key["region"], str),
            ordinal=_count(key["ordinal"]),
            platform=Platform(
                cpu=_checked(platform["cpu"], str),
                instruction_set=_checked(platform["instruction_set"], str),
                compiler=_checked(platform["compiler"], str),
                flags=_checked(platform["flags"], str),
                threads=_count(platform["threads"]),
                processes=_count(platform.get("processes", 1)),
            ),
            tags=_texts_by_name(key["tags"]),
        ),
        generator=_checked(document["generator"], str),
        created=_checked(document["created"], str),
        recipe=_checked(document["recipe"], str),
        reassociated=_checked(document["reassociated"], bool),
        figures=_checked(document["figures"], dict),
        original=_source(document["original"]),
        twin=_count(document["twin"]),
        code=_source(document["code"]),
        helpers=tuple(map(_source, _checked(document["helpers"], list))),
        include_dirs=_texts(document["include_dirs"]),
        forced_includes=_texts(document.get("forced_includes", [])),
        symbols=_texts(document["symbols"]),
        fingerprint=_texts_by_name(document["fingerprint"]),
        trace=_checked(document["trace"], list),
        unproved=_texts(document.get("unproved", [])),
        build=_texts_by_name(document.get("build", {})),
        form=None if form is None else Form(_checked(form["fixed"], bool), _count(form["line_length"])),
        callees=tuple(map(_callee, _checked(document.get("callees", []), list))),
        native=_texts(document.get("native", [])),
        by_hand=_checked(document.get("by_hand", False), bool),
        pinned=_checked(document.get("pinned", False), bool),
        tuned_with=_checked(document.get("tuned_with", {}), dict),
        sources=_texts_by_name(document.get("sources", {})),
        watch=None if document.get("watch") is None else Watch.from_json(document["watch"]),
        runners_up=tuple(map(_runner_up, _checked(document.get("runners_up", []), list))),
        alone=_checked(document.get("alone", ""), str),
        dispatch=_checked(document.get("dispatch", {}), dict),
    )


def _runner_up(entry: Any) -> RunnerUp:
    return RunnerUp(_checked(entry["recipe"], str), _checked(entry["figures"], dict), _checked(entry["trace"], list))


def _callee(entry: Any) -> Callee:
    name, file, fingerprint = (_checked(entry[key], str) for key in ("name", "file", "fingerprint"))
    return Callee(name, file, _texts(entry["include_dirs"]), _texts(entry["forced_includes"]), fingerprint)


def _checked(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}, found {type(value).__name__}")
    return value


def _count(value: Any) -> int:
    if _checked(value, int) < 0:
        raise ValueError(f"expected a count, found {value}")
    return int(value)


def _texts(values: Any) -> tuple[str, ...]:
    return tuple(_checked(value, str) for value in _checked(values, list))


def _texts_by_name(values: Any) -> dict[str, str]:
    return {name: _checked(value, str) for name, value in _checked(values, dict).items()}


def _source(lines: Any) -> str:
    text = "\n".join(_checked(lines, list))
    if not text.isascii() and max(text) > "\xff":
        raise ValueError("its code holds a character that stands for no byte")
    return text
