"""The keys of a Search block, and the setup that they describe."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from loopwright.ir.errors import Span
from loopwright.recipes.blame import at, suggestion
from loopwright.recipes.locus.files import require_file
from loopwright.recipes.locus.signatures import require
from loopwright.recipes.locus.values import Value
from loopwright.recipes.recipe import RecipeError, Setup
from loopwright.recipes.usercode import files_of, metric_of, require_pattern, run_file

KEYS = {
    **dict.fromkeys(
        ("prebuildcmd", "buildcmd", "runcmd", "buildorig", "runorig", "cc", "cflags", "metric"), str | None
    ),
    **dict.fromkeys(("measureorig", "maximize"), bool),
}
FUNCTION = re.compile(r"(?P<file>.+\.py):(?P<name>\w+)")


def settled(key: str, value: Value, place: Span) -> Value:
    """The key's value, in a form that means the same in any folder."""
    with at(place):
        require(key, value, KEYS[key])
        if key != "metric" or not value:
            return value
        if named := FUNCTION.fullmatch(value):
            require_file(file := Path(place.path).parent / named["file"])
            return f"{file.resolve()}:{named['name']}"
        require_pattern(value, place)
        return value


@dataclass(frozen=True, slots=True)
class Metrics:
    """Each file of metrics runs once, so that equal keys give equal setups."""

    _loaded: dict[str, Callable[[str, str], float]] = field(default_factory=dict)

    @property
    def files(self) -> list[str]:
        return [file for text in self._loaded for file in files_of(Path(text.rpartition(":")[0]))]

    def __getitem__(self, text: str) -> str | Callable[[str, str], float]:
        if (named := FUNCTION.fullmatch(text)) and text not in self._loaded:
            functions = {name: value for name, value in run_file(Path(named["file"])).items() if callable(value)}
            if named["name"] not in functions:
                way_out = suggestion(named["name"], functions)
                raise RecipeError(f"{named['file']} has no function {named['name']}", way_out=way_out)
            self._loaded[text] = metric_of(functions[named["name"]])
        return self._loaded.get(text, text)


def setup_of(keys: Mapping[str, Value], metric: str | Callable[[str, str], float] | None) -> Setup:
    apart = keys.get("measureorig", True)
    return Setup(
        cc=keys.get("cc") or None,
        cflags=keys.get("cflags"),
        prebuild=keys.get("prebuildcmd") or None,
        build=keys.get("buildcmd") or None,
        run=keys.get("runcmd") or None,
        original_build=(apart and keys.get("buildorig")) or None,
        original_run=(apart and keys.get("runorig")) or None,
        metric=metric,
        maximize=keys.get("maximize", False),
    )
