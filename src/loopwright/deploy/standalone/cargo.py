"""The variants that a script carries."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Mapping

from loopwright.deploy.holdings import Holding
from loopwright.deploy.layout import project_root, relative_to_project, stores_for
from loopwright.deploy.variant import parse_variant


class Cargo:
    """`texts` has each variant's JSON under its id, a blank and its source file."""

    def __init__(self, script: Path, texts: Mapping[str, str]) -> None:
        self._script = script
        self._by_file: dict[str, list[str]] = {}
        for name, text in texts.items():
            self._by_file.setdefault(name.partition(" ")[2], []).append(text)
        self._names = set(map(os.path.basename, self._by_file))

    def held(self, source: Path) -> Holding:
        """The script may lie anywhere. The project is the outermost of the folders with most of the tuned files."""
        if source.name not in self._names:
            return Holding(self._script)
        here, *above = stores_for(source)
        store = max([*reversed(above), here], key=self._files_beside)
        texts = self._by_file.get(relative_to_project(store, source), ())
        if variants := [parse_variant(text.encode(), self._script) for text in texts]:
            return Holding(store, variants, files=[self._script])
        return Holding(self._script)

    def _files_beside(self, store: Path) -> int:
        root = project_root(store)
        return sum(os.path.isfile(root / file) for file in self._by_file)
