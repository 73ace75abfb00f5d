"""Recipes written in Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path

from loopwright.analysis.formula import limited_effort
from loopwright.ir.errors import Span
from loopwright.recipes.recipe import RecipeError, Setup
from loopwright.recipes.usercode import (
    files_of,
    guarded,
    metric_of,
    place_of,
    require_parameters,
    require_pattern,
    run_file,
)
from loopwright.search import Chooser
from loopwright.transform.nest import Nest

Function = Callable[[Nest, Chooser], Nest]


@dataclass(frozen=True, slots=True)
class PythonAttempt:
    function: Function
    setup: Setup

    def apply(self, nest: Nest, choose: Chooser) -> Nest:
        return self.function(nest, choose)

    def direct(self) -> None:
        return None


@dataclass(frozen=True, slots=True)
class PythonRecipe:
    function: Function
    setup: Callable[[Chooser], Setup] = lambda _: Setup()
    labels: Mapping[str, Span] | None = None
    inputs: tuple[str, ...] = ()

    def start(self, choose: Chooser) -> PythonAttempt:
        return PythonAttempt(self.function, self.setup(choose))


def of_function(function: Function) -> PythonRecipe:
    """The recipe that applies `function(nest, choose)` to every nest."""
    require_parameters(function, "recipe", "nest", "choose")
    home = place_of(function)

    def checked(nest: Nest, choose: Chooser) -> Nest:
        with guarded(home), limited_effort(nest.model.span):
            result: object = function(nest, choose)
        if not isinstance(result, Nest):
            way_out = "steps change nothing in place: return the nest that the last one gives"
            raise RecipeError(f"the recipe returned {result!r:.60}, not a nest", home, way_out)
        return result

    return PythonRecipe(checked)


def read(path: Path) -> PythonRecipe:
    names = run_file(path)
    if not callable(names.get("recipe")):
        raise RecipeError("there is no function named recipe", Span(str(path), 1), "define recipe(nest, choose)")
    recipe = replace(of_function(names["recipe"]), inputs=files_of(path))
    if "setup" in names:
        recipe = replace(recipe, setup=_checked_setup(names["setup"], _assignment(path, "setup")))
    if "LABELS" in names:
        labels, place = names["LABELS"], _assignment(path, "LABELS")
        if not (isinstance(labels, list | tuple) and labels and all(isinstance(label, str) for label in labels)):
            raise RecipeError("LABELS must be a list of region names", place, 'such as LABELS = ["matmul"]')
        recipe = replace(recipe, labels=dict.fromkeys(labels, place))
    return recipe


def _assignment(path: Path, name: str) -> Span:
    lines = enumerate(path.read_bytes().splitlines(), start=1)
    return Span(str(path), next((number for number, line in lines if line.startswith(name.encode())), 1))


def _checked_setup(function: object, assigned: Span) -> Callable[[Chooser], Setup]:
    if not callable(function):
        raise RecipeError("setup must be a function", assigned, "define setup(choose), which returns a Setup")
    require_parameters(function, "setup", "choose")
    home = place_of(function)

    def checked(choose: Chooser) -> Setup:
        with guarded(home):
            setup = function(choose)
        if not isinstance(setup, Setup):
            raise RecipeError(f"setup returned {setup!r:.60}, not a Setup", home, "return loopwright.Setup(...)")
        for field in fields(Setup):
            value = getattr(setup, field.name)
            kind = bool if field.name == "maximize" else str
            if not (isinstance(value, kind) or value is field.default or (field.name == "metric" and callable(value))):
                raise RecipeError(f"Setup's {field.name} must be a {kind.__name__}, not {value!r:.60}", home)
        if isinstance(setup.metric, str):
            require_pattern(setup.metric, home)
        return replace(setup, metric=metric_of(setup.metric)) if callable(setup.metric) else setup

    return checked
