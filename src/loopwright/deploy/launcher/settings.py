"""The launcher's own options, from the words before the compiler and from the environment."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

from loopwright.deploy.errors import DeployError

HELP = """\
Usage: loopwright cc [OPTIONS] COMPILER ARGS...

  Run a compiler with the stored variants in the place of their regions.

Options, and the variables that stand for them:
  --store DIR      LOOPWRIGHT_STORE      The store (default: the nearest .loopwright above each file).
  --tag KEY=VALUE  LOOPWRIGHT_TAG        Prefer variants with this tag. Commas part several in the variable.
  --platform NAME  LOOPWRIGHT_PLATFORM   Use the variants of this platform, not those of this machine.
  --threads N      LOOPWRIGHT_THREADS    Prefer variants for N threads. Above 1, they get OpenMP.
  --processes N    LOOPWRIGHT_PROCESSES  Prefer variants for N MPI ranks.
  --strict         LOOPWRIGHT_STRICT=1   Fail where a region has variants but none can be used.
  --check          LOOPWRIGHT_CHECK=1    Make a checking build, which compares variants and originals.
                   LOOPWRIGHT_OFF        Turn off "all" variants, or those of the named regions or files.

Examples:
  make CC="loopwright cc gcc"
  cmake -DCMAKE_C_COMPILER_LAUNCHER="loopwright;cc" ...
"""
_SWITCHES = ("strict", "check")
_WITH_VALUE = ("store", "tag", "platform", "threads", "processes")
_TRUTHS = {**dict.fromkeys(("1", "yes", "true", "on"), True), **dict.fromkeys(("0", "no", "false", "off"), False)}


class UsageError(DeployError):
    pass


class Settings(NamedTuple):
    store: Path | None
    tags: Mapping[str, str]
    platform: str | None
    threads: int | None
    processes: int | None
    strict: bool
    check: bool


def note(text: str) -> None:
    print(f"loopwright: {text}", file=sys.stderr, flush=True)


def settings_from(words: Sequence[str], environment: Mapping[str, str]) -> tuple[Settings, list[str]]:
    """The settings, and the compiler's command. A flag goes before its variable."""
    given = {name: environment.get(f"LOOPWRIGHT_{name.upper()}", "") for name in (*_SWITCHES, *_WITH_VALUE)}
    tags, rest = [each.strip() for each in given["tag"].split(",") if each.strip()], list(words)
    while rest and rest[0].startswith("-"):
        flag, equals, value = rest.pop(0).partition("=")
        if flag == "--":
            break
        if not flag.startswith("--") or flag[2:] not in given:
            raise UsageError(f"cc has no option {flag}; the compiler's name goes before its arguments")
        if not equals and flag[2:] in _WITH_VALUE and not rest:
            raise UsageError(f"{flag} needs a value")
        given[flag[2:]] = value if equals else "1" if flag[2:] in _SWITCHES else rest.pop(0)
        tags += [given["tag"]] if flag == "--tag" else []
    if not rest:
        raise UsageError("name a compiler, as in `loopwright cc gcc -c kernel.c`")
    store = Path(os.path.expanduser(given["store"])) if given["store"] else None
    if store and not store.is_dir():
        raise UsageError(f"there is no store {store.absolute()}")
    threads, processes = (_count(name, given[name]) for name in ("threads", "processes"))
    strict, check = (_truth(name, given[name]) for name in _SWITCHES)
    return Settings(store, dict(map(_tag, tags)), given["platform"] or None, threads, processes, strict, check), rest


def _tag(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise UsageError(f"a tag is KEY=VALUE, not {text!r}")
    return key, value


def _count(name: str, text: str) -> int | None:
    if text and not (text.isdecimal() and len(text) < 10 and int(text) > 0):
        raise UsageError(f"--{name} and LOOPWRIGHT_{name.upper()} take a count from 1, not {text!r}")
    return int(text) if text else None


def _truth(name: str, text: str) -> bool:
    if text and text.lower() not in _TRUTHS:
        raise UsageError(f"LOOPWRIGHT_{name.upper()} takes 1 or 0, not {text!r}")
    return _TRUTHS.get(text.lower(), False)
