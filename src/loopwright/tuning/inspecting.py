"""What the compiler made of the hot nests, from the binary and from its own remarks."""

from dataclasses import replace
from functools import cache

from loopwright.deploy.languages import is_source
from loopwright.measure.build import Binary
from loopwright.measure.program import Program
from loopwright.profile.compiled import compiled_loops
from loopwright.profile.remarks import Remark, remarks_in
from loopwright.tuning.hot import HotNest, HotNests

_VECTORISED = 0.9


def with_compiled_loops(hot: HotNests, program: Program, binary: Binary) -> HotNests:
    """`binary` is the one that was sampled."""

    @cache
    def remarks(path: str) -> list[Remark]:
        return remarks_in(program.remarks(path, binary), path) if is_source(path) else []

    def inspected(nest: HotNest) -> HotNest:
        path, first = nest.span.path, nest.span.line
        loops = compiled_loops(nest.instructions, program.toolchain.for_file(path).target.vector_bytes)
        if not nest.plan or (loops and all(loop.vector_share >= _VECTORISED for loop in loops)):
            return replace(nest, compiled=loops)
        last = first + nest.plan.source.text.count("\n", nest.span.start, nest.span.end)
        own = sorted((each for each in remarks(path) if first <= each.line <= last), key=lambda each: each.line)
        return replace(nest, compiled=loops, remarks=tuple(own))

    return replace(hot, nests=tuple(map(inspected, hot.nests)))
