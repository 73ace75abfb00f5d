"""`apply`, with errors as the rest of the program raises them."""

from collections.abc import Mapping
from pathlib import Path

from loopwright import deploy
from loopwright.ir.errors import LoopwrightError


def apply(
    file: str,
    *,
    region: str | None = None,
    tags: Mapping[str, str] | None = None,
    store: Path = Path(".loopwright"),
    strict: bool = False,
) -> deploy.Applied:
    """Return the file with its stored variants in place. With `strict`, having no usable variant is an error."""
    try:
        applied = deploy.apply(file, store, region, tags)
    except deploy.DeployError as error:
        raise LoopwrightError(str(error)) from error
    if strict and not applied.used:
        raise LoopwrightError("\n".join(applied.notes))
    return applied
