"""Further copies of the program, which run beside the timed one as they would on a full node."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from loopwright.measure.build import Binary, new_directory
from loopwright.measure.folder import Folder
from loopwright.measure.process import GiveUp

Copy = Callable[[GiveUp], str | None]
"""Runs until it ends or is given up, and returns what went wrong."""


def unbound() -> dict[str, str]:
    """The environment for copies that are not pinned, which would all bind their threads to the same cores."""
    ranks = dict.fromkeys(("OMPI_MCA_hwloc_base_binding_policy", "PRTE_MCA_hwloc_default_binding_policy"), "none")
    return {name: os.environ.get(name, value) for name, value in (ranks | {"OMP_PROC_BIND": "false"}).items()}


class Folders:
    """Each further copy works in a folder of its own, which lasts as long as the binary's does."""

    def __init__(self, scratch: Path, count: int) -> None:
        self._scratch = scratch
        self._count = count
        self._twins: dict[Folder, list[Folder]] = {}

    def twins(self, binary: Binary) -> list[Binary]:
        """The same binary in each of the other folders, as those were before any run."""
        for gone in [folder for folder in self._twins if not folder.root.exists()]:
            for twin in self._twins.pop(gone):
                shutil.rmtree(twin.root.parent, ignore_errors=True)
        if (own := binary.folder) not in self._twins:
            roots = (new_directory(self._scratch) / "folder" for _ in range(self._count))
            self._twins[own] = [Folder(own.selection, root) for root in roots]
        for twin in self._twins[own]:
            twin.restore()
        return [replace(binary, folder=twin) for twin in self._twins[own]]


@contextmanager
def running(copies: Sequence[Copy]) -> Iterator[list[str]]:
    """Those that outlast the block are ended. The list then holds the failures of the others."""
    failures: list[str] = []
    leaving = threading.Event()
    with ThreadPoolExecutor(len(copies) or 1) as pool:
        try:
            started = [pool.submit(copy, leaving.is_set) for copy in copies]
            yield failures
        finally:
            leaving.set()
    failures += filter(None, (each.result() for each in started))
