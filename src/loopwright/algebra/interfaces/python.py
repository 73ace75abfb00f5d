"""A Python module that calls the shared library on NumPy's arrays."""

import builtins
from collections.abc import Sequence
from keyword import iskeyword

from loopwright.algebra.naming import Spellings
from loopwright.algebra.signature import Argument, Signature
from loopwright.algebra.templates import template
from loopwright.source.matlab.syntax import Role


def numpy_module(signature: Signature, library: str, results: Sequence[str]) -> str:
    """`library` is the file's name. The function returns the `results` in that order."""
    names, name = Spellings([], iskeyword), signature.name
    inputs = [each.operand.name for each in signature.arguments if each.operand.role is not Role.OUT]
    parameters = {each: names.new(each) for each in inputs}

    def row(argument: Argument) -> str:
        operand = argument.operand
        axes = tuple(size.root.fixed or str(signature.extent(size)) if size else 1 for size in operand.shape)
        return f"    {(operand.name, operand.role.value, 'C' if operand.by_rows else 'F', axes)!r},"

    return template("wrapper.py").substitute(
        name=name,
        function=f"{name}_" if iskeyword(name) or hasattr(builtins, name) else name,
        dtype=f"float{8 * signature.real.size}",
        real=signature.real.name,
        library=ascii(library),
        operands="\n".join(map(row, signature.arguments)),
        parameters=", ".join(parameters.values()),
        results=", ".join(results),
        legend="\n".join(f"    {line}" for line in signature.legend()),
        given=", ".join(f'"{own}": {parameter}' for own, parameter in parameters.items()),
        returned=", ".join(f'results["{each}"][()]' for each in results),
    )
