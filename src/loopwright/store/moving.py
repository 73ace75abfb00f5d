"""Keeping the paths in a variant right when its project, or the variant itself, moves."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from loopwright.deploy import Variant
from loopwright.deploy.layout import project_root, relative_to_project

PROJECT = "{project}"
"""Stands in a recorded command for the folder that holds the store."""
_BEFORE_A_PATH = r"""((?:^|[\s'"=,:;(<>@])(?:-[A-Za-z]+)?)"""
_AFTER_A_PATH = r"""(?=$|[/\s'",:;)])"""
_PLACE = re.compile(re.escape(PROJECT) + r"(?:/\.\.(?![^/\s'\",:;)]))*")


def stored_path(store: Path, path: str | Path) -> str:
    """Relative to the project, unless it is the system's, as /usr/include is: the project may move to another depth."""
    root, name = project_root(store), relative_to_project(store, path)
    absolute = os.path.normpath(root / name)
    return absolute if root.parents and os.path.commonpath([root, absolute]) == os.sep else name


def portable(text: str, root: Path) -> str:
    """Paths that share no folder with the project, such as /dev/null, are the system's and stay."""
    for height, folder in enumerate([root, *root.parents][:-1]):
        pattern = _BEFORE_A_PATH + re.escape(str(folder)) + _AFTER_A_PATH
        text = re.sub(pattern, rf"\g<1>{PROJECT}{'/..' * height}", text)
    return text


def located(text: str, root: Path) -> str:
    return _PLACE.sub(lambda found: os.path.normpath(f"{root}{found[0].removeprefix(PROJECT)}"), text)


def moved(variant: Variant, old: Path, new: Path) -> Variant:
    """A variant of the store `old`, as the store `new` holds it for the very same source file."""
    root = project_root(old)

    def path(name: str) -> str:
        return stored_path(new, root / name)

    def paths(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(path, names))

    def entry(value: Any) -> Any:
        if isinstance(value, str):
            return portable(located(value, root), project_root(new))
        return list(map(entry, value)) if isinstance(value, list) else value

    return replace(
        variant,
        key=replace(variant.key, file=relative_to_project(new, root / variant.key.file)),
        include_dirs=paths(variant.include_dirs),
        forced_includes=paths(variant.forced_includes),
        callees=tuple(
            replace(c, file=path(c.file), include_dirs=paths(c.include_dirs), forced_includes=paths(c.forced_includes))
            for c in variant.callees
        ),
        build={name: entry(value) for name, value in variant.build.items()},
        tuned_with={name: entry(value) for name, value in variant.tuned_with.items()},
        sources={path(name): digest for name, digest in variant.sources.items()},
    )
