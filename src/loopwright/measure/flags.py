"""The compiler flags that name files and folders."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

INCLUDE_FOLDERS = ("-iquote", "-I", "-isystem", "-idirafter")
MODULE_FOLDERS = ("-J", "-module-dir", "-module")
LIBRARY_FOLDERS = ("-L",)
FORCED_INCLUDES = ("-imacros", "-include")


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
        option = next((option for option in options if flag.startswith(option)), "")
        yield option, flag.removeprefix(option) or (next(rest, "") if option else "")
