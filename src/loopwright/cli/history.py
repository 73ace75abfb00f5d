"""`loopwright store history` and `loopwright store import`."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import UTC, datetime
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from loopwright.cli.options import HistoryAt, Json, NearestStore, Output, Region
from loopwright.cli.output import print_json, print_notes, print_text, refuse_input
from loopwright.deploy.layout import relative_to_project
from loopwright.deploy.writing import write_file
from loopwright.tuning import values
from loopwright.tuning.errors import UsageError


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    TAU = "tau"


def history(
    file: Annotated[str | None, Argument(metavar="[FILE]", help="Only the trials of this source file.")] = None,
    region: Region = None,
    tags: Annotated[list[str] | None, Option("--tag", metavar="KEY=VALUE", help="Only those with this tag.")] = None,
    outcome: Annotated[str | None, Option(metavar="NAME", help="Only those that ended so, such as timed.")] = None,
    platform: Annotated[
        str | None, Option(metavar="NAME", help="Only those whose CPU, instruction set and compiler have these words.")
    ] = None,
    project: Annotated[str | None, Option(metavar="NAME", help="Only those of this project.")] = None,
    run: Annotated[str | None, Option(metavar="ID", help="Only those of this run of tune.")] = None,
    since: Annotated[str | None, Option(metavar="DATE", help="Only from this day or time on, in UTC.")] = None,
    profiles: Annotated[bool, Option("--profiles", help="The imported profiles, in place of the trials.")] = False,
    form: Annotated[
        Format | None, Option("--format", help="The default is a table, or what the name of OUT ends in.")
    ] = None,
    output: Output = None,
    store: NearestStore = None,
    location: HistoryAt = None,
    json: Json = False,
) -> None:
    """Print or export the trials that were made."""
    from loopwright.report import history as report
    from loopwright.store.history import FILE, History, is_address
    from loopwright.store.project import project_name
    from loopwright.tuning.keeping import find_store

    store = find_store(store, must_exist=False)
    form = _format(form, json, output)
    refuse_input(output, filter(None, [file, location, store / FILE]))
    if profiles and any((file, region, outcome, platform, run)):
        raise UsageError("profiles are chosen by --project, --tag and --since only")
    if file and project is None and location and is_address(location):
        project = project_name(store)
    chosen: dict[str, Any] = {"project": project, "tags": values.pairs("--tag", tags), "since": _time(since)}
    path = file and relative_to_project(store, file)
    searched = {**chosen, "file": path, "region": region, "platform": platform, "run": run}
    ending, source = _outcome(outcome), History(location or store, create=False)
    trials, imported = source.trials(**searched, outcome=ending), source.profiles(**chosen)
    if form is Format.TAU:
        from loopwright.tuning.exchange import write_profiles, write_trials

        assert output
        written, untimed = (write_profiles(imported, output), 0) if profiles else write_trials(trials, output)
        passed_over = f"; trials with no time: {untimed}" if untimed else ""
        print_notes([f"profiles written to {output}: {written}{passed_over}"])
        return
    if form is Format.CSV:
        pieces = report.profiles_csv(imported) if profiles else report.trials_csv(source.searches(**searched), trials)
    elif form is Format.JSON:
        pieces = report.profiles_json(imported) if profiles else report.trials_json(trials)
    else:
        pieces = report.profiles_table(imported) if profiles else report.trials_table(trials)
    _deliver(chain([first := next(pieces, "")], pieces), output)
    if not first:
        print_notes([f"no {'profiles' if profiles else 'trials'} were found in {source.title}"])


def import_(
    sources: Annotated[
        list[str],
        Argument(metavar="SOURCE...", help="A folder or file of TAU profiles, or another history: file or address."),
    ],
    tags: Annotated[list[str] | None, Option("--tag", metavar="KEY=VALUE", help="A tag for the profiles.")] = None,
    store: NearestStore = None,
    location: HistoryAt = None,
    json: Json = False,
) -> None:
    """Add TAU profiles, or the trials of another history, to the history."""
    from loopwright.report.units import counted
    from loopwright.store.history import History
    from loopwright.store.project import project_name
    from loopwright.tuning.exchange import take_in
    from loopwright.tuning.keeping import find_store

    store = find_store(store, must_exist=False)
    tag_values, target = values.pairs("--tag", tags), History(location or store)
    added = take_in(target, sources, project_name(store), tag_values)
    if json:
        print_json(asdict(added))
    else:
        known = f"; it had {added.known_profiles} of the profiles already" if added.known_profiles else ""
        new = f"{counted(added.trials, 'trial')} and {counted(added.profiles, 'profile')}"
        print_text(f"added {new} to {target.title}{known}\n")


def _format(form: Format | None, json: bool, output: Path | None) -> Format:
    if json and form not in (None, Format.JSON):
        raise UsageError(f"--json does not go with --format {form}")
    if form is Format.TAU and not output:
        raise UsageError("--format tau writes a folder for each profile", way_out="say where with -o DIR")
    by_name = {".csv": Format.CSV, ".json": Format.JSON}.get(output.suffix.lower()) if output else None
    return Format.JSON if json else form or by_name or Format.TABLE


def _outcome(name: str | None) -> str | None:
    from loopwright.measure.outcome import Cause
    from loopwright.store.records import TIMED

    names, spelt = [TIMED, *Cause], name and name.replace("-", " ")
    if spelt not in (None, *names):
        raise UsageError(f"no outcome is called {name!r}; choose from {', '.join(names)}")
    return spelt


def _time(text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise UsageError(f"--since takes a date such as 2030-01-31 or 2030-01-31T14:00, not {text!r}") from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _deliver(pieces: Iterable[str], output: Path | None) -> None:
    if output:
        write_file(output, (piece.encode() for piece in pieces))
    else:
        for piece in pieces:
            print_text(piece)
