"""Finding in a source file the place of each variant that is neither stale nor retired."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from loopwright.deploy.callees import Callee, callee_changes
from loopwright.deploy.errors import DeployError
from loopwright.deploy.facts import changes
from loopwright.deploy.fortran.form import Form
from loopwright.deploy.layout import project_root
from loopwright.deploy.retired import fault_in
from loopwright.deploy.sources import Source, source_of
from loopwright.deploy.splicing import Edit
from loopwright.deploy.unit import read_source
from loopwright.deploy.variant import Variant

_CAUSES_SHOWN = 3


class Outdated(DeployError):
    """The message says why a variant may no longer be used."""


class Stale(Outdated):
    def __init__(self, causes: Sequence[str]) -> None:
        more = f" and {len(causes) - _CAUSES_SHOWN} more" if len(causes) > _CAUSES_SHOWN else ""
        self.cause = ", ".join(causes[:_CAUSES_SHOWN]) + more
        super().__init__(f"the variant is stale because {self.cause} (tune it again)")


class Reading(NamedTuple):
    """How a compiler is told to read a file. `form` is that of a Fortran file."""

    include_dirs: tuple[Path, ...] = ()
    forced_includes: tuple[Path, ...] = ()
    form: Form | None = None


class Placer:
    """The file is read as it was for tuning each variant, unless a build gives its own `reading`."""

    def __init__(self, path: Path, store: Path, reading: Reading | None = None) -> None:
        self.path, self.store, self.text = path, store, read_source(path)
        self._reading = reading
        self._sources: dict[Reading, Source] = {}

    def source(self, variant: Variant | None = None) -> Source:
        reading = self._reading or (self._as_tuned(variant) if variant else Reading())
        if reading not in self._sources:
            self._sources[reading] = source_of(
                self.path, self.text, reading.include_dirs, reading.forced_includes, reading.form
            )
        return self._sources[reading]

    def place(self, variant: Variant) -> Edit:
        """Raises `Outdated`, or another `DeployError` if the headers cannot be read."""
        if fault := fault_in(variant):
            cause = f"before {fault.corrected_in}, {fault.what}"
            raise Outdated(f"the variant from loopwright {variant.generator} is retired: {cause} (tune it again)")
        source = self.source(variant)
        differences = {
            place: changes(variant.fingerprint, source.fingerprint(*place, variant.symbols, variant.generated))
            for place in source.occurrences(variant.original)
        }
        fresh = [place for place, changed in differences.items() if not changed]
        if not fresh:
            raise Stale(min(differences.values(), key=len, default=["the region changed or is gone"]))
        if causes := dict.fromkeys(callee_changes(project_root(self.store), variant.key.file, self.callees(variant))):
            raise Stale(list(causes))
        return Edit(*fresh[min(variant.twin, len(fresh) - 1)], variant.code)

    def callees(self, variant: Variant) -> Iterator[Callee]:
        """A build does not tell how it reads their files: with the caller's folders, or the tuning's if they remain."""
        root = project_root(self.store)
        folders = self._reading.include_dirs if self._reading and variant.callees else ()
        own = tuple(os.path.relpath(folder.resolve(), root) for folder in folders)
        for callee in variant.callees:
            in_this_build = replace(callee, include_dirs=tuple(dict.fromkeys((*own, *callee.include_dirs))))
            yield in_this_build
            if callee != in_this_build and all((root / name).is_dir() for name in callee.include_dirs):
                yield callee

    def _as_tuned(self, variant: Variant) -> Reading:
        root = project_root(self.store)
        folders, forced = (
            tuple(root / name for name in each) for each in (variant.include_dirs, variant.forced_includes)
        )
        return Reading(folders, forced, variant.form)


def stale_callees(variant: Variant, store: Path) -> list[str]:
    """Say which functions of other files are no longer as the variant has inlined them."""
    return list(callee_changes(project_root(store), variant.key.file, variant.callees))
