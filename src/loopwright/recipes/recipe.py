"""What every way of writing a recipe comes down to."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Protocol

from loopwright.ir.errors import LoopwrightError, Span
from loopwright.search import Chooser
from loopwright.transform.nest import Nest


class RecipeError(LoopwrightError):
    """A fault in the recipe itself, which no other choice would mend."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Setup:
    """How the program is built, run and judged. What is None is left to the command line.

    `build`, `run` and `prebuild` are shell commands; `original_build` and `original_run` stand in for the first two
    when the untouched program is timed. `metric` is a regular expression whose first group finds a number in the
    output, or a function of standard output and standard error.
    """

    cc: str | None = None
    cflags: str | None = None
    prebuild: str | None = None
    build: str | None = None
    run: str | None = None
    original_build: str | None = None
    original_run: str | None = None
    metric: str | Callable[[str, str], float] | None = None
    maximize: bool = False


class Attempt(Protocol):
    """One run of a recipe on one region."""

    @property
    def setup(self) -> Setup: ...

    def apply(self, nest: Nest, choose: Chooser) -> Nest:
        """Called for each nest of the region. Raises `Refusal` or `Invalid` to reject the choices made."""

    def direct(self) -> str | None:
        """A Locus program without choices that repeats this run, if the recipe is in that language."""


class Recipe(Protocol):
    @property
    def labels(self) -> Mapping[str, Span] | None:
        """The regions that it is written for, each with its place in the recipe; None for all."""

    @property
    def inputs(self) -> Collection[str]:
        """The files that it consists of, and those that it is known to read."""

    def start(self, choose: Chooser) -> Attempt:
        """Make the choices that hold for the whole region."""
