"""Calls of the probe's functions."""

from loopwright.ir.expr import Call, Const, Expr
from loopwright.ir.types import INT


def probe_call(function: str, probe: int, *arguments: Expr) -> Call:
    return Call(f"loopwright_{function}", (Const(probe, INT), *arguments), INT)
