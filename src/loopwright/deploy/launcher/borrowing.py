"""Code that a variant has inlined from files which its compiler does not read, and so no build tool knows of."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from loopwright.deploy.callees import callee_source
from loopwright.deploy.layout import project_root
from loopwright.deploy.placing import Placer
from loopwright.deploy.unit import read_source
from loopwright.deploy.variant import Variant

_FUNCTION = re.compile(r"function[ \t]+(\w+)[ \t]*\(", re.IGNORECASE)
_NAME = re.compile(r"\w+")


class Borrowed(NamedTuple):
    """A `function` in `file`. Its meaning may rest on `more` files."""

    function: str
    file: str
    more: Sequence[str]


def borrowed_by(variant: Variant, placer: Placer) -> list[Borrowed]:
    """`placer` has found the variant fresh."""
    return list(_from_modules(variant, placer) if variant.form else _from_c_files(variant, placer))


def _from_c_files(variant: Variant, placer: Placer) -> Iterator[Borrowed]:
    root = project_root(placer.store)
    for callee in placer.callees(variant):
        yield Borrowed(callee.name, str(root / callee.file), callee_source(root, callee).inputs)


def _from_modules(variant: Variant, placer: Placer) -> Iterator[Borrowed]:
    """A new body leaves a function's .mod file as it was. The region may call it through others of its own file."""
    inputs, named = placer.source().inputs, set(_NAME.findall(variant.original.lower()))
    if named.intersection(_functions(placer.text)):
        named.update(_NAME.findall(placer.text.lower()))
    for path in inputs:
        if not re.search(rf"""include\s*["'<][^"'>]*{re.escape(os.path.basename(path))}""", placer.text, re.IGNORECASE):
            yield from (Borrowed(name, path, inputs) for name in _functions(read_source(Path(path))) if name in named)


def _functions(text: str) -> list[str]:
    return list(dict.fromkeys(_FUNCTION.findall(text.lower())))
