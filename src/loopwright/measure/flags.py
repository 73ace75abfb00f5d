"""The compiler flags that name files and folders."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from loopwright.deploy.invocation import FORCED_INCLUDES, INCLUDE_FOLDERS, MODULE_FOLDERS, takes_value

LIBRARY_FOLDERS = ("-L",)


def values(flags: Sequence[str], options: Sequence[str]) -> list[str]:
    """The values of `options`, in the order of those."""
    found = list(_split(flags, options))
    return [value for wanted in options for option, value in found if option == wanted]


def rewritten(flags: Sequence[str], options: Sequence[str], change: Callable[[str, str], Sequence[str]]) -> list[str]:
    """The flags, with what `change` makes of each of `options` and its value."""
    return [word for option, value in _split(flags, options) for word in (change(option, value) if option else [value])]


def reading_from(home: Path, flags: Sequence[str]) -> list[str]:
    """Flags that are meant for `home`, for use in another folder. Modules are found there, but not written."""

    def absolute(option: str, value: str) -> tuple[str, str]:
        return "-I" if option in MODULE_FOLDERS else option, str(home / value)

    return rewritten(flags, INCLUDE_FOLDERS + FORCED_INCLUDES + MODULE_FOLDERS, absolute)


def _split(flags: Sequence[str], options: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each option with its value, which may be the next word. Any other flag is a value with no option."""
    rest = iter(flags)
    for flag in rest:
        # -include-pch is not -include with the value -pch.
        is_another = takes_value(flag) and flag not in options
        option = "" if is_another else next(filter(flag.startswith, options), "")
        yield option, flag.removeprefix(option) or (next(rest, "") if option else "")
