"""The `explain` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from loopwright import tuning
from loopwright.cli.options import (
    Compiler,
    File,
    Flags,
    Json,
    Others,
    Reassociate,
    Recipe,
    Region,
    Target,
    Threads,
)
from loopwright.cli.output import destination, print_json, print_notes, print_text, refuse_input
from loopwright.deploy.writing import write_file


def explain(
    file: File,
    recipe: Recipe = None,
    write_recipe: Annotated[
        Path | None, Option(metavar="FILE", help="Write the automatic recipe's space there, as a Locus file to edit.")
    ] = None,
    region: Region = None,
    others: Others = None,
    threads: Threads = 1,
    reassociate: Reassociate = False,
    target: Target = "cpu",
    cc: Compiler = None,
    cflags: Flags = None,
    json: Json = False,
) -> None:
    """Show the loops of FILE, their dependences and guards, and what is refused and why."""
    from loopwright.report.documents import unread_document
    from loopwright.report.explain import explanation, explanation_text
    from loopwright.report.summary import unread_text

    refuse_input(write_recipe, filter(None, [file, recipe, *(others or ())]), "--write-recipe")
    reading = tuning.explain(
        file,
        recipe=recipe,
        region=region,
        others=others or (),
        threads=threads,
        reassociate=reassociate,
        target=target,
        cc=cc,
        cflags=cflags,
        take_over=not write_recipe,
    )
    print_notes(reading.notes)
    if write_recipe:
        from loopwright.report.recipe_file import recipe_file

        refuse_input(write_recipe, reading.inputs, "--write-recipe")
        text = recipe_file(reading.plans)
        if not destination(write_recipe):
            print_text(text)
            return
        write_file(write_recipe, text.encode(errors="surrogateescape"))
    if json:
        print_json({"regions": explanation(reading.plans), **unread_document(reading)})
    else:
        parts = [explanation_text(reading.plans).rstrip("\n"), unread_text(reading)]
        print_text("".join(f"{part}\n" for part in parts if part))
