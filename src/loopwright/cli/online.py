"""`loopwright online`: tuning a program while it runs."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from loopwright.cli.options import DEFAULT_STORE, HistoryAt, Json, Store
from loopwright.cli.output import print_json, print_notes, print_text
from loopwright.deploy.writing import write_file
from loopwright.ir.errors import LoopwrightError
from loopwright.online import LIBRARY, LIBRARY_FILES
from loopwright.tuning import values

_DEFAULT_TRIALS = 50

online_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Tune a program's parameters as it runs.")


@online_app.command()
def library(
    output: Annotated[Path | None, Option("--output", "-o", metavar="DIR", help="Copy the files there.")] = None,
) -> None:
    """Print the folder of the C library and its Fortran module, or copy them."""
    if output is None:
        print_text(f"{LIBRARY}\n")
        return
    output.mkdir(parents=True, exist_ok=True)
    for name in LIBRARY_FILES:
        write_file(output / name, (LIBRARY / name).read_bytes())
        print_text(f"{output / name}\n")


@online_app.command()
def serve(
    context: typer.Context,
    trials: Annotated[
        int | None,
        Option(min=1, metavar="N", help=f"Points for each search (default: {_DEFAULT_TRIALS}, unless --budget)."),
    ] = None,
    budget: Annotated[str | None, Option(metavar="TIME", help="Time for each search, from its first fetch.")] = None,
    goal: Annotated[str | None, Option(metavar="VALUE", help="Stop at this cost of a step.")] = None,
    strategy: Annotated[str | None, Option(metavar="NAME", help="As for tune.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Seed for the search.")] = None,
    steps: Annotated[int, Option(min=1, metavar="N", help="Steps whose median is one measurement.")] = 3,
    warmup: Annotated[int, Option(min=0, metavar="N", help="Steps before those, whose costs are ignored.")] = 1,
    socket: Annotated[
        Path | None, Option(metavar="PATH", help="The Unix socket to make (default: in a private folder).")
    ] = None,
    listen: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Use TCP, with the secret in LOOPWRIGHT_ONLINE_SECRET.")
    ] = None,
    tags: Annotated[list[str] | None, Option("--tag", metavar="KEY=VALUE", help="A tag for the history.")] = None,
    store: Store = DEFAULT_STORE,
    history: HistoryAt = None,
    json: Json = False,
) -> None:
    """Tune the programs that connect, until Ctrl-C. Words after -- are a command to run, and to serve until it ends."""
    from loopwright.online import serving
    from loopwright.online.contest import Settings
    from loopwright.report.online import online_document, online_text, progress_line

    settings = Settings(
        strategy=strategy,
        seed=seed,
        trials=trials or (None if budget else _DEFAULT_TRIALS),
        budget=values.amount("--budget", budget),
        goal=values.amount("--goal", goal, signed=True),
        steps=steps,
        warmup=warmup,
    )
    served = serving.serve(
        context.obj,
        settings,
        socket=socket,
        listen=listen,
        tags=values.pairs("--tag", tags),
        store=store,
        history=history,
        stdout=sys.stderr.fileno() if json else None,
        progress=lambda contest, trial: _note(progress_line(contest, trial)),
        note=_note,
    )
    if json:
        print_json(online_document(served))
    else:
        print_text(online_text(served))
    if served.status:
        ending = f"exited with {served.status}" if served.status > 0 else f"was ended by signal {-served.status}"
        raise LoopwrightError(f"{context.obj[0]} {ending}")
    if context.obj and not served.searches:
        way_out = "it must call loopwright_fetch, and see the variable LOOPWRIGHT_ONLINE"
        raise LoopwrightError(f"{context.obj[0]} joined no search", way_out=way_out)


def _note(text: str) -> None:
    """A search outlives the terminal that showed it."""
    with suppress(OSError):
        print_notes([text])
