"""The `report` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from loopwright import tuning
from loopwright.cli.options import HistoryAt, Json, NearestStore, Region
from loopwright.cli.output import destination, print_json, print_text
from loopwright.deploy.writing import write_file
from loopwright.tuning import values
from loopwright.tuning.errors import UsageError

_USUAL = Path("loopwright-report.html")


def report(
    output: Annotated[Path, Option("-o", "--output", metavar="OUT.html", help="Write it there.")] = _USUAL,
    region: Region = None,
    tags: Annotated[list[str] | None, Option("--tag", metavar="KEY=VALUE", help="Only what has this tag.")] = None,
    store: NearestStore = None,
    history: HistoryAt = None,
    json: Json = False,
) -> None:
    """Write one HTML page on the stored variants and all trials. It opens offline."""
    from loopwright.report.page import MARK, page
    from loopwright.report.progress import progress_display
    from loopwright.report.units import counted

    if not (path := destination(output)) and json:
        raise UsageError("--json and -o - both need standard output")
    if path and path.is_file() and path.stat().st_size and MARK.encode() not in path.read_bytes():
        raise UsageError(f"{path} would be replaced, but it is no report of loopwright's", way_out="choose another -o")
    with progress_display() as progress:
        overview = tuning.report(
            region=region, tags=values.pairs("--tag", tags), store=store, history=history, progress=progress
        )
    if not path:
        print_text(page(overview))
        return
    write_file(path, page(overview).encode())
    regions, trials = len(overview.accounts), overview.trial_count
    if json:
        print_json({"output": str(path), "regions": regions, "trials": trials})
    else:
        print_text(f"Wrote {path}: {counted(regions, 'region')}, {counted(trials, 'trial')}\n")
