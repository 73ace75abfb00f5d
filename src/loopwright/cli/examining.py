"""The `store` commands that build and run the program. Their flags overrule what a variant records."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from loopwright.cli.options import (
    Build,
    Compiler,
    File,
    Flags,
    Json,
    Maximize,
    Names,
    NearestStore,
    Recipe,
    Region,
    Run,
    Tags,
    standard_input,
)
from loopwright.cli.output import print_json, print_text
from loopwright.tuning import values
from loopwright.tuning.errors import UsageError

if TYPE_CHECKING:
    from loopwright.tuning.examining import Finding

Others = Annotated[list[str] | None, Option("--with", metavar="FILE", help="Another source file of the program.")]
Threads = Annotated[int | None, Option(min=1, max=4096, metavar="N", help="Threads that a variant may use.")]
Reassociate = Annotated[bool | None, Option("--reassociate", help="Allow floating-point sums to be regrouped.")]
ConfirmRun = Annotated[str | None, Option(metavar="CMD", help="Shell command that runs a longer input.")]
Check = Annotated[str | None, Option(metavar="CMD", help="Shell command that judges a run's results.")]
Metric = Annotated[str | None, Option(metavar="REGEX", help="Judge by the number that this finds in the output.")]


def verify(
    context: typer.Context,
    names: Names = None,
    others: Others = None,
    recipe: Recipe = None,
    threads: Threads = None,
    reassociate: Reassociate = None,
    cc: Compiler = None,
    cflags: Flags = None,
    build: Build = None,
    run: Run = None,
    confirm_run: ConfirmRun = None,
    check: Check = None,
    metric: Metric = None,
    maximize: Maximize = None,
    store: NearestStore = None,
    json: Json = False,
) -> None:
    """Check the stored code against the original, and time both here. Words after -- go to the program."""
    from loopwright.tuning import examining

    _report(context, lambda common: examining.verify(names or (), **common), "there are no variants")


def refresh(
    context: typer.Context,
    names: Names = None,
    others: Others = None,
    recipe: Recipe = None,
    threads: Threads = None,
    reassociate: Reassociate = None,
    cc: Compiler = None,
    cflags: Flags = None,
    build: Build = None,
    run: Run = None,
    confirm_run: ConfirmRun = None,
    check: Check = None,
    metric: Metric = None,
    maximize: Maximize = None,
    store: NearestStore = None,
    json: Json = False,
) -> None:
    """Replay stale and retired variants on the new code, with no search. Words after -- go to the program."""
    from loopwright.tuning import examining

    _report(context, lambda common: examining.refresh(names or (), **common), "nothing is stale")


def add(
    context: typer.Context,
    file: File,
    tuned: Annotated[str, Argument(metavar="TUNED", help="The region's replacement, or a tuned copy of FILE.")],
    region: Region = None,
    tags: Tags = None,
    others: Others = None,
    recipe: Recipe = None,
    threads: Threads = None,
    reassociate: Reassociate = None,
    cc: Compiler = None,
    cflags: Flags = None,
    build: Build = None,
    run: Run = None,
    confirm_run: ConfirmRun = None,
    check: Check = None,
    metric: Metric = None,
    maximize: Maximize = None,
    store: NearestStore = None,
    json: Json = False,
) -> None:
    """Store a hand-tuned variant, if it is right and faster. Words after -- go to the program."""
    from loopwright.tuning import adopting

    pairs = values.pairs("--tag", tags)
    _report(context, lambda common: [adopting.add(file, tuned, region=region, tags=pairs, **common)])


def prefer(
    context: typer.Context,
    name: Annotated[str, Argument(metavar="NAME", help="The variant to pin, or with --baseline the source FILE.")],
    unpin: Annotated[bool, Option("--unpin", help="Free the variant again.")] = False,
    baseline: Annotated[
        str | None, Option(metavar="CLEAN", help="The plain form of FILE's hand-tuned region, or a copy with that.")
    ] = None,
    region: Region = None,
    others: Others = None,
    recipe: Recipe = None,
    threads: Threads = None,
    reassociate: Reassociate = None,
    cc: Compiler = None,
    cflags: Flags = None,
    build: Build = None,
    run: Run = None,
    confirm_run: ConfirmRun = None,
    check: Check = None,
    metric: Metric = None,
    maximize: Maximize = None,
    store: NearestStore = None,
    json: Json = False,
) -> None:
    """Pin a variant; or keep hand-tuned code in the source, and store its clean baseline for tune to start from."""
    if baseline and not unpin:
        from loopwright.tuning import adopting

        _report(context, lambda common: [adopting.keep_baseline(name, baseline, region=region, **common)])
        return
    if baseline or _overrides(context):
        raise UsageError("pinning and unpinning run nothing", way_out="give only NAME, or use --baseline")
    from loopwright.report.stored import pins_document, pins_text
    from loopwright.tuning.keeping import pin

    changed = pin(f"{name}:{region}" if region else name, pinned=not unpin, store=store)
    if json:
        print_json(pins_document(changed))
    else:
        print_text(pins_text(changed))


def _overrides(context: typer.Context) -> dict[str, Any]:
    names = "others recipe threads reassociate cc cflags build run confirm_run check metric maximize"
    given = {"arguments": context.obj, **{name: context.params[name] for name in names.split()}}
    return {name: value for name, value in given.items() if value not in (None, (), [])}


def _report(context: typer.Context, command: Callable[[dict[str, Any]], Sequence[Finding]], empty: str = "") -> None:
    from loopwright.report.findings import finding_document, finding_text
    from loopwright.report.progress import progress_display
    from loopwright.tuning.examining import Verdict

    with progress_display() as progress:
        common = {"store": context.params["store"], "stdin": standard_input(), "progress": progress}
        findings = command(common | _overrides(context))
    if context.params["json"]:
        print_json({"variants": list(map(finding_document, findings))})
    else:
        print_text("".join(map(finding_text, findings)) or f"{empty}\n")
    raise typer.Exit(1 if any(finding.verdict is Verdict.FAILED for finding in findings) else 0)
