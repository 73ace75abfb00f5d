"""`loopwright.toml`: the flags of `tune`, kept for a project."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from typer import Context

from loopwright.cli.output import print_notes
from loopwright.tuning import values
from loopwright.tuning.errors import UsageError

FILE = Path("loopwright.toml")
_OF_ONE_RUN = ("json", "afresh", "save", "help")
_PLACES = ("store", "history")
_ON_THE_PROGRAM = ("tune", "transform", "explain", "apply", "profile", "advise", "capture", "outline")


def settings(root: Any) -> tuple[dict[str, Any], list[str]]:
    """The defaults for the `root` command's subcommands, and the program's arguments."""
    if not FILE.is_file():
        return {}, []
    try:
        given = tomllib.loads(FILE.read_text("utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{FILE}: {error}") from error
    arguments = values.words(
        f"{FILE}: arguments", _checked("arguments", given.pop("arguments", []), many=True, whole=True)
    )
    known = dict(_flags(root.commands["tune"]))
    for key, value in given.items():
        if key not in known:
            like = get_close_matches(key, [*known, "arguments"], n=1)
            raise UsageError(f"{FILE}: {key!r} is no setting", way_out=f"did you mean {like[0]}?" if like else None)
        given[key] = _checked(key, value, _takes_many(known[key]))
    return _defaults(root, given), arguments


def require_unsaved() -> None:
    if FILE.exists():
        raise UsageError(f"{FILE} is there already, and is never changed", way_out="edit it, or remove it first")


def save(context: Context, arguments: Sequence[str]) -> None:
    """Write what differs from the defaults."""
    import tomli_w

    if FILE.exists():
        return print_notes([f"{FILE} was made meanwhile, and stays as it is"])
    given = {key: context.params[each.name] for key, each in _flags(context.command) if _is_given(context, each.name)}
    plain = {
        key: list(v) if isinstance(v, list | tuple) else str(v) if isinstance(v, Path) else v
        for key, v in given.items()
    }
    FILE.write_text(tomli_w.dumps(plain | ({"arguments": list(arguments)} if arguments else {})), "utf-8")
    print_notes([f"wrote {FILE}, so `loopwright tune` repeats this job"])


def _is_given(context: Context, name: str) -> bool:
    return getattr(context.get_parameter_source(name), "name", "") == "COMMANDLINE"


def _flags(command: Any) -> Iterator[tuple[str, Any]]:
    named = ((max(each.opts, key=len).removeprefix("--"), each) for each in command.params)
    return ((key, each) for key, each in named if key not in _OF_ONE_RUN)


def _takes_many(parameter: Any) -> bool:
    return bool(parameter.multiple or parameter.nargs == -1)


def _checked(key: str, value: Any, many: bool, whole: bool = False) -> Any:
    """A table stands for its KEY=VALUE pairs. With `whole`, a text stays one, to be split as a shell would."""
    listed = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else value
    items = listed if isinstance(listed, list) else [listed]
    if not all(isinstance(each, str | int | float) for each in items) or (items is listed and not many):
        raise UsageError(f"{FILE}: {key} takes {'texts or numbers' if many else 'one text, number or truth value'}")
    if not many or (whole and isinstance(value, str)):
        return value if isinstance(value, bool) else str(value)
    return list(map(str, items))


def _defaults(command: Any, given: Mapping[str, Any], is_on_the_program: bool = False) -> dict[str, Any]:
    """The other commands share the settings for which they have a flag."""
    if below := getattr(command, "commands", None):
        return {name: _defaults(each, given, name in _ON_THE_PROGRAM) for name, each in below.items()}
    found = {}
    for key, parameter in _flags(command):
        if key in given and (is_on_the_program or key in _PLACES):
            is_one_of_many = isinstance(given[key], list) and not _takes_many(parameter)
            found[parameter.name] = next(iter(given[key]), None) if is_one_of_many else given[key]
    return found
