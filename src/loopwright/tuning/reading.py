"""From the files that the user names to a plan for each region."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from loopwright.ir.errors import LoopwrightError, Refusal
from loopwright.ir.region import SourceFile
from loopwright.measure.toolchain import Toolchain
from loopwright.source import read
from loopwright.tuning.errors import UsageError
from loopwright.tuning.plan import Plan, plan

DEFAULT_FLAGS = ("-O3", "-march=native")


@dataclass(frozen=True, slots=True)
class Reading:
    """`refused` holds the name of each region that could not be read, with the reason."""

    source: SourceFile
    plans: tuple[Plan, ...]
    refused: tuple[tuple[str, Refusal], ...]

    @property
    def notes(self) -> tuple[str, ...]:
        source = self.source
        if source.regions or source.refused:
            return source.notes
        lack = "no valid marker, so no loop was read" if source.marked else "no marked region and no loop"
        return (*source.notes, f"{source.path}: {lack}")


def read_files(files: Sequence[str], toolchain: Toolchain, region: str | None, reassociate: bool) -> list[Reading]:
    """Plan every region, or only those named `region`."""
    for path in files:
        _require_file(path)
    if len({os.path.realpath(path) for path in files}) < len(files):
        raise UsageError("a file is named twice")
    sources = [read(Path(path), toolchain.flags, toolchain.command[-1]) for path in files]
    names = [name for source in sources for name in (*(r.name for r in source.regions), *dict(source.refused))]
    if region is not None and region not in names:
        found = f"the regions are {', '.join(dict.fromkeys(names))}" if names else "there are no regions"
        raise UsageError(f"no region is called {region!r}; {found}")
    return [
        Reading(
            source,
            tuple(
                plan(source, each, toolchain.target, reassociate=reassociate)
                for each in source.regions
                if region in (None, each.name)
            ),
            tuple(pair for pair in source.refused if region in (None, pair[0])),
        )
        for source in sources
    ]


def _require_file(path: str) -> None:
    if not os.path.isfile(path):
        raise LoopwrightError(f"{path}: {'not a plain file' if os.path.exists(path) else 'no such file'}")
    if not os.access(path, os.R_OK):
        raise LoopwrightError(f"{path}: permission to read it is denied")
