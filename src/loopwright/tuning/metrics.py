"""From what the user gives as a metric to what judges a run."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from loopwright.ir.errors import LoopwrightError
from loopwright.measure import counters
from loopwright.measure.metric import TIME, Metric
from loopwright.recipes.usercode import metric_of, run_file
from loopwright.tuning import values
from loopwright.tuning.errors import UsageError

_FUNCTION = re.compile(r"(.+\.py):(\w+)", re.DOTALL)

MetricLike = str | re.Pattern[str] | Callable[[str, str], object]


def listed_metrics(given: MetricLike | Sequence[MetricLike] | None) -> list[MetricLike]:
    return [given] if isinstance(given, str | re.Pattern) or callable(given) else list(given or ())


def further_metrics(given: MetricLike | Sequence[MetricLike] | None) -> tuple[Metric, ...]:
    """All but the first."""
    if len(listed := listed_metrics(given)) < 2:
        return ()
    metrics = [read_metric(each) for each in listed]
    names = [metric.name for metric in metrics]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"two metrics are called {twice[0]}")
    return tuple(metrics[1:])


def read_metric(given: MetricLike, maximize: bool = False) -> Metric:
    """No regular expression starts with +, so that can mark a metric of which more is better."""
    if isinstance(given, str) and given.startswith("+") and not Path(given.rpartition(":")[0]).is_file():
        given, maximize = given[1:], True
    if given == TIME.name and maximize:
        raise UsageError("the time cannot be maximised")
    if isinstance(given, str) and (given == TIME.name or given in counters.EVENTS):
        if given != TIME.name and (obstacle := counters.obstacle(given)):
            offered = ", ".join([TIME.name, *(name for name in counters.EVENTS if not counters.obstacle(name))])
            raise LoopwrightError(f"{given} cannot be the metric: {obstacle}", way_out=f"take one of {offered}")
        return Metric(given, maximize)
    return Metric(metric_source(given), maximize)


def metric_source(metric: MetricLike) -> re.Pattern[str] | Callable[[str, str], float]:
    if callable(metric):
        return metric_of(metric)
    if isinstance(metric, str) and (named := _FUNCTION.fullmatch(metric)):
        return metric_of(_function(Path(named[1]), named[2]))
    pattern = values.pattern("--metric", metric)
    if not pattern.groups:
        raise UsageError(
            f"--metric {pattern.pattern} needs a group in parentheses around the number",
            way_out=f"or name one of {', '.join([TIME.name, *counters.EVENTS])}",
        )
    return pattern


def _function(path: Path, name: str) -> Callable[[str, str], object]:
    if not path.is_file():
        raise LoopwrightError(f"{path}: no such file")
    found: object = run_file(path).get(name)
    if not callable(found):
        raise LoopwrightError(f"{path} has no function {name}", way_out=f"define {name}(stdout, stderr)")
    return found
