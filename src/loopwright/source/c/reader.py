"""From a C file to its regions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from loopwright.ir.errors import LoopwrightError, Refusal
from loopwright.ir.region import Dialect, Region, SourceFile
from loopwright.source.c.build import describe_build
from loopwright.source.c.conditions import Conditions
from loopwright.source.c.hints import confirmed
from loopwright.source.c.layout import Layout
from loopwright.source.c.markers import Site, survey, without_markers
from loopwright.source.c.passages import Passages, offload_conditions
from loopwright.source.c.scope import Functions, Scope
from loopwright.source.c.sharing import share_out
from loopwright.source.c.unit import Edit, load, read_text


def read_c(path: Path, flags: Sequence[str], compiler: str, text: str | None = None) -> SourceFile:
    text = read_text(str(path)) if text is None else text
    build = describe_build(flags, compiler)
    layout = Layout(load(str(path), text, build))
    dialect = Dialect(layout.unit.prefix(), build.c89, build.wrapping)
    found = survey(layout)

    edits: list[Edit] = []
    for site in found.sites:
        stretch = layout.stretch(site.code_start, site.code_end)
        if "!defined _OPENMP" not in offload_conditions(layout.unit, stretch):
            edits += share_out(layout.unit, stretch, dialect.prefix)
    if edits:
        try:
            layout = Layout(load(str(path), text, build, edits))
        except LoopwrightError as error:
            found.notes.append(f"{error.span or path}: the OpenMP loops are kept as they are: {error.reason}")

    regions = []
    functions = Functions(layout.unit)
    for site in found.sites:
        try:
            region = _region(layout, site, dialect.prefix, functions)
        except Refusal as refusal:
            found.refused.append((site.name, refusal))
        else:
            hints, remarks = confirmed(site.hints, region.passages)
            found.notes += remarks
            short = frozenset(name for hint in hints if hint.kind == "short" for name in hint.names)
            distinct = tuple(frozenset(hint.names) for hint in hints if hint.kind == "distinct")
            regions.append(replace(region, short=short, distinct=distinct))
    refused, notes = tuple(found.refused), tuple(found.notes)
    return SourceFile(str(path), text, dialect, tuple(regions), found.marked, refused, notes, layout.unit.files)


def _region(layout: Layout, site: Site, prefix: str, functions: Functions) -> Region:
    unit = layout.unit
    start, end = unit.after_edits(site.start), unit.after_edits(site.end)
    stretch = layout.stretch(unit.after_edits(site.code_start), unit.after_edits(site.code_end))
    function = stretch.function
    if function.is_inline and function.first_declaration.storage != "static":
        reason = f"'{function.name}' is inline but not static, so it may not call the static helpers of generated code"
        raise Refusal(reason, unit.span(function.start), "make it static inline")
    scope = Scope(functions, stretch, start, end, prefix)
    passages = Passages(scope).build()
    conditions = Conditions(scope)
    return Region(
        site.name,
        unit.main_span(start, end),
        function.name,
        without_markers(layout, start, end),
        passages,
        tuple(conditions.tests),
        tuple(conditions.spellings),
        frozenset(conditions.symbols),
        site.is_block,
        addressless=tuple(conditions.addressless),
    )
