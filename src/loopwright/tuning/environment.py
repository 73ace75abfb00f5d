"""Setting a variable for the programs that are run meanwhile."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def variable(name: str, value: int | str | None) -> Iterator[None]:
    old = os.environ.get(name)
    os.environ.update({name: str(value)} if value else {})
    try:
        yield
    finally:
        os.environ.pop(name, None)
        os.environ.update({} if old is None else {name: old})
