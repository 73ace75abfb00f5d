"""`store verify` and `store refresh`: running stored variants again, on this machine."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from pathlib import Path
from typing import Unpack

from loopwright.deploy import Variant, this_machine
from loopwright.deploy.layout import project_root
from loopwright.deploy.variant import build_text
from loopwright.ir.errors import LoopwrightError
from loopwright.measure.build import Commands
from loopwright.measure.outcome import TrialFailed
from loopwright.recipes.advice import takes_advice
from loopwright.search import Invalid, Trace, replay
from loopwright.store import load
from loopwright.store.files import locked
from loopwright.store.inventory import Item, Standing
from loopwright.store.moving import located
from loopwright.store.variants import discard
from loopwright.tuning.baselines import UNPROVED, FromBaseline, with_baseline
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.dispatch.stage import checked
from loopwright.tuning.dispatch.stored import remade
from loopwright.tuning.errors import UsageError
from loopwright.tuning.given import Given
from loopwright.tuning.keeping import Names, StoreLike, find_store, listing
from loopwright.tuning.lineage import successor
from loopwright.tuning.picking import fixed_at
from loopwright.tuning.plan import Plan, as_whole
from loopwright.tuning.procedure import Overrides, Procedure
from loopwright.tuning.results import Note, Progress, Winner
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.runners_up import RunnersUp
from loopwright.tuning.shelf import choices_of
from loopwright.tuning.succession import Succession
from loopwright.tuning.workshop import Stand, Workshop, open_workshop


class Verdict(StrEnum):
    VERIFIED = "verified"
    STORED = "stored"
    NOT_FASTER = "not faster"
    LEFT = "left alone"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Finding:
    """`winner` holds what was measured, even where that was no gain. `stored` is the new variant, if there is one."""

    item: Item
    verdict: Verdict
    reason: str = ""
    winner: Winner | None = None
    stored: Item | None = None


_Examination = Callable[[Workshop, Item, Variant], Finding]


def verify(
    names: Names = (),
    *,
    store: StoreLike = None,
    stdin: int | None = None,
    progress: Progress = lambda event: None,
    **overrides: Unpack[Overrides],
) -> list[Finding]:
    """Check the stored code against the original, bit for bit, and time both. No variant is changed.

    The program is built and run as each variant records, but for the `overrides`, which are arguments of `tune`.
    """
    items = listing(names, store=store)
    settled = {
        item.path: Finding(item, Verdict.FAILED, f"it is {item.standing}: {item.cause}")
        for item in items
        if not item.standing.is_sound
    }
    return _findings(items, settled, _verified, find_store(store), overrides, stdin, progress)


def refresh(
    names: Names = (),
    *,
    store: StoreLike = None,
    stdin: int | None = None,
    progress: Progress = lambda event: None,
    **overrides: Unpack[Overrides],
) -> list[Finding]:
    """Replay the traces of stale and retired variants on the new code, and store those that are right and faster.

    The arguments are as for `verify`.
    """
    items = [item for item in listing(names, store=store) if not item.standing.is_sound]
    settled = {item.path: Finding(item, Verdict.LEFT, reason) for item in items if (reason := _unrefreshable(item))}
    return _findings(items, settled, _refreshed, find_store(store), overrides, stdin, progress)


def _unrefreshable(item: Item) -> str | None:
    if not item.variant or item.standing is Standing.ORPHANED:
        return f"it is {item.standing}: {item.cause}"
    again = "`loopwright store prefer --baseline`" if item.is_baseline else "`loopwright store add`"
    return (
        f"code by hand cannot follow an edit; review it, and {again} stores it again" if item.variant.by_hand else None
    )


def _findings(
    items: Sequence[Item],
    settled: dict[Path, Finding],
    examine: _Examination,
    store: Path,
    overrides: Overrides,
    stdin: int | None,
    progress: Progress,
) -> list[Finding]:
    """Variants that were tuned alike share one copy of the program. One that fails does not stop the others."""
    groups: dict[tuple[Procedure, int | None], list[tuple[Item, Variant]]] = {}
    machine, store, found = this_machine(), store.absolute(), dict(settled)
    pairs = [(item, item.variant) for item in items if item.variant and item.path not in settled]
    for item, variant in sorted(pairs, key=lambda pair: pair[1].key.platform.cpu != machine.cpu):
        try:
            procedure = Procedure.of(variant, store, overrides, replays=examine is _refreshed)
            cc = given.setup(given.defaults).cc if (given := procedure.parameters()) else procedure.cc
        except UsageError:
            raise
        except LoopwrightError as error:
            found[item.path] = Finding(item, Verdict.FAILED, str(error))
            continue
        platform, compiler = variant.key.platform, (cc or "").split()[:1]
        if not item.is_baseline and platform.instruction_set != machine.instruction_set:
            found[item.path] = Finding(item, Verdict.LEFT, f"it is for {platform.name}, and cannot be checked here")
        elif compiler and os.sep not in compiler[0] and not (overrides.get("cc") or shutil.which(compiler[0])):
            found[item.path] = Finding(item, Verdict.LEFT, f"it cannot be checked here, where {compiler[0]} is missing")
        else:
            team = None if overrides.get("threads") else platform.threads
            groups.setdefault((procedure, team), []).append((item, variant))
    with ExitStack() as recordings:
        for (procedure, team), group in groups.items():
            try:
                with open_workshop(procedure, team, store, stdin, progress) as workshop:
                    found |= {each.item.path: each for each in _examined(workshop, group, examine, overrides)}
                    if (recording := workshop.program.input.recording).stat().st_size:  # A pipe is read only once.
                        stdin = recordings.enter_context(recording.open("rb")).fileno()
            except LoopwrightError as error:
                found |= {item.path: Finding(item, Verdict.FAILED, str(error)) for item, _ in group}
    return [found[item.path] for item in items]


def _examined(
    workshop: Workshop, group: Sequence[tuple[Item, Variant]], examine: _Examination, overrides: Overrides
) -> Iterator[Finding]:
    for item, variant in group:
        try:
            toolchain = workshop.settings.toolchain.for_file(str(project_root(workshop.store) / variant.key.file))
            is_chosen = item.is_baseline or overrides.get("cc") or overrides.get("build")
            if not is_chosen and toolchain.family.name != variant.key.platform.family:
                reason = f"it is for {variant.key.platform.name}, but the build here uses {toolchain.title}"
                yield Finding(item, Verdict.LEFT, reason)
            else:
                yield examine(workshop, item, variant)
        except LoopwrightError as error:
            yield Finding(item, Verdict.FAILED, str(error))


def _plan_of(workshop: Workshop, variant: Variant) -> Plan | None:
    reading = workshop.read(project_root(workshop.store) / variant.key.file, variant.key.region)
    if refusal := dict(reading.refused).get(variant.key.region):
        raise LoopwrightError(f"the region cannot be read: {refusal}")
    region = successor(variant, reading.source)
    plan = next((each for each in reading.plans if each.region is region and region.passages), None)
    is_from_baseline = plan and UNPROVED in variant.unproved
    return with_baseline(plan, workshop.store, workshop.progress) if plan and is_from_baseline else plan


def _verified(workshop: Workshop, item: Item, variant: Variant) -> Finding:
    if not (plan := _plan_of(workshop, variant)):
        raise LoopwrightError("its region is not found with these flags")
    given, rewrite = None, _made_again(plan, variant)
    if rewrite is None:
        plan = replace(as_whole(plan), reassociate=variant.reassociated)
        rewrite = given = Given.of(plan, variant.code, variant.helpers, variant.recipe, _commands(workshop, variant))
    with workshop.stand(plan, dict(variant.key.tags), given) as stand:
        if not stand.shelf.fits(variant):
            raise LoopwrightError("with these flags, the region is not the one that it was made for")
        for version in range(len(variant.runners_up) + 1, 0, -1):
            with fixed_at(version):
                candidate = stand.validated(rewrite, Trace())
        if item.is_baseline:
            return Finding(item, Verdict.VERIFIED, "it agrees with the source's code")
        winner = stand.raced(candidate).winner(workshop.program.workload.metric)
    return Finding(item, Verdict.VERIFIED if winner.comparison.faster else Verdict.NOT_FASTER, winner=winner)


def _made_again(plan: Plan, variant: Variant) -> Rewrite | None:
    """Where the trace gives the stored text to the byte, each nest gets its own probes, which see more."""
    if plan.tunable and not (variant.by_hand or (variant.build and not plan.parameters)):
        with suppress(Invalid):
            rewrite, _ = replay(plan.space, choices_of(variant))
            return rewrite if (rewrite.code(), rewrite.helpers) == (variant.code, variant.helpers) else None
    return None


def _commands(workshop: Workshop, variant: Variant) -> Commands | None:
    known, root = {field.name for field in fields(Commands)}, project_root(workshop.store)
    if build := {name: located(command, root) for name, command in variant.build.items() if name in known}:
        workshop.progress(Note(f"for the variant itself: {build_text(build)}"))
    return Commands(**build) if build else None


def _refreshed(workshop: Workshop, item: Item, variant: Variant) -> Finding:
    if not ((plan := _plan_of(workshop, variant)) and plan.tunable):
        cause = f"no rewrite applies to its region now: {plan.refusals[0]}" if plan and plan.refusals else None
        return Finding(item, Verdict.LEFT, cause or "its region is gone")
    if UNPROVED in variant.unproved and not isinstance(plan.recipe, FromBaseline):
        return Finding(item, Verdict.LEFT, "the baseline that it was made from is stale or gone")
    if variant.unproved and UNPROVED not in variant.unproved and item.standing is Standing.STALE:
        workshop.progress(Note(f"{item.title} holds code that is not proved; see that it follows the edit"))
    with workshop.stand(plan, dict(variant.key.tags), as_is=False, advised=takes_advice(choices_of(variant))) as stand:
        try:
            rewrite, trace = replay(stand.site.plan.space, choices_of(variant))
            if variant.dispatch:
                fork, tree, leaves = remade(stand.site.plan, variant.dispatch)
                base = rewrite if variant.trace else fork.unchanged
                rewrite = checked(stand.runners, stand.site, fork, base, tree, leaves).rewrite
        except Invalid as invalid:
            return Finding(item, Verdict.LEFT, f"its trace does not fit the new code: {invalid}")
        except TrialFailed as error:
            return Finding(item, Verdict.FAILED, str(error.failed))
        if not stand.site.version(rewrite):
            return Finding(item, Verdict.LEFT, "its trace leaves the new code as it is")
        candidate = stand.validated(rewrite, trace)
        winner = stand.raced(candidate).winner(workshop.program.workload.metric)
        if not winner.comparison.faster:
            return Finding(item, Verdict.NOT_FASTER, "so the stale variant stays", winner)
        succession = Succession(stand.site, stand.shelf, stand.referee, workshop.progress)
        if isinstance(path := succession.install(candidate, winner, renewing=variant), str):
            return Finding(item, Verdict.LEFT, f"another variant has its place now: {path}", winner)
        stand.shelf.save_direct(rewrite)
        if others := list(_runners_up_again(stand, variant, workshop.progress)):
            keeper = RunnersUp(
                stand.site, stand.shelf, stand.referee, workshop.program.workload.metric, workshop.progress
            )
            keeper.keep(len(others), candidate, winner, others)
    with locked(workshop.store):
        if stand.shelf.key != variant.key and load(workshop.store, variant.key) == variant:
            discard(workshop.store, workshop.store.joinpath(*item.path.parts[-3:]))
    return Finding(item, Verdict.STORED, winner=winner, stored=Item(path, load(workshop.store, stand.shelf.key)))


def _runners_up_again(stand: Stand, variant: Variant, progress: Progress) -> Iterator[Candidate]:
    for each in variant.runners_up:
        try:
            yield stand.validated(*replay(stand.site.plan.space, choices_of(each)))
        except (Invalid, LoopwrightError) as error:
            progress(Note(f"the runner-up {each.recipe} is dropped: {error}"))
