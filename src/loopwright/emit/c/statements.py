"""C for statements."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from loopwright.emit.c.cpp import CppExpressions
from loopwright.emit.c.expressions import SUM, Expressions
from loopwright.ir.build import helper, negate
from loopwright.ir.expr import OPPOSITES, Binary, Const, Expr, Select, Unary, Var
from loopwright.ir.region import Dialect
from loopwright.ir.stmt import (
    Assign,
    Block,
    Body,
    Declare,
    Escape,
    Evaluate,
    For,
    If,
    Leave,
    Sharing,
    Stmt,
    Threads,
    While,
)
from loopwright.ir.types import DOUBLE, INT, Array, Pointer, Record, Vector, is_integer
from loopwright.ir.walk import Node, find, rewrite

INDENT = "    "
_FEW_EXITS = 16
_MOST_TRIPS_WITH_ODDS = 16
_COMPOUND = frozenset({"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"})
_INTEL = "#if defined __INTEL_COMPILER || defined __INTEL_LLVM_COMPILER"
_SPELLINGS = {
    "ivdep": [
        _INTEL, "#pragma ivdep",
        "#elif defined __clang__", "#pragma clang loop vectorize(assume_safety)",
        "#else", "#pragma GCC ivdep",
        "#endif",
    ],
    "vector always": [_INTEL, "#pragma vector always", "#endif"],
}  # fmt: skip


def indented(lines: Iterator[str] | list[str]) -> Iterator[str]:
    return (line if line.startswith("#") else INDENT + line for line in lines)


class Statements:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.show = (CppExpressions if dialect.cpp else Expressions)(dialect.prefix)

    def program(self, body: Body) -> list[str]:
        """The lines of `body`, after the types that it needs."""
        lines = list(self.body(body))
        types = [
            f"typedef {v.of.name} {name} __attribute__((__vector_size__({v.of.size * v.lanes}), "
            f"__aligned__({v.of.size}), __may_alias__));"
            for name, v in self.show.vectors.items()
        ]
        return [*types, *lines]

    def body(self, body: Body, breaks: str | None = None) -> Iterator[str]:
        """`breaks` is the label that a plain `break` leaves here."""
        for statement in body:
            yield from self._statement(statement, breaks)

    def _braced(self, head: str, body: Body, breaks: str | None = None, tail: str = "") -> Iterator[str]:
        yield f"{head} {{".lstrip()
        yield from indented(self.body(body, breaks))
        yield "}" + tail

    def _statement(self, statement: Stmt, breaks: str | None) -> Iterator[str]:
        show = self.show
        match statement:
            case Assign(target=target, value=Binary(op=op, left=left, right=right)) if (
                left == target and op in _COMPOUND
            ):
                yield f"{show(target)} {op}= {show(right)};"
            case Assign():
                yield f"{show(statement.target)} = {show(statement.value)};"
            case Declare(lasting=True):
                yield f"static {show.type(statement.variable.type, show(statement.variable))};"
            case Declare():
                yield self._declaration(statement.variable, statement.value)
            case Evaluate():
                yield f"{show(statement.call)};"
            case If():
                yield from self._branch(statement, breaks)
            case For():
                yield from self._for(statement)
            case While(prelude=()):
                yield from (*_loop_count(statement.trips), *_pragmas(statement.pragmas))
                test = self._with_odds(show(statement.condition), _repeating(statement.trips))
                yield from self._braced(f"while ({test})", statement.body)
            case While():
                stopping = None if (odds := _repeating(statement.trips)) is None else 1 - odds
                stop = If(negate(statement.condition), (Leave(""),), taken=stopping)
                yield from self._braced("for (;;)", (*statement.prelude, stop, *statement.body), breaks="")
            case Escape():
                yield from self._escape(statement)
            case Leave(label=label):
                yield "break;" if label == breaks else f"goto {self._label(label)};"
            case Block(comment=""):
                yield from self._braced("", statement.body, breaks)
            case Block():
                yield f"/* {statement.comment} */"
                yield from self.body(statement.body, breaks)
            case _:
                raise AssertionError(f"{statement} cannot be printed")

    def _declaration(self, variable: Var, value: Expr | None) -> str:
        name = self.show(variable)
        if value is None:
            is_aggregate = isinstance(variable.type, Array | Vector | Record)
            is_large = isinstance(variable.type, Array) and variable.exposed
            zero = self.show.ZEROS if is_aggregate else "0"
            start = " __attribute__((__aligned__(64)))" if is_large else f" = {zero}"
            return f"{self.show.type(variable.type, name)}{start};"
        source = value.then if isinstance(value, Select) else value
        if isinstance(variable.type, Pointer) and any(
            v.serial or isinstance(v.type, Pointer) for v in find(source, Var)
        ):
            # The user's pointer keeps its qualifiers and the lengths of its rows.
            return f"__typeof__({self.show(source, SUM)} + 0) {name} = {self.show(value)};"
        return f"{self.show.type(variable.type, name)} = {self.show(value)};"

    def _branch(self, branch: If, breaks: str | None) -> Iterator[str]:
        head = f"if ({self._with_odds(self.show(_tidy(branch.condition)), branch.taken)})"
        if len(branch.then) == 1 and isinstance(branch.then[0], Assign | Leave | Evaluate) and not branch.otherwise:
            yield f"{head} {next(self.body(branch.then, breaks))}"
            return
        lines = list(self._braced(head, branch.then, breaks))
        if len(branch.otherwise) == 1 and isinstance(chained := branch.otherwise[0], If) and chained.otherwise:
            first, *rest = self._branch(chained, breaks)
            lines[-1:] = [f"}} else {first}", *rest]
        elif branch.otherwise:
            lines[-1:] = self._braced("} else", branch.otherwise, breaks)
        yield from lines

    def _for(self, loop: For) -> Iterator[str]:
        name = self.dialect.prefix + loop.counter
        declared_before = self.dialect.c89 and loop.first is not None
        start = "" if loop.first is None else f"{'' if declared_before else 'long '}{name} = {self.show(loop.first)}"
        step = f"{name}++" if loop.step == 1 else f"{name} += {loop.step}"
        # OpenMP allows nothing between its directive and the loop.
        hints = _pragmas(loop.pragmas or ([f"GCC unroll {loop.unroll}"] if loop.unroll > 1 else []))
        last, is_omp = self.show(loop.last, SUM), loop.threads or any(text.startswith("omp") for text in loop.pragmas)
        if self.dialect.cpp and hints and not is_omp and "(" in last:
            # In a template, g++ drops the hints of a loop whose test makes a call.
            start, last = f"{f'{start},' if start else 'long'} {name}__last = {last}", f"{name}__last"
        # OpenMP wants a plain test, and g++ drops a pragma on a loop whose test is anything else.
        trips = None if is_omp or hints else loop.trips
        test, hints = self._with_odds(f"{name} <= {last}", _repeating(trips)), hints or _loop_count(trips)
        lines = list(self._braced(f"for ({start}; {test}; {step})", loop.body))
        if loop.scalar and not loop.pragmas:
            lines.insert(1, f'{INDENT}__asm__ __volatile__("" :); /* Keeps the loop scalar. */')
        if loop.threads:
            shared = f"#pragma omp {self._sharing(loop, loop.threads)}"
            hints = ["#ifdef _OPENMP", shared, *(["#else", *hints] if hints else []), "#endif"]
        lines[:0] = hints
        yield from ["{", *indented([f"long {name};", *lines]), "}"] if declared_before else lines

    def _with_odds(self, test: str, odds: float | None) -> str:
        return test if odds is None else f"{self.dialect.prefix.upper()}WITH_ODDS(({test}), {odds:.6f})"

    def _sharing(self, loop: For, threads: Threads) -> str:
        simd = " simd" if any(text.startswith("omp simd") for text in loop.pragmas) else ""
        sums = "".join(f" reduction({op} : {self.show(variable)})" for op, variable in threads.sums)
        words = [] if threads.sharing is Sharing.LOOP else ["parallel"]
        words += [] if threads.sharing is Sharing.TEAM else [f"for{simd} schedule({threads.schedule}){sums}"]
        if threads.sharing is Sharing.TEAM and self.dialect.c89:
            words.append(f"private({self.dialect.prefix}{loop.counter})")
        return " ".join([*words, *([f"if(parallel: {self.show(loop.threads_if)})"] if loop.threads_if else [])])

    def _escape(self, escape: Escape) -> Iterator[str]:
        lines = list(self._braced("do", _with_rare_exits(escape), escape.label, tail=" while (0);"))
        label = self._label(escape.label)
        if any(f"goto {label};" in line for line in lines):
            # A local label, since unrolling may print the same code twice.
            lines = ["{", *indented([f"__label__ {label};", *lines, f"{label}:;"]), "}"]
        yield from lines

    def _label(self, label: str) -> str:
        return self.dialect.prefix + "".join(c if c.isascii() and c.isalnum() else "_" for c in label)


def _with_rare_exits(escape: Escape) -> Body:
    """Compilers take code behind a long row of tests to be cold, and then neither vectorise it nor give it registers.

    With these odds the tests are passed about as often as not, so that the code which runs otherwise stays hot too.
    """
    exits = {branch for branch in find(escape.body, If) if branch.then == (Leave(escape.label),)}
    if len(exits) <= _FEW_EXITS:
        return escape.body
    odds = Const(round(1 / (4 * len(exits)), 5), DOUBLE)

    def rule(node: Node) -> Node | None:
        if isinstance(node, If) and node.then == (Leave(escape.label),):
            return replace(node, condition=helper("RARELY", _tidy(node.condition), odds, result=INT))
        return None

    return rewrite(escape.body, rule)


def _repeating(trips: float | None) -> float | None:
    """The odds of a loop's test, from which gcc and Clang work out its trips.

    gcc 12 does not vectorise a loop whose test has odds, however good, so a long one gets none.
    """
    return None if trips is None or trips > _MOST_TRIPS_WITH_ODDS else trips / (trips + 1)


def _loop_count(trips: float | None) -> list[str]:
    return [] if trips is None else [_INTEL, f"#pragma loop_count avg({max(round(trips), 1)})", "#endif"]


def _pragmas(texts: Sequence[str]) -> list[str]:
    return [line for text in texts for line in _SPELLINGS.get(text, [f"#pragma {text}"])]


def _tidy(test: Expr) -> Expr:
    """`!(i < n)` as `i >= n`, for integers."""
    if isinstance(test, Unary) and test.op == "!":
        inner = test.operand
        if isinstance(inner, Binary) and inner.op in OPPOSITES and is_integer(inner.left.type):
            return Binary(OPPOSITES[inner.op], inner.left, inner.right, inner.type)
    return test
