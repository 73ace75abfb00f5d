"""From a Fortran file to its regions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from itertools import accumulate, chain
from pathlib import Path

from loopwright.ir.errors import Refusal
from loopwright.ir.region import Dialect, Form, Region, SourceFile
from loopwright.ir.stmt import Body, Opaque, While
from loopwright.ir.walk import find
from loopwright.source.fortran.conditions import conditions
from loopwright.source.fortran.directives import Directive
from loopwright.source.fortran.files import File, Library, load
from loopwright.source.fortran.frame import Translation
from loopwright.source.fortran.lookup import Lookup
from loopwright.source.fortran.options import options_for
from loopwright.source.fortran.passages import Passages
from loopwright.source.fortran.sites import Site, items_of, site_of, survey
from loopwright.source.fortran.surroundings import is_pure, offloaded_by
from loopwright.source.hints import with_hints
from loopwright.source.markers import no_loop_after
from loopwright.source.openmp import Constructs, Takeovers
from loopwright.source.reading import PREFIX, free_prefix, read_text
from loopwright.source.unmarked import Division, Selection


def read_fortran(path: Path, flags: Sequence[str], compiler: str, text: str | None, selection: Selection) -> SourceFile:
    text = read_text(path) if text is None else text
    file = load(path, text, options_for(path, flags, compiler))
    library, dialect, found = Library(file), _dialect(file, flags), survey(file)
    offsets = [0, *accumulate(len(line.text) + len(line.ending) for line in file.lines)]
    takeovers = Takeovers(selection.take_over, dialect)

    def translated(site: Site) -> Region:
        end = offsets[site.last.number - 1] + len(site.last.text)
        site = replace(site, span=replace(site.span, start=offsets[site.first.number - 1], end=end))
        as_written = with_hints(_region(site, Lookup(library), dialect.prefix, None), site.hints, found.notes)
        return takeovers.attempt(as_written, lambda own: _region(site.with_teams, Lookup(library), dialect.prefix, own))

    runs = [] if found.marked else items_of(file, with_teams=bool(selection.take_over))
    division = Division(runs, lambda name, parts: translated(site_of(name, [*chain(*parts)])), dialect, selection)
    regions = division.regions
    for site in found.sites:
        try:
            regions.append(translated(site))
        except Refusal as refusal:
            found.refused.append((site.name, refusal))
    inputs = dict.fromkeys([str(path), *(line.path for each in library.files for line in each.read)])
    refused, notes = (*found.refused, *division.refused), (*found.notes, *takeovers.notes)
    return SourceFile(str(path), text, dialect, tuple(regions), found.marked, refused, notes, tuple(inputs))


def _dialect(file: File, flags: Sequence[str]) -> Dialect:
    options = file.options
    texts = [*(s.text for s in file.statements), *(command.rest.lower() for command in file.preprocessed.commands)]
    prefix = free_prefix(re.findall(PREFIX, " ".join(texts)))
    # Two files of one program cannot define the same units, and editing a loop leaves these names alone.
    outline = [(scope.name, sorted(scope.entities)) for unit in file.units for scope in unit.with_contained()]
    module = prefix + sha256(repr(outline).encode()).hexdigest()[:10]
    kinds = options.integer, options.real, options.double
    form = Form(options.fixed, options.line_length, options.preprocessed, module, kinds)
    return Dialect(prefix, wrapping="-fwrapv" in flags, fortran=form)


def _region(site: Site, lookup: Lookup, prefix: str, openmp: Constructs | None) -> Region:
    own = (node for node in site.nodes if node.sort not in ("declaration", "directive"))
    if any(statement.first.via for node in own for statement in node.own_statements):
        raise Refusal("the region holds code from an included file", site.span, "put that text in this file")
    directives = [Directive(node.head) for node in site.nodes if node.sort == "directive"]
    offloaded = offloaded_by([*directives, *(directive for node in site.nodes for directive in node.above)])
    offloaded = offloaded.union(*(context.offloaded for run in site.runs for _, context in run))
    if offloaded and not lookup.options.preprocessed:
        reason = "directives can move this code to a device, and only a preprocessed file can tell whether they do"
        raise Refusal(reason, site.span, "build it with -cpp, or give it a suffix in capitals")
    passages = Passages(site, Translation(lookup, undefined=offloaded, openmp=openmp), prefix)
    code = passages.build()
    if not site.is_block and not any(node.is_loop for node in site.nodes):
        _require_array_assignment(site, tuple(statement for passage in code for statement in passage.code))
    tests = (*(f"!defined {macro}" for macro in sorted(offloaded)), *conditions(site, lookup))
    unit, text = site.nodes[0].scope.unit, passages.layout.text
    symbols = frozenset(lookup.symbolic - lookup.folded)
    return Region(
        site.name, site.span, unit.name, text, code, tests, (), symbols, is_block=site.is_block, pure=is_pure(unit)
    )


def _require_array_assignment(site: Site, code: Body) -> None:
    if opaque := next(find(code, Opaque), None):
        raise Refusal(opaque.reason, opaque.span, opaque.way_out)
    if not any(find(code, While)):
        raise no_loop_after(site.span)
