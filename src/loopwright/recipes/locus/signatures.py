"""Python functions as Locus calls them: their annotations check the arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from loopwright.recipes.blame import suggestion
from loopwright.recipes.locus.values import Range, Value, described, literal
from loopwright.recipes.recipe import RecipeError

UNKNOWN = object()
"""Stands for an argument that has no value until the program runs."""

_NOUNS = {
    int: ("a whole number", "whole numbers"),
    float: ("a number", "numbers"),
    str: ("a string", "strings"),
    bool: ("True or False", "truth values"),
    NoneType: ("None", "None"),
    Range: ("a range such as 2..8", "ranges"),
    dict: ("a dict", "dicts"),
}


class WrongType(RecipeError):
    """The arguments have the right names, but not the right values."""


@dataclass(frozen=True)
class Callee:
    """The interpreter itself gives the first `hidden` arguments."""

    function: Callable[..., Any]
    hidden: int = 0

    @cached_property
    def signature(self) -> inspect.Signature:
        whole = inspect.signature(self.function)
        return whole.replace(parameters=list(whole.parameters.values())[self.hidden :])

    @cached_property
    def hints(self) -> Mapping[str, Any]:
        try:
            return get_type_hints(self.function)
        except (NameError, TypeError):
            # A plug-in may annotate with names that only its type checker imports.
            return {}

    def check(self, name: str, args: Sequence[Value], keywords: Mapping[str, Value]) -> None:
        for parameter, value in self._bound(name, args, keywords).items():
            hint, kind = self.hints.get(parameter), self.signature.parameters[parameter].kind
            if kind is not inspect.Parameter.VAR_KEYWORD:
                for each in value if kind is inspect.Parameter.VAR_POSITIONAL else [value]:
                    require(f"{name}'s {parameter}", each, hint)

    def _bound(self, name: str, args: Sequence[Value], keywords: Mapping[str, Value]) -> Mapping[str, Value]:
        try:
            return self.signature.bind(*args, **keywords).arguments
        except TypeError as error:
            known = self.signature.parameters
            usage = f"it is called as {name}({', '.join(map(_usage, known.values()))})"
            if unknown := [keyword for keyword in keywords if keyword not in known]:
                way_out = suggestion(unknown[0], known, listing=False) or usage
                raise RecipeError(f"{name} has no argument {unknown[0]}", way_out=way_out) from None
            raise RecipeError(f"wrong call of {name}: {error}", way_out=usage) from None


def _usage(parameter: inspect.Parameter) -> str:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        return "..."
    return parameter.name + ("" if parameter.default is parameter.empty else f"={literal(parameter.default)}")


def require(what: str, value: Value, hint: Any) -> None:
    if not fits(value, hint):
        way_out = "choose from it with integer() or poweroftwo()" if isinstance(value, Range) else None
        if isinstance(value, str) and value.isdigit() and fits(1, hint):
            way_out = "leave out the quotes, or convert it with int()"
        raise WrongType(f"{what} must be {_wanted(hint)}, not {described(value)}", way_out=way_out)


def fits(value: Value, hint: Any) -> bool:
    """An annotation that Locus has no values for is not checked."""
    origin, inner = get_origin(hint) or hint, get_args(hint)
    if value is UNKNOWN:
        return True
    if origin in (Union, UnionType):
        return any(fits(value, option) for option in inner)
    if origin is Literal:
        return value in inner
    if origin in (Sequence, list, tuple):
        return isinstance(value, tuple) and (
            not inner or all(any(fits(part, i) for i in inner if i is not ...) for part in value)
        )
    return origin not in _NOUNS or type(value) is origin or (origin is float and type(value) is int)


def _wanted(hint: Any, plural: bool = False) -> str:
    origin, inner = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return " or ".join(_wanted(option, plural) for option in inner)
    if origin is Literal:
        return " or ".join(map(literal, inner))
    if origin in (Sequence, list, tuple):
        items = f" of {_wanted(inner[0], plural=True)}" if inner and inner[0] is not Any else ""
        return ("lists" if plural else "a list") + items
    return _NOUNS.get(origin, ("a value", "values"))[plural]
