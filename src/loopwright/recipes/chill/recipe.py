"""A script as a recipe, and as the text of one in Python."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from loopwright.ir.errors import Refusal
from loopwright.recipes.blame import rejected_at
from loopwright.recipes.chill.cuda import CudaChill
from loopwright.recipes.chill.script import Line, Script, parse
from loopwright.recipes.expressions import evaluate, names_in
from loopwright.recipes.python import PythonRecipe
from loopwright.recipes.recipe import RecipeError
from loopwright.search import Chooser
from loopwright.transform.nest import Nest


def read(path: Path) -> PythonRecipe:
    script = parse(path)
    labels = None if "" in script.parts else script.places
    return PythonRecipe(partial(_carried_out, script), labels=labels, inputs=(str(path),))


def as_python(path: Path) -> str:
    script = parse(path)
    arguments = (each for part in script.parts.values() for line in part for each in line.arguments)
    names = {node.id for each in arguments for node in ast.walk(each) if isinstance(node, ast.Name)}
    lines = ["from math import ceil, floor", ""] if names & {"ceil", "floor"} else []
    lines += ["from loopwright.recipes.chill import Chill", ""]
    if "" not in script.parts:
        lines += [f"LABELS = {list(script.parts)!r}", ""]
    lines += ["", "def recipe(nest, choose):", "    chill = Chill(nest, choose)"]
    for label, part in script.parts.items():
        body = list(_python_lines(script, part))
        if len(script.parts) > 1 and body:
            body = [f"if nest.context.label == {label!r}:", *(f"    {each}" for each in body)]
        lines += (f"    {each}" for each in body)
    return "\n".join([*lines, "    return chill.nest", ""])


def _python_lines(script: Script, part: Sequence[Line]) -> Iterator[str]:
    yield from (f"{name} = chill.free({name!r}, {values}, {first})" for name, values, first in _free(script, part))
    for line in part:
        arguments = ", ".join(map(ast.unparse, line.arguments)).replace("num_statement()", "chill.num_statement()")
        if "chill" in (line.target, *(name for each in line.arguments for name in names_in(each))):
            raise RecipeError("a variable cannot be called chill", line.span)
        yield f"{line.target} = {arguments}" if line.target else f"chill.{line.command}({arguments})"


def _free(script: Script, part: Sequence[Line]) -> Iterator[tuple[str, range, int]]:
    """Each with the values that it takes unless `--param` gives others, and the first guess."""
    for name in dict.fromkeys(name for line in part for each in line.arguments for name in names_in(each)):
        if name in script.free:
            is_factor = script.free[name].startswith(("unroll", "peel"))
            yield (name, range(1, 17), 2) if is_factor else (name, range(513), 32)


def _carried_out(script: Script, nest: Nest, choose: Chooser) -> Nest:
    part = script.parts.get(nest.context.label, script.parts.get("", []))
    if all(line.command in ("", "original") for line in part):
        return nest
    chill = CudaChill(nest, choose)
    names: dict[str, Any] = {name: chill.free(name, values, first) for name, values, first in _free(script, part)}
    names["num_statement"] = chill.num_statement
    for line in part:
        try:
            arguments = [evaluate(each, names, line.span) for each in line.arguments]
            if line.target:
                names[line.target] = arguments[0]
            else:
                getattr(chill, line.command)(*arguments)
        except Refusal as refusal:
            raise rejected_at(line.span, refusal) from refusal
        except (TypeError, ValueError, AttributeError, KeyError) as error:
            raise RecipeError(f"{line.command or line.target} cannot take these values: {error}", line.span) from error
    return chill.nest
