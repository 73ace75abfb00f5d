"""Fortran for statements, before they are fitted to a source form."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count

from loopwright.emit.cuda import cuda_unit, symbol
from loopwright.emit.fortran.eager import needs_no_start
from loopwright.emit.fortran.expressions import BIT_FUNCTIONS, Expressions, type_name
from loopwright.emit.fortran.lines import indented
from loopwright.ir.affine import Affine
from loopwright.ir.build import constant, convert, negate
from loopwright.ir.expr import AddressOf, Binary, Call, Cast, Const, Symbol, Var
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
    Offload,
    Sharing,
    Stmt,
    Threads,
    While,
)
from loopwright.ir.types import LOGICAL, Array, Kind, Pointer, Record, Scalar, innermost, is_integer
from loopwright.ir.walk import find

LINE_BYTES = 64
MAX_BYTES = 1 << 32
_TRANSCENDENTAL = ("exp", "log", "alog", "sin", "cos", "tan", "asin", "acos", "atan", "erf", "hypot")
# A statement may have only so many continuation lines.
_NAMES_PER_STATEMENT = 100

_Labels = Mapping[str, str]

_LONGEST_UNROLLED = 8
_FEW_EXITS = 4


class Statements:
    """`tag` keeps the names of constructs apart from those of other nests. `hints` spells the compiler's directives."""

    def __init__(self, prefix: str, tag: str, hints: Mapping[str, str]) -> None:
        self.show = Expressions(prefix)
        self._prefix = prefix
        self._hints = hints
        self._names = (f"{prefix}_{tag}_{number}" for number in count(1))

    def declarations(self, body: Body, counters: Iterable[str] = ()) -> Iterator[str]:
        if own := dict.fromkeys(counters):
            yield f"integer(8) :: {', '.join(self._prefix + name for name in own)}"
        groups: dict[str, list[str]] = {}
        for declaration in _declared(body):
            for kind, name in self._entities(declaration):
                groups.setdefault(kind, []).append(name)
        for kind, repeated in groups.items():
            names = list(dict.fromkeys(repeated))
            for start in range(0, len(names), _NAMES_PER_STATEMENT):
                yield f"{kind} :: {', '.join(names[start : start + _NAMES_PER_STATEMENT])}"

    def _entities(self, declaration: Declare) -> Iterator[tuple[str, str]]:
        variable = declaration.variable
        name, of = self._prefix + variable.name, variable.type
        if declaration.lasting:
            assert isinstance(of, Record)
            self.show.helpers.add(record := f"{self._prefix}_{of.name[1:]}")
            yield f"type({record}), save", name
        elif isinstance(of, Pointer):
            yield "integer(8)", name
            if not isinstance(declaration.value, Binary):
                yield f"{type_name(of.to)}, allocatable", f"{name}__cells(:)"
                yield "integer", f"{self._prefix}_status"
        elif isinstance(of, Array):
            assert of.length
            yield type_name(of.of), f"{name}(0:{(constant(of.length) or 0) - 1})"
        else:
            yield type_name(of) + (", volatile, target" if variable.exposed else ""), name

    def body(self, body: Body, labels: _Labels) -> Iterator[str]:
        for statement in body:
            yield from self._statement(statement, labels)

    def _scope(self, body: Body, labels: _Labels, counters: Iterable[str] = (), name: str = "") -> Iterator[str]:
        declarations = list(self.declarations(body, counters))
        if not declarations and not name:
            yield from self.body(body, labels)
            return
        yield f"{name}: block" if name else "block"
        yield from indented([*declarations, *self.body(body, labels)])
        yield f"end block {name}".rstrip()

    def _statement(self, statement: Stmt, labels: _Labels) -> Iterator[str]:
        show = self.show
        match statement:
            case Assign(target=target, value=value):
                yield f"{show(target)} = {show(convert(value, target.type))}"
            case Declare():
                yield from self._start(statement)
            case Evaluate(call=Call(function=".prefetch" | ".release")):
                pass
            case Evaluate():
                yield f"call {show(statement.call)}"
            case Offload():
                yield from self._offload(statement)
            case If():
                yield from self._branch(statement, labels)
            case For():
                yield from self._for(statement, labels)
            case While():
                leave = If(negate(statement.condition), (Leave(""),))
                body = (*statement.prelude, leave, *statement.body) if statement.prelude else statement.body
                yield from self._directives(statement.pragmas)
                # gfortran unrolls only loops that count.
                yield from self._usual(statement.trips) if "trips" in self._hints else ()
                yield "do" if statement.prelude else f"do while ({show.test(statement.condition)})"
                yield from indented(self._scope(body, {**labels, "": ""}))
                yield "end do"
            case Escape():
                yield from self._escape(statement, labels)
            case Leave():
                yield f"exit {labels[statement.label]}".rstrip()
            case Block(comment=""):
                yield from self._scope(statement.body, labels)
            case Block():
                yield f"! {statement.comment}"
                yield from self.body(statement.body, labels)
            case _:
                raise AssertionError(f"{statement} cannot be printed")

    def _escape(self, escape: Escape, labels: _Labels) -> Iterator[str]:
        """gfortran takes code behind a long row of tests to be cold, and then does not vectorise it.

        Fortran cannot state a test's odds. But the exits of a loop count as rare, even if it runs only once.
        """
        name, once = next(self._names), f"{self._prefix}_once"
        labels = {**labels, escape.label: name}
        if sum(each.label == escape.label for each in find(escape.body, Leave)) <= _FEW_EXITS:
            yield from self._scope(escape.body, labels, name=name)
            return
        loop = [f"{name}: do {once} = 1, 1", *indented(self._scope(escape.body, labels)), f"end do {name}"]
        yield from ("block", *indented([f"integer(4) :: {once}", *loop]), "end block")

    def _offload(self, call: Offload) -> Iterator[str]:
        """It touches nothing but its arguments, and so may be called from a pure procedure."""
        key, lines = cuda_unit(call.program)
        name, dummies = f"{self._prefix}_cuda", [f"a{number}" for number in range(len(call.arguments))]
        intents = ("inout" if changes else "in" for changes in call.program.changes)
        interface = [
            f'pure subroutine {name}({", ".join(dummies)}) bind(c, name="{symbol(key)}")',
            *(f"type(*), intent({intent}) :: {dummy}" for intent, dummy in zip(intents, dummies, strict=True)),
            "end subroutine",
        ]
        places = (self.show(each.place) for each in call.arguments if isinstance(each, AddressOf))
        yield from (f"!cuda| {line}" for line in lines)
        yield "block"
        yield from indented(["interface", *indented(interface), "end interface", f"call {name}({', '.join(places)})"])
        yield "end block"

    def _start(self, declaration: Declare) -> Iterator[str]:
        """An initial value in the declaration itself would make the variable static."""
        show, variable, value = self.show, declaration.variable, declaration.value
        name = self._prefix + variable.name
        match value, variable.type:
            case Binary(left=Var() as whole, right=offset), Pointer():
                show.storage[variable] = show.storage[whole]
                yield f"{name} = {show(whole)} + {show(offset)}"
            case Cast(operand=Call(arguments=(size,))), Pointer(to=Scalar(size=each) as cell):
                cells = show.storage[variable] = f"{name}__cells"
                last = show(Binary("/", size, Affine.of(each), size.type))
                # gfortran would warn of the bounds of an array that is allocated only under a condition.
                last = show.intrinsic("merge", f"{last} + {LINE_BYTES // each}", "0_8", f"{show(size)} < {MAX_BYTES}_8")
                yield f"allocate({cells}(0:{last}), stat={self._prefix}_status)"
                yield f"if ({show(size)} >= {MAX_BYTES}_8) deallocate({cells}, stat={self._prefix}_status)"
                yield f"{name} = 0"
                gap = show.intrinsic("modulo", "-" + show(AddressOf(Symbol(f"{cells}(0)", cell))), f"{LINE_BYTES}_8")
                yield f"if ({show.test(variable)}) {name} = {gap} / {each}"
            case _ if isinstance(of := innermost(variable.type), Scalar) and not _starts_unset(declaration):
                yield f"{name} = {'.false.' if of.kind is Kind.BOOL else show(Const(0, of))}"

    def _branch(self, branch: If, labels: _Labels) -> Iterator[str]:
        head = f"if ({self.show.test(branch.condition)})"
        if len(branch.then) == 1 and isinstance(branch.then[0], Assign | Leave) and not branch.otherwise:
            yield f"{head} {next(self.body(branch.then, labels))}"
            return
        yield f"{head} then"
        yield from indented(self._scope(branch.then, labels))
        if branch.otherwise:
            yield "else"
            yield from indented(self._scope(branch.otherwise, labels))
        yield "end if"

    def _for(self, loop: For, labels: _Labels) -> Iterator[str]:
        show, name = self.show, self._prefix + loop.counter
        first = name if loop.first is None else show.whole(loop.first)
        stays_scalar = "novector" in self._hints and (loop.scalar or any(map(_has_vector_rival, find(loop.body, Call))))
        if loop.threads:
            yield f"!$omp {self._sharing(loop, loop.threads, stays_scalar)}"
        elif stays_scalar:
            yield self._hints["novector"]
        elif loop.trips is not None and not loop.pragmas and loop.unroll == 1:
            yield from self._usual(loop.trips)
        else:
            # flang cannot compile the clause that a simd loop implies for a 64-bit counter.
            linear = f" linear({name}:{loop.step}_4)"
            texts = [text + linear if _is_lone_simd(text) else text for text in loop.pragmas]
            yield from self._directives(texts or ([f"GCC unroll {loop.unroll}"] if loop.unroll > 1 else []))
        yield f"do {name} = {first}, {show.whole(loop.last)}" + (f", {loop.step}" if loop.step > 1 else "")
        yield from indented(self._scope(loop.body, labels, counters_in(loop.body) if loop.threads else ()))
        yield "end do"
        if loop.threads and loop.threads.sharing is Sharing.TEAM:
            yield "!$omp end parallel"

    def _usual(self, trips: float | None) -> Iterator[str]:
        """A compiler with no directive for trip counts is asked to unroll a short loop by that many."""
        count = round(trips or 0)
        if count and "trips" in self._hints:
            yield self._hints["trips"].format(count)
        elif 1 < count <= _LONGEST_UNROLLED:
            yield from self._directives([f"GCC unroll {count}"])

    def _sharing(self, loop: For, threads: Threads, stays_scalar: bool) -> str:
        simd = " simd if(simd: .false.)" if stays_scalar and not any(find(loop.body, For)) else ""
        sums = "".join(f" reduction({BIT_FUNCTIONS.get(op, op)}:{self.show(each)})" for op, each in threads.sums)
        words = [] if threads.sharing is Sharing.LOOP else ["parallel"]
        words += [] if threads.sharing is Sharing.TEAM else [f"do{simd} schedule({threads.schedule}){sums}"]
        return " ".join([*words, *([f"if(parallel: {self.show.test(loop.threads_if)})"] if loop.threads_if else [])])

    def _directives(self, texts: Sequence[str]) -> Iterator[str]:
        for text in texts:
            kind, _, rest = text.partition(" ")
            if text.startswith("GCC unroll "):
                lines = [self._hints.get("unroll", "").format(rest.rpartition(" ")[2])]
            elif text in ("ivdep", "vector always"):
                lines = [self._hints.get(kind, "")]
            else:
                lines = [
                    f"!${text}" if kind in ("omp", "acc") else f"!GCC$ {rest}" if kind == "GCC" else f"!DIR$ {text}"
                ]
            yield from filter(None, lines)


def _is_lone_simd(pragma: str) -> bool:
    return pragma.startswith("omp simd") and "collapse" not in pragma


def _has_vector_rival(call: Call) -> bool:
    """The maths library may have a vector form of it, which rounds in its own way."""
    if call.function == "**":
        return not is_integer(call.arguments[1].type)
    return call.type != LOGICAL and call.function.lower().removeprefix("d").startswith(_TRANSCENDENTAL)


def counters_in(body: Body) -> Iterator[str]:
    """Those that need a declaration. A parallel loop declares the ones inside it, so that each thread has its own."""
    declared = {declaration.variable.name for declaration in _declared(body)}
    for statement in body:
        found = [statement.counter] if isinstance(statement, For) else []
        if isinstance(statement, If):
            found += [*counters_in(statement.then), *counters_in(statement.otherwise)]
        elif isinstance(statement, While):
            found += counters_in(statement.prelude + statement.body)
        elif isinstance(statement, Block | Escape) or (isinstance(statement, For) and not statement.threads):
            found += counters_in(statement.body)
        yield from (name for name in found if name not in declared)


def _starts_unset(declaration: Declare) -> bool:
    """Clearing spares the others a compiler's warning, but would cost too much for a large array."""
    variable = declaration.variable
    return needs_no_start(declaration) or (isinstance(variable.type, Array) and variable.exposed)


def _declared(body: Body) -> Iterator[Declare]:
    """A block with a comment is no scope."""
    for statement in body:
        if isinstance(statement, Declare):
            yield statement
        elif isinstance(statement, Block) and statement.comment:
            yield from _declared(statement.body)
