"""The body of `PerfTuning`: the space, the inputs, the build and the limits of the search."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice, product
from pathlib import Path
from typing import Any

from loopwright.ir.errors import Span
from loopwright.recipes.blame import suggestion
from loopwright.recipes.expressions import evaluate, parsed
from loopwright.recipes.orio.annotations import text_of
from loopwright.recipes.recipe import RecipeError

MOST_INPUTS = 64
_SECTIONS = (
    *("build", "performance_counter", "performance_params", "input_params", "input_vars", "search", "validation"),
    *("performance_test_code", "power", "other"),
)
_STATEMENT = re.compile(
    r"\s*(?:(?P<opening>def|spec)\s+(?P<block>\w+)\s*\{|(?P<closing>\})|;"
    r"|(?P<kind>let|arg|param|constraint)\s+(?P<name>\w+)\s*(?P<list>\[\s*\])?\s*=(?P<value>[^;]*);"
    r"|decl\s+(?P<declaration>[^;]*);)"
)
_DECLARATION = re.compile(
    r"(?P<words>(?:\w+\s+)*)(?P<name>\w+)\s*(?P<sizes>(?:\[[^\]]*\]\s*)*)(?:=(?P<value>.*))?", re.DOTALL
)
_QUALIFIERS = ("in", "out", "static", "dynamic", "managed")

Constraint = tuple[ast.expr, Span]


@dataclass(frozen=True, slots=True)
class Declaration:
    """A `dynamic` array is allocated row by row. `sizes` and `value` are C."""

    type: str
    name: str
    sizes: tuple[str, ...]
    dynamic: bool
    value: str


@dataclass(slots=True)
class Spec:
    """`arguments` are those of all sections. `files` is the one that it was imported from."""

    arguments: dict[str, Any] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)
    parameters: dict[str, list[Any]] = field(default_factory=dict)
    constraints: list[Constraint] = field(default_factory=list)
    sizes: dict[str, list[Any]] = field(default_factory=dict)
    size_constraints: list[Constraint] = field(default_factory=list)
    declarations: list[Declaration] = field(default_factory=list)
    files: tuple[str, ...] = ()

    def text(self, name: str) -> str:
        return str(self.arguments.get(name) or "")

    @property
    def inputs(self) -> list[Mapping[str, Any]]:
        """Each combination of the input parameters that meets their constraints."""
        tried = (dict(zip(self.sizes, each, strict=True)) for each in islice(product(*self.sizes.values()), 100_000))
        constraints = self.size_constraints
        found = [each for each in tried if all(evaluate(c, self.constants | each, at) for c, at in constraints)]
        if not 1 <= len(found) <= MOST_INPUTS:
            raise RecipeError(f"the input parameters have {len(found)} combinations, and 1 to {MOST_INPUTS} are tuned")
        return list(found)


def read_spec(body: str, span: Span) -> Spec:
    if not (imported := re.fullmatch(r"\s*import\s+spec\s+(\w+)\s*;\s*", without_comments(body))):
        return _parsed(body, span)
    if not (path := Path(span.path).with_name(f"{imported[1]}.spec")).is_file():
        raise RecipeError(f"{path}: no such file", span)
    return replace(_parsed(text_of(path), Span(str(path), 1), imported[1]), files=(str(path),))


def without_comments(text: str) -> str:
    """As in Orio, one starts even in a string. What stays keeps its place."""
    return re.sub(r"#[^\n]*", lambda comment: " " * len(comment[0]), text)


def _parsed(text: str, start: Span, wanted: str | None = None) -> Spec:
    spec, blocks, is_found = Spec(), list[str](), not wanted
    for statement, span in _statements(without_comments(text), start):
        if statement["opening"]:
            blocks.append(block := statement["block"])
            is_found |= statement["opening"] == "spec" and block == wanted
            if statement["opening"] == "def" and block not in _SECTIONS:
                raise RecipeError(f"the section {block} is not supported", span, suggestion(block, _SECTIONS))
        elif statement["closing"]:
            blocks = blocks[:-1]
        elif wanted and blocks and blocks[0] != wanted:
            continue
        elif statement["declaration"]:
            spec.declarations.append(_declaration(statement["declaration"].strip(), span))
        elif statement["kind"]:
            _add(spec, statement, blocks[-1:] == ["input_params"], span)
    if not is_found:
        raise RecipeError(f"there is no spec {wanted} in this file", start)
    return spec


def _statements(text: str, start: Span) -> Iterator[tuple[re.Match[str], Span]]:
    at, end = 0, len(text.rstrip())
    while at < end:
        rest = text[at : at + 4000].lstrip()
        span = Span(start.path, start.line + text.count("\n", 0, text.find(rest[:1], at)))
        if not (statement := _STATEMENT.match(text, at)):
            way_out = "it takes def, let, arg, param, constraint and decl, each ended by ;"
            line = rest.partition("\n")[0].encode("latin-1").decode(errors="replace")
            raise RecipeError(f"{line[:60]!r} is no part of a tuning spec", span, way_out)
        yield statement, span
        at = statement.end()


def _add(spec: Spec, statement: re.Match[str], is_input: bool, span: Span) -> None:
    kind, name, node = statement["kind"], statement["name"], parsed(statement["value"], span)
    if kind == "constraint":
        (spec.size_constraints if is_input else spec.constraints).append((node, span))
        return
    value = evaluate(node, spec.constants, span)
    if kind != "param":
        (spec.constants if kind == "let" else spec.arguments)[name] = value
        return
    is_list = isinstance(value, list | tuple) and bool(statement["list"] or is_input)
    if (statement["list"] and not is_list) or (is_list and not value):
        raise RecipeError(f"{name}[] needs a list of values", span)
    (spec.sizes if is_input else spec.parameters)[name] = list(value) if is_list else [value]


def _declaration(text: str, span: Span) -> Declaration:
    if not (parts := _DECLARATION.fullmatch(text)):
        raise RecipeError(f"{text[:60]!r} is no declaration", span, "such as: decl static double a[N][N] = random;")
    words, sizes = parts["words"].split(), tuple(re.findall(r"\[([^\]]*)\]", parts["sizes"]))
    kind = " ".join(word for word in words if word not in _QUALIFIERS) or "int"
    dynamic = bool(sizes and {"dynamic", "managed"} & {*words})
    return Declaration(kind, parts["name"], sizes, dynamic, (parts["value"] or "").strip())
