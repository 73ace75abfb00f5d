"""Functions of other C files that a variant has inlined: finding their definitions, and telling when they change."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple, Sequence

from loopwright.deploy.errors import DeployError
from loopwright.deploy.facts import hashed
from loopwright.deploy.staleness import Source
from loopwright.deploy.tokens import Token
from loopwright.deploy.unit import Words, live_tokens, read_source, spelling

_GENERATED = "/* loopwright: "


@dataclass(frozen=True)
class Callee:
    """Paths are relative to the folder that holds the store. `fingerprint` covers all that the function names."""

    name: str
    file: str
    include_dirs: tuple[str, ...]
    forced_includes: tuple[str, ...]
    fingerprint: str = ""


class Definition(NamedTuple):
    """`start` and `end` are the offsets of what lies between a function's braces."""

    start: int
    end: int
    words: Words


def definitions(text: str, name: str, *, also_static: bool = False) -> list[Definition]:
    """Return the definitions of a function that other files can call, in any branch of any `#if`."""
    parameters = r"\((?:[^();{}]|\([^();{}]*\))*\)"
    if name not in text or not re.search(rf"(?<![\w$]){re.escape(name)}\s*{parameters}\s*[\w{{/#]", text):
        return []
    tokens = [token for token in live_tokens(text) if token.kind != "directive"]
    places = (at for at, token in enumerate(tokens[:-1]) if token.text == name and tokens[at + 1].text == "(")
    return [found for at in places if also_static or not _is_static(tokens, at) for found in _definition(tokens, at)]


def _is_static(tokens: Sequence[Token], at: int) -> bool:
    while at >= 0 and tokens[at].text not in (";", "{", "}", "static"):
        at -= 1
    return at >= 0 and tokens[at].text == "static"


def _definition(tokens: Sequence[Token], at: int) -> Iterator[Definition]:
    close = _closing(tokens, at + 1, "(", ")")
    following = tokens[min(close + 1, len(tokens) - 1)]
    # An old-style function declares its parameters between its header and its body.
    only_names = all(token.text == "," for token in tokens[at + 3 : close : 2]) and close > at + 2
    if following.text == "{" or (only_names and following.kind == "name" and not following.text.startswith("__")):
        opener = next((place for place in range(close, len(tokens)) if tokens[place].text == "{"), None)
        if opener and (opener == close + 1 or tokens[opener - 1].text == ";"):
            last = _closing(tokens, opener, "{", "}")
            words = tuple(word for token in tokens[at : last + 1] for word in spelling(token))
            yield Definition(tokens[opener].end, tokens[last].start, words)


def _closing(tokens: Sequence[Token], at: int, opener: str, closer: str) -> int:
    depth = 0
    for place in range(at, len(tokens)):
        depth += (tokens[place].text == opener) - (tokens[place].text == closer)
        if not depth:
            return place
    return len(tokens) - 1


def rival(name: str, own: Definition, files: Iterable[Path]) -> Path | None:
    """Return a C file beside these that defines the function otherwise, since a build may link that one instead."""
    for folder in dict.fromkeys(file.parent for file in files):
        for path in sorted(folder.glob("*.c")):
            text = read_source(path) if path.is_file() and os.access(path, os.R_OK) else ""
            if _GENERATED not in text and any(other.words != own.words for other in definitions(text, name)):
                return path
    return None


def callee_source(root: Path, callee: Callee) -> Source:
    path = root / callee.file
    folders, forced = ([root / name for name in names] for names in (callee.include_dirs, callee.forced_includes))
    return Source(path, read_source(path), folders, forced)


def callee_fingerprint(root: Path, callee: Callee) -> str:
    source = callee_source(root, callee)
    found = definitions(source.unit.text, callee.name)
    facts = [source.fingerprint(each.start, each.end, (), callee.name) for each in found]
    return hashed({"": [json.dumps(facts, sort_keys=True)]})[""]


def callee_changes(root: Path, caller: str, callees: Iterable[Callee]) -> Iterator[str]:
    """Say which of the functions may no longer be what they were."""
    for callee in callees:
        path = root / callee.file
        try:
            found = definitions(read_source(path), callee.name)
        except DeployError:
            found = []
        if not found:
            yield f"the function `{callee.name}` is gone from {callee.file}"
        elif callee_fingerprint(root, callee) != callee.fingerprint:
            yield f"the function `{callee.name}` in {callee.file} changed"
        elif other := rival(callee.name, found[0], [path, root / caller]):
            yield f"{os.path.relpath(other, root)} also defines `{callee.name}`"
