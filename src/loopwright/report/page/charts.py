"""The page's charts. Each is an SVG image in a data address, where nothing in it can run."""

import math
import warnings
from base64 import b64encode
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import wraps
from io import BytesIO
from typing import Any, ParamSpec

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from loopwright.learn.importance import Influence
from loopwright.measure.limits import Roof
from loopwright.report.page.facts import Section
from loopwright.search.trace import is_number

P = ParamSpec("P")

_BLUE, _GREY, _ORANGE = "#2b6cb0", "#a0aec0", "#dd6b20"
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "loopwright",
    "text.parse_math": False,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_MOST_BARS, _MOST_CHOICES, _PANELS, _MOST_VALUES, _LONGEST_LABEL = 30, 8, 3, 12, 34
_MOST_DOTS = 1000
"""More are drawn as one bitmap, which a browser shows at once."""


def _chart(draw: Callable[P, Figure | None]) -> Callable[P, str]:
    @wraps(draw)
    def address(*arguments: P.args, **keywords: P.kwargs) -> str:
        # The browser has glyphs that the font for measuring lacks.
        with style.context(["default", _STYLE]), warnings.catch_warnings(action="ignore"):
            if (figure := draw(*arguments, **keywords)) is None:
                return ""
            figure.savefig(image := BytesIO(), format="svg", dpi=150, metadata={"Date": None})
        return "data:image/svg+xml;base64," + b64encode(image.getvalue()).decode()

    return address


@_chart
def gains(sections: Sequence[Section]) -> Figure | None:
    known = {each: gain for each in sections if (gain := each.figure("speedup"))}
    if not (shown := sorted(known, key=lambda each: -known[each])[:_MOST_BARS]):
        return None
    figure, axes = _bars(
        [each.label for each in shown], [known[each] for each in shown], "times as fast as the original"
    )
    for place, each in enumerate(shown):
        if each.interval:
            axes.plot(each.interval, [place, place], "k|-", linewidth=1)
    axes.axvline(1, color=_GREY, linewidth=1)
    return figure


@_chart
def shares(sections: Sequence[Section]) -> Figure | None:
    known = sorted(((each.share, each.label) for each in sections if each.share), reverse=True)[:_MOST_BARS]
    if not known:
        return None
    figure, axes = _bars([label for _, label in known], [share for share, _ in known], "share of the original's run")
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


@_chart
def progress(section: Section) -> Figure | None:
    """Times are in the original's, so that searches at other sizes compare."""
    account = section.account
    values = enumerate(map(account.value, account.trials), start=1)
    if not (timed := [(number, value) for number, value in values if not math.isnan(value)]):
        return None
    figure, axes = _canvas(5.4, 3)
    numbers, times = zip(*timed, strict=True)
    axes.scatter(numbers, times, s=10, color=_GREY, label="a trial", rasterized=len(timed) > _MOST_DOTS)
    best = account.best_so_far
    corners = [at for at, cost in enumerate(best) if at in (0, len(best) - 1) or cost != best[at - 1]]
    axes.step([at + 1 for at in corners], [best[at] for at in corners], where="post", color=_BLUE, label="best so far")
    axes.axhline(account.original_value, color=_ORANGE, linewidth=1, label="the original")
    axes.set(xlabel="trials", ylabel=_label(account.metric or "time, with the original as 1"))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if not account.metric:
        axes.set_yscale("log")
        _plain_logarithms(axes.yaxis)
    figure.legend(loc="outside upper center", ncols=3)
    return figure


@_chart
def importance(influences: Sequence[Influence]) -> Figure | None:
    if not (shown := influences[:_MOST_CHOICES]):
        return None
    figure, axes = _bars([each.choice for each in shown], [each.share for each in shown], "share of the effect", 5.4)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


@_chart
def effects(influences: Sequence[Influence]) -> Figure | None:
    if not (shown := influences[:_PANELS]):
        return None
    figure = Figure((11, 2.4), layout="constrained")
    for number, each in enumerate(shown, start=1):
        axes, values = figure.add_subplot(1, _PANELS, number), _in_order(each.gains)
        heights = [each.gains[value] - 1 for value in values]
        axes.bar(range(len(values)), heights, bottom=1, color=[_BLUE if h > 0 else _ORANGE for h in heights])
        labels = [_label("not chosen" if value is None else str(value), 14) for value in values]
        axes.set_xticks(range(len(values)), labels, rotation=30 if sum(map(len, labels)) > 40 else 0)
        axes.axhline(1, color=_GREY, linewidth=1)
        axes.set(title=_label(each.choice), ylabel="gain over the usual" if number == 1 else "")
    return figure


@_chart
def roofline(sections: Sequence[Section], limits: Roof | None) -> Figure | None:
    """The `sections` are of one machine."""
    points = [
        (each.label, flops / size, [flops / seconds / 1e9 for seconds in (old, new)])
        for each in sections[:_MOST_BARS]
        if (flops := each.figure("flops")) and (size := each.figure("bytes"))
        if (old := each.seconds("original")) and (new := each.seconds("tuned"))
    ]
    if not points:
        return None
    figure, axes = _canvas(7.5, 3.8)
    left, right = min(0.1, *(x / 2 for _, x, _ in points)), max(100, *(x * 4 for _, x, _ in points))
    for name, peak, bandwidth, line in _roofs(limits) if limits else ():
        xs = [left, min(max(peak / bandwidth, left), right), right]
        axes.plot(xs, [min(peak, bandwidth * x) / 1e9 for x in xs], line, color="black", linewidth=1, label=name)
    for label, x, (old, new) in points:
        axes.plot([x, x], [old, new], color=_GREY, linewidth=1)
        axes.annotate(_label(label), (x, new), xytext=(6, -10), textcoords="offset points")
    for side, (name, colour) in enumerate({"original": _ORANGE, "tuned": _BLUE}.items()):
        axes.scatter(
            [x for _, x, _ in points], [rates[side] for *_, rates in points], color=colour, label=name, zorder=3
        )
    axes.set(xscale="log", yscale="log", xlabel="operations for each byte that a call touches", ylabel="GFLOP/s")
    _plain_logarithms(axes.xaxis, (1,))
    _plain_logarithms(axes.yaxis)
    figure.legend(loc="outside right upper")
    return figure


def _roofs(limits: Roof) -> Iterator[tuple[str, float, float, str]]:
    yield "double, from memory", limits.double, limits.memory, "-"
    yield "double, from the second cache", limits.double, limits.cache, "--"
    yield "single, from the second cache", limits.single, limits.cache, ":"


def _canvas(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.add_subplot()


def _bars(labels: Sequence[str], lengths: Sequence[float], title: str, width: float = 7.5) -> tuple[Figure, Axes]:
    figure, axes = _canvas(width, 0.7 + 0.28 * len(labels))
    axes.barh(range(len(labels)), lengths, 0.6, color=_BLUE, tick_label=list(map(_label, labels)))
    axes.set(xlabel=title, ylim=(len(labels) - 0.5, -0.5))
    return figure, axes


def _plain_logarithms(axis: Axis, steps: Sequence[float] = (1, 2, 5)) -> None:
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=steps if high < 1000 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def _in_order(gains: Mapping[Hashable, float]) -> list[Hashable]:
    """Of many values, some that are spread evenly over their order."""
    ordered = sorted(gains, key=lambda value: (0, value) if is_number(value) else (1, -gains[value]))
    return ordered[:: math.ceil(len(ordered) / _MOST_VALUES)]


def _label(text: str, longest: int = _LONGEST_LABEL) -> str:
    """XML has no way to write a control character."""
    text = "".join(character if character.isprintable() else "?" for character in text)
    return text if len(text) <= longest else f"...{text[3 - longest :]}"
