"""The C function's arguments, which every interface to it follows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, count

from loopwright.algebra.formats import GENERAL
from loopwright.algebra.graph import Graph, Operand
from loopwright.algebra.naming import Spellings, is_taken_by_c
from loopwright.algebra.sizes import AXES, Size, kind_of
from loopwright.ir.affine import Affine
from loopwright.ir.types import Scalar
from loopwright.source.matlab.syntax import Role


@dataclass(frozen=True, slots=True)
class Argument:
    """An operand, passed as the `lengths` of its long axes and then `name`. The loops call it `local`."""

    operand: Operand
    lengths: Mapping[str, Size]
    name: str
    local: str

    @property
    def is_result(self) -> bool:
        return self.operand.role is not Role.IN

    @property
    def is_by_value(self) -> bool:
        return not (self.lengths or self.is_result)


@dataclass(frozen=True, slots=True)
class Signature:
    """`extents` has a variable or a number for each size that is not tied to another. `taken` are all the names."""

    name: str
    real: Scalar
    arguments: tuple[Argument, ...]
    extents: Mapping[Size, Affine]
    taken: frozenset[str]

    @staticmethod
    def of(graph: Graph, real: Scalar) -> Signature:
        names = Spellings([graph.name])
        own = {operand: names.new(operand.name) for operand in graph.operands}
        arguments = []
        for operand, local in own.items():
            axes = zip(AXES, operand.shape, strict=True)
            lengths = {names.new(f"{operand.name}_n{axis}"): size.root for axis, size in axes if size}
            is_pointed_at = not lengths and operand.role is not Role.IN
            arguments.append(Argument(operand, lengths, names.new(f"{local}_ptr") if is_pointed_at else local, local))
        offered = chain("mnpq", (f"n{number}" for number in count(5)))
        free = (names.new(name) for name in offered if name not in names.taken and not is_taken_by_c(name))
        sizes = dict.fromkeys(size for argument in arguments for size in argument.lengths.values())
        extents = {size: Affine.of(size.fixed or next(free)) for size in sizes}
        return Signature(graph.name, real, tuple(arguments), extents, frozenset(names.taken))

    def extent(self, size: Size) -> Affine:
        return self.extents[size.root]

    def prototype(self, restrict: bool = False) -> str:
        def declared(argument: Argument) -> str:
            pointer = "" if argument.is_by_value else "*restrict " if restrict else "*"
            const = "const " if pointer and not argument.is_result else ""
            lengths = "".join(f"int {name}, " for name in argument.lengths)
            return f"    {lengths}{const}{self.real.name} {pointer}{argument.name}"

        return f"void {self.name}(\n" + ",\n".join(map(declared, self.arguments)) + ")"

    def legend(self) -> list[str]:
        """A line for each operand, for the reader of any interface."""

        def line(operand: Operand) -> str:
            lengths = " x ".join(str(self.extent(size)) for size in operand.shape if size)
            words = [kind_of(operand.shape), lengths]
            if all(operand.shape):
                words.append("by rows" if operand.by_rows else "by columns")
            if operand.format is not GENERAL:
                words.append(operand.format.words)
            return f"{operand.role:<5}  {operand.name}: {', '.join(filter(None, words))}"

        return [line(argument.operand) for argument in self.arguments]
