"""Which of a region's variants suit a build, and which of those suits it best."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Iterator, Mapping, Sequence

from loopwright.deploy import cuda, tags
from loopwright.deploy.machine import Machine, this_machine
from loopwright.deploy.platforms import Platform, family_in
from loopwright.deploy.variant import Key, Variant, build_text, unproved_text

OFF = "LOOPWRIGHT_OFF"
_USUAL_FAMILIES = ("gcc", "gfortran")


def turned_off() -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, os.environ.get(OFF, "").split(","))))


@dataclass(frozen=True)
class Wanted:
    """What a build asks of the store. None means that it does not say.

    `compiler` is a family and a version. A `platform` that is named takes the place of this machine and that compiler.
    `off` holds "all", or patterns for regions, files, FILE:REGION and the ids of variants.
    One who `compiles` the variant needs nvcc for its kernels.
    """

    region: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    compiler: str | None = None
    threads: int | None = None
    processes: int | None = None
    platform: str | None = None
    off: Sequence[str] = field(default_factory=turned_off)
    machine: Machine = field(default_factory=this_machine)
    compiles: bool = False

    def ranked(self, variants: Sequence[Variant]) -> list[Variant]:
        """The best first, whether it suits or not."""
        return sorted(sorted(variants, key=lambda variant: variant.created, reverse=True), key=self._remoteness)

    def objection(self, variant: Variant, rivals: Sequence[Variant] = ()) -> str | None:
        """Why the variant does not suit, if it does not. `rivals` are all the variants of its region."""
        key = variant.key
        if self.turns_off(key):
            return f"{OFF} turns its variant off"
        if objection := self._platform_objection(key.platform, [each.key.platform for each in rivals]):
            return objection
        if self.compiles and key.platform.gpu and cuda.LINE in variant.code and not cuda.find_nvcc():
            return "a variant is for a GPU, and nvcc was not found"
        if tags.conflict(key.tags, self.tags) and not variant.pinned:
            return f"a variant has {tags.spelt(key.tags)}, not {tags.spelt(self.tags)}"
        return None

    def turns_off(self, key: Key) -> bool:
        """A file may be spelt as a note spells it, by a path from the build's folder."""
        places = [key.file, f"{key.file}:{key.region}", f"{key.file}:{key.label}"]
        short = (place[len(key.file) - len(PurePosixPath(key.file).name) :] for place in places)
        names = ("all", key.id, key.region, key.label, *places, *short)
        if any(pattern.endswith(f"/{place}") for place in places for pattern in self.off):
            return True
        return any(name == pattern or fnmatchcase(name, pattern) for name in names for pattern in self.off)

    def remarks(self, variant: Variant) -> Iterator[str]:
        """What one should know about using a variant that suits."""
        has, asked = tags.spelt(variant.key.tags), tags.spelt(self.tags)
        if variant.key.tags != self.tags:
            choice = (
                "using the pinned variant" if variant.pinned else f"no usable variant has {asked}; using the nearest"
            )
            yield f"{choice}, which has {has}"
        if differences := list(self._differences(variant.key.platform)):
            yield f"its variant was tuned {' and '.join(differences)}"
        if variant.unproved:
            yield f"its variant is {unproved_text(variant.unproved)}"
        if variant.build:
            yield f"for the gain of its variant, {build_text(variant.build)}"

    def _platform_objection(self, platform: Platform, rivals: Sequence[Platform]) -> str | None:
        own, anyway = self.machine.instruction_set, f"(--platform {platform.name} uses it anyway)"
        if self.platform:
            if not platform.answers_to(self.platform):
                return f"a variant was made for {platform.name} on {platform.cpu}, not for {self.platform}"
            named = sorted({each.instruction_set for each in rivals if each.answers_to(self.platform)})
            is_unclear = len(named) > 1 and platform.instruction_set != own
            return f"--platform {self.platform} may mean {' or '.join(named)}" if is_unclear else None
        if platform.instruction_set != own:
            return f"a variant was made for {platform.instruction_set}, but this machine has {own} {anyway}"
        if self.compiler and platform.family != family_in(self.compiler):
            return f"a variant was made for {platform.compiler}, but this build uses {self.compiler} {anyway}"
        return None

    def _differences(self, platform: Platform) -> Iterator[str]:
        if platform.processor != self.machine.cpu and not self.platform:
            yield f"on {platform.processor}, not {self.machine.cpu}"
        if self.compiler not in (None, platform.compiler):
            yield f"with {platform.compiler}, not {self.compiler}"
        if self.threads not in (None, platform.threads):
            yield f"for a thread count of {platform.threads}, not {self.threads}"
        if self.processes not in (None, platform.processes):
            yield f"for a process count of {platform.processes}, not {self.processes}"

    def _remoteness(self, variant: Variant) -> tuple[object, ...]:
        platform = variant.key.platform
        counts = ((platform.threads, self.threads), (platform.processes, self.processes))
        families = (family_in(self.compiler),) if self.compiler else _USUAL_FAMILIES
        return (
            not variant.pinned,
            sum(abs(math.log(max(has, 1) / asked)) for has, asked in counts if asked),
            tags.distance(variant.key.tags, self.tags),
            platform.family not in families,
            bool(platform.gpu) and not cuda.has_device(),
            not platform.gpu,
            platform.processor != self.machine.cpu,
            self.compiler not in (None, platform.compiler),
        )
