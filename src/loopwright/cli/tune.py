"""The `tune` command."""

from typing import Annotated

import typer
from typer import Option

from loopwright import tuning
from loopwright.cli import project
from loopwright.cli.options import (
    DEFAULT_STORE,
    Afresh,
    Budget,
    Build,
    CacheState,
    Compiler,
    Copies,
    Files,
    Flags,
    HistoryAt,
    Json,
    Maximize,
    Metrics,
    Pin,
    Reassociate,
    Recipe,
    Region,
    Seed,
    Store,
    Strategy,
    Tags,
    Target,
    Threads,
    Trials,
    standard_input,
)
from loopwright.cli.output import print_json, print_text
from loopwright.tuning import values


def tune(
    context: typer.Context,
    files: Files = None,
    recipe: Recipe = None,
    region: Region = None,
    params: Annotated[
        list[str] | None,
        Option("--param", metavar="NAME=VALUES", help="Values for {NAME} in the commands, such as 16,32,64 or 1..8."),
    ] = None,
    require: Annotated[
        list[str] | None, Option(metavar="EXPR", help="A condition on the parameters, such as 'BLOCK*T<=256'.")
    ] = None,
    budget: Budget = None,
    trials: Trials = None,
    goal: Annotated[str | None, Option(metavar="VALUE", help="Stop at this time for a region, or this metric.")] = None,
    strategy: Strategy = None,
    seed: Seed = None,
    threads: Threads = 1,
    reassociate: Reassociate = False,
    target: Target = "cpu",
    cc: Compiler = None,
    cflags: Flags = None,
    build: Build = None,
    run: Annotated[
        list[str] | None, Option(metavar="CMD", help="Shell command that runs the program; repeat it for workloads.")
    ] = None,
    confirm_run: Annotated[
        str | None, Option(metavar="CMD", help="Shell command that runs a longer input, for confirming the winners.")
    ] = None,
    check: Annotated[
        str | None, Option(metavar="CMD", help="Shell command that judges a run's results, in place of comparing them.")
    ] = None,
    tau: Annotated[str | None, Option(metavar="DIR", help="Take the hot nests from this TAU profile.")] = None,
    metric: Metrics = None,
    maximize: Maximize = None,
    pin: Pin = True,
    cache: CacheState = "warm",
    copies: Copies = 1,
    on: Annotated[
        list[str] | None, Option(metavar="HOST", help="Build and time there, through ssh. Several share the trials.")
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="WHERE", help="Run the trials on Dask: slurm, pbs, or a scheduler's address.")
    ] = None,
    nodes: Annotated[int | None, Option(metavar="N", help="How many jobs Slurm or PBS gets (default 1).")] = None,
    job: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Of those jobs, such as queue=short or walltime=2:00:00.")
    ] = None,
    wait: Annotated[str | None, Option(metavar="TIME", help="How long to wait for a cluster's first node.")] = None,
    build_here: Annotated[bool, Option("--build-here", help="Only run there, as with a cross compiler.")] = False,
    run_prefix: Annotated[str | None, Option(metavar="CMD", help="Start the program under this, such as qemu.")] = None,
    tags: Tags = None,
    store: Store = DEFAULT_STORE,
    history: HistoryAt = None,
    afresh: Afresh = False,
    keep: Annotated[
        int | None, Option(metavar="N", help="Store up to N runners-up too, for the program to pick among as it runs.")
    ] = None,
    dispatch: Annotated[
        bool | None,
        Option(
            "--dispatch/--no-dispatch", help="Learn a decision tree over the sizes (default: where they are mixed)."
        ),
    ] = None,
    features: Annotated[
        list[str] | None,
        Option("--feature", metavar="EXPR", help="More for that tree to test, such as 'm*n*8/cache2'."),
    ] = None,
    save: Annotated[bool, Option("--save", help="Write these settings to loopwright.toml, for a bare tune.")] = False,
    json: Json = False,
) -> None:
    """Search for faster variants, confirm the best, and store it. Words after -- go to the program."""
    from loopwright.measure.timing import TimingOptions
    from loopwright.report.documents import tuning_document
    from loopwright.report.progress import progress_display
    from loopwright.report.summary import summary
    from loopwright.tuning.elsewhere import Remote

    tag_values = values.pairs("--tag", tags)
    if save:
        project.require_unsaved()
    with progress_display() as progress:
        result = tuning.tune(
            files or (),
            context.obj,
            recipe=recipe,
            region=region,
            params=params or (),
            require=require or (),
            budget=budget,
            trials=trials,
            goal=goal,
            strategy=strategy,
            seed=seed,
            threads=threads,
            reassociate=reassociate,
            target=target,
            cc=cc,
            cflags=cflags,
            build=build,
            run=run,
            confirm_run=confirm_run,
            check=check,
            tau=tau,
            metric=metric,
            maximize=maximize,
            timing=TimingOptions(pin, cache, copies),
            remote=Remote(on or (), cluster, nodes, values.lists("--job", job), wait, build_here, run_prefix),
            tags=tag_values,
            store=store,
            history=history,
            afresh=afresh,
            keep=keep,
            dispatch=dispatch,
            features=features or (),
            stdin=standard_input(),
            progress=progress,
        )
    if save:
        project.save(context, context.obj)
    named = None if store == DEFAULT_STORE else store
    if json:
        print_json(tuning_document(result, named, tag_values))
    else:
        print_text(summary(result, named, tag_values))
