"""Source files with Orio's annotations."""

from loopwright.recipes.orio.annotations import is_annotated
from loopwright.recipes.orio.file import Annotated
from loopwright.recipes.orio.recipe import OrioRecipe, as_python
from loopwright.recipes.orio.transforms import Orio, aligned

__all__ = ["Annotated", "Orio", "OrioRecipe", "aligned", "as_python", "is_annotated"]
