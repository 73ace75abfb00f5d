"""What a search of parameters found."""

from dataclasses import dataclass

from loopwright.measure.toolchain import Toolchain
from loopwright.tuning.parameters.placeholders import Values


@dataclass(frozen=True, slots=True)
class Rejection:
    values: Values
    reason: str


@dataclass(frozen=True, slots=True)
class Comparing:
    """What the output was judged by: the user's `check`, or else the `streams`, but for their `masked` lines.

    The `skipped` ones differ too much between runs of the default.
    """

    check: str | None
    streams: tuple[str, ...]
    masked: int
    skipped: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ParameterResult:
    """`values` are those that won, or else the `defaults`. Where regions won with different ones, the best gain counts.

    `build` and `run` are shell commands with those values, and `toolchain` is theirs. The `rejected` points gave
    another answer. `comparing` is given where no loop was rewritten, so that the only region is the whole program.
    """

    defaults: Values
    values: Values
    speedup: float | None
    build: str | None
    run: str
    toolchain: Toolchain
    rejected: tuple[Rejection, ...]
    comparing: Comparing | None
