"""Reading the files that a Locus program consists of, or names."""

from pathlib import Path

from loopwright.recipes.blame import suggestion
from loopwright.recipes.recipe import RecipeError

MAX_BYTES = 1 << 20


def require_file(path: Path) -> None:
    try:
        if not path.is_file():
            beside = (file.name for file in path.parent.glob("*") if file.is_file())
            way_out = suggestion(path.name, beside, listing=False) or "a path starts at the folder of the recipe"
            raise RecipeError(f"there is no file {path}", way_out=way_out)
        if path.stat().st_size > MAX_BYTES:
            raise RecipeError(f"{path} is too large: the limit is {MAX_BYTES >> 20} MiB")
    except OSError as error:
        raise RecipeError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: Path) -> str:
    """Bytes that are not UTF-8 pass through unchanged."""
    require_file(path)
    try:
        return path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError as error:
        raise RecipeError(f"cannot read {path}: {error.strerror}") from None
