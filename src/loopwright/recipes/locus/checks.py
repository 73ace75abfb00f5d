"""The faults that can be found without running a program, so also in the branches that a run does not take."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set

from loopwright.recipes.blame import at, suggestion
from loopwright.recipes.locus.constructs import CONSTRUCTS
from loopwright.recipes.locus.functions import FUNCTIONS
from loopwright.recipes.locus.operations import Catalogue
from loopwright.recipes.locus.program import Program, arguments, root
from loopwright.recipes.locus.settings import KEYS
from loopwright.recipes.locus.signatures import UNKNOWN, require
from loopwright.recipes.locus.syntax import Node
from loopwright.recipes.locus.values import Value
from loopwright.recipes.recipe import RecipeError

_TOP = "the top level"
_MAY_TRANSFORM = ("CodeReg", "OptSeq")
_MAY_ASK = (*_MAY_TRANSFORM, "Query")
_BUILT_IN = {**FUNCTIONS, **CONSTRUCTS}


def check(program: Program, catalogue: Catalogue) -> None:
    shared = {*_assigned(program.statements), *program.externs}
    callables = {*program.functions, *_BUILT_IN, *catalogue.names}
    units: list[tuple[str, Sequence[Node]]] = [
        (_TOP, program.statements),
        *(("Search", [node]) for node in program.searches),
    ]
    units += [(node.parts[0], [node]) for node in program.functions.values()]
    units += [("CodeReg", [node]) for node in program.regions.values()]
    for kind, nodes in units:
        known = shared | _assigned(nodes)
        for node in _walk(nodes):
            with at(node.span):
                if node.kind == "call":
                    _check_call(node, kind, program, catalogue)
                else:
                    _check_form(node, kind, known, callables)
    for search in program.searches:
        _check_keys(search)
    _check_stray_keys(program)


def _walk(nodes: Iterable[Node]) -> list[Node]:
    return [node for top in nodes for node in top.walk()]


def _assigned(nodes: Sequence[Node]) -> set[str]:
    plain = (n.parts[0] for n in _walk(nodes) if n.kind == "assign" and n.parts[1] == "=")
    parameters = (name for node in _walk(nodes) if node.kind == "parameters" for name in node.parts)
    return {*(target.parts[0] for target in plain if target.kind == "variable"), *parameters}


def _check_form(node: Node, unit: str, known: Set[str], callables: Set[str]) -> None:
    match node.kind, node.parts:
        case "variable", (name,) if name not in known:
            way_out = f"call it: {name}()" if name in callables else None
            way_out = way_out or suggestion(name, sorted({*known, "True", "False", "None"}), listing=False)
            raise RecipeError(f"unknown variable {name}", None, way_out or f'assign it first, or write "{name}"')
        case "assign", (target, _, _) if root(target).kind != "variable":
            raise RecipeError("only a variable or an item of one can be assigned", way_out="did you mean ==?")
        case "parameters", names if len(set(names)) < len(names):
            raise RecipeError("two parameters have the same name", way_out="rename one")
        case "leave", _ if unit == _TOP:
            raise RecipeError("return stands outside a function", way_out="use if")
        case "either", (first, *others) if first.kind == "assign" and any(map(_does_nothing, others)):
            raise RecipeError("OR chooses between statements, not values", way_out="write x = enum(a, b)")


def _does_nothing(node: Node) -> bool:
    return node.kind not in ("assign", "call") and node.parts != (None,)


def _check_call(node: Node, unit: str, program: Program, catalogue: Catalogue) -> None:
    prefix, name = node.parts[:2]
    positional, named = arguments(node)
    args, keywords = list(map(_value, positional)), {keyword: _value(value) for keyword, value in named.items()}
    if prefix is None and name in program.functions:
        kind, _, parameters, _ = program.functions[name].parts
        _require_access(name, unit, {"OptSeq": _MAY_TRANSFORM, "Query": _MAY_ASK}.get(kind))
        _check_arguments(name, parameters.parts, args, keywords)
    elif prefix is None and name in _BUILT_IN:
        _BUILT_IN[name].check(name, args, keywords)
    elif name in catalogue.names:
        _require_access(name, unit, _MAY_ASK if catalogue[name].is_query else _MAY_TRANSFORM)
        catalogue[name].call(args, keywords)
    else:
        known = catalogue.names if prefix else [*program.functions, *_BUILT_IN, *catalogue.names]
        way_out = "call it without a prefix" if name in {*program.functions, *_BUILT_IN} else suggestion(name, known)
        what = f"module {prefix}.{name}" if prefix else f"function {name}"
        raise RecipeError(f"unknown {what}", way_out=way_out or "docs/recipes.md lists them")


def _check_arguments(name: str, parameters: Sequence[str], args: Sequence[Value], keywords: dict[str, Value]) -> None:
    missing = [parameter for parameter in parameters[len(args) :] if parameter not in keywords]
    usage = f"it is called as {name}({', '.join(parameters)})"
    if unknown := [keyword for keyword in keywords if keyword not in parameters]:
        raise RecipeError(f"{name} has no argument {unknown[0]}", None, suggestion(unknown[0], parameters) or usage)
    if missing or len(args) + len(keywords) != len(parameters):
        raise RecipeError(f"{name} needs {missing[0]}" if missing else f"{name} has too many arguments", None, usage)


def _require_access(name: str, unit: str, allowed: Sequence[str] | None) -> None:
    if allowed and unit not in allowed:
        where = unit if unit in (_TOP, "Search") else f"a {unit}"
        raise RecipeError(f"{name} cannot be called from {where}", way_out=f"call it from a {' or '.join(allowed)}")


def _value(node: Node) -> Value:
    if node.kind == "list":
        items = tuple(map(_value, node.parts))
        return UNKNOWN if UNKNOWN in items else items
    return node.parts[0] if node.kind == "constant" else UNKNOWN


def _uses(nodes: Sequence[Node]) -> tuple[list[Node], set[str]]:
    """The assignments to variables, and the names that are read."""
    assignments = [node for node in nodes if node.kind == "assign" and node.parts[0].kind == "variable"]
    targets = {node.parts[0] for node in assignments}
    return assignments, {node.parts[0] for node in nodes if node.kind == "variable" and node not in targets}


def _check_stray_keys(program: Program) -> None:
    """Outside Search a key's name is a plain variable, which does nothing unless it is read."""
    assignments, read = _uses(program.nodes)
    inside = set(_walk(program.searches))
    for node in assignments:
        if (name := node.parts[0].parts[0]) in KEYS and name not in read and node not in inside:
            raise RecipeError(f"{name} has no effect outside a Search block", node.span, "move it into Search { }")


def _check_keys(search: Node) -> None:
    """Any other name must be read in the block, or it is surely a misspelt key."""
    assignments, read = _uses(list(search.walk()))
    for target, _, value in (node.parts for node in assignments):
        name = target.parts[0]
        if name not in KEYS and name not in read:
            raise RecipeError(f"unknown Search key {name}", target.span, suggestion(name, KEYS))
        with at(value.span):
            require(name, _value(value), KEYS.get(name))
