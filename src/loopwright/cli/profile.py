"""The `profile` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from loopwright import tuning
from loopwright.cli.options import Build, Compiler, Flags, Json, Run, standard_input
from loopwright.cli.output import print_json, print_text


def profile(
    context: typer.Context,
    files: Annotated[
        list[str] | None,
        Argument(metavar="[FILE]...", help="The program's source files; with --build or --tau, those to look into."),
    ] = None,
    build: Build = None,
    run: Run = None,
    tau: Annotated[Path | None, Option(metavar="DIR", help="Read the TAU profile there, and run nothing.")] = None,
    sampler: Annotated[
        str | None, Option(metavar="NAME", help="perf or builtin (default: perf if it works here).")
    ] = None,
    calls: Annotated[bool, Option("--calls/--no-calls", help="Count each nest's calls, in a second run.")] = True,
    values: Annotated[
        bool, Option("--values/--no-values", help="Record trip counts and the commonest values, in another run.")
    ] = True,
    memory: Annotated[
        bool, Option("--memory/--no-memory", help="Time copies of the nests that stay in the cache, in another run.")
    ] = True,
    threads: Annotated[int, Option(min=1, max=4096, metavar="N", help="OpenMP threads for the run.")] = 1,
    cc: Compiler = None,
    cflags: Flags = None,
    json: Json = False,
) -> None:
    """Rank the loop nests by their share of the run, and say which can be tuned. Words after -- go to the program."""
    from loopwright.report.profile import profile_document, profile_text
    from loopwright.report.progress import progress_display

    with progress_display() as progress:
        hot = tuning.profile(
            files or (),
            context.obj,
            build=build,
            run=run,
            tau=tau,
            sampler=sampler,
            calls=calls,
            values=values,
            memory=memory,
            threads=threads,
            cc=cc,
            cflags=cflags,
            stdin=standard_input(),
            progress=progress,
        )
    if json:
        print_json(profile_document(hot))
    else:
        print_text(profile_text(hot))
