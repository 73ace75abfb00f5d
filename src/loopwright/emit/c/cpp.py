"""Where C++ is printed differently from C."""

from collections.abc import Sequence

from loopwright.emit.c.expressions import PRIMARY, SUM, UNARY, Expressions, Printed
from loopwright.ir.build import ZERO
from loopwright.ir.expr import AddressOf, Cast, Element, Expr, Index, Lanes, Member, SizeOf, Var
from loopwright.ir.types import ADDRESS, Array, Kind, Pointer, Record, Scalar, Type

_NOISE = ("old-style-cast", "cast-qual", "invalid-offsetof", "pedantic", "zero-as-null-pointer-constant")


def quietly(lines: Sequence[str]) -> list[str]:
    """Without the warnings that any C gets from a C++ compiler."""
    ignored = (f'#pragma GCC diagnostic ignored "-W{name}"' for name in _NOISE)
    return ["#pragma GCC diagnostic push", *ignored, *lines, "#pragma GCC diagnostic pop"]


class CppExpressions(Expressions):
    ZEROS = "{}"

    def type(self, of: Type, declarator: str = "") -> str:
        if isinstance(of, Scalar) and of.kind is Kind.BOOL:
            return f"bool {declarator}".rstrip()
        return super().type(of, declarator)

    def _print(self, expr: Expr) -> Printed:
        match expr:
            case Member(name="elements()"):
                return f"{self.shipped('.elements')}({self(expr.base)})", PRIMARY
            case Member() if (offset := _hidden_at(expr)) is not None:
                return f"{self.shipped('.member')}<{self.type(expr.type)}>({self(expr.base)}, {offset})", PRIMARY
            case Member(base=Var(spelled="(*this)")):
                return f"this->{expr.name}", PRIMARY
            case SizeOf(operand=Member() as member) if _is_part_of_container(member):
                return self._print(SizeOf(member.base, expr.type))
            case Cast(operand=AddressOf(place=place)) if expr.type == ADDRESS:
                return self._address(place), SUM
            case AddressOf(place=Member() as member) if _is_part_of_container(member):
                return self._print(AddressOf(member.base))
            case AddressOf() if isinstance(expr.place.type, Record):
                return f"__builtin_addressof({self(expr.place)})", PRIMARY
            case Lanes():
                return f"{self.type(expr.type)}{{{', '.join(map(self, expr.parts))}}}", UNARY
        return super()._print(expr)

    def _address(self, place: Expr) -> str:
        """As a number, and without following a pointer, which may be null where the original never follows it."""
        match place:
            case Element():
                return self._address(place.place)
            case Member() if _is_part_of_container(place):
                return self._address(place.base)
            case Member():
                offset = _hidden_at(place)
                named = f"__builtin_offsetof(__typeof__({self(place.base)}), {place.name})"
                return f"{self._address(place.base)} + {named if offset is None else offset}"
            case Index() if place.index == ZERO and isinstance(place.base.type, Array):
                return self._address(place.base)
            case Index() if place.index == ZERO and isinstance(place.base.type, Pointer):
                return f"({ADDRESS.name}){self(place.base, UNARY)}"
        return f"({ADDRESS.name}){self(AddressOf(place), UNARY)}"


def _hidden_at(member: Member) -> int | None:
    whole = member.base.type
    return dict(whole.hidden).get(member.name) if isinstance(whole, Record) else None


def _is_part_of_container(member: Member) -> bool:
    """It is not known where in the container it lies, so it counts as all of it."""
    return member.name.endswith("()")
