"""Fingerprints of Fortran regions."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from loopwright.deploy.facts import hashed
from loopwright.deploy.fortran.form import Form
from loopwright.deploy.fortran.modules import Modules
from loopwright.deploy.fortran.reliance import Reliance
from loopwright.deploy.fortran.scopes import UNITS, Outline, Scope
from loopwright.deploy.fortran.statements import Statement, statements
from loopwright.deploy.fortran.syntax import executable_names
from loopwright.deploy.fortran.unit import Unit

_JUMP = re.compile(r"(?:^|:)do([0-9]+)|goto\(?([0-9,]+)|(?:err|end|eor)=([0-9]+)|[(,][*&]([0-9]+)|\)([0-9,]+)\Z")


class Source:
    """A file with those that it includes, read once for any number of fingerprints."""

    def __init__(self, path: Path, text: str, form: Form, include_dirs: Sequence[Path]) -> None:
        self.unit = Unit(path, text, form, include_dirs)
        self._text = text
        self._form = form
        self._outline = Outline(self.unit)
        self._modules = Modules(path, self._outline, form, include_dirs)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The other files that were read so far."""
        return (*self.unit.headers, *self._modules.inputs)

    def occurrences(self, original: str) -> list[tuple[int, int]]:
        """Return the offsets of each run of whole lines that has the statements of `original`."""
        wanted = Unit(Path(), original, self._form, ())
        want, own = ([unit.statements[place] for place in unit.own] for unit in (wanted, self.unit))
        if not want:
            return []
        have, spelt = [each.spelling for each in own], [each.spelling for each in want]
        lead, trail = original[: want[0].start], original[max(each.end for each in want) :]
        found = []
        for first, spelling in enumerate(have):
            stop = first + len(want)
            if spelling == spelt[0] and have[first:stop] == spelt:
                start, end = own[first].start, max(each.end for each in own[first:stop])
                if (first == 0 or own[first - 1].end <= start) and all(end <= e.start for e in own[stop : stop + 1]):
                    start -= len(lead) if self._text.endswith(lead, 0, start) else 0
                    end += len(trail) if self._text.startswith(trail, end) else 0
                    found.append((start, end))
        return found

    def fingerprint(self, start: int, end: int, symbols: Iterable[str], generated: str) -> dict[str, str]:
        unit, region = self.unit, self._stretch(start, end)
        first = next((place for place in region if unit.statements[place].text[:1] not in "#!"), region.start)
        scope = self._outline.scopes[first]
        procedure = next((each for each in scope.outwards() if each.kind in UNITS), self._outline.file)
        before = unit.statements[procedure.places.start : region.start]
        inside = unit.statements[region.start : region.stop]
        after = unit.statements[region.stop : procedure.places.stop]

        reliance = Reliance(scope, self._modules, {symbol.lower() for symbol in symbols})
        for place in region:
            reliance.on_statement(unit.statements[place], self._outline.scopes[place])
        for statement in statements(generated, self._form):
            reliance.on_names(executable_names(statement.text), scope, own=False)
            reliance.on_macros(statement.words, scope)
        facts = {
            "the region": [text for each in inside for text in each.meaning],
            "the procedure's header": [text for each in _headers(scope) for text in each.meaning],
            "a construct around the region": [each.text for each in _constructs(scope, region)],
            "a directive before the region": [each.text for each in before if _is_directive(each)],
            "a jump into the region": sorted(_targets([*before, *after]) & {each.label for each in inside}),
            **reliance.facts(),
        }
        if "__LINE__" in reliance.macros:
            facts["the value of `__LINE__`"] = [str(self._text.count("\n", 0, start))]
        return hashed(facts)

    def _stretch(self, start: int, end: int) -> range:
        """The places of the statements between two offsets, with the files that they include."""
        unit = self.unit
        stop = next((place for place in unit.own if unit.statements[place].start >= end), len(unit.statements))
        return range(next((place for place in unit.own if unit.statements[place].end > start), stop), stop)


def _is_directive(statement: Statement) -> bool:
    return statement.text.startswith("!") and not statement.is_marker


def _headers(scope: Scope) -> Iterator[Statement]:
    return (header for each in scope.outwards() if each.kind in UNITS for header in each.headers)


def _constructs(scope: Scope, region: range) -> Iterator[Statement]:
    """Those that give the region's statements another meaning: `do concurrent`, and a branch of `select type`."""
    for each in scope.outwards():
        if each.kind == "do" and "concurrent(" in each.headers[0].text:
            yield each.headers[0]
        elif each.kind == "select" and each.headers[1:]:
            earlier = each.unit.statements[each.places.start : region.start]
            yield from [each.headers[0], *[header for header in each.headers[1:] if header in earlier][-1:]]


def _targets(others: Iterable[Statement]) -> set[str]:
    groups = (group for each in others for match in _JUMP.findall(each.text) for group in match)
    return {label.lstrip("0") for group in groups for label in group.split(",")} - {""}
