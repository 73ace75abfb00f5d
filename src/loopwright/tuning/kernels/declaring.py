"""A kernel's file together with what the flags say of it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from loopwright.algebra.graph import graph_of
from loopwright.algebra.naming import require_function_name
from loopwright.algebra.signature import Signature
from loopwright.algebra.tasks import Work, work_of
from loopwright.ir.errors import LoopwrightError
from loopwright.ir.types import DOUBLE, FLOAT, Scalar
from loopwright.source.matlab.bto import read_type
from loopwright.source.matlab.reader import read_kernel
from loopwright.source.matlab.syntax import Kernel, Parameter
from loopwright.tuning.errors import UsageError
from loopwright.tuning.reading import require_file

_PRECISIONS = {"double": DOUBLE, "float": FLOAT, "single": FLOAT}


def declared(
    path: str, shapes: Mapping[str, str], order: str, precision: str | None, name: str | None
) -> tuple[Kernel, Work]:
    if order not in ("row", "column"):
        raise UsageError(f"--order takes row or column, not {order!r}")
    if precision not in (None, *_PRECISIONS):
        raise UsageError(f"--precision takes double or float, not {precision!r}")
    require_file(path)
    kernel = read_kernel(Path(path))
    require_function_name(kernel.name if name is None else name, kernel.span if name is None else None)
    known = [each.name for each in kernel.parameters]
    given = {each.strip(): text for names, text in shapes.items() for each in names.split(",")}
    if unknown := [each for each in given if each not in known]:
        raise UsageError(f"--shape names {unknown[0]}, which is no operand", way_out=f"there are {', '.join(known)}")
    parameters = (_shaped(each, given[each.name]) if each.name in given else each for each in kernel.parameters)
    kernel = replace(kernel, name=name or kernel.name, parameters=tuple(parameters))
    graph = graph_of(kernel, by_rows=order == "row")
    return kernel, work_of(graph, Signature.of(graph, _PRECISIONS[precision] if precision else _precision(kernel)))


def _shaped(parameter: Parameter, text: str) -> Parameter:
    """A length that the file fixes stays, and so does its order of storage."""
    try:
        new = read_type(text, f"--shape {parameter.name}")
    except LoopwrightError as error:
        way_out = error.way_out or "give scalar, vector, vector(row), matrix or such as matrix(row,triangular,lower)"
        raise UsageError(f"--shape {parameter.name}={text}: {error.reason}", way_out=way_out) from error
    if old := parameter.declared:
        rows, columns = (b or (None if a == 1 else a) for a, b in zip(old.lengths, new.lengths, strict=True))
        new = replace(new, lengths=(rows, columns), by_rows=old.by_rows if new.by_rows is None else new.by_rows)
    return replace(parameter, declared=new)


def _precision(kernel: Kernel) -> Scalar:
    users = {each.element: each for each in kernel.parameters if each.element}
    if len(users) > 1:
        reason = f"{users[DOUBLE].name} is double and {users[FLOAT].name} is single, but a kernel has one precision"
        raise LoopwrightError(reason, users[FLOAT].span, "choose it with --precision")
    return next(iter(users), DOUBLE)
