"""Run the user's Python, so that whatever goes wrong in it is one message with a place."""

from __future__ import annotations

import ast
import inspect
import os
import re
import runpy
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial, wraps
from numbers import Real
from pathlib import Path
from traceback import extract_tb
from typing import Any

from loopwright.ir.errors import Refusal, Span
from loopwright.recipes.blame import rejected_at
from loopwright.recipes.recipe import RecipeError
from loopwright.recipes.watchdog import PATIENCE_SECONDS, Endless, watching
from loopwright.search import Invalid


def run_file(path: Path) -> dict[str, Any]:
    """The names that a Python file defines. It may import its neighbours, and nothing is cached beside them."""
    paths, uncached = sys.path, sys.dont_write_bytecode
    sys.path, sys.dont_write_bytecode = [*paths, str(path.resolve().parent)], True
    try:
        with guarded(Span(str(path), 1)):
            return runpy.run_path(str(path), run_name="__recipe__")
    finally:
        sys.path, sys.dont_write_bytecode = paths, uncached


def files_of(path: Path) -> tuple[str, ...]:
    """A Python file that has run, the modules loaded from its folder, and the files that its strings name."""
    folder = path.resolve().parent
    loaded = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    modules = [file for file in loaded if isinstance(file, str) and file.startswith(os.path.join(folder, ""))]
    constants = (node.value for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Constant))
    named = (os.path.join(start, text) for text in constants if isinstance(text, str) for start in (folder, "."))
    return (str(path), *modules, *filter(os.path.isfile, named))


def place_of(function: Callable[..., object]) -> Span:
    """Where a function, or whatever else can be called, is defined."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return place_of(function.func)
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return Span(code.co_filename, code.co_firstlineno) if code else Span(repr(function), 1)


@contextmanager
def guarded(home: Span) -> Iterator[None]:
    """Around a call of the code that is defined at `home`."""
    try:
        with redirect_stdout(sys.stderr), watching(home.path):
            yield
    except RecipeError:
        raise
    except (Refusal, Invalid) as rejection:
        raise rejected_at(_reached(rejection, home), rejection) from rejection
    except Endless as endless:
        reason = f"the recipe does not end: it was stopped here after {PATIENCE_SECONDS} seconds of its own"
        raise RecipeError(reason, _reached(endless, home), "check the loop's condition") from None
    except SyntaxError as error:
        place = Span(error.filename, error.lineno or 1, max(error.offset or 1, 1)) if error.filename else home
        raise RecipeError(f"{type(error).__name__}: {error.msg}", place) from error
    except (Exception, SystemExit) as error:
        raise RecipeError(f"{type(error).__name__}: {error}".removesuffix(": "), _reached(error, home)) from error


def _reached(error: BaseException, home: Span) -> Span:
    own = [frame for frame in extract_tb(error.__traceback__) if frame.filename == home.path]
    return Span(home.path, own[-1].lineno or home.line, (own[-1].colno or 0) + 1) if own else home


def require_parameters(function: Callable[..., object], name: str, *parameters: str) -> None:
    try:
        inspect.signature(function).bind(*parameters)
    except (TypeError, ValueError) as error:
        way_out = f"define it as {name}({', '.join(parameters)})"
        raise RecipeError(f"{name} cannot be called: {error}", place_of(function), way_out) from None


def require_pattern(metric: str, place: Span) -> None:
    way_out = 'put the number in a group, such as "time ([0-9.]+)"'
    try:
        groups = re.compile(metric).groups
    except re.error as error:
        raise RecipeError(f"the metric is not a regular expression: {error}", place, way_out) from None
    if not groups:
        raise RecipeError("the metric's regular expression has no group", place, way_out)


def metric_of(function: Callable[[str, str], object]) -> Callable[[str, str], float]:
    """The user's function of a run's output, which gives a number or a dict with one under "metric"."""
    require_parameters(function, "the metric", "stdout", "stderr")
    home = place_of(function)

    @wraps(function)
    def metric(stdout: str, stderr: str) -> float:
        with guarded(home):
            result = function(stdout, stderr)
        number = result.get("metric") if isinstance(result, dict) else result
        if not isinstance(number, Real):
            raise RecipeError(f"the metric gave {result!r:.60}", home, 'return a number, or a dict with "metric"')
        return float(number)

    return metric
