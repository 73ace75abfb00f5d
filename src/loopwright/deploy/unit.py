"""A source file with the project's headers, as one run of tokens. Of all `#if` conditions only `0` is evaluated."""

from __future__ import annotations

import os
from bisect import bisect_left
from itertools import accumulate, count
from pathlib import Path
from typing import Iterator, Mapping, Sequence, Tuple

from loopwright.deploy.errors import DeployError
from loopwright.deploy.macros import Macros, macro_name, takes_arguments
from loopwright.deploy.tokens import Token, tokenize

MAX_INCLUSIONS = 10_000
MAX_INCLUDE_DEPTH = 200

_BRACKETS = frozenset("()[]{}")
_REMARKS = (
    *("loopwright", "@locus", "@ice", "scop", "endscop", "once", "message"),
    *("gccdiagnostic", "clangdiagnostic", "gccsystem_header", "clangsystem_header"),
)

Words = Tuple[str, ...]


def live_tokens(text: str) -> list[Token]:
    """Return the tokens outside `#if 0` branches, which people use as comments."""
    tokens, everything = [], tokenize(text)
    if not any(token.words == ("if", "0") for token in everything if token.words):
        return everything
    dead_depth = 0
    for token in everything:
        word = token.words[0] if token.words else ""
        if dead_depth and word.startswith("if"):
            dead_depth += 1
        elif dead_depth > 1 and word == "endif":
            dead_depth -= 1
        elif not dead_depth or (dead_depth == 1 and word.startswith(("el", "endif"))):
            tokens.append(token)
            dead_depth = int(token.words == ("if", "0"))
    return tokens


def is_remark(token: Token) -> bool:
    """Tell whether `token` is a marker, or another pragma that cannot change what the code means."""
    return token.words[:1] == ("pragma",) and "".join(token.words[1:]).lower().startswith(_REMARKS)


def spelling(token: Token) -> Words:
    """Return what matters about a token once comments and layout are set aside."""
    if token.kind != "directive":
        return (token.text,)
    if is_remark(token):
        return ("#" + " ".join(token.words),)  # one word, so that a region's name is not taken for a name in the code
    return ("#(" if macro_name(token) and takes_arguments(token) else "#", *token.words, "\n")


class Unit:
    """Places are indices into `tokens`.

    `own` lists the places of the file's own tokens. `conditions` holds for each place the words of the conditional
    `directives` around it. `closers` maps each opening bracket that has a partner to that partner. The `forced`
    headers are read first, as with `-include`.
    """

    def __init__(self, path: Path, text: str, include_dirs: Sequence[Path], forced: Sequence[Path] = ()) -> None:
        self.text = text
        self.tokens: list[Token] = []
        self.own: list[int] = []
        self._include_dirs = include_dirs
        self._headers: dict[str, list[Token]] = {}
        self._defined: dict[str, list[Words]] = {}
        self._inclusions = count(1)
        including = (os.path.realpath(path),)
        for header in forced:
            self._include(path, str(header.absolute()), False, including)
        self._read(path, live_tokens(text), including)
        self._starts = [self.tokens[place].start for place in self.own]
        self._places = [*self.own, len(self.tokens)]
        self.directives = {place: token for place, token in enumerate(self.tokens) if token.words}
        self.macros = Macros(self.directives.values())
        self.conditions = _conditions(self.directives, len(self.tokens))
        self.closers = _closers(self.tokens)

    @property
    def headers(self) -> tuple[str, ...]:
        return tuple(self._headers)

    def stretch(self, start: int, end: int) -> range:
        """Return the places of the tokens between two offsets of the file, with the headers that they include."""
        starts, places = self._starts, self._places
        return range(places[bisect_left(starts, start)], places[bisect_left(starts, end)])

    def word(self, place: int) -> str:
        return self.tokens[place].text if 0 <= place < len(self.tokens) else ""

    def places_of(self, word: str, places: range) -> list[int]:
        return [place for place, token in zip(places, self.tokens[places.start : places.stop]) if token.text == word]

    def words(self, places: range) -> Words:
        return tuple(word for place in places for word in spelling(self.tokens[place]))

    def beside(self, place: int, step: int) -> str:
        """Return the next word in the direction of `step`, passing over directives."""
        place += step
        while 0 <= place < len(self.tokens) and self.tokens[place].kind == "directive":
            place += step
        return self.word(place)

    def outermost(self, places: range) -> Iterator[int]:
        """Yield the places that are not directives, with each pair of brackets represented by its opener."""
        place = places.start
        while place < places.stop:
            if self.tokens[place].kind != "directive":
                yield place
            place = self.after(place)

    def after(self, place: int) -> int:
        return self.closers.get(place, place) + 1

    def inside(self, opener: int) -> range:
        return range(opener + 1, self.closers.get(opener, opener))

    def _read(self, path: Path, tokens: Sequence[Token], including: tuple[str, ...]) -> None:
        is_own = len(including) == 1
        for token in tokens:
            if is_own:
                self.own.append(len(self.tokens))
            self.tokens.append(token)
            if not token.words:
                continue
            if name := macro_name(token):
                self._defined.setdefault(name, []).append(token.words[2:])
            elif len(token.words) > 1 and token.words[0] in ("include", "include_next", "import"):
                for target in self._defined.get(token.words[1], [token.words[1:]]).copy():
                    self._include(path, "".join(target)[1:-1], "".join(target).startswith("<"), including)

    def _include(self, path: Path, name: str, angled: bool, including: tuple[str, ...]) -> None:
        folders = [*self._include_dirs, path.parent] if angled else [path.parent, *self._include_dirs]
        found = [folder / name for folder in folders if os.path.isfile(folder / name)]
        header = next((each for each in found if os.path.realpath(each) not in including), None)
        if header is None:
            return
        identity = os.path.realpath(header)
        if identity not in self._headers:
            self._headers[identity] = live_tokens(read_source(header))
        elif _is_guarded(self._headers[identity]):
            return
        if next(self._inclusions) > MAX_INCLUSIONS or len(including) > MAX_INCLUDE_DEPTH:
            raise DeployError(f"{path}: more than {MAX_INCLUSIONS} inclusions, or more than {MAX_INCLUDE_DEPTH} nested")
        self._read(header, self._headers[identity], (*including, identity))


def read_source(path: Path) -> str:
    try:
        return path.read_bytes().decode("latin-1")
    except OSError as error:
        raise DeployError(f"cannot read {path}: {error.strerror}") from error


def _is_guarded(tokens: Sequence[Token]) -> bool:
    if any(token.words == ("pragma", "once") for token in tokens):
        return True
    if len(tokens) < 3 or macro_name(tokens[1]) not in tokens[0].words:
        return False
    openings = (token.words[0] if token.words else "" for token in tokens[:-1])
    return all(accumulate(word.startswith("if") - (word == "endif") for word in openings))


def _conditions(directives: Mapping[int, Token], length: int) -> list[Words]:
    conditions: list[Words] = []
    stack: list[Words] = [()]
    for place, token in directives.items():
        conditions += [stack[-1]] * (place - len(conditions))
        word = token.words[0]
        if word.startswith("if"):
            stack.append(stack[-1] + spelling(token))
        elif word.startswith("el") and len(stack) > 1:
            stack[-1] += spelling(token)
        elif word == "endif" and len(stack) > 1:
            stack.pop()
    return conditions + [stack[-1]] * (length - len(conditions))


def _closers(tokens: Sequence[Token]) -> dict[int, int]:
    """Each branch of a conditional starts from the brackets that were open at its `#if`."""
    openers = {")": "(", "]": "[", "}": "{"}
    closers = {}
    opened: list[int] = []
    at_if: list[list[int]] = []
    for place, token in enumerate(tokens):
        if token.text not in _BRACKETS and not token.words:
            continue
        word = token.words[0] if token.words else ""
        if word.startswith("if"):
            at_if.append(opened.copy())
        elif word.startswith("el") and at_if:
            opened = at_if[-1].copy()
        elif word == "endif" and at_if:
            at_if.pop()
        elif token.text in ("(", "[") or (token.text == "{" and tokens[place - 1].text != '"C"'):
            opened.append(place)
        elif token.text in openers and opened and tokens[opened[-1]].text == openers[token.text]:
            closers[opened.pop()] = place
    return closers
