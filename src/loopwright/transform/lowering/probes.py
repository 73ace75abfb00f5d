"""The calls that time a nest and tell the probe what it may write."""

from __future__ import annotations

from functools import reduce
from zlib import crc32

from loopwright.analysis.flags import assumes_flags
from loopwright.analysis.model import Model, Statement
from loopwright.analysis.watching import probe_kind
from loopwright.ir.affine import Affine
from loopwright.ir.build import NO, ZERO, add, convert, count, subtract
from loopwright.ir.expr import AddressOf, Binary, Call, Cast, Const, Expr, SizeOf, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Assign, Body, Declare, Evaluate, For, If, Stmt
from loopwright.ir.types import DOUBLE, INDEX, INT, VOID, Kind, Pointer, Scalar
from loopwright.ir.walk import Node, find, rewrite
from loopwright.transform.lowering.probe_calls import probe_call
from loopwright.transform.lowering.tallies import reports
from loopwright.transform.lowering.variant import guarded, instances, parameter_guards


def probes(model: Model, number: int, variant_ran: Expr) -> tuple[Body, Body]:
    """Code for before and after the nest.

    Variables are watched through copies: taking their address would slow the original down, and fake a gain.
    """
    names = Names(model.names)
    flops = Var(names.new("flops"), DOUBLE)
    copies = {
        Var(names.new(f"{variable.name}_seen"), variable.type, exposed=True): variable for variable in model.results
    }

    def watch(start: Expr, size: Expr, kind: Expr) -> Evaluate:
        return Evaluate(
            probe_call("watch", number, Cast(start, Pointer(VOID)), convert(size, INDEX), convert(kind, INT))
        )

    def as_probe_call(node: Node) -> Node | None:
        if isinstance(node, Evaluate) and isinstance(node.call, Call):
            kind, _, first, end = node.call.arguments
            return watch(first, subtract(end, first), kind)
        return None

    variables = tuple(
        watch(AddressOf(copy), SizeOf(copy, INDEX), Affine.of(probe_kind(copy.type)))
        for copy in copies
        if isinstance(copy.type, Scalar)
    )
    parameters = list(parameter_guards(model))
    declared = {
        guard.code.variable.name: guard.code.variable for guard in parameters if isinstance(guard.code, Declare)
    }
    sizes = tuple(
        Evaluate(probe_call("size", number, Const(size_key(name), INT), declared[size.name]))
        for name, size in model.sizes.items()
        if size.value is None and size.name in declared
    )
    arrays = guarded(parameters, (*sizes, *rewrite(tuple(sorted(model.watch, key=_lists)), as_probe_call)))
    counting = guarded(
        [*model.early, *(() if model.checks else model.late)], (Assign(flops, convert(_flops(model), DOUBLE)),)
    )
    # Looking ahead for exits could take as long as the call.
    is_reported = variant_ran == Const(-1, INT) and not any(check.counters for check in model.checks)
    flags: Body = ()
    if variant_ran == Const(-1, INT) and assumes_flags(model):
        # The original's calls with a flag on count as those in which the guards failed.
        verdict = Var(names.new("flags_off"), INT)
        flags = Declare(verdict, NO), *guarded(parameters, (Assign(verdict, variant_ran),))
        variant_ran = verdict
    before = (
        Declare(flops),
        *flags,
        *(Declare(copy, variable) for copy, variable in copies.items()),
        *counting,
        If(probe_call("watching", number), (*variables, *arrays)),
        *(reports(model, number) if is_reported and model.parameters else ()),
        Evaluate(probe_call("begin", number)),
    )
    return before, (
        *(Assign(copy, variable) for copy, variable in copies.items()),
        Evaluate(probe_call("end", number, variant_ran, flops)),
    )


def size_key(name: str) -> int:
    """What stands for the name of a size parameter in the probe's counts."""
    return crc32(name.encode(errors="surrogateescape")) >> 1


def timers(number: int, variant_ran: Expr) -> tuple[Body, Body]:
    """Code for before and after a stretch of which nothing is known."""
    end = probe_call("end", number, variant_ran, Const(0.0, DOUBLE))
    return (Evaluate(probe_call("begin", number)),), (Evaluate(end),)


def _lists(statement: Stmt) -> bool:
    """It names one range after another, and may use up the probe's room for the arrays that follow."""
    return any(any(find(loop, Evaluate)) for loop in find(statement, For))


def real_operations(statement: Statement) -> int:
    return sum(isinstance(each.type, Scalar) and each.type.kind is Kind.REAL for each in find(statement.body, Binary))


def _flops(model: Model) -> Expr:
    """0 unless every statement that computes with real numbers runs, unconditionally, over a box."""
    counts = []
    for statement in model.statements:
        operations = real_operations(statement)
        constraints = [constraint.value for piece in statement.domain.pieces for constraint in piece]
        is_box = len(statement.domain.pieces) == 1 and all(
            len(c.names & set(statement.counters)) == 1 for c in constraints
        )
        if operations and not (is_box and statement.assignment and not model.checks):
            return ZERO
        counts.append(count(instances(statement), Affine.of(operations)))
    return reduce(add, counts)
