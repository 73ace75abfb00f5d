"""Writing down, for a checking build, what the nests of a region may write."""

from collections.abc import Collection, Sequence

from loopwright.analysis.formula import limited_effort
from loopwright.analysis.model import Model
from loopwright.analysis.watching import probe_kind
from loopwright.deploy.checking.watch import Variable, Watch, WatchedNest
from loopwright.emit import Printer
from loopwright.ir.errors import Refusal
from loopwright.ir.region import Region
from loopwright.ir.types import Scalar
from loopwright.transform.lowering import writes


def watch_of(region: Region, printer: Printer, models: Sequence[Model], helpers: Collection[str]) -> Watch:
    """`helpers` are those that the variant has anyway."""
    nests, done = [], 0
    for model in models:
        before, original = region.text[done : model.span.start], region.text[model.span.start : model.span.end]
        ranges = _ranges(model, region, printer, f"{region.span.start} {model.span.start} {original}")
        variables = tuple(
            Variable(*printer.variable(place), probe_kind(place.type) if isinstance(place.type, Scalar) else 0)
            for place in (writes.variables(model) if ranges else ())
        )
        nests.append(WatchedNest(before, original, ranges, variables))
        done = model.span.end
    needed = printer.helpers_for("\n".join(nest.writes for nest in nests))
    return Watch(tuple(nests), region.text[done:], tuple(each for each in needed if each not in helpers))


def _ranges(model: Model, region: Region, printer: Printer, tag: str) -> str:
    """Empty if they are not known, which the checking build then says."""
    if not writes.are_known(model):
        return ""
    try:
        with limited_effort(model.span):
            code = writes.ranges(model, printer.build_tests(region, model.symbols))
    except Refusal:
        return ""
    return printer.fragment(code, region, tag)
