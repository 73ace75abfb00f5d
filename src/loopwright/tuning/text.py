"""A nest's source text, and what is read when a recipe puts other code in its place."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from textwrap import shorten

from loopwright.analysis.model import Model
from loopwright.analysis.nests import Excerpt, as_one_nest
from loopwright.deploy import Edit
from loopwright.emit import Printer
from loopwright.ir.errors import LoopwrightError, Refusal, Span
from loopwright.ir.region import Dialect, Passage, Region, SourceFile
from loopwright.ir.stmt import Declare
from loopwright.transform.nest import Context, Nest

Reread = Callable[[str], SourceFile]
"""Reads the same file with other text."""

_LABEL = "loopwright-replacement"


def with_edits(text: str, edits: Iterable[Edit]) -> str:
    """Unlike `splice`, it adds and converts nothing. Insertions at one place keep their order."""
    for edit in sorted(edits, key=lambda each: each.start)[::-1]:
        text = text[: edit.start] + edit.code + text[edit.end :]
    return text


@dataclass(frozen=True, eq=False)
class NestText:
    """The file is `before + text + after`. The `passages` are those of `text`, and belong to `region`.

    `title` gives the first words of the code that a recipe has put in.
    """

    before: str
    text: str
    after: str
    span: Span
    region: Region
    passages: tuple[Passage, ...]
    dialect: Dialect
    printer: Printer
    reread: Reread | None
    declares: bool
    title: str = ""
    _edits: dict[str, Nest] = field(default_factory=dict)

    @staticmethod
    def of(source: SourceFile, region: Region, excerpt: Excerpt, printer: Printer, reread: Reread | None) -> NestText:
        span, passages = excerpt.model.span, excerpt.passages
        before = source.text[: region.span.start] + region.text[: span.start]
        after = region.text[span.end :] + source.text[region.span.end :]
        declares = any(isinstance(s, Declare) for passage in passages if passage.fixed for s in passage.code)
        text = region.text[span.start : span.end]
        return NestText(before, text, after, span, region, passages, source.dialect, printer, reread, declares)

    @property
    def is_replaced(self) -> bool:
        return bool(self.title)

    def code(self, statement: Sequence[int] | None) -> str:
        start, end, _ = self._place(statement)
        return self.text[start:end]

    def edited(self, code: str, statement: Sequence[int] | None) -> Nest:
        start, end, needs_braces = self._place(statement)
        text = self.text[:start] + self.printer.replacement(code, needs_braces) + self.text[end:]
        if text not in self._edits:
            self._edits[text] = self._read(
                text, shorten(re.sub(r"/\*|\*/|//|[^ -~]", " ", code), 48, placeholder=" ...") or ";"
            )
        return self._edits[text]

    def _place(self, statement: Sequence[int] | None) -> tuple[int, int, bool]:
        """Code gets braces, to stay one statement, unless later statements may need what it declares."""
        if statement is None:
            return 0, len(self.text), not self.declares
        runs: Sequence[Sequence[Passage]] = [self.passages]
        if self.is_replaced and len(self.passages) == 1 and self.text.startswith("{"):
            runs = self.passages[0].inner
        for depth, position in enumerate(statement):
            items = [(passage, len(run) == 1) for run in runs for passage in run]
            if position >= len(items):
                path, parent = (".".join(map(str, steps)) for steps in (statement, statement[:depth]))
                holder = f'"{parent}"' if parent else "the top"
                raise Refusal(f'there is no statement "{path}"; {holder} holds {len(items)}', self.span)
            found, is_alone = items[position]
            runs = found.inner
        origin = self.passages[0].span.start
        return found.span.start - origin, found.span.end - origin, is_alone and not found.fixed

    def _read(self, text: str, title: str) -> Nest:
        assert self.reread
        try:
            source = self.reread(self.before + self.printer.marked(text, _LABEL) + self.after)
        except LoopwrightError as error:
            raise Refusal(f"the code that replaces this does not compile: {error.reason}", self.span) from error
        new = replace(self, text=text, passages=(), title=title)
        found: Excerpt | Refusal = dict(source.refused).get(_LABEL) or Refusal("it uses generated names", self.span)
        for region in source.regions:
            if region.name == _LABEL and region.passages and source.dialect == self.dialect:
                found = as_one_nest(region.passages, source.dialect, self.region.distinct)
                text = region.text[region.passages[0].span.start : region.passages[-1].span.end]
                new = replace(new, text=text, region=region, passages=region.passages)
        model = found.model if isinstance(found, Excerpt) else Model.of_nothing(self.span, found)
        return replace(Nest.of(model), context=Context(text=new))
