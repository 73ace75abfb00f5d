"""The loops of an annotated Fortran file. They are written in C's notation, and stand for Fortran."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from loopwright.deploy.languages import is_fixed_form
from loopwright.emit.fortran.lines import INDENT, laid_out
from loopwright.ir.errors import Span
from loopwright.ir.region import Form
from loopwright.recipes.orio.loops import Transform, place_in
from loopwright.recipes.orio.transforms import Place
from loopwright.recipes.recipe import RecipeError

_SPELLING = {"&&": ".and.", "||": ".or.", "!": ".not. ", "!=": "/=", "float": "real", "double": "dble"}
_LAST = {"<": "{} - 1", ">": "{} + 1", "<=": "{}", ">=": "{}"}


@dataclass(frozen=True, slots=True)
class _Line:
    """A statement, with the token at which its C starts. One that only closes another has none."""

    text: str
    origin: Token | None = None


@dataclass(frozen=True, slots=True)
class _Step:
    counter: Token
    sign: str
    amount: str


class _NoDoLoop(Exception):
    pass


def translated(code: str, transforms: Sequence[Transform], start: Span) -> tuple[str, list[Transform]]:
    """Statements keep their lines where the `end do` before them leave room, and the transforms their statements."""
    text, starts = "", list[tuple[Place, int]]()
    for line in _lines(code, start):
        if line.origin:
            text += "\n" * ((line.origin.line or 1) - 1 - text.count("\n"))
            starts.append((place_in(code, line.origin.start_pos or 0), len(text)))
        text += in_source_form([line.text], start.path)

    def moved(place: Place) -> Place:
        at = next((at for origin, at in starts if origin >= place), len(text))
        return place_in(text, at)[0], 0

    return text, [replace(each, scope=(moved(each.scope[0]), moved(each.scope[1]))) for each in transforms]


def in_source_form(statements: Iterable[str], path: str) -> str:
    form = Form(is_fixed_form(path), line_length=0, preprocessed=True, module="")
    return "".join(f"{line}\n" for line in laid_out(statements, form))


def _lines(code: str, start: Span) -> list[_Line]:
    try:
        lines: list[_Line] = _parser().parse(code)  # type: ignore[assignment]
    except (UnexpectedCharacters, UnexpectedToken) as error:
        found = code[error.pos_in_stream or 0 :].split()[:1] or ["the end"]
        way_out = "write for, if and assignments in C's notation, with no declarations, and no ! or C before them"
        span = Span(start.path, start.line + error.line - 1)
        raise RecipeError(f"this cannot be put into Fortran, at {found[0][:40]!r}", span, way_out) from None
    except _NoDoLoop as error:
        way_out = "write it as for (i = first; i <= last; i += step), or with >= and -="
        raise RecipeError("this is no do loop", Span(start.path, start.line + error.args[0] - 1), way_out) from None
    return lines


@cache
def _parser() -> Lark:
    return Lark.open("loops.lark", rel_to=__file__, parser="lalr", transformer=_Fortran())


@v_args(inline=True)
class _Fortran(Transformer[Token, list[_Line]]):
    """As in Orio, `a[i][j]` is `a(i, j)`, and numbers and functions are Fortran's."""

    def start(self, *statements: list[_Line]) -> list[_Line]:
        return [line for each in statements for line in each]

    def block(self, *parts: list[_Line]) -> list[_Line]:
        return self.start(*parts[:-1])

    def nothing(self) -> list[_Line]:
        return []

    def loop(
        self, word: Token, counter: str, first: str, tested: str, order: str, limit: str, step: _Step, body: list[_Line]
    ) -> list[_Line]:
        if {counter, tested} != {step.counter} or step.sign + order[0] not in ("+<", "->"):
            raise _NoDoLoop(word.line)
        stride = f", -({step.amount})" if step.sign == "-" else f", {step.amount}" * (step.amount != "1")
        head = f"do {counter} = {first}, {_LAST[order].format(limit)}{stride}"
        return [_Line(head, word), *_indented(body), _Line("end do")]

    def branch(self, word: Token, test: str, then: list[_Line], _: object, other: list[_Line] | None) -> list[_Line]:
        rest = [_Line("else"), *_indented(other)] if other else []
        return [_Line(f"if ({test}) then", word), *_indented(then), *rest, _Line("end if")]

    def plain_assignment(self, target: Token, value: str) -> list[_Line]:
        return [_Line(f"{target} = {value}", target)]

    def assignment(self, target: Token, operator: str, value: str) -> list[_Line]:
        return self.plain_assignment(target, f"{target} {operator[0]} ({value})")

    def increment(self, step: _Step) -> list[_Line]:
        return self.assignment(step.counter, step.sign, step.amount)

    def call(self, applied: Token) -> list[_Line]:
        """Orio puts no `call` before it, so it is a macro's."""
        return [_Line(applied, applied)]

    def count(self, one: Token, other: Token) -> _Step:
        counter, signs = (other, one) if one.type == "TWICE" else (one, other)
        return _Step(counter, signs[0], "1")

    def update(self, counter: Token, operator: str, amount: str) -> _Step:
        return _Step(counter, operator[0], amount)

    def spelt_update(self, counter: Token, again: str, sign: str, amount: str) -> _Step:
        return _Step(counter, sign * (counter == again), amount)

    def binary(self, left: str, operator: str, right: str) -> str:
        return f"{left} {_SPELLING.get(operator, operator)} {right}"

    def remainder(self, left: str, right: str) -> str:
        return f"mod({left}, {right})"

    def prefix(self, operator: str, operand: str) -> str:
        return f"({_SPELLING.get(operator, operator)}{operand})"

    def cast(self, kind: str, operand: str) -> str:
        return f"{_SPELLING.get(kind, kind)}({operand})"

    def group(self, inside: str) -> str:
        return f"({inside})"

    def reference(self, name: Token, *subscripts: str) -> Token:
        return self.applied(name, *subscripts) if subscripts else name

    def applied(self, name: Token, *arguments: str) -> Token:
        return name.update(value=f"{name}({', '.join(arguments)})")


def _indented(lines: Sequence[_Line]) -> list[_Line]:
    return [replace(each, text=INDENT + each.text) for each in lines]
