"""Recipes: functions that turn a nest and recorded choices into a variant."""

from os import PathLike
from pathlib import Path

from loopwright.recipes import python
from loopwright.recipes.blame import suggestion
from loopwright.recipes.python import of_function
from loopwright.recipes.recipe import Attempt, Recipe, RecipeError, Setup

__all__ = ["Attempt", "Recipe", "RecipeError", "Setup", "load", "of_function"]
_NAMES = "name it *.locus, *.ice, *.script, *.chill or *.py"


def load(path: str | PathLike[str]) -> Recipe:
    """Read a Locus, CHiLL, Orio or Python file. If there is no such file, `path` may name a recipe of the library."""
    file = Path(path)
    if not file.is_file():
        return _from_library(str(path))
    # Imported on first use, as the library is: they are slow to load.
    from loopwright.recipes import chill, orio

    if chill.is_script(file):
        return chill.read(file)
    if orio.is_annotated(file):
        return orio.OrioRecipe(orio.Annotated(file))
    if file.suffix.lower() == ".py":
        return python.read(file)
    if file.suffix.lower() in (".locus", ".ice"):
        from loopwright.recipes import locus

        return locus.read(file)
    raise RecipeError(f"cannot tell the language of the recipe {file}", way_out=_NAMES)


def _from_library(name: str) -> Recipe:
    from loopwright.recipes.library import LIBRARY

    if name not in LIBRARY:
        raise RecipeError(f"there is no recipe file or library recipe {name}", way_out=suggestion(name, LIBRARY))
    return python.PythonRecipe(LIBRARY[name])
