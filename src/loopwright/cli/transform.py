"""The `transform` command."""

from typing import Annotated

from typer import Option

from loopwright import tuning
from loopwright.cli.options import (
    Compiler,
    File,
    Flags,
    Json,
    Others,
    Output,
    Reassociate,
    Recipe,
    Region,
    Target,
    Threads,
)
from loopwright.cli.output import deliver, print_notes, refuse_input
from loopwright.tuning import values


def transform(
    file: File,
    output: Output = None,
    recipe: Recipe = None,
    region: Region = None,
    others: Others = None,
    settings: Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Fix one choice.")] = None,
    sample: Annotated[int | None, Option(metavar="SEED", help="Take a random valid point.")] = None,
    threads: Threads = 1,
    reassociate: Reassociate = False,
    target: Target = "cpu",
    cc: Compiler = None,
    cflags: Flags = None,
    json: Json = False,
) -> None:
    """Write one rewrite of FILE, with nothing timed."""
    from loopwright.report.documents import transform_document
    from loopwright.report.summary import rewrite_notes

    refuse_input(output, filter(None, [file, recipe, *(others or ())]))
    result = tuning.transform(
        file,
        recipe=recipe,
        region=region,
        others=others or (),
        settings=values.pairs("--set", settings),
        sample=sample,
        threads=threads,
        reassociate=reassociate,
        target=target,
        cc=cc,
        cflags=cflags,
    )
    refuse_input(output, result.inputs)
    print_notes(rewrite_notes(result))
    deliver(result.text, output, transform_document(result) if json else None, [result.text], result.inputs)
