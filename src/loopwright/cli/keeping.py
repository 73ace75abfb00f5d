"""The `store` commands that build and run nothing."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from loopwright.cli.options import HistoryAt, Json, Names, NearestStore
from loopwright.cli.output import print_json, print_notes, print_text


def list_variants(names: Names = None, store: NearestStore = None, json: Json = False) -> None:
    """List the variants, each with its platform, gain and standing."""
    from loopwright.report.stored import item_document, table
    from loopwright.tuning.keeping import find_store, listing

    folder = find_store(store, must_exist=False)
    items = listing(names or (), store=folder, quick=True) if names or folder.exists() else []
    print_notes([] if items else [f"no variants in {folder}"])
    if json:
        print_json({"variants": list(map(item_document, items))})
    else:
        print_text(table(items))


def show(names: Names = None, store: NearestStore = None, json: Json = False) -> None:
    """Show all that a variant holds and relies on, with a diff against the original."""
    from loopwright.report.stored import full_document, full_text
    from loopwright.tuning.keeping import listing

    items = listing(names or (), store=store)
    if json:
        print_json({"variants": list(map(full_document, items))})
    else:
        print_text("\n".join(map(full_text, items)))


def check(names: Names = None, store: NearestStore = None, json: Json = False) -> None:
    """Fail if a variant of any platform is stale, retired, orphaned or damaged. It needs no compiler."""
    from loopwright.report.stored import item_document, problems_text
    from loopwright.tuning.keeping import listing

    items = listing(names or (), store=store)
    problems = [item for item in items if not item.standing.is_sound]
    if json:
        print_json({"checked": len(items), "problems": list(map(item_document, problems))})
    else:
        print_text(problems_text(items))
    raise typer.Exit(1 if problems else 0)


def remove(
    names: Names = None,
    stale: Annotated[bool, Option("--stale", help="Remove what is stale, retired or orphaned.")] = False,
    every: Annotated[bool, Option("--all", help="Remove all the variants of a file or region that is named.")] = False,
    store: NearestStore = None,
    json: Json = False,
) -> None:
    """Remove variants, with their side files. The history stays."""
    from loopwright.report.stored import removal_document, removal_text
    from loopwright.tuning import keeping

    removal = keeping.remove(names or (), stale=stale, every=every, store=store)
    if json:
        print_json(removal_document(removal))
    else:
        print_text(removal_text(removal))


def merge(
    others: Annotated[list[Path], Argument(metavar="OTHER...", help="A store, or the folder that holds one.")],
    theirs: Annotated[bool, Option("--theirs", help="Where both have a variant of one key, take the other.")] = False,
    store: NearestStore = None,
    history: HistoryAt = None,
    json: Json = False,
) -> None:
    """Take in the variants and the history of other stores."""
    from loopwright.report.stored import merger_document, merger_text
    from loopwright.tuning import keeping

    mergers = keeping.merge(others, theirs=theirs, store=store, history=history)
    if json:
        print_json({"merged": list(map(merger_document, mergers))})
    else:
        print_text("".join(map(merger_text, mergers)))
