"""`loopwright apply`."""

from typing import Annotated

from typer import Option

from loopwright import tuning
from loopwright.cli.options import DEFAULT_STORE, File, Json, Output, Region, Store, Tags
from loopwright.cli.output import deliver, print_notes, refuse_input
from loopwright.tuning import values


def apply(
    file: File,
    output: Output = None,
    region: Region = None,
    tags: Tags = None,
    store: Store = DEFAULT_STORE,
    strict: Annotated[bool, Option("--strict", help="Fail if there is no usable variant.")] = False,
    json: Json = False,
) -> None:
    """Write FILE with its stored variants in place."""
    from loopwright.report.applied import apply_document
    from loopwright.tuning.deploying import inputs

    refuse_input(output, inputs(file, store))
    applied = tuning.apply(file, region=region, tags=values.pairs("--tag", tags), store=store, strict=strict)
    print_notes(applied.notes)
    deliver(applied.text, output, apply_document(applied) if json else None)
