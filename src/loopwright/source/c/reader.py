"""From a C or C++ file to its regions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from loopwright.deploy.classes import is_cpp
from loopwright.ir.errors import LoopwrightError, Refusal
from loopwright.ir.expr import Index
from loopwright.ir.region import Dialect, Region, SourceFile
from loopwright.ir.stmt import Assign, Opaque
from loopwright.ir.walk import find
from loopwright.source.c.borrowing import Borrowed, borrow
from loopwright.source.c.build import Build, describe_build
from loopwright.source.c.conditions import Conditions
from loopwright.source.c.function import Functions
from loopwright.source.c.items import items_of
from loopwright.source.c.layout import Layout, Statement, Stretch
from loopwright.source.c.markers import Site, site_of, survey, without_markers
from loopwright.source.c.passages import Passages, offload_conditions
from loopwright.source.c.scope import Scope
from loopwright.source.c.sharing import share_out
from loopwright.source.c.unit import load
from loopwright.source.cpp.templates import Templates, instance_tests, require_run_time
from loopwright.source.hints import with_hints
from loopwright.source.openmp import Constructs, Takeovers
from loopwright.source.project import Project
from loopwright.source.reading import read_text
from loopwright.source.unmarked import Division, Selection, outermost


def build_for(path: Path, text: str, flags: Sequence[str], compiler: str) -> Build:
    asks_for_cpp = "++" in Path(compiler).name or any(re.fullmatch(r"-std=\w+\+\+\w+", flag) for flag in flags)
    return describe_build(flags, compiler, is_cpp(path, text) or (path.suffix == ".h" and asks_for_cpp))


def read_c(
    path: Path, flags: Sequence[str], compiler: str, text: str | None, selection: Selection, project: Project | None
) -> SourceFile:
    text = read_text(path) if text is None else text
    build = build_for(path, text, flags, compiler)
    plain = Layout(load(str(path), text, build))
    found = survey(plain)
    runs = [] if found.marked else items_of(plain, with_teams=bool(selection.take_over))
    wanted = [item for run in runs for item in run if selection.wants(item.first_line, item.last_line)]
    stretches = [plain.stretch(site.code_start, site.code_end) for site in found.sites]

    borrowed = Borrowed(plain.unit)
    if project and not build.cpp:
        code = [*(item.own for item in wanted), *(part for stretch in stretches for part in stretch.statements)]
        borrowed = borrow(plain.unit, build, project, [statement.node for statement in code])
    unit = borrowed.unit
    dialect = Dialect(unit.prefix(), build.c89, build.wrapping, build.cpp)

    for nest in outermost(wanted):
        with suppress(Refusal):
            stretches.append(plain.stretch(nest.own.start, nest.own.end))
    on_host = (each for each in stretches if "!defined _OPENMP" not in offload_conditions(plain.unit, each))
    if edits := list(dict.fromkeys(edit for each in on_host for edit in share_out(plain.unit, each, dialect.prefix))):
        try:
            unit = load(str(path), text, build, edits, borrowed.appended)
        except LoopwrightError as error:
            found.notes.append(f"{error.span or path}: the OpenMP loops are kept as they are: {error.reason}")
    takeovers = Takeovers(selection.take_over, dialect)

    @cache
    def reader(is_opened: bool) -> _Reader:
        own = unit if is_opened else borrowed.unit
        layout = plain if own is plain.unit else Layout(own)
        return _Reader(layout, dialect.prefix, Functions(own, borrowed.refused), Templates(own), borrowed)

    def translated(site: Site) -> Region:
        as_written = with_hints(_region(reader(unit is not borrowed.unit), site, None), site.hints, found.notes)
        return takeovers.attempt(as_written, lambda constructs: _region(reader(False), site, constructs))

    def unmarked(name: str, statements: Sequence[Statement]) -> Region:
        return translated(site_of(plain, name, statements[0].start, statements[-1].end))

    division = Division(runs, unmarked, dialect, selection)
    regions = division.regions
    for site in found.sites:
        try:
            regions.append(translated(site))
        except Refusal as refusal:
            found.refused.append((site.name, refusal))
    refused, notes = (*found.refused, *division.refused), (*found.notes, *takeovers.notes)
    return SourceFile(str(path), text, dialect, tuple(regions), found.marked, refused, notes, unit.files)


@dataclass(frozen=True, slots=True)
class _Reader:
    """What the translations of all regions of a file share."""

    layout: Layout
    prefix: str
    functions: Functions
    templates: Templates
    borrowed: Borrowed


def _region(reader: _Reader, site: Site, constructs: Constructs | None) -> Region:
    """In a template, the instantiation is taken of which most is modelled, and then the simplest."""
    unit = reader.layout.unit
    code = unit.after_edits(site.code_start), unit.after_edits(site.code_end)
    stretch = reader.layout.stretch(*code)
    function = stretch.function
    if unit.cpp:
        require_run_time(unit, stretch)
    elif function.is_inline and function.first_declaration.storage != "static":
        reason = f"'{function.name}' is inline but not static, so it may not call the static helpers of generated code"
        raise Refusal(reason, unit.span(function.start), "make it static inline")
    regions, refusals = [], []
    for instance in reader.templates.instantiated(stretch, *code) if unit.cpp else [stretch]:
        try:
            regions.append(_translated(reader, site, instance, constructs))
        except Refusal as refusal:
            refusal.span = refusal.span or unit.main_span(code[0])
            refusals.append(refusal)
    if not regions:
        raise refusals[0]
    return min(regions, key=_awkwardness)


def _awkwardness(region: Region) -> tuple[bool, int, int]:
    code = tuple(statement for passage in region.passages for statement in passage.code)
    is_idle = not any(find(code, Index))
    return is_idle, sum(1 for _ in find(code, Opaque)), sum(1 for _ in find(code, Assign))


def _translated(reader: _Reader, site: Site, stretch: Stretch, constructs: Constructs | None) -> Region:
    unit, function, borrowed = reader.layout.unit, stretch.function, reader.borrowed
    start, end = unit.after_edits(site.start), unit.after_edits(site.end)
    scope = Scope(reader.functions, stretch, start, end, reader.prefix)
    if stretch.is_instance:
        scope.relied.tests |= dict.fromkeys(instance_tests(scope))
    passages = Passages(scope, constructs).build()
    conditions = Conditions(scope)
    called = (node.name for node in scope.relied.declarations if node.kind == "FUNCTION_DECL")
    callees = {name: borrowed.files[name] for name in called if name in borrowed.files}
    return Region(
        site.name,
        unit.main_span(start, end),
        function.name,
        without_markers(reader.layout, start, end),
        passages,
        tuple(conditions.tests),
        tuple(conditions.spellings),
        # A new value in this file alone would not reach the callee's.
        frozenset(conditions.symbols).difference(*(borrowed.names[name] for name in callees)),
        site.is_block,
        addressless=tuple(conditions.addressless),
        callees=tuple(callees.items()),
    )
