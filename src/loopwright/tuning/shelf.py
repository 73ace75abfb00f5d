"""One region's place in the store."""

import shlex
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from loopwright import store
from loopwright.deploy import Callee, Form, Platform, Variant, fingerprint, stale_callees
from loopwright.deploy.compilers import native_flags
from loopwright.deploy.invocation import FORCED_INCLUDES, INCLUDE_FOLDERS, MODULE_FOLDERS
from loopwright.deploy.layout import digest, project_root
from loopwright.deploy.platforms import processors
from loopwright.deploy.retired import fault_in
from loopwright.deploy.variant import RunnerUp, path_for, variants_of
from loopwright.ir.region import Region
from loopwright.measure.flags import values
from loopwright.measure.toolchain import Toolchain
from loopwright.profile.values import cases_of
from loopwright.profile.work import work_of
from loopwright.search import Trace
from loopwright.store.files import locked
from loopwright.store.moving import portable
from loopwright.store.renumbering import renumber
from loopwright.tuning.baselines import FromBaseline
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.dispatch.code import Dispatched
from loopwright.tuning.errors import own_errors
from loopwright.tuning.given import Given, helpers_of
from loopwright.tuning.lineage import successor
from loopwright.tuning.results import Winner
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.runners import Runners
from loopwright.tuning.site import Site, edit_of


class Shelf:
    """`stored` is the variant under the `key`, and `in_use` is that variant if it is neither stale nor retired.

    Paths are stored as seen from the folder that holds `anchor`. That is the store itself, except for a capture.
    """

    def __init__(
        self,
        folder: Path,
        anchor: Path,
        site: Site,
        runners: Runners,
        tags: Mapping[str, str],
        tuned_with: Mapping[str, Any],
    ) -> None:
        self._folder = folder
        self._anchor = anchor
        self._site = site
        self._tuned_with = tuned_with
        self._run = runners.baseline.run
        self._toolchain = toolchain = runners.program.toolchain.for_file(site.source.path)
        self._include_dirs = values(toolchain.flags, INCLUDE_FOLDERS)
        self._form = None
        if form := site.source.dialect.fortran:
            self._include_dirs += [*values(toolchain.flags, MODULE_FOLDERS), "."]
            self._form = Form(form.fixed, form.line_length)
        self._forced = _forced_includes(toolchain, self._include_dirs)
        machine, sizes = toolchain.machine, (toolchain.team, runners.baseline.run.counts[site.probe].ranks)
        cpu = processors(machine.cpu, site.plan.target.gpu.name if site.plan.target.gpu else "")
        platform = Platform(cpu, machine.instruction_set, toolchain.title, shlex.join(toolchain.flags), *sizes)
        self.key = store.key_for(anchor, site.source.path, site.region.name, site.ordinal, platform, tags)
        self.stored: Variant | None = None
        self.in_use: Variant | None = None
        self.look()

    @property
    def path(self) -> Path:
        return path_for(self._folder, self.key)

    def follow_edits(self) -> None:
        """Before a search, give the variants of this name the ordinals that their regions have now."""
        namesakes = [region for region in self._site.source.regions if region.name == self.key.region]

        def ordinals(variant: Variant) -> list[int]:
            return [ordinal for ordinal, region in enumerate(namesakes) if self.fits(variant, region)]

        renumber(self._folder, self.key, ordinals)
        self.look()

    def look(self) -> None:
        """Another tuner may have written in the meantime."""
        self.stored = store.load(self._folder, self.key)
        self.in_use = self.stored if self.stored and self.fits(self.stored) else None

    def fits(self, variant: Variant, region: Region | None = None) -> bool:
        """Whether it may replace the region as that was read, or another of the file."""
        source, span = self._site.source, (region or self._site.region).span
        context = (self._include_dirs, variant.symbols, variant.generated, self._forced)
        with own_errors():
            now = fingerprint(source.path, source.text, span.start, span.end, *context, form=self._form)
            return variant.fingerprint == now and not stale_callees(variant, self._anchor) and not fault_in(variant)

    @property
    def choices(self) -> Mapping[str, Hashable] | None:
        """Those of the stored variant, even a stale one, or else of one whose key differs only a little."""
        return choices_of(variant) if (variant := self.stored or self._forerunner()) else None

    def holds(self, candidate: Candidate) -> bool:
        """As its winner, whatever runners-up it has."""
        commands, stored = candidate.version.commands, self.in_use
        build = self._portable(commands.as_dict() if commands else {})
        if stored is None or stored.build != build:
            return False
        return (stored.alone or digest([stored.code, stored.helpers])) == _digest_of(candidate.rewrite)

    def save_direct(self, rewrite: Rewrite) -> Path | None:
        """Save the direct program of the stored variant, if it has one."""
        return None if rewrite.direct is None else store.save_direct(self._folder, self.key, rewrite.direct)

    def put(self, variant: Variant) -> Path | None:
        """Save it in place of `stored`. If the store holds something else by now, nothing is saved."""
        with locked(self._folder):
            return store.save(self._folder, variant) if store.load(self._folder, self.key) == self.stored else None

    def variant(self, rewrite: Rewrite, winner: Winner | None = None) -> Variant:
        """Only a rewrite of the source's own code is known to hold for other values of its constants."""
        site, by_hand = self._site, isinstance(rewrite, Given)
        regions = [site.region, *(piece.text.region for piece in rewrite.pieces)]
        variant = store.new_variant(
            self._anchor,
            self.key,
            site.source.path,
            site.source.text,
            edit_of(site.region, rewrite.code()),
            helpers=_helpers(rewrite),
            include_dirs=self._include_dirs,
            forced_includes=self._forced,
            symbols=() if by_hand or isinstance(site.plan.recipe, FromBaseline) else site.region.symbols,
            trace=winner.trace if winner else Trace(),
            recipe=winner.recipe if winner else rewrite.recipe,
            figures=_figures(winner) | self._work if winner else {},
            unproved=rewrite.unproved,
            build=self._portable(winner.build if winner else {}),
            reassociated=winner.regrouped if winner else site.plan.reassociate,
            form=self._form,
            watch=rewrite.watch(_helpers(rewrite)),
            callees=[self._callee(*pair) for pair in dict.fromkeys(c for region in regions for c in region.callees)],
        )
        variant = replace(variant, dispatch=rewrite.record if isinstance(rewrite, Dispatched) else {})
        return replace(variant, by_hand=by_hand, tuned_with=self._tuned_with, native=self._native(variant.build))

    def with_runners_up(
        self, rewrite: Rewrite, winner: Winner, picking: Rewrite | None, others: Sequence[Winner]
    ) -> Variant:
        """The stored variant, whose winner is `rewrite`, with the code that is `picking` among that and the others."""
        return replace(
            self.variant(picking or rewrite, winner),
            pinned=bool(self.stored and self.stored.pinned),
            runners_up=tuple(RunnerUp(each.recipe, _figures(each), each.trace.to_json()) for each in others),
            alone=_digest_of(rewrite) if picking else "",
        )

    @cached_property
    def _work(self) -> dict[str, object]:
        """Of the region in the original's run, if that of all its nests is known."""
        site, models = self._site, [each.model for each in self._site.plan.excerpts]
        recorded, calls = self._run.values(site.probe), self._run.counts[site.probe].calls / len(models)
        parts = [work_of(each, cases_of(each, recorded) if each.parameters else [({}, calls, 1.0)]) for each in models]
        known = [each for each in parts if each]
        if len(known) < len(parts) or not (flops := sum(each.flops for each in known)):
            return {}
        return {"flops": float(f"{flops:.4g}"), "bytes": float(f"{sum(each.bytes for each in known):.4g}")}

    def _forerunner(self) -> Variant | None:
        """From before an update of the compiler, a change of flags, or an edit that renamed the region."""
        own, region = self.key.platform, self._site.region

        def is_akin(variant: Variant) -> bool:
            platform = variant.key.platform
            like = replace(platform, cpu=own.cpu, compiler=own.compiler, flags=own.flags) == own
            is_near = variant.key.region.partition(".")[0] == region.name.partition(".")[0]
            return like and is_near and variant.key.tags == self.key.tags and not variant.by_hand

        def nearness(variant: Variant) -> tuple[object, ...]:
            platform = variant.key.platform
            return platform.cpu == own.cpu, platform.family == own.family, platform.flags == own.flags, variant.created

        akin = sorted(filter(is_akin, variants_of(self._folder, self.key.file)[0]), key=nearness, reverse=True)
        return next((each for each in akin if successor(each, self._site.source) is region), None)

    def _native(self, build: Mapping[str, str]) -> tuple[str, ...]:
        own = self._toolchain
        flags = shlex.split(build["cflags"]) if "cflags" in build else own.flags
        return native_flags(own.command, flags, own.language)

    def _portable(self, build: Mapping[str, str]) -> dict[str, str]:
        return {name: portable(command, project_root(self._anchor)) for name, command in build.items()}

    def _callee(self, name: str, file: str) -> Callee:
        toolchain = self._site.settings.toolchain.for_file(file)
        folders = values(toolchain.flags, INCLUDE_FOLDERS)
        return Callee(name, file, tuple(folders), tuple(map(str, _forced_includes(toolchain, folders))))


def choices_of(variant: Variant | RunnerUp) -> dict[str, Hashable]:
    """A damaged trace gives none, which leads to the first guess."""
    try:
        return Trace.from_json(variant.trace).as_dict()
    except (KeyError, TypeError, ValueError):
        return {}


def _helpers(rewrite: Rewrite) -> tuple[str, ...]:
    return helpers_of(rewrite, rewrite.code())


def _digest_of(rewrite: Rewrite) -> str:
    return digest([rewrite.code(), _helpers(rewrite)])


def _figures(winner: Winner) -> dict[str, object]:
    def rounded(cost: float) -> float:
        return float(f"{cost:.6g}")

    return {
        "basis": winner.basis,
        "maximize": winner.maximize,
        "speedup": winner.speedup and float(f"{winner.speedup:.3g}"),
        "interval": winner.interval and [float(f"{min(end, 1e99):.3g}") for end in winner.interval],
        "original": list(map(rounded, winner.original_costs)),
        "tuned": list(map(rounded, winner.costs)),
    }


def _forced_includes(toolchain: Toolchain, folders: Sequence[str]) -> list[Path]:
    names = values(toolchain.flags, FORCED_INCLUDES)
    return [header for name in names for header in _first_found(name, [".", *folders])]


def _first_found(name: str, folders: Sequence[str]) -> list[Path]:
    return [Path(folder, name) for folder in folders if Path(folder, name).is_file()][:1]
