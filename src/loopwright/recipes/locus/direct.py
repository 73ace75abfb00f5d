"""A finished run as a direct program: one without choices, imports or files."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from loopwright.recipes.locus.operations import Call
from loopwright.recipes.locus.settings import FUNCTION
from loopwright.recipes.locus.values import Value, literal, multiline
from loopwright.transform.nest import Context

Course = tuple[Context, Sequence[Call]]
"""A nest, and the steps that it took."""


def direct_program(keys: Mapping[str, Value], environment: Mapping[str, Value], courses: Sequence[Course]) -> str:
    lines = [f"# getenv({literal(name)}) gave {literal(value)}" for name, value in environment.items()]
    if named := FUNCTION.fullmatch(keys.get("metric") or ""):
        metric = literal(f"{Path(named['file']).name}:{named['name']}")
        best = "highest" if keys.get("maximize") else "lowest"
        lines.append(f"# chosen for the {best} value of the metric {metric}")
        keys = {key: value for key, value in keys.items() if key not in ("metric", "maximize")}
    if keys:
        lines += _block("Search", (f"{key} = {literal(value)};" for key, value in keys.items()))
    if courses:
        label = courses[0][0].label
        name = label if re.fullmatch(r"[A-Za-z_]\w*", label, re.ASCII) else literal(label)
        lines += _block(f"CodeReg {name}", _guarded(courses))
    return "".join(f"{line}\n" for line in lines)


def _guarded(courses: Sequence[Course]) -> Iterator[str]:
    """Other regions may share the label, and this run says nothing about them."""
    for context, calls in courses:
        test = f"Query.RegionIndex() == {context.index}"
        test += f" && Query.NestIndex() == {context.number}" if len(courses) > 1 else ""
        if calls:
            yield from _block(f"if ({test})", map(_statement, calls))


def _statement(call: Call) -> str:
    arguments = [f"{name}={_argument(value)}" for name, value in call.arguments.items()]
    if call.choices:
        arguments.append(f"choices={literal(tuple(call.choices.items()))}")
    if call.force:
        arguments.append("force=True")
    return f"Loop.{call.name}({', '.join(arguments)});"


def _argument(value: Value) -> str:
    return multiline(value) if isinstance(value, str) and "\n" in value else literal(value)


def _block(head: str, body: Iterable[str]) -> list[str]:
    return [f"{head} {{", *(f"  {line}" for line in body), "}"]
