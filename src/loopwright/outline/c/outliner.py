"""From a C or C++ file to the file that calls its regions, and the files that hold them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from loopwright.deploy.splicing import Edit
from loopwright.deploy.tokens import BOM
from loopwright.ir.errors import Refusal
from loopwright.outline.c.body import Body, Shell, result_of
from loopwright.outline.c.definitions import Definition, definitions_in
from loopwright.outline.c.headers import flattened
from loopwright.outline.c.linking import Link, home_of, link_c, link_cpp, link_generic, member_edit
from loopwright.outline.c.parameters import cross
from loopwright.outline.c.pointers import pointers_for
from loopwright.outline.c.region import Region, require_movable
from loopwright.outline.c.spelling import Nameless
from loopwright.outline.c.surroundings import Surroundings
from loopwright.outline.c.text import Source, quoted
from loopwright.outline.c.variables import Needs
from loopwright.outline.result import HEADER_SUFFIX, Outlined, Spans
from loopwright.source.c.function import Functions
from loopwright.source.c.layout import Layout
from loopwright.source.c.markers import survey
from loopwright.source.c.reader import build_for
from loopwright.source.c.text import between
from loopwright.source.c.unit import load
from loopwright.source.cpp.templates import is_generic
from loopwright.source.reading import read_text

_HOLE = "\0region\0"


@dataclass(frozen=True, slots=True)
class CFunction:
    region: str
    name: str
    symbol: str | None
    shell: Shell
    before: str
    after: str

    def file(self, code: str | None = None, helpers: Sequence[str] = (), *, rehearsed: bool = False) -> str:
        opening = "".join(f"{helper}\n\n" for helper in dict.fromkeys(helpers))
        return opening + self.before + self.shell.around(code, rehearsed) + self.after


def outline_c(
    path: Path,
    flags: Sequence[str],
    compiler: str,
    text: str | None,
    names: Collection[str] | None,
    spans: Spans | None,
) -> Outlined:
    text = read_text(str(path)) if text is None else text
    layout = Layout(load(str(path), text, build_for(path, text, flags, compiler)))
    outliner = _Outliner(layout)
    refused: list[tuple[str, Refusal]] = []
    if spans is None:
        found = survey(layout)
        refused = [pair for pair in found.refused if found.marked and (names is None or pair[0] in names)]
        wanted = [(s.name, s.start, s.end) for s in found.sites if found.marked and (names is None or s.name in names)]
    else:
        wanted = sorted(((name, *span) for name, span in spans.items()), key=lambda each: each[1])
    for name, start, end in wanted:
        try:
            outliner.add(name, start, end)
        except Refusal as refusal:
            refused.append((name, refusal))
    return Outlined(outliner.text(), tuple(outliner.functions), tuple(refused))


class _Outliner:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.unit = layout.unit
        self.source = Source(layout.unit)
        self.functions: list[CFunction] = []
        self._definitions = definitions_in(self.source)
        self._scanned = Functions(layout.unit)
        self._announcements: list[Edit] = []
        self._edits: list[Edit] = []

    def text(self) -> str:
        main = self.unit.main
        top = len(BOM) if main.content.startswith(BOM) else 0
        named = Edit(top, top, "\n" if self.functions and self.source.line_mark(main, 0) else "")
        return self.source.edited(main, [named, *self._announcements, *self._edits])

    def add(self, name: str, start: int, end: int) -> None:
        source, main = self.source, self.unit.main
        code = list(between(main.code, start, end))
        while code and code[0].text == "_Pragma":
            del code[:4]
        while len(code) >= 4 and code[-4].text == "_Pragma":
            del code[-4:]
        region = Region(source, self.layout, name, start, end, self.layout.stretch(code[0].start, code[-1].end))
        require_movable(region)
        needs = Needs(region, self._scanned[region.stretch.function])
        function = self._unique(f"outlined_{Path(self.unit.path).stem}_{name}")
        body, generic = self._body(region, needs)
        link = (link_generic if generic else link_cpp if self.unit.cpp else link_c)(body, function)
        home = home_of(body, self._definitions)
        definition = self._definition(region, link, home)
        if generic:
            include = f"\n#include {quoted(function + HEADER_SUFFIX)}\n"
            edits = [Edit(home.end, home.end, include), *(member_edit(*member) for member in link.members)]
        else:
            definition, edits = self._own_file(body, link, home, function, definition)
        if link.announced:
            self._announcements.append(home.preceded_by(link.announced))
        self._edits += [*edits, source.replaced(main, start, end, body.call_site(link.invocation, needs.falls_through))]
        before, after = definition.split(_HOLE)
        self.functions.append(CFunction(name, function, None if generic else function, body.shell, before, after))

    def _unique(self, name: str) -> str:
        name = self.source.fresh(name)
        while any(name == each.name for each in self.functions):
            name = self.source.fresh(name + "_")
        return name

    def _body(self, region: Region, needs: Needs) -> tuple[Body, bool]:
        """With whether it is a template."""
        generic = self.unit.cpp and any(map(is_generic, (region.stretch.function, *region.lambdas)))
        try:
            crossing = cross(region, needs, generic)
        except Nameless:
            if not self.unit.cpp:
                raise region.refusal(
                    "a variable has a type that cannot be written down", None, "name that type"
                ) from None
            generic, crossing = True, cross(region, needs, generic=True)
        return Body(region, crossing, pointers_for(region, crossing.pointers), result_of(region)), generic

    def _definition(self, region: Region, link: Link, home: Definition) -> str:
        """It follows the original, and sees the macros that the region has seen."""
        source, position = self.source, self.unit.main.position
        before = source.macro_changes(position(home.end), position(region.start))
        after = source.macro_changes(position(region.end), position(home.end))
        return f"{before}{link.head}{_HOLE}{link.tail}{after}"

    def _own_file(self, body: Body, link: Link, home: Definition, name: str, definition: str) -> tuple[str, list[Edit]]:
        """With the edits that the original needs for it."""
        region, source, main = body.region, self.source, self.unit.main
        words = region.words | source.mentions_in(" ".join(body.crossing.declared))
        around = Surroundings(region, self._definitions, name, words)
        around.edits.setdefault(main.file, []).append(Edit(home.end, home.end, f"\n\n{definition}"))
        for owner, declaration in link.members:
            around.edits.setdefault(owner.start.file, []).append(member_edit(owner, declaration))
        opening = "".join(f"{line}\n" for line in around.opening) + source.line_mark(main, 0).lstrip()
        return opening + flattened(source, around.edits).lstrip("\n"), around.exports.edits
