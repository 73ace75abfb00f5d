"""The file of an outlined region."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from loopwright.emit.fortran.lines import indented
from loopwright.outline.fortran import macros
from loopwright.outline.fortran.jumps import leaving
from loopwright.outline.fortran.passing import Passing
from loopwright.outline.fortran.specification import Specification
from loopwright.outline.fortran.text import Writer, listed, with_strings
from loopwright.source.fortran.files import File, load
from loopwright.source.fortran.sites import Site


@dataclass(frozen=True, slots=True)
class Exits:
    """`labels` has the label for each way out, in the order of their numbers. After them all comes the label `end`."""

    status: str
    labels: Mapping[str, int]
    end: int


@dataclass(frozen=True, slots=True)
class Subroutine:
    """`rehearsal` is the `specification` with what a rehearsal adds. `tests` tell the builds that it is right for.

    `above` are the statement functions, `below` the formats, and `contained` the procedures that are copied.
    """

    region: str
    name: str
    symbol: str | None
    source: File
    site: Site
    writer: Writer
    prefixes: tuple[str, ...]
    passing: Passing
    exits: Exits
    specification: Specification
    rehearsal: Specification
    tests: Sequence[str]
    above: Sequence[str]
    below: Sequence[str]
    contained: Sequence[str]

    def file(self, code: str | None = None, helpers: Sequence[str] = (), *, rehearsed: bool = False) -> str:
        site, inside = self.site, replace(self.writer, margin=8 if self.writer.form.fixed else 2)
        if code is None:
            code = "\n".join(line.text for line in self.source.lines[site.first.number - 1 : site.last.number])
        prefixes = [word for word in self.prefixes if word != "pure" or not rehearsed]
        dummies = [argument.dummy.name for argument in self.passing.arguments]
        probe = ["use loopwright_probe, only: loopwright_rehearsing"] if rehearsed else []
        lines = [
            *self.writer.lines([" ".join([*prefixes, "subroutine", listed(self.name, dummies)])]),
            *inside.lines((self.rehearsal if rehearsed else self.specification).lines(probe)),
            *self.above,
            *inside.lines(self._entry(rehearsed)),
            *self._redirected(code.replace("\r\n", "\n").strip("\n")),
            *inside.lines(self._departure(rehearsed)),
            *self.below,
            *(self.writer.lines(["contains"]) if self.contained else ()),
            *self.contained,
            *self.writer.lines([f"end subroutine {self.name}"]),
        ]
        origin = re.sub(r"[^\w .+-]", "?", f"{self.region} of {Path(self.source.path).name}", flags=re.ASCII)
        test = " && ".join(f"({test})" for test in self.tests)
        guard = [f"#if !({test})", "#error this file was outlined for a build with other macros", "#endif"]
        body = [*(guard if test else ()), *(line for helper in helpers for line in helper.split("\n")), *lines, ""]
        top = [*self.writer.lines([f"! The region {origin}."]), *self._macros("\n".join(body))]
        return "\n".join([*top, *body])

    def _macros(self, text: str) -> list[str]:
        return macros.definitions(self.source, self.site.first, text)

    def _entry(self, rehearsed: bool) -> Iterator[str]:
        for copy in self.passing.copies:
            if copy.dummy:
                yield f"{copy.local.name} = {copy.dummy}"
            elif rehearsed:
                # The probe compares it afterwards, also if the region has not assigned it.
                yield f"{copy.local.name} = {'.false.' if copy.local.type.startswith('logical') else 0}"
        if rehearsed:
            yield from (f"{kept.name} = {text}" for text, kept in self.passing.restored.items())

    def _departure(self, rehearsed: bool) -> Iterator[str]:
        exits = self.exits
        if exits.labels:
            yield f"{exits.status} = 0"
            for number, label in enumerate(exits.labels.values(), 1):
                yield f"go to {exits.end}"
                yield f"{label} {exits.status} = {number}"
            yield f"{exits.end} continue"
        returned = [f"{copy.dummy} = {copy.local.name}" for copy in self.passing.copies if copy.returns]
        if not rehearsed:
            yield from returned
        elif (restored := [f"{text} = {kept.name}" for text, kept in self.passing.restored.items()]) or returned:
            yield "if (loopwright_rehearsing() == 0) then"
            yield from (*indented(returned), "else", *indented(restored), "end if")

    def _redirected(self, code: str) -> list[str]:
        """The code, with a `go to` for each `return`, `exit` and `cycle` that leaves it."""
        if all(action.startswith("go to") for action in self.exits.labels):
            return [code]
        head = [*self._macros(code), *self.writer.lines(["program fragment"])]
        text = "\n".join([*head, code, *self.writer.lines(["end"])])
        fragment = load(Path(self.source.path), text, self.source.options)
        jumps = dict(leaving(fragment.units[0].body))
        lines = [[line.text] for line in fragment.lines]
        for first, group in groupby(fragment.statements, lambda statement: statement.first):
            if jumps.keys().isdisjoint(sharing := list(group)):
                continue
            written = []
            for statement in sharing:
                whole = with_strings(statement, fragment)
                spelled = whole.expanded or whole.written
                if statement in jumps:
                    condition = spelled[: spelled.rfind(")") + 1]
                    spelled = f"{condition} go to {self.exits.labels[jumps[statement]]}".lstrip()
                written += self.writer.again(statement, spelled)
            last = sharing[0].last.number
            lines[first.number - 1 : last] = [written, *([] for _ in range(first.number, last))]
        return [line for each in lines[len(head) : -1] for line in each]
