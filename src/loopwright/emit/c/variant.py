"""The text that replaces a nest: generated code first, and the user's own loops when it has not run."""

from collections.abc import Iterator, Sequence

from loopwright.emit.c.cpp import quietly
from loopwright.emit.c.statements import Statements, indented
from loopwright.emit.cuda import cuda_unit
from loopwright.ir.expr import Call, Expr, Select, Symbol, Var
from loopwright.ir.names import DONE
from loopwright.ir.region import Dialect, Region
from loopwright.ir.stmt import Body, Declare, Offload, Stmt
from loopwright.ir.types import INT, VOID, Scalar
from loopwright.ir.walk import find


class _OnHost(Statements):
    """It may call a GPU too. A program that is linked without that function runs the original."""

    def _statement(self, statement: Stmt, breaks: str | None) -> Iterator[str]:
        if not isinstance(statement, Offload):
            yield from super()._statement(statement, breaks)
            return
        key, lines = cuda_unit(statement.program)
        function = self.show.shipped(f".cuda_{key}")
        yield from (f"/* cuda| {line} */" for line in lines)
        yield f"if ({function}) {function}({', '.join(map(self.show, statement.arguments))});"


def build_tests(region: Region, symbols: Sequence[Symbol]) -> list[Expr]:
    """What the compiler checks about macros that its command line can change."""
    constants = (
        Call(".IS_CONSTANT", (symbol, Symbol(symbol.type.name, VOID)), INT)
        for symbol in symbols
        if isinstance(symbol.type, Scalar)
    )
    spellings = (
        Call(".EXPANDS_TO", (Symbol(used, VOID), Symbol(meant, VOID)), INT) for used, meant in region.spellings
    )
    addressless = (Call(".HAS_NO_ADDRESS", (Symbol(name, VOID),), INT) for name in region.addressless)
    return [*constants, *spellings, *addressless]


def wrap(
    original: str, margin: str, before: Body, after: Body, region: Region, dialect: Dialect, comment: str = ""
) -> str:
    """A block that runs `before`, then the `original` text unless `before` has set `DONE`, then `after`.

    Compilers and builds that the generated code was not made for see the original alone.
    """
    condition = _condition(region, dialect)
    done = dialect.prefix + DONE
    opening = _OnHost(dialect).program(before)
    closing = _OnHost(dialect).program(after)
    if any(map(_reads_sometimes, find(before, Declare))):
        opening = [*_only_gcc("push", 'ignored "-Wmaybe-uninitialized"'), *opening, *_only_gcc("pop")]
    if dialect.cpp:
        opening, closing = quietly(opening), closing and quietly(closing)
    if dialect.c89:
        opening, closing = ["__extension__ ({", *opening], [*closing, "});"]
    head = [
        *([f"/* {comment.replace('*/', '* /')} */"] if comment else []),
        condition,
        f"int {done} = 0;",
        *opening,
        f"if (!{done})",
        "#endif",
    ]
    tail = ["}", *([condition, *closing, "#endif"] if closing else [])]

    def laid_out(lines: list[str]) -> str:
        return "".join(f"{'' if line.startswith('#') else margin}{line}\n" for line in indented(lines))

    # gcc calls `for (...) a; b;` misleading only at the start of a line, so such a line starts with the brace.
    shares_line = original.partition("\n")[0].count(";") > 2 and not original.startswith("#")
    opened = f"{margin}{{ " if shares_line else f"{laid_out(['{'])}{margin}"
    return f"{{\n{laid_out(head)}{opened}{original}\n{laid_out(tail)}{margin}}}"


def between(before: Body, text: str, after: Body, dialect: Dialect) -> str:
    """`text` with statements on either side, in the same scope, since it may declare names."""
    return "\n".join([*_OnHost(dialect).program(before), text, *_OnHost(dialect).program(after)])


def fragment(code: Body, region: Region, dialect: Dialect) -> str:
    return "\n".join([_condition(region, dialect), "{", *_OnHost(dialect).program(code), "}", "#endif"])


def _condition(region: Region, dialect: Dialect) -> str:
    standard = ["__cplusplus >= 201103L"] if dialect.cpp else [] if dialect.c89 else ["defined __STDC_VERSION__"]
    needs = ["defined __GNUC__", "defined __LP64__", *standard]
    return "#if " + " && ".join([*needs, *(f"({c})" for c in region.conditions)])


def _reads_sometimes(declaration: Declare) -> bool:
    """gcc cannot always tell that a guard reads a variable of the user's only where it has been set."""
    value = declaration.value
    return isinstance(value, Select) and any(v.serial and isinstance(v.type, Scalar) for v in find(value.then, Var))


def _only_gcc(*diagnostics: str) -> list[str]:
    return ["#ifndef __clang__", *(f"#pragma GCC diagnostic {words}" for words in diagnostics), "#endif"]
