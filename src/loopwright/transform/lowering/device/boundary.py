"""Code in C's types and the GPU's functions, and the values that its caller must hand over."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import reduce

from loopwright.ir.affine import Affine
from loopwright.ir.build import NO, convert
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Binary, Call, Cast, Const, Element, Expr, Index, Select, SizeOf, Symbol, Unary, Var
from loopwright.ir.names import Names
from loopwright.ir.stmt import Body, Declare, For, Stmt
from loopwright.ir.types import (
    DOUBLE,
    FLOAT,
    INDEX,
    INT,
    LOGICAL,
    VOID,
    Array,
    Kind,
    Pointer,
    Scalar,
    Type,
    integer,
    is_integer,
)
from loopwright.ir.walk import Node, Tree, find, map_children, rewrite

# IEEE 754 fixes their results, so a GPU gives the same bits.
_EXACT = "sqrt fabs ceil floor trunc rint nearbyint round fmod remainder copysign fdim fmax fmin fma"
_SPELLINGS = {
    "sqrt": "dsqrt",
    "fabs": "abs dabs",
    "ceil": "ceiling",
    "trunc": "aint dint",
    "round": "anint dnint nint idnint",
    "fmod": "mod amod dmod",
    "copysign": "sign dsign",
    "fmax": "max amax1 dmax1",
    "fmin": "min amin1 dmin1",
}
_FUNCTIONS = {spelt: name for name in _EXACT.split() for spelt in (name, f"{name}f", *_SPELLINGS.get(name, "").split())}
_MINUS_ONE = Const(-1, INT)
_HELPERS = (".min", ".max", ".floor", ".cover", ".load", ".launch", ".resident", "__syncthreads")


@dataclass
class Boundary:
    """`own` names the variables of the GPU's side. `passed` pairs each of the others with the caller's expression.

    The caller must see first that the `tests` hold, in turn.
    """

    names: Names
    is_fortran: bool
    own: set[str] = field(default_factory=set)
    passed: dict[Expr, Var] = field(default_factory=dict)
    tests: list[Expr] = field(default_factory=list)

    def require_present(self, given: Expr) -> None:
        self.tests += (Call(test, (), LOGICAL) for each in find(given, Var) for test in each.exists_if)

    def scalar(self, of: Type) -> Scalar:
        if isinstance(of, Scalar) and of.name == "char":
            # A flag decides its sign, and the kernels are compiled apart.
            self.tests.append(Binary("<" if of.kind is Kind.SIGNED else ">", Cast(Cast(_MINUS_ONE, of), INT), NO, INT))
        if isinstance(of, Scalar) and of.kind is Kind.BOOL:
            return Scalar("bool", Kind.BOOL, 1) if of.size == 1 else integer(of.size, Kind.SIGNED)
        if isinstance(of, Scalar) and is_integer(of):
            return INDEX if self.is_fortran and of.kind is Kind.UNSIGNED else integer(of.size, of.kind)
        if isinstance(of, Scalar) and of.kind is Kind.REAL and of.size in (FLOAT.size, DOUBLE.size):
            return FLOAT if of.size == FLOAT.size else DOUBLE
        what = f"the type {of.name}" if isinstance(of, Scalar) else "pointers and structures"
        raise Refusal(f"code for a GPU cannot compute with {what}")

    def value(self, given: Expr, label: str = "") -> Var:
        if given not in self.passed:
            self.require_present(given)
            is_generated = isinstance(given, Var) and not given.serial
            name = given.name if isinstance(given, Var) and is_generated else self.names.new(f"{label}_value")
            self.passed[given] = Var(name, self.scalar(given.type))
            self.own.add(name)
        return self.passed[given]

    def crossed(self, code: Body) -> Body:
        self.own |= {each.variable.name for each in find(code, Declare)} | {each.counter for each in find(code, For)}
        return rewrite(code, self._node)

    def _all(self, tree: Tree) -> Tree:
        return map_children(tree, lambda child: rewrite(child, self._node))

    def _type(self, of: Type) -> Type:
        if isinstance(of, Array):
            return replace(of, of=self.scalar(of.of))
        return of if isinstance(of, Pointer) or of == VOID else self.scalar(of)

    def _node(self, node: Node) -> Node | None:
        match node:
            case Affine():
                for name in sorted(node.names - self.own):
                    self.value(Var(name, INDEX))
                return node
            case Var(serial=0) if node.name in self.own and node not in self.passed:
                return replace(node, type=self._type(node.type))
            case Var() | Symbol() | SizeOf():
                return self.value(node, getattr(node, "name", None) or getattr(node, "text", "size"))
            case Element(place=inner) | Unary(op="()", operand=inner):
                return rewrite(inner, self._node)
            case Call():
                return self._call(self._all(node))
            case Const():
                return Const(node.value, self.scalar(node.type))
            case Unary() | Binary() | Cast():
                return replace(self._all(node), type=self.scalar(node.type))
        if not isinstance(node, Index | Select | Stmt):
            raise Refusal("code for a GPU cannot compute with addresses, structures or vectors")
        return None

    def _call(self, call: Call) -> Expr:
        if call.function in _HELPERS:
            return call
        name, of = call.function.lower().rpartition("::")[2].removeprefix("__builtin_"), self.scalar(call.type)
        match name, call.arguments:
            case "**" | "pow" | "powf", (base, Const(value=2) | Cast(operand=Const(value=2))):
                return Binary("*", convert(base, of), convert(base, of), of)
            case "isnan", (value,):
                return convert(Binary("!=", value, value, INT), of)
            case "abs" | "labs" | "llabs", (value,) if is_integer(of):
                value = convert(value, of)
                return Select(Binary("<", value, Const(0, of), INT), Unary("-", value, of), value)
            case _, (first, *others) if name in _FUNCTIONS and Kind.REAL in (of.kind, self.scalar(first.type).kind):
                real = of if of.kind is Kind.REAL and _FUNCTIONS[name] not in ("trunc", "round") else first.type
                return convert(_exact(_FUNCTIONS[name], first, others, real if real in (FLOAT, DOUBLE) else of), of)
        raise Refusal(
            f"a GPU is not known to give the same bits for {call.function}", way_out="move it out of the loops"
        )


def _exact(name: str, first: Expr, others: list[Expr], of: Type) -> Expr:
    """Fortran's rounding may name a kind, and its extremes may have many operands."""
    function = f"{name}f" if of == FLOAT else name
    values = [convert(each, of) for each in (first, *others)]
    if name in ("fmax", "fmin"):
        return reduce(lambda left, right: Call(function, (left, right), of), values)
    return Call(function, tuple(values[:1] if name in ("ceil", "floor", "trunc", "round") else values), of)
