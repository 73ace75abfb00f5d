"""CHiLL scripts, in both syntaxes."""

from loopwright.recipes.chill.cuda import CudaChill as Chill
from loopwright.recipes.chill.recipe import as_python, read
from loopwright.recipes.chill.script import is_script

__all__ = ["Chill", "as_python", "is_script", "read"]
