"""The compiled loops of a nest, as people read them."""

from collections.abc import Iterator

from loopwright.profile.compiled import CompiledLoop
from loopwright.report.units import counted, rounded
from loopwright.tuning.hot import HotNest

_MOST_REMARKS = 3
_NOTABLE_GAIN = 1.1


def compiled_rows(nest: HotNest) -> Iterator[tuple[str, str]]:
    for loop in nest.compiled:
        yield "compiled", f"{loop.share:.0%} in a loop of {'; '.join(_facts(loop))}"
    for remark in nest.remarks[:_MOST_REMARKS]:
        yield "compiler", f"line {remark.line} is not vectorised: {remark.reason}"


def _facts(loop: CompiledLoop) -> Iterator[str]:
    yield counted(loop.instructions, "instruction") + (f", about {rounded(loop.cycles)} cycles" if loop.cycles else "")
    yield f"{loop.vector_share:.0%} vector, of {8 * loop.vector_bytes:.0f} bits" if loop.vector_share else "scalar"
    for count, noun in ((loop.spills, "spill"), (loop.gathers, "gather"), (loop.calls, "call")):
        if count:
            yield counted(count, noun)
    if loop.vector_gain and loop.vector_gain >= _NOTABLE_GAIN:
        yield f"full vectors would gain {'about' if loop.cycles else 'at most'} {loop.vector_gain:.1f}x"
