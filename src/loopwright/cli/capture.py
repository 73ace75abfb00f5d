"""The `capture` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from loopwright import tuning
from loopwright.cli.options import DEFAULT_STORE, Build, Compiler, Files, Flags, Json, Run, Store, standard_input
from loopwright.cli.output import print_json, print_text
from loopwright.tuning import values


def capture(
    context: typer.Context,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The new folder to write.")],
    files: Files = None,
    region: Annotated[str | None, Option(metavar="NAME", help="The region (default: the hottest).")] = None,
    calls: Annotated[
        str | None, Option(metavar="N,N,...", help="The calls to save, from 1 (default: a sample, weighted by time).")
    ] = None,
    rank: Annotated[int | None, Option(min=0, metavar="N", help="The MPI rank whose calls are saved.")] = None,
    build: Build = None,
    run: Run = None,
    cc: Compiler = None,
    cflags: Flags = None,
    store: Store = DEFAULT_STORE,
    json: Json = False,
) -> None:
    """Save a region and the inputs of some calls as a folder for tune. Words after -- go to the program."""
    from loopwright.report.captured import capture_document, capture_text
    from loopwright.report.progress import progress_display

    with progress_display() as progress:
        captured = tuning.capture(
            files or (),
            context.obj,
            output=output,
            region=region,
            calls=values.numbers("--calls", calls),
            rank=rank,
            build=build,
            run=run,
            cc=cc,
            cflags=cflags,
            store=store,
            stdin=standard_input(),
            progress=progress,
        )
    if json:
        print_json(capture_document(captured))
    else:
        print_text(capture_text(captured))
