"""From the text of a script, in either syntax, to its commands. Nothing in it is ever run as Python."""

from __future__ import annotations

import ast
import inspect
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from loopwright.ir.errors import Span
from loopwright.recipes.blame import suggestion
from loopwright.recipes.chill.cuda import CudaChill
from loopwright.recipes.expressions import names_in
from loopwright.recipes.recipe import RecipeError

FUNCTIONS = ("ceil", "floor", "int", "min", "max", "num_statement")
COMMANDS = [name for name in dir(CudaChill) if name[0] != "_" and name not in ("free", "nest")]
_LARGEST_FILE = 1 << 20
_IMPORT = re.compile(r"^[ \t]*(from +chill +import\b|import +chill\b).*", re.MULTILINE)
_HEADER = re.compile(r"(source|dest|format|procedure|loop)\s*:\s*([^#]*?)\s*(#.*)?")
_WITHOUT_EFFECT = re.compile(r"source|dest(ination)?|format|execfile|print\w*|num_statements?")
_BEYOND = (
    "remove_dep prefetch datacopy_privatized copy_to_texture stencil_temp find_stencil_shape add_ghosts coalesce"
    " make_dense compact"
)
_CONSTANTS: dict[str, bool | str] = {"true": True, "false": False, "strided": "strided", "counted": "counted"}
_CONDITION_AT = {"known": 0, "split": 2}
_OPERATORS = ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.USub, ast.UAdd
_NODES = ast.Name, ast.Load, ast.List, ast.Tuple, ast.Dict, ast.BinOp, ast.UnaryOp, ast.Call, ast.Constant, *_OPERATORS


@dataclass(frozen=True, slots=True)
class Line:
    """A command, or with a `target` the assignment of its one argument."""

    span: Span
    command: str
    arguments: tuple[ast.expr, ...]
    target: str = ""


@dataclass(slots=True)
class Script:
    """`parts` has the lines for each region, and `places` where it is named. A bare list of commands has the name "".

    `free` has the names that get no value, each with the command that uses it first.
    """

    parts: dict[str, list[Line]] = field(default_factory=dict)
    places: dict[str, Span] = field(default_factory=dict)
    free: dict[str, str] = field(default_factory=dict)


def is_script(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in (".script", ".chill") or (suffix == ".py" and bool(_IMPORT.search(_text(path))))


def parse(path: Path) -> Script:
    script, procedure, label = Script(), "", ""
    assignments: list[Line] = []
    for line in _lines(path):
        values = [each.value if isinstance(each, ast.Constant) else None for each in line.arguments]
        if line.command == "procedure":
            if len(values) != 1 or not re.fullmatch(r"[A-Za-z_]\w*", procedure := str(values[0] or "")):
                raise RecipeError(
                    "the procedure must be named", line.span, "numbers are for SUIF files, not for source"
                )
            label = ""
        elif line.command == "loop":
            if len(values) not in (1, 2) or not all(isinstance(each, int) for each in values):
                raise RecipeError("a loop is given by its number, or by the first and the last", line.span)
            label = f"{procedure or 'main'}.loop{'-'.join(map(str, dict.fromkeys(values)))}"
            if label in script.places:
                raise RecipeError(f"{label} has its commands at line {script.places[label].line} already", line.span)
            script.parts[label], script.places[label] = list(assignments), line.span
        else:
            bound = {each.target for each in assignments}
            line = replace(line, arguments=tuple(_arguments(line, bound, path.suffix.lower() == ".py")))
            for name in (name for each in line.arguments for name in names_in(each) if name not in bound):
                script.free.setdefault(name, line.command)
            if not (label or line.target):
                label = f"{procedure}.loop0" if procedure else ""
                script.parts.setdefault(label, list(assignments))
                script.places.setdefault(label, line.span)
            if line.target:
                assignments.append(line)
            script.parts.get(label, []).append(line)
    script.parts = script.parts or {"": []}
    if "" in script.parts and len(script.parts) > 1:
        raise RecipeError("the script must name its loop before its first command, or not at all", Span(str(path), 1))
    return script


def _text(path: Path) -> str:
    if path.stat().st_size > _LARGEST_FILE:
        raise RecipeError(f"{path} has more than {_LARGEST_FILE >> 20} MB, which no recipe needs")
    return path.read_text("utf-8-sig", "replace")


def _lines(path: Path) -> Iterator[Line]:
    is_python = path.suffix.lower() == ".py"
    text = "\n".join(_respelt(line, is_python) for line in _IMPORT.sub("", _text(path)).split("\n"))
    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(text).body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        place = Span(str(path), getattr(error, "lineno", None) or 1)
        raise RecipeError(f"this is no line of a CHiLL script: {getattr(error, 'msg', error)}", place) from None
    for node in body:
        span = Span(str(path), node.lineno)
        match node:
            case ast.Assign([ast.Name(target)], value):
                yield Line(span, "", (value,), target)
            case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(ast.Name("chill"), name), arguments, [])):
                if name in ("exit", "quit"):
                    return
                if name == "read_IR":
                    yield Line(span, "procedure", tuple(arguments[1:2]))
                elif not _WITHOUT_EFFECT.fullmatch(name):
                    yield Line(span, _command(name, len(arguments), span), tuple(arguments))
            case ast.Expr(ast.Constant()):
                pass
            case _:
                way_out = "a recipe in Python can do more: see `loopwright convert`"
                raise RecipeError(
                    "a script is read and not run, so it may only assign and give commands", span, way_out
                )


def _respelt(line: str, is_python: bool) -> str:
    """As Python 3 would have it."""
    if re.match(r"\s*print\b(?!\s*\()", line):
        return ""
    if is_python:
        return line
    if not (header := _HEADER.fullmatch(line.strip())):
        return re.sub(r"^(exit|quit)\s*$", r"\1()", line.strip().replace("&&", " and "))
    return f"loop({header[2].replace('-', ',')})" if header[1] == "loop" else f"{header[1]}({header[2]!r})"


def _command(name: str, count: int, span: Span) -> str:
    if name in ("procedure", "loop"):
        return name
    if name in _BEYOND.split():
        raise RecipeError(f"CHiLL's {name} is not supported", span)
    if name not in COMMANDS:
        raise RecipeError(f"there is no command {name}", span, suggestion(name, COMMANDS))
    try:
        inspect.signature(getattr(CudaChill, name)).bind(*range(count + 1))
    except TypeError as error:
        raise RecipeError(f"{name}: {error}", span) from None
    return name


def _arguments(line: Line, bound: set[str], is_python: bool) -> Iterator[ast.expr]:
    """In the old syntax, conditions and arrays stand without quotes."""
    for at, node in enumerate(line.arguments):
        is_array = line.command == "datacopy" and at == 2 and not isinstance(line.arguments[0], ast.List)
        try:
            if isinstance(node, ast.Name) and is_array and not is_python:
                yield ast.Constant(node.id)
            elif isinstance(node, ast.Compare | ast.BoolOp) and _CONDITION_AT.get(line.command) == at:
                parts = enumerate(re.split(r"\b([A-Za-z_]\w*)", ast.unparse(node)))
                yield ast.JoinedStr(
                    [_filled(text) if odd % 2 and text in bound else ast.Constant(text) for odd, text in parts]
                )
            else:
                yield _value(node, line.span, bound, is_python)
        except RecursionError:
            raise RecipeError("this expression is nested too deeply", line.span) from None


def _filled(name: str) -> ast.expr:
    return ast.FormattedValue(ast.Name(name), -1)


def _value(node: ast.expr, span: Span, bound: set[str], is_python: bool) -> ast.expr:
    """All numbers are whole. Python 2 rounds each quotient, and the old syntax only the result."""
    if isinstance(node, ast.List | ast.Tuple):
        return ast.List([_value(each, span, bound, is_python) for each in node.elts])
    if isinstance(node, ast.Name) and node.id in _CONSTANTS and node.id not in bound:
        return ast.Constant(_CONSTANTS[node.id])
    for each in ast.walk(node):
        is_foreign = isinstance(each, ast.Call) and (each.keywords or getattr(each.func, "id", "") not in FUNCTIONS)
        if is_foreign or not isinstance(each, _NODES):
            way_out = f"write numbers, lists, texts and names, with + - * / % and {', '.join(FUNCTIONS)}"
            raise RecipeError(f"{ast.unparse(node)[:60]} cannot be worked out", span, way_out)
        if is_python and isinstance(each, ast.BinOp) and isinstance(each.op, ast.Div):
            each.op = ast.FloorDiv()
    has_quotient = any(isinstance(each, ast.Div) for each in ast.walk(node))
    return ast.Call(ast.Name("int"), [node], []) if has_quotient else node
