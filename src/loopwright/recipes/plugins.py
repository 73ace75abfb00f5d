"""Transformations that other packages add, through the entry-point group `loopwright.steps`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from loopwright.analysis.formula import limited_effort
from loopwright.recipes.recipe import RecipeError
from loopwright.recipes.usercode import guarded, place_of
from loopwright.transform.nest import Nest

GROUP = "loopwright.steps"


def installed() -> Mapping[str, EntryPoint]:
    """Nothing is imported yet, so a broken plug-in troubles only the recipes that use it."""
    return {entry.name: entry for entry in entry_points(group=GROUP)}


def load(entry: EntryPoint) -> Callable[..., Any]:
    try:
        function = entry.load()
        if not inspect.signature(function).parameters:
            raise TypeError("it takes no nest")
    except (Exception, SystemExit) as error:
        reason = f"the plug-in {entry.name} ({entry.value}) cannot be loaded: {type(error).__name__}: {error}"
        raise RecipeError(reason, way_out=f"repair or reinstall {entry.dist.name if entry.dist else 'it'}") from error

    @wraps(function)
    def step(nest: Nest, /, *args: object, **keywords: object) -> object:
        with guarded(place_of(function)), limited_effort(nest.model.span):
            return function(nest, *args, **keywords)

    return step
