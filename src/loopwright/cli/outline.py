"""The `outline` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from loopwright import tuning
from loopwright.cli.options import Compiler, File, Flags, Json, Region
from loopwright.cli.output import print_json, print_notes, print_text, refuse_input
from loopwright.deploy.writing import write_file
from loopwright.tuning.errors import UsageError


def outline(
    file: File,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="Write the files into this folder.")],
    region: Region = None,
    cc: Compiler = None,
    cflags: Flags = None,
    json: Json = False,
) -> None:
    """Move each region of FILE into a function, in a file of its own."""
    from loopwright.report.outlined import outline_document, outline_notes, outline_text

    if output.exists() and not output.is_dir():
        raise UsageError(f"-o {output} is not a folder")
    refuse_input(output / Path(file).name, [file])
    result = tuning.outline(file, region=region, cc=cc, cflags=cflags)
    for name in result.files:
        refuse_input(output / name, result.inputs)
    output.mkdir(parents=True, exist_ok=True)
    for name, text in result.files.items():
        write_file(output / name, text.encode("latin-1"))
    print_notes(outline_notes(result))
    if json:
        print_json(outline_document(result, output))
    else:
        print_text(outline_text(result, output))
