from collections.abc import Iterator
from contextlib import contextmanager

from loopwright.deploy.errors import DeployError
from loopwright.ir.errors import LoopwrightError


class UsageError(LoopwrightError):
    """The request itself is wrong, whatever the program does."""


@contextmanager
def own_errors() -> Iterator[None]:
    """`deploy` stands alone, so its errors are of another type."""
    try:
        yield
    except DeployError as error:
        raise LoopwrightError(str(error)) from error
