"""The `convert` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from loopwright.cli.output import destination, print_text, refuse_input
from loopwright.deploy.writing import write_file
from loopwright.tuning.errors import UsageError


def convert(
    file: Annotated[
        Path,
        Argument(metavar="FILE", help="A CHiLL script, or a source file with Orio's annotations.", show_default=False),
    ],
    output: Annotated[Path | None, Option("-o", "--output", metavar="OUT.py", help="Write it there.")] = None,
) -> None:
    """Write a CHiLL script or Orio's annotations as a Python recipe."""
    from loopwright.recipes import chill, orio
    from loopwright.tuning.reading import require_file

    require_file(str(file))
    refuse_input(path := destination(output), [file])
    if chill.is_script(file):
        text = chill.as_python(file)
    elif orio.is_annotated(file):
        text = orio.as_python(orio.Annotated(file))
    else:
        raise UsageError(f"{file} has no Orio annotations, and is no CHiLL script", way_out="name a script *.script")
    if path:
        write_file(path, text.encode())
    else:
        print_text(text)
