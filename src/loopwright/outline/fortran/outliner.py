"""From a Fortran file to the file that calls its regions, and the files that hold them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from loopwright.deploy.languages import Language
from loopwright.deploy.splicing import Edit, splice
from loopwright.ir.errors import Refusal, Span
from loopwright.ir.region import Form
from loopwright.outline.fortran.names import Names, unused
from loopwright.outline.fortran.place import Place
from loopwright.outline.fortran.region import Outlining
from loopwright.outline.fortran.text import Writer
from loopwright.outline.result import Function, Outlined, Spans
from loopwright.source.fortran.files import File, Library, load
from loopwright.source.fortran.options import options_for
from loopwright.source.fortran.patterns import names_in
from loopwright.source.fortran.sites import Site, site_of, survey
from loopwright.source.fortran.structure import Node
from loopwright.source.fortran.surroundings import runs_within, top_run
from loopwright.source.reading import read_text

_MAX_STEM = 24


def outline_fortran(
    path: Path,
    flags: Sequence[str],
    compiler: str,
    text: str | None,
    names: Collection[str] | None,
    spans: Spans | None,
) -> Outlined:
    text = read_text(path) if text is None else text
    file = load(path, text, options_for(path, flags, compiler))
    starts = [0, *accumulate(len(line.text) + len(line.ending) for line in file.lines)]
    sites, refused = _marked(file, names) if spans is None else _spanned(file, spans, starts)
    options, library = file.options, Library(file)
    writer = Writer(Form(options.fixed, options.line_length, options.preprocessed, ""))
    words = {word for line in file.read for word in names_in(line.text.lower())}
    functions: list[Function] = []
    edits: list[Edit] = []
    for site in sites:
        name = unused(_name(path, site.name), words)
        outlining = Outlining(Place(site), Names(library), writer, name, set(words))
        try:
            function, call, additions = outlining.subroutine(), outlining.call(), outlining.additions()
        except Refusal as refusal:
            refusal.span = refusal.span or site.span
            refused.append((site.name, refusal))
            continue
        functions.append(function)
        end = starts[site.last.number - 1] + len(site.last.text)
        edits.append(Edit(starts[site.first.number - 1], end, "\n".join(call)))
        for line, added in additions:
            edits.append(Edit(starts[line.number], starts[line.number], "\n".join([*added, ""])))
    return Outlined(splice(text, dict.fromkeys(edits), language=Language.FORTRAN), tuple(functions), tuple(refused))


def _name(path: Path, region: str) -> str:
    """External names are shared by all the files of a program."""
    return re.sub(r"[^a-z0-9]+", "_", f"outlined_{path.stem[:_MAX_STEM]}_{region}".lower())


def _marked(file: File, names: Collection[str] | None) -> tuple[list[Site], list[tuple[str, Refusal]]]:
    found = survey(file)
    sites = [site for site in found.sites if found.marked and (names is None or site.name in names)]
    return sites, [pair for pair in found.refused if found.marked and (names is None or pair[0] in names)]


def _spanned(file: File, spans: Spans, starts: Sequence[int]) -> tuple[list[Site], list[tuple[str, Refusal]]]:
    sites, refused = [], []
    for name, (start, end) in sorted(spans.items(), key=lambda pair: pair[1]):
        lines = [line for line in file.lines if start < starts[line.number] and starts[line.number - 1] < end]
        span = lines[0].span if lines else Span(file.path, 1)
        if site := next(_sites_at(file, name, {line.number for line in lines}), None):
            sites.append(site)
        else:
            refused.append((name, Refusal("the region is not made of whole statements of one construct", span)))
    return sites, refused


def _sites_at(file: File, name: str, numbers: set[int]) -> Iterator[Site]:
    def is_within(node: Node) -> bool:
        return node.head.first.in_main.number in numbers and node.end.last.in_main.number in numbers

    units = (scope for unit in file.units for scope in unit.with_contained())
    for run in (run for unit in units for run in runs_within(top_run(unit))):
        part = [(node, context) for node, context in run if is_within(node)]
        if any(node.sort != "directive" for node, _ in part):
            yield site_of(name, part)
