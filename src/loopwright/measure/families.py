"""The table of what differs between compilers: compilers.toml, and the user's additions to it."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from fnmatch import fnmatchcase
from importlib.resources import files
from itertools import pairwise
from pathlib import Path
from typing import Any, get_origin

from loopwright.deploy.languages import Language
from loopwright.ir.errors import LoopwrightError

_SHIPPED = files(__package__).joinpath("compilers.toml").read_text()
_LANGUAGES = tuple(language.value for language in Language)
_KEYS = {"languages": _LANGUAGES, "drivers": _LANGUAGES, "hints": ("vector", "novector", "ivdep", "unroll", "trips")}
_KINDS = {bool: "true or false", tuple: "a list of strings", dict: "a table of strings"}


@dataclass(frozen=True, slots=True)
class Family:
    """One entry of the table. docs/compilers.md explains the fields."""

    name: str
    languages: tuple[str, ...] = ()
    version: tuple[str, ...] = ()
    tested: bool = False
    drivers: dict[str, str] = field(default_factory=dict, hash=False)
    quiet: tuple[str, ...] = ()
    openmp: tuple[str, ...] = ()
    strict: tuple[str, ...] = ()
    unfused: tuple[str, ...] = ()
    regrouping: tuple[str, ...] = ()
    ordering: tuple[str, ...] = ()
    regroups_by_default: bool = False
    machine: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    counting: tuple[str, ...] = ()
    guided: tuple[str, ...] = ()
    merger: tuple[str, ...] = ()
    hints: dict[str, str] = field(default_factory=dict, hash=False)

    def has_openmp(self, flags: Sequence[str]) -> bool:
        return any(flag.partition("=")[0] in self.openmp for flag in flags)

    def regrouping_cause(self, flags: Sequence[str]) -> str:
        """What lets the compiler regroup sums, if anything does. The last flag that speaks of it counts."""
        cause = "its default arithmetic" if self.regroups_by_default else ""
        for flag, following in pairwise([*flags, ""]):
            for words in (flag, f"{flag} {following}"):
                if matches(words, self.regrouping + self.ordering):
                    cause = words if matches(words, self.regrouping) else ""
                    break
        return cause

    def language_driven_by(self, program: str) -> Language | None:
        """The language of `program`, if its name is that of one of the drivers, such as x86_64-linux-gnu-g++-12."""
        name = os.path.basename(program)
        found = (key for key, driver in self.drivers.items() if _naming(driver).fullmatch(name))
        return next(map(Language, found), None)

    def sibling(self, program: str, language: Language) -> str | None:
        """What the driver for `language` that goes with `program` would be called."""
        own, (folder, name) = self.language_driven_by(program), os.path.split(program)
        if own is None or language.value not in self.drivers:
            return None
        match = _naming(self.drivers[own.value]).fullmatch(name)
        return match and os.path.join(folder, match[1] + self.drivers[language.value] + match[2])


def matches(flag: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(flag, pattern) for pattern in patterns)


def user_table() -> Path:
    folder = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return Path(os.environ.get("LOOPWRIGHT_COMPILERS") or Path(folder, "loopwright", "compilers.toml"))


def families() -> tuple[Family, ...]:
    """In the order in which they are tried: the user's new entries, then the shipped ones with the user's changes."""
    shipped, path = tomllib.loads(_SHIPPED), user_table()
    try:
        named = os.path.exists(path) or os.environ.get("LOOPWRIGHT_COMPILERS")
        own = tomllib.loads(path.read_text("utf-8")) if named else {}
        for name, entry in own.items():
            _check(name, entry)
        names = [*(name for name in own if name not in shipped), *shipped]
        entries = {name: shipped.get(name, {}) | own.get(name, {}) for name in names}
        return tuple(_family(name, entries) for name in names)
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise LoopwrightError(f"{path}: {reason}", way_out="see docs/compilers.md") from error


def _naming(driver: str) -> re.Pattern[str]:
    return re.compile(rf"(.*-|){re.escape(driver)}((?:-new|-mp)?(?:-?[0-9][0-9.]*)?)")


def _check(name: str, entry: object) -> None:
    if not isinstance(entry, dict):
        raise ValueError(f"{name} must be a table, such as [{name}]")
    kinds = {each.name: get_origin(each.type) or each.type for each in fields(Family)[1:]}
    for key, value in entry.items():
        if key == "like":
            continue
        if key not in kinds:
            raise ValueError(f"[{name}] has no field {key}; the fields are like, {', '.join(kinds)}")
        kind = next(each for each in _KINDS if each is kinds[key])
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        plain = all(isinstance(item, str) and item.isprintable() for item in items)
        if not (plain and isinstance(value, list if kind is tuple else kind)):
            raise ValueError(f"{key} in [{name}] must be {_KINDS[kind]}")
        if key in _KEYS and not set(value) <= set(_KEYS[key]):
            raise ValueError(f"{key} in [{name}] may name only {', '.join(_KEYS[key])}")


def _family(name: str, entries: Mapping[str, Mapping[str, Any]]) -> Family:
    values, line = {"tested": False, **entries[name]}, [name]
    while like := values.pop("like", None):
        if like in line or like not in list(entries):
            raise ValueError(
                f"[{line[-1]}] is like {like}, which {'leads back to it' if like in line else 'is no entry'}"
            )
        line.append(like)
        values = {**entries[like], **values}
    if lacking := [key for key in ("languages", "version", "openmp", "unfused") if not values.get(key)]:
        raise ValueError(f"[{name}] needs {lacking[0]}, or like = the name of another entry")
    values.update({key: tuple(value) for key, value in values.items() if isinstance(value, list)})
    return Family(name, **values)
