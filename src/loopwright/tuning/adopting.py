"""`store add` and `store prefer --baseline`: taking code that someone wrote into the store."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from loopwright.deploy import this_machine
from loopwright.deploy.layout import relative_to_project
from loopwright.deploy.variant import variants_of
from loopwright.ir.errors import LoopwrightError
from loopwright.search import Trace
from loopwright.store import baseline_key, load, save
from loopwright.store.inventory import Item
from loopwright.tuning import values
from loopwright.tuning.errors import UsageError
from loopwright.tuning.examining import Finding, Verdict
from loopwright.tuning.given import Given
from loopwright.tuning.handwork import Handwork, Mismatch, read_handwork
from loopwright.tuning.keeping import StoreLike, find_store
from loopwright.tuning.plan import Plan, as_whole
from loopwright.tuning.procedure import Overrides, Procedure
from loopwright.tuning.reading import Reading, require_file
from loopwright.tuning.results import Progress
from loopwright.tuning.succession import Succession, protection
from loopwright.tuning.values import PathLike
from loopwright.tuning.workshop import Workshop, open_workshop


def add(
    file: PathLike,
    tuned: PathLike,
    *,
    region: str | None = None,
    tags: Mapping[str, object] | None = None,
    store: StoreLike = None,
    stdin: int | None = None,
    progress: Progress = lambda event: None,
    **overrides: Unpack[Overrides],
) -> Finding:
    """Store a hand-tuned variant of a region of `file`. It is an error if that is wrong, or not the fastest.

    `tuned` holds the region's replacement, or a copy of `file` with that in place. The program is built and run as for
    the file's latest variant, by preference one with these `tags`, but for the `overrides`, which are arguments of
    `tune`.
    """
    spelt = values.tags(tags)
    with _opened(file, tuned, region, spelt, False, store, overrides, stdin, progress) as (workshop, plan, work):
        given = _given(plan, work, "tuned by hand")
        with workshop.stand(plan, spelt, given) as stand:
            if reason := protection(stand.shelf.stored, by_hand=True):
                raise LoopwrightError(reason)
            candidate = stand.validated(given, Trace())
            winner = stand.raced(candidate).winner(workshop.program.workload.metric)
            if not winner.comparison.faster:
                figure = f" ({winner.speedup:.2f}x in fresh runs)" if winner.speedup else ""
                raise LoopwrightError(f"it is right, but not clearly faster than the original{figure}")
            path = Succession(stand.site, stand.shelf, stand.referee, progress).install(candidate, winner)
            if isinstance(path, str) and not stand.shelf.holds(candidate):
                raise LoopwrightError(path)
            item = Item(stand.shelf.path, load(workshop.store, stand.shelf.key))
    return Finding(item, Verdict.STORED, "it was there already" if isinstance(path, str) else "", winner, item)


def keep_baseline(
    file: PathLike,
    clean: PathLike,
    *,
    region: str | None = None,
    store: StoreLike = None,
    stdin: int | None = None,
    progress: Progress = lambda event: None,
    **overrides: Unpack[Overrides],
) -> Finding:
    """Store the `clean` form of a hand-tuned region of `file`, for `tune` to start from. The two must agree.

    The arguments are as for `add`.
    """
    with _opened(file, clean, region, {}, True, store, overrides, stdin, progress) as (workshop, plan, work):
        if work.helpers:
            raise LoopwrightError(f"a baseline can use only what {plan.source.path} defines and includes")
        given = _given(plan, work, "a baseline")
        with workshop.stand(plan, {}, given) as stand:
            stand.validated(given, Trace())
            key = baseline_key(workshop.store, plan.source.path, plan.region.name, plan.ordinal)
            baseline = replace(stand.shelf.variant(given), key=key, code=work.code)
            item = Item(save(workshop.store, baseline), baseline)
    return Finding(item, Verdict.STORED, "it agrees with the source's code, and `tune` now starts from it", None, item)


@contextmanager
def _opened(
    file: PathLike,
    other: PathLike,
    region: str | None,
    tags: Mapping[str, str],
    is_baseline: bool,
    store: StoreLike,
    overrides: Overrides,
    stdin: int | None,
    progress: Progress,
) -> Iterator[tuple[Workshop, Plan, Handwork]]:
    for path in (file, other):
        require_file(os.fspath(path))
    folder, source, code = find_store(store, must_exist=False), Path(file).absolute(), os.path.abspath(other)
    known, _ = variants_of(folder, relative_to_project(folder, source))
    here = this_machine().instruction_set
    known = [each for each in known if each.tuned_with and each.key.platform.instruction_set == here]
    model = max(known, key=lambda each: (each.key.tags == tags, each.key.region == region, each.created), default=None)
    if model:
        procedure = Procedure.of(model, folder, overrides)
    else:
        procedure = Procedure(files=(os.fspath(file),)).overruled(overrides, source)
    team = model.key.platform.threads if model and not overrides.get("threads") else None
    with open_workshop(procedure, team, folder, stdin, progress) as workshop:
        plan, work = _target(workshop.read(source, region), region, os.path.relpath(code), is_baseline)
        try:
            yield workshop, plan, work
        except LoopwrightError as error:
            raise LoopwrightError(f"{os.fspath(other)} is not stored: {error}") from error


def _target(reading: Reading, region: str | None, path: str, may_drop: bool) -> tuple[Plan, Handwork]:
    """A copy of the source shows by itself which region it is for."""
    plans = [as_whole(plan) for plan in reading.plans if plan.region.passages]
    names = ", ".join(dict.fromkeys(plan.region.name for plan in plans)) or "none"
    if refusal := dict(reading.refused).get(region or ""):
        raise LoopwrightError(f"region {region} cannot be read: {refusal}")
    plans = [plan for plan in plans if region in (None, plan.region.name)]
    if len(plans) == 1:
        return plans[0], read_handwork(path, plans[0], may_drop)
    found = []
    for plan in plans:
        with suppress(Mismatch):
            found += [(plan, work)] if (work := read_handwork(path, plan, may_drop)).is_change else []
    if len(found) != 1:
        problem = f"cannot tell which region {path} is for" if plans else f"there is no region {region or 'here'}"
        raise UsageError(f"{problem}; those of {reading.source.path}: {names}", way_out="name one with --region")
    return found[0]


def _given(plan: Plan, work: Handwork, title: str) -> Given:
    """The markers stay as comments, as in any variant."""
    text, (whole,) = plan.region.text, plan.rewrite(plan.nests).pieces
    span, code = whole.original.span, plan.printer.replacement(work.code, not whole.text.declares)
    return Given.of(plan, text[: span.start] + code + text[span.end :], work.helpers, title)
