"""How a program is built, run and judged: as the user says it, and as a variant records it."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypedDict

from loopwright.deploy import Variant
from loopwright.deploy.compilers import VARIABLES
from loopwright.deploy.languages import is_source
from loopwright.deploy.layout import project_root
from loopwright.ir.errors import LoopwrightError
from loopwright.measure.cuda import this_gpu
from loopwright.measure.timing import MOST_COPIES, Cache, TimingOptions
from loopwright.measure.workload import Workload
from loopwright.recipes import Setup
from loopwright.store.moving import PROJECT, located, portable
from loopwright.tuning import values
from loopwright.tuning.errors import UsageError
from loopwright.tuning.metrics import MetricLike, further_metrics, listed_metrics
from loopwright.tuning.parameters.space import Parameters
from loopwright.tuning.setup import RecipeLike, Settings, settle, wants_gpu

_SHELL_COMMANDS = ("build", "run", "confirm_run", "check")
_FUNCTION = "<function>"
"""Stands in a record for a recipe or metric that no file holds."""
_REPEATED = {"params": "--param", "require": "--require"}
_KINDS = {
    "files": list,
    "arguments": list,
    "threads": int,
    "reassociate": bool,
    "maximize": bool,
    "pin": bool,
    "copies": int,
    **dict.fromkeys(_REPEATED, list),
}


class Overrides(TypedDict, total=False):
    """Arguments of `tune`. `others` are the program's source files, apart from the variant's own."""

    others: Sequence[str | os.PathLike[str]]
    arguments: str | Sequence[object]
    recipe: RecipeLike
    threads: int
    reassociate: bool
    cc: str
    cflags: str | Sequence[str]
    build: str
    run: str
    confirm_run: str
    check: str
    metric: MetricLike
    maximize: bool


@dataclass(frozen=True, slots=True)
class Procedure:
    """The arguments of `tune` that say how to run the program. Paths are from `folder`."""

    folder: str = "."
    files: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    recipe: RecipeLike | None = None
    threads: int = 1
    reassociate: bool = False
    cc: str | None = None
    cflags: str | None = None
    build: str | None = None
    run: str | None = None
    confirm_run: str | None = None
    check: str | None = None
    metric: MetricLike | Sequence[MetricLike] | None = None
    maximize: bool | None = None
    params: tuple[str, ...] = ()
    require: tuple[str, ...] = ()
    pin: bool = True
    cache: str = Cache.WARM.value
    copies: int = 1
    target: str = "cpu"

    @property
    def timing(self) -> TimingOptions:
        if self.cache not in tuple(Cache):
            raise UsageError(f"--cache takes warm or cold, not {self.cache!r}")
        if not (isinstance(self.copies, int) and 1 <= self.copies <= MOST_COPIES):
            raise UsageError(f"--copies takes a number from 1 to {MOST_COPIES}, not {self.copies!r}")
        return TimingOptions(self.pin, self.cache, self.copies)

    def parameters(self) -> Parameters | None:
        template = Setup(cc=self.cc, cflags=self.cflags, build=self.build or None, run=self.run or None)
        return Parameters.of(self.params, self.require, template, self.arguments, self.files)

    def require_sound_parameters(self) -> None:
        if not (parameters := self.parameters()):
            return
        if self.confirm_run:
            raise UsageError("--confirm-run cannot be used with parameters")
        if not (self.build or self.recipe or any(map(is_source, self.files))):
            if not self.run:
                raise UsageError("give --run, or name the program's source files")
            if self.cc or self.cflags:
                raise UsageError("--cc and --cflags need source files or --build")
        recipe = Path(self.recipe) if isinstance(self.recipe, str | os.PathLike) else None
        can_use = recipe and recipe.is_file() and recipe.suffix.lower() not in (".locus", ".ice")
        parameters.require_sound_use(self.check, recipe.read_text("latin-1") if recipe and can_use else "")

    def settled(self, stdin: int | None, alone: bool = False) -> tuple[Settings, Workload]:
        """`alone`: only parameters are tuned, and no loop is rewritten."""
        for name in ("recipe", "metric"):
            if getattr(self, name) == _FUNCTION:
                raise LoopwrightError(f"its {name} was a Python function", way_out=f"give it again with --{name}")
        settings = settle(
            self.files,
            self.recipe,
            threads=self.threads,
            cc=self.cc,
            cflags=self.cflags,
            build=self.build,
            run=self.run,
            parameters=self.parameters(),
            alone=alone,
        )
        settings = replace(settings, gpu=this_gpu()) if wants_gpu(self.target) else settings
        commands, judge = settings.commands, settings.metric(self.metric, self.maximize)
        if not (self.files or commands.build or alone):
            raise UsageError("name each source FILE to tune, or give --build and --run")
        if self.build and not commands.run:
            raise UsageError("--build needs --run, to say how the program is started")
        if commands.build and not commands.run:
            raise LoopwrightError(
                "the recipe says how to build the program, but not how to run it", way_out="add runcmd, or use --run"
            )
        others = commands.build, commands.run, judge, commands.prebuild, self.confirm_run, self.check
        arguments = () if settings.parameters else self.arguments  # They are then part of the run command.
        return settings, Workload(self.files, arguments, stdin, *others, self.timing, further_metrics(self.metric))

    def record(self, store: Path, settings: Settings) -> dict[str, Any]:
        """What differs from the defaults, with no path that would be wrong in another checkout."""
        chosen = settings.original.cc or settings.commands.build
        cc = self.cc or (None if chosen else os.environ.get(VARIABLES[settings.toolchain.language]))
        metric = next(iter(listed_metrics(self.metric)), None)
        own = replace(self, cc=cc and _by_name(cc), folder=os.path.realpath(self.folder), metric=metric)
        entries = {name: _plain(value) for name, value in own._particulars().items()}
        return _with_texts(entries, lambda text: portable(text, project_root(store)))

    @staticmethod
    def of(variant: Variant, store: Path, overrides: Overrides, replays: bool = False) -> Procedure:
        """As the variant records. If it records nothing, its file is taken to be the whole program.

        A recipe that could not be recorded is missed only by one who `replays` the trace.
        """
        root, platform = project_root(store), variant.key.platform
        bare = {"folder": PROJECT, "files": [variant.key.file], "cflags": platform.flags, "threads": platform.threads}
        record: dict[str, Any] = {
            name: value for name, value in (variant.tuned_with or bare).items() if name not in overrides
        }
        if record.get("recipe") == _FUNCTION and not replays:
            del record["recipe"]
        for name, value in record.items():
            _check_entry(name, value, root)
        entries = _with_texts(record, lambda text: located(text, root))
        if PROJECT in record.get("cflags", ""):
            entries["cflags"] = shlex.join(located(word, root) for word in values.words("cflags", record["cflags"]))
        entries = {name: tuple(value) if isinstance(value, list) else value for name, value in entries.items()}
        return Procedure(**entries).overruled(overrides, root / variant.key.file)

    def overruled(self, overrides: Overrides, file: Path) -> Procedure:
        """Files that are named are found from the working folder. Commands still run in `folder`."""
        changes: dict[str, Any] = dict(overrides)
        if others := changes.pop("others", ()):
            changes["files"] = tuple(os.path.relpath(path, self.folder) for path in [str(file), *values.paths(others)])
        if isinstance(recipe := overrides.get("recipe"), str | os.PathLike) and os.path.isfile(recipe):
            changes["recipe"] = os.path.relpath(recipe, self.folder)
        if "arguments" in overrides:
            changes["arguments"] = tuple(values.words("arguments", overrides["arguments"]))
        if "cflags" in overrides:
            changes["cflags"] = values.cflags(overrides["cflags"])
        if "metric" in overrides:
            changes.setdefault("maximize", None)
        return replace(self, **changes)

    def __str__(self) -> str:
        """As the words of `tune`."""
        words = list(self.files)
        for name, value in self._particulars().items():
            if isinstance(value, bool):
                words.append(f"--{name}" if value else "--minimize" if name == "maximize" else f"--no-{name}")
            elif name in _REPEATED:
                words += [word for each in value for word in (_REPEATED[name], each)]
            elif name not in ("folder", "files", "arguments"):
                words += [f"--{name.replace('_', '-')}", str(_plain(value))]
        return shlex.join([*words, *(["--", *self.arguments] if self.arguments else [])])

    def _particulars(self) -> dict[str, Any]:
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name)) != each.default}


def _check_entry(name: str, value: Any, root: Path) -> None:
    is_known = any(field.name == name for field in fields(Procedure)) and type(value) is _KINDS.get(name, str)
    if not is_known or (isinstance(value, list) and not all(isinstance(word, str) for word in value)):
        raise LoopwrightError(f"its record of how it was tuned has a bad entry, {name}")
    if name in _SHELL_COMMANDS and PROJECT in value and shlex.quote(str(root)) != str(root):
        reason = f"its {name} command names the project's folder, whose path here would need quotes"
        raise LoopwrightError(reason, way_out=f"give --{name.replace('_', '-')}")


def _by_name(cc: str) -> str:
    found = shutil.which(name := os.path.basename(cc))
    return name if found and os.path.isfile(cc) and os.path.samefile(found, cc) else cc


def _plain(value: object) -> object:
    match value:
        case tuple():
            return list(value)
        case re.Pattern():
            return value.pattern
        case os.PathLike():
            return os.fspath(value)
    return _FUNCTION if callable(value) else value


def _with_texts(entries: Mapping[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    def changed(value: object) -> object:
        return (
            list(map(changed, value)) if isinstance(value, list) else change(value) if isinstance(value, str) else value
        )

    return {name: changed(value) for name, value in entries.items()}
