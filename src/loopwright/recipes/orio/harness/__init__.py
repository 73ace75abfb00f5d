"""The program that declares and fills the inputs, and runs the annotated code."""

from collections.abc import Mapping
from typing import Any

from loopwright.recipes.orio.file import Annotated
from loopwright.recipes.orio.harness import c, fortran
from loopwright.recipes.orio.harness.c import as_function
from loopwright.recipes.recipe import RecipeError

__all__ = ["as_function", "harness"]


def harness(file: Annotated, sizes: Mapping[str, Any]) -> str:
    """The code runs once, since the tuner repeats a run as often as its spread needs."""
    if not file.tuning:
        raise RecipeError(f"{file.path} has no PerfTuning to say what its inputs are")
    program = fortran.program if file.is_fortran else c.program
    return program(file, file.tuning.code, sizes)
