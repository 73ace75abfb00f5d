"""The integers of a nest that vary and are not affine: a loaded index, say, or a remainder."""

from collections.abc import KeysView

from loopwright.analysis.formula import Formula, every
from loopwright.analysis.polynomial import Polynomial
from loopwright.ir.affine import Affine
from loopwright.ir.expr import Expr


class Unknowns:
    """Names them for polynomials. Formulas can still speak of one that has a definition; any other is data."""

    def __init__(self) -> None:
        self._values: dict[str, Expr] = {}
        self._definitions: dict[str, Formula] = {}

    @property
    def names(self) -> KeysView[str]:
        return self._values.keys()

    def __getitem__(self, name: str) -> Expr:
        return self._values[name]

    def named(self, value: Expr, definition: Formula | None = None) -> Polynomial:
        """`definition` fixes it as `_value`."""
        name = next((name for name, known in self._values.items() if known == value), None)
        if name is None:
            name = f"_unknown{len(self._values)}"
            self._values[name] = value
            if definition is not None:
                self._definitions[name] = definition.renamed({"_value": name})
        return Polynomial.of(name)

    def is_data(self, value: Polynomial) -> bool:
        return any(name in self._values and name not in self._definitions for name in value.names)

    def affine(self, value: Polynomial) -> Affine | None:
        """None unless formulas can speak of it as it stands."""
        return None if self.is_data(value) else value.affine

    def definitions(self, names: frozenset[str]) -> Formula:
        return every(self._definitions[name] for name in sorted(names) if name in self._definitions)

    def closed(self, formula: Formula) -> Formula:
        """`formula` with the unknowns in it replaced by their definitions."""
        hidden = formula.names.intersection(self._values)
        return (formula & self.definitions(hidden)).exists(hidden) if hidden else formula
