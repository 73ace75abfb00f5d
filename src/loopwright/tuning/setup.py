"""How the program is built, run and judged: what the user passes, and after that what the recipe says."""

import os
import re
import shlex
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import islice

from loopwright import recipes
from loopwright.deploy.languages import is_source
from loopwright.ir.errors import LoopwrightError, Refusal
from loopwright.ir.target import Gpu
from loopwright.measure.build import Commands
from loopwright.measure.database import listed_files, listed_toolchain
from loopwright.measure.metric import TIME, Metric
from loopwright.measure.program import Program
from loopwright.measure.toolchain import Toolchain, default_compiler, find_toolchain, usual_flags
from loopwright.measure.whole.program import no_compiler
from loopwright.recipes import Recipe, RecipeError, Setup
from loopwright.recipes.python import PythonRecipe
from loopwright.recipes.usercode import place_of
from loopwright.search import Chooser, Invalid, Search
from loopwright.transform.nest import Nest
from loopwright.tuning import values
from loopwright.tuning.errors import UsageError
from loopwright.tuning.metrics import MetricLike, listed_metrics, metric_source, read_metric
from loopwright.tuning.parameters.space import Parameters

AUTOMATIC = "automatic"
_PATIENCE_SECONDS = 2.0
_SETUPS_SAMPLED = 32
_VARIABLES = {"cc": "CC", "cflags": "CFLAGS"}

RecipeLike = str | os.PathLike[str] | Callable[[Nest, Chooser], Nest] | PythonRecipe


@dataclass(frozen=True, slots=True)
class Settings:
    """`given` is what the user passed. `original` is the setup of the unmodified program, which `toolchain` reads.

    `compiled` are the program's source files, in which callees are looked for. With `parameters`, `given` has their
    placeholders, and `original` their default values.
    """

    recipe: Recipe | None
    given: Setup
    original: Setup
    toolchain: Toolchain
    compiled: tuple[str, ...] = ()
    parameters: Parameters | None = None
    gpu: Gpu | None = None

    @property
    def commands(self) -> Commands:
        return _commands(self.original, self.toolchain)

    def as_built(self, program: Program) -> "Settings":
        """With the compilers and the source files that its build was seen to use."""
        return replace(self, toolchain=program.toolchain, compiled=tuple(program.compiled))

    def other_commands(self, chosen: Setup, values: Mapping[str, str] | None = None) -> Commands | None:
        """Those of a point of the space, unless they are the original's."""
        commands = _commands(_merged(self.given, chosen, self.parameters, values), self.toolchain)
        return None if commands == self.commands else commands

    def metric(self, metrics: MetricLike | Sequence[MetricLike] | None, maximize: bool | None) -> Metric | None:
        """The first, unless it is the time. The recipe's direction is dropped when its metric is overruled."""
        given = next(iter(listed_metrics(metrics)), None)
        self._require_one_measure(metric=given is None, direction=given is None and maximize is None)
        if maximize is None:
            maximize = self.original.maximize and (given is None or self.original.metric is None)
        if given is not None:
            return None if (metric := read_metric(given, maximize)) == TIME else metric
        if (own := self.original.metric) is not None:
            try:
                return Metric(own if callable(own) else metric_source(own), maximize)
            except UsageError as error:
                raise RecipeError(f"in the recipe, {error.reason.removeprefix('--')}") from error
        if maximize:
            raise UsageError("there is no metric to maximise", way_out="give one with --metric")
        return None

    def notes(self) -> Iterator[str]:
        """A build command is free to ignore its environment, and nothing shows whether it did."""
        yield from self.parameters.notes() if self.parameters else ()
        if self.original.build and (unused := self.toolchain.unused_vectors):
            yield unused
        sampled = self._sampled()
        for key, name in _VARIABLES.items():
            commands = [self.given.build or each.build for each in sampled if getattr(each, key) is not None]
            is_filled = self.parameters and self.parameters.is_in(key)
            commands += [self.given.build] if is_filled else []
            if any(command and not re.search(rf"\$\{{?{name}\b", command) for command in commands):
                whose = "--" if is_filled else "the recipe's "
                yield (
                    f"{whose}{key} reaches the build command only as the environment variable {name}; "
                    f'a Makefile that sets {name} itself ignores that, unless the command is make {name}="${name}"'
                )

    def _sampled(self) -> list[Setup]:
        return list(islice(_setups(self.recipe), _SETUPS_SAMPLED))

    def _require_one_measure(self, *, metric: bool, direction: bool) -> None:
        sampled = self._sampled()
        metrics = {place_of(each.metric) if callable(each.metric) else each.metric for each in sampled}
        if (metric and len(metrics) > 1) or (direction and len({each.maximize for each in sampled}) > 1):
            reason = "the recipe's metric or maximize depends on a choice, but all points are judged alike"
            raise RecipeError(reason, way_out="give each one value")


def settle(
    files: Sequence[str],
    recipe: RecipeLike | None,
    *,
    threads: int,
    cc: str | None,
    cflags: str | Sequence[str] | None,
    build: str | None = None,
    run: str | None = None,
    parameters: Parameters | None = None,
    alone: bool = False,
) -> Settings:
    """Where the recipe chooses among builds, the original's is that of its init point.

    If that one's compiler is missing, or its flags change the arithmetic, it is the first of which neither is true.
    Parameters that are tuned `alone` need a compiler only for source files that no command builds.
    """
    if threads < 1:
        raise UsageError(f"there must be at least one thread, not {threads}")
    given = Setup(cc=cc or None, cflags=values.cflags(cflags), build=build or None, run=run or None)
    if alone and (build or not any(map(is_source, files))):
        return Settings(None, given, _merged(given, Setup(), parameters), no_compiler(threads), (), parameters)
    loaded = load_recipe(recipe)
    found: dict[tuple[str | None, str | None], Settings | LoopwrightError] = {}
    for chosen in _setups(loaded):
        own = replace(chosen, build=chosen.original_build or chosen.build, run=chosen.original_run or chosen.run)
        original = _merged(given, own, parameters)
        if (key := (original.cc, original.cflags)) not in found:
            try:
                toolchain = find_toolchain(original.cc, _flags(original), threads, files)
                compiled = tuple(files)
                if key == (None, None) and not original.build:
                    toolchain = listed_toolchain(files, toolchain)
                    compiled += tuple(listed_files(files))
            except LoopwrightError as error:
                found[key] = error
                continue
            found[key] = settings = Settings(loaded, given, original, toolchain, compiled, parameters)
            if not toolchain.loose:
                return settings
    first = min(found.values(), key=lambda each: isinstance(each, LoopwrightError))
    if isinstance(first, LoopwrightError):
        raise first
    return first


def wants_gpu(target: str) -> bool:
    if target not in ("cpu", "cuda"):
        raise UsageError(f"--target takes cpu or cuda, not {target!r}")
    return target == "cuda"


def load_recipe(recipe: RecipeLike | None) -> Recipe | None:
    if recipe is None or (recipe == AUTOMATIC and not os.path.isfile(AUTOMATIC)):
        return None
    if isinstance(recipe, PythonRecipe):
        return recipe
    return recipes.of_function(recipe) if callable(recipe) else recipes.load(recipe)


def _setups(recipe: Recipe | None) -> Iterator[Setup]:
    """The init point's first. A recipe with no valid start is reported later, once its regions are known."""
    if recipe is None:
        yield Setup()
        return

    def start(choose: Chooser) -> Setup:
        try:
            return recipe.start(choose).setup
        except Refusal as refusal:
            raise Invalid from refusal

    search, deadline = Search(start, "random", seed=0), time.monotonic() + _PATIENCE_SECONDS
    points = search.ask(1, deadline)
    if not points:
        yield Setup()
    while points:
        yield points[0].value
        points = search.ask(1, deadline)


def _merged(
    given: Setup, chosen: Setup, parameters: Parameters | None, values: Mapping[str, str] | None = None
) -> Setup:
    """A build command gets the compiler and flags as environment variables, if a recipe or parameter sets them."""
    varied = {key for key in _VARIABLES if getattr(chosen, key) is not None or (parameters and parameters.is_in(key))}
    given = parameters.setup(values or parameters.defaults) if parameters else given
    passed = {field.name: getattr(given, field.name) for field in fields(Commands)}
    merged = replace(chosen, **{name: value for name, value in passed.items() if value is not None})
    if parameters:
        merged = replace(merged, run=parameters.run_command(merged, values or parameters.defaults))
    chose = {name: getattr(merged, key) for key, name in _VARIABLES.items() if key in varied}
    if not (merged.build and chose):
        return merged
    exports = " ".join(f"{name}={shlex.quote(value)}" for name, value in chose.items())
    return replace(merged, build=f"export {exports}; {merged.build}")


def _flags(setup: Setup) -> list[str]:
    try:
        return shlex.split(usual_flags(setup.cc) if setup.cflags is None else setup.cflags)
    except ValueError as error:
        raise RecipeError(f"the flags {setup.cflags!r} cannot be split into words: {str(error).lower()}") from error


def _commands(setup: Setup, toolchain: Toolchain) -> Commands:
    prebuild, run = setup.prebuild or None, setup.run or None
    if setup.build or not toolchain.command:
        return Commands(prebuild=prebuild, build=setup.build, run=run)
    return Commands(
        cc=setup.cc or default_compiler(toolchain.language),
        cflags=shlex.join(_flags(setup)),
        prebuild=prebuild,
        run=run,
    )
