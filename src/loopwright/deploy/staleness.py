"""Fingerprints: hashes of everything outside a region that gives the region its meaning."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence

from loopwright.deploy.classes import UNNAMED, is_cpp, namespace_scope
from loopwright.deploy.declarations import Declaration, file_scope, in_scope
from loopwright.deploy.facts import NAME, hashed
from loopwright.deploy.macros import can_be_pasted, is_name, macro_name, replacement
from loopwright.deploy.symbols import masked
from loopwright.deploy.tokens import Token, tokenize
from loopwright.deploy.unit import Unit, Words, is_remark, live_tokens, spelling

_PRESENT = ("present",)


class _Setting(NamedTuple):
    """The function around a region."""

    function: Declaration
    header: range
    body: range
    declarations: Sequence[Declaration]


class Source:
    """A file with its headers, read once for any number of fingerprints."""

    def __init__(self, path: Path, text: str, include_dirs: Sequence[Path], forced: Sequence[Path] = ()) -> None:
        self.unit = unit = Unit(path, text, include_dirs, forced)
        self._is_cpp = is_cpp(path, text)
        self._items = list(namespace_scope(unit, range(len(unit.tokens)))) if self._is_cpp else file_scope(unit)
        self._around = {item.places: item.around for item in self._items}
        self._pasting = [item for item in self._items if item.pieces]
        self._declarations: dict[str, list[Declaration]] = defaultdict(list)
        for item in self._items:
            for name in item.names:
                self._declarations[name].append(item)
        self._directives: dict[str, list[int]] = defaultdict(list)
        for place, token in unit.directives.items():
            if defined := macro_name(token):
                self._directives[defined].append(place)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The other files that were read."""
        return self.unit.headers

    def occurrences(self, original: str) -> list[tuple[int, int]]:
        """Return the offsets of each stretch of the file that has the tokens of `original`."""
        wanted = live_tokens(original)
        if not wanted:
            return []
        own, (letters, have) = self._own, self._spelt
        want = "".join(letters.get(spelling(token), "\0") for token in wanted)
        lead, trail = original[: wanted[0].start], original[wanted[-1].end :]
        found = []
        first = have.find(want)
        while first >= 0:
            start, end = own[first].start, own[first + len(want) - 1].end
            start -= len(lead) if self.unit.text.endswith(lead, 0, start) else 0
            end += len(trail) if self.unit.text.startswith(trail, end) else 0
            found.append((start, end))
            first = have.find(want, first + 1)
        return found

    @cached_property
    def _own(self) -> list[Token]:
        return [self.unit.tokens[place] for place in self.unit.own]

    @cached_property
    def _spelt(self) -> tuple[dict[Words, str], str]:
        """One letter for each spelling, and the file in those, so that a region is found by a string search."""
        letters: dict[Words, str] = {}
        return letters, "".join(letters.setdefault(spelling(token), chr(len(letters) + 1)) for token in self._own)

    @cached_property
    def _has_tgmath(self) -> bool:
        return any("".join(token.words) == "include<tgmath.h>" for token in self.unit.directives.values())

    @cached_property
    def _outer_pragmas(self) -> Words:
        stops = [0, *(item.places.stop for item in self._items)]
        starts = [*(item.places.start for item in self._items), len(self.unit.tokens)]
        return tuple(word for places in map(range, stops, starts) for word in self._pragmas(places))

    def fingerprint(self, start: int, end: int, symbols: Iterable[str], generated: str) -> dict[str, str]:
        unit, symbolic = self.unit, frozenset(symbols)
        region = unit.stretch(start, end)
        setting = self._setting(region)
        facts: dict[str, Words] = {"the region": masked(unit, region, symbolic)}
        if setting is None:
            facts["the file around the region"] = masked(unit, range(len(unit.tokens)), symbolic)
        elif self._is_cpp:
            # Any statement may bind a reference, and any member may be used without being named.
            whole = setting.function
            facts["the function or class around the region"] = whole.around + masked(unit, whole.places, symbolic)
            facts.update(self._surroundings(region, setting))
            used = {UNNAMED, *unit.words(whole.places), *(word for words in facts.values() for word in words)}
            used.update(*map(spelling, tokenize(generated)))
            definitions = {name: found - {whole.places} for name, found in self._definitions(used, setting)[0].items()}
            facts.update(self._meanings(definitions, region, setting, symbolic))
        else:
            facts["the function's header"] = unit.words(setting.header)
            facts.update(self._surroundings(region, setting))
            used = {word for words in facts.values() for word in words} - setting.function.names
            used.update(facts["the region"], *map(spelling, tokenize(generated)))
            definitions, used_inside = self._definitions(used, setting)
            facts.update(self._meanings(definitions, region, setting, symbolic))
            for description, name in sorted(set(_exposures(unit, setting.body, region))):
                if name in used_inside and is_name(name):
                    facts[description.format(name)] = _PRESENT
        return hashed(facts)

    def _setting(self, region: range) -> _Setting | None:
        unit = self.unit
        first = next(unit.outermost(region), region.start)
        for item in self._items:
            if first in item.places and self._is_cpp:
                return _Setting(item, range(item.places.start, first), item.places, ())
            if first in item.places:
                opener = list(unit.outermost(item.places))[-1]
                body = unit.inside(opener)
                if unit.word(opener) == "{" and first in body:
                    return _Setting(item, range(item.places.start, opener), body, list(in_scope(unit, body, first)))
        return None

    def _surroundings(self, region: range, setting: _Setting) -> dict[str, Words]:
        unit = self.unit
        governed = unit.beside(region.start, -1) not in (";", "{", "}", ":")
        return {
            "the `#if` around the region": unit.conditions[region.start - 1],
            "a pragma before the region": (
                *self._outer_pragmas,
                *self._pragmas(range(setting.header.start, region.start)),
            ),
            "a statement that governs the region": _PRESENT if governed else (),
            "an `else` after the region": _PRESENT if unit.beside(region.stop - 1, 1) == "else" else (),
            # The one standard header that changes what a valid call means.
            "`#include <tgmath.h>`": _PRESENT if self._has_tgmath else (),
        }

    def _pragmas(self, places: range) -> Iterator[str]:
        unit = self.unit
        for place in places:
            token = unit.tokens[place]
            if token.words[:1] == ("pragma",) and not is_remark(token):
                yield from unit.conditions[place] + spelling(token)
            elif token.text == "_Pragma" or "_Pragma" in unit.macros.expansion(token.text):
                end = unit.after(place + 1) if unit.word(place + 1) == "(" else place + 1
                yield from unit.conditions[place] + unit.words(range(place, end))

    def _definitions(self, used: Iterable[str], setting: _Setting) -> tuple[dict[str, set[range]], set[str]]:
        """Follow names to all their definitions, and on to the names in those.

        Also returns the names that are used inside the function, as opposed to a callee. Its own declarations count
        only for those.
        """
        unit = self.unit
        found: dict[str, set[range]] = {}
        seen: set[tuple[str, bool]] = set()
        waiting = {(word, True) for word in used}
        while waiting:
            seen.add(entry := waiting.pop())
            name, inside = entry
            found.setdefault(name, set())
            for places, words, local in self._lookup(name, inside, setting):
                found[name].add(places)
                waiting |= {(word, local) for word in (*words, *unit.conditions[places.start])} - seen
            if not waiting and "##" in found:
                names = {*self._declarations, *self._directives}.union(*(each.names for each in setting.declarations))
                waiting = {(name, True) for name in names - found.keys() if can_be_pasted(name, found.keys())}
        return found, {name for name, inside in seen if inside}

    def _lookup(self, name: str, inside: bool, setting: _Setting) -> Iterator[tuple[range, Words, bool]]:
        """Yield each definition's places, the words that it uses, and whether it uses them inside the function."""
        if not is_name(name):
            return
        for place in self._directives.get(name, ()):
            yield range(place, place + 1), replacement(self.unit.tokens[place]), inside
        for item in [*self._declarations.get(name, ()), *self._pasting]:
            if item.declares(name):
                yield item.places, self.unit.words(item.places), False
        for item in setting.declarations if inside else ():
            if item.declares(name):
                yield item.places, self.unit.words(item.places), True

    def _meanings(
        self, definitions: Mapping[str, set[range]], region: range, setting: _Setting, symbols: frozenset[str]
    ) -> dict[str, Words]:
        unit = self.unit
        everything = sorted({region}.union(*definitions.values()), key=lambda places: (places.start, places.stop))
        texts = {
            places: self._around.get(places, ()) + unit.conditions[places.start] + masked(unit, places, symbols)
            for places in everything
        }
        facts: dict[str, Words] = {}
        for name in sorted(definitions):
            words: list[str] = []
            for places in sorted(definitions[name], key=lambda places: (places.start, places.stop)):
                too_late = bool(macro_name(unit.tokens[places.start])) and places.start > region.start
                words += ["late" if too_late else "local" if places.start in setting.body else "global", *texts[places]]
            facts[NAME + name] = tuple(words)
        # What a redefined macro means depends on where it is used.
        if any(unit.tokens[places.start].words[:1] == ("undef",) for places in everything):
            facts["the order of the definitions"] = tuple(word for places in everything for word in texts[places])
        if "__LINE__" in definitions:
            line = unit.text.count("\n", 0, unit.tokens[region.start].start)
            facts["the value of `__LINE__`"] = (str(line),)
        return facts


def _exposures(unit: Unit, body: range, region: range) -> Iterator[tuple[str, str]]:
    """Yield the names that the function lays open to pointers or to jumps, each after a description."""
    for place in body:
        word = unit.word(place)
        if word == "goto" and place not in region:
            yield "a `goto {}`", unit.word(place + 1)
        elif word == "&" and not _ends_operand(unit, place - 1):
            operand = next(each for each in range(place + 1, body.stop + 1) if unit.word(each) != "(")
            indirect = unit.word(operand + 1) in ("[", "->")
            for name in {unit.word(operand)} | unit.macros.expansion(unit.word(operand)):
                yield "an `&` on a part of `{}`" if indirect else "an `&` on `{}`", name
        elif "&" in unit.macros.expansion(word):
            arguments = unit.words(unit.inside(place + 1)) if unit.word(place + 1) == "(" else ()
            for name in unit.macros.expansion(word).union(arguments):
                yield "a macro that may take the address of `{}`", name


def _ends_operand(unit: Unit, place: int) -> bool:
    """A `)` may end a cast, so an `&` after it counts as taking an address."""
    token = unit.tokens[place]
    plain_name = token.kind == "name" and token.text not in ("return", "else") and token.text not in unit.macros
    return plain_name or token.kind == "number" or token.text == "]"
