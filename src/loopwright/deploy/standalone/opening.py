"""Puts tuned variants of this project's loops into a build. It needs only Python 3.8; run it with --help.

Below come the variants, and the part of loopwright that deploys them.
"""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType


class Package:
    """Imports modules, and reads their data, from a table of files."""

    def __init__(self, files: dict[str, str]) -> None:
        self._files = files

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        for path in (name.replace(".", "/") + ending for ending in ("/__init__.py", ".py")):
            if path in self._files:
                spec = ModuleSpec(name, self, origin=path, is_package=path.endswith("__init__.py"))  # type: ignore[arg-type]
                spec.has_location = True
                return spec
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path = str(module.__file__)
        exec(compile(self.get_data(path), f"<{path}>", "exec", dont_inherit=True), module.__dict__)

    def get_data(self, path: str) -> bytes:
        return self._files[path].encode("latin-1")


def start(package: dict[str, str], variants: dict[str, str]) -> int:
    sys.meta_path.insert(0, Package(package))
    return int(import_module("loopwright.deploy.standalone.commands").main(sys.argv[1:], variants))
