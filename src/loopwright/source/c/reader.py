"""From a C or C++ file to its regions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from loopwright.deploy.classes import is_cpp
from loopwright.ir.errors import LoopwrightError, Refusal
from loopwright.ir.expr import Index
from loopwright.ir.region import Dialect, Region, SourceFile
from loopwright.ir.stmt import Assign, Opaque
from loopwright.ir.walk import find
from loopwright.source.c.build import describe_build
from loopwright.source.c.conditions import Conditions
from loopwright.source.c.layout import Layout, Stretch
from loopwright.source.c.markers import Site, survey, without_markers
from loopwright.source.c.passages import Passages, offload_conditions
from loopwright.source.c.scope import Functions, Scope
from loopwright.source.c.sharing import share_out
from loopwright.source.c.unit import Edit, load, read_text
from loopwright.source.cpp.templates import Templates, instance_tests, require_run_time
from loopwright.source.hints import with_hints


def read_c(path: Path, flags: Sequence[str], compiler: str, text: str | None = None) -> SourceFile:
    text = read_text(str(path)) if text is None else text
    asks_for_cpp = "++" in Path(compiler).name or any(re.fullmatch(r"-std=\w+\+\+\w+", flag) for flag in flags)
    build = describe_build(flags, compiler, is_cpp(path, text) or (path.suffix == ".h" and asks_for_cpp))
    layout = Layout(load(str(path), text, build))
    dialect = Dialect(layout.unit.prefix(), build.c89, build.wrapping, build.cpp)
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
    functions, templates = Functions(layout.unit), Templates(layout.unit)
    for site in found.sites:
        try:
            region = _region(layout, site, dialect.prefix, functions, templates)
        except Refusal as refusal:
            found.refused.append((site.name, refusal))
        else:
            regions.append(with_hints(region, site.hints, found.notes))
    refused, notes = tuple(found.refused), tuple(found.notes)
    return SourceFile(str(path), text, dialect, tuple(regions), found.marked, refused, notes, layout.unit.files)


def _region(layout: Layout, site: Site, prefix: str, functions: Functions, templates: Templates) -> Region:
    """In a template, the instantiation is taken of which most is modelled, and then the simplest."""
    unit = layout.unit
    code = unit.after_edits(site.code_start), unit.after_edits(site.code_end)
    stretch = layout.stretch(*code)
    function = stretch.function
    if unit.cpp:
        require_run_time(unit, stretch)
    elif function.is_inline and function.first_declaration.storage != "static":
        reason = f"'{function.name}' is inline but not static, so it may not call the static helpers of generated code"
        raise Refusal(reason, unit.span(function.start), "make it static inline")
    regions, refusals = [], []
    for instance in templates.instantiated(stretch, *code) if unit.cpp else [stretch]:
        try:
            regions.append(_translated(layout, site, instance, prefix, functions))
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


def _translated(layout: Layout, site: Site, stretch: Stretch, prefix: str, functions: Functions) -> Region:
    unit, function = layout.unit, stretch.function
    start, end = unit.after_edits(site.start), unit.after_edits(site.end)
    scope = Scope(functions, stretch, start, end, prefix)
    if stretch.is_instance:
        scope.relied.tests |= dict.fromkeys(instance_tests(scope))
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
