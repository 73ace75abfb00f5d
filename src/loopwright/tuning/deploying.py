"""`apply`, with errors as the rest of the program raises them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from loopwright import deploy
from loopwright.ir.errors import LoopwrightError


def apply(
    file: str | PathLike[str],
    *,
    region: str | None = None,
    tags: Mapping[str, str] | None = None,
    store: str | PathLike[str] = ".loopwright",
    strict: bool = False,
) -> deploy.Applied:
    """Return the file with its stored variants in place. With `strict`, having no usable variant is an error."""
    with _own_errors():
        applied = deploy.apply(Path(file), Path(store), region, tags)
    if strict and not applied.used:
        raise LoopwrightError("\n".join(applied.notes))
    return applied


def inputs(file: str, store: Path) -> Iterator[str]:
    """The source files that `apply` reads. Headers are looked for only once the file itself has been taken."""
    yield file
    with _own_errors():
        yield from deploy.headers(file, store)


@contextmanager
def _own_errors() -> Iterator[None]:
    try:
        yield
    except deploy.DeployError as error:
        raise LoopwrightError(str(error)) from error
