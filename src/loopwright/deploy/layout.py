"""Where things lie in a store. Every compile through the launcher loads this, so it imports little."""

from __future__ import annotations

import os
import re
from pathlib import Path

USUAL_STORE = Path(".loopwright")


def project_root(store: Path) -> Path:
    return Path(os.path.abspath(store)).parent.resolve()


def relative_to_project(store: Path, path: str | Path) -> str:
    path = Path(path)
    return Path(os.path.relpath(path.parent.resolve() / path.name, project_root(store))).as_posix()


def folder_for(store: Path, file: str) -> Path:
    """One folder for each source file, so that a build reads only the variants that concern it."""
    return store / "variants" / f"{readable(file)}-{digest(file)}"


def stores_for(source: Path) -> list[Path]:
    """The stores that may know a file: that of the working folder, of its own folder, and of those above."""
    return [USUAL_STORE, *(folder / USUAL_STORE for folder in (source.parent.resolve() / source.name).parents)]


def readable(label: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", label)[-60:].strip("-") or "unnamed"


def digest(identity: object) -> str:
    """It tells apart what a readable name, or a file system that ignores case, does not."""
    import json
    from hashlib import sha256

    return sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]
