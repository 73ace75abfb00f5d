"""Putting what the reader understood back into a C file, so that a compiler can judge it."""

import os
import subprocess

from loopwright.ir.expr import AddressOf, Binary, Call, Cast, Const, Index, Member, Select, Symbol, Unary, Var
from loopwright.ir.stmt import Assign, Declare, Escape, Exit, If, Leave, Opaque, While
from loopwright.ir.types import Array, Kind, Pointer, Scalar
from loopwright.ir.walk import find
from loopwright.source import read


def read_text(folder, text, *flags, name="program.c"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read(path, flags)


def only_region(source):
    assert not source.refused
    (region,) = source.regions
    return region


def code_of(region):
    return tuple(statement for passage in region.passages for statement in passage.code)


def reasons(region):
    return [opaque.reason for opaque in find(code_of(region), Opaque)]


def all_passages(run):
    for passage in run:
        yield passage
        for inner in passage.inner:
            yield from all_passages(inner)


def text_of(region, passage):
    return region.text[passage.span.start : passage.span.end]


def output(folder, text, *flags, compiler="gcc", threads=3):
    (folder / "built.c").write_bytes(text.encode("latin-1"))
    command = [compiler, "-O1", "-ffp-contract=off", *flags, "built.c", "-o", "built", "-lm"]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert built.returncode == 0, built.stderr + text
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    return subprocess.run(["./built"], cwd=folder, env=environment, capture_output=True, check=True, timeout=60).stdout


def reprinted(source):
    """The file with every run of passages that can be replaced, replaced by its IR; and the number of such runs."""
    text, count = source.text, 0
    for region in reversed(source.regions):
        new = region.text
        for run in reversed(list(_runs(region.passages))):
            start, end = run[0].span.start, run[-1].span.end
            code = tuple(statement for passage in run for statement in passage.code)
            tests = " && ".join(["1", *(f"({condition})" for condition in region.conditions)])
            block = f"{{\n#if {tests}\n{{ {_Printer(code).body(code)} }} if (0)\n#endif\n{{\n{new[start:end]}\n}} }}"
            new, count = new[:start] + block + new[end:], count + 1
        text = text[: region.span.start] + new + text[region.span.end :]
    return text, count


def _runs(passages):
    run = []
    for passage in passages:
        labels = {escape.label for escape in find(passage.code, Escape)}
        is_closed = all(leave.label in labels for leave in find(passage.code, Leave))
        if is_closed and not passage.fixed and not any(find(passage.code, (Opaque, Exit))):
            run.append(passage)
            continue
        yield from [run] if run else []
        run = []
        for inner in passage.inner:
            yield from _runs(inner)
    yield from [run] if run else []


class _Printer:
    """Checks the rules of the IR on the way: every conversion is a cast, and every escape is used."""

    def __init__(self, code):
        self.own = [declare.variable for declare in find(code, Declare)]
        assert len({variable.serial for variable in self.own} - {0}) == len(self.own)

    def body(self, body):
        return "\n".join(map(self.statement, body))

    def statement(self, statement):
        match statement:
            case Assign(target, value):
                assert target.type == value.type and isinstance(value.type, Scalar | Pointer), statement
                return f"{self.value(target)} = {self.value(value)};"
            case Declare(variable, None):
                return self.type(variable.type, self.value(variable)) + ";"
            case If(condition, then, otherwise):
                return f"if ({self.value(condition)}) {{ {self.body(then)} }} else {{ {self.body(otherwise)} }}"
            case While(prelude, condition, body):
                return f"for (;;) {{ {self.body(prelude)} if (!{self.value(condition)}) break; {self.body(body)} }}"
            case Escape(label, body):
                assert Leave(label) in find(body, Leave)
                return f"{{ __label__ {label}; {{ {self.body(body)} }} {label}:; }}"
            case Leave(label):
                return f"goto {label};"
        raise AssertionError(statement)

    def type(self, of, declarator=""):
        if isinstance(of, Pointer):
            return self.type(of.to, f"(*{declarator})")
        if isinstance(of, Array):
            return self.type(of.of, f"{declarator}[{self.value(of.length)}]")
        return f"{of.name} {declarator}"

    def value(self, value):
        match value:
            case Const(number, of):
                assert isinstance(number, float) == (of.kind is Kind.REAL)
                return f"(({of.name}){number.hex() if of.kind is Kind.REAL else f'{number % 2**64}ULL'})"
            case Symbol(text):
                return self.checked(text, value.type)
            case Var(name):
                return f"{name}_{value.serial}" if value in self.own else name
            case Index(base, index):
                return f"{self.value(base)}[{self.value(index)}]"
            case Member(base, name):
                return f"{self.value(base)}.{name}"
            case AddressOf(place):
                return f"(&{self.value(place)})"
            case Unary(op, operand):
                return self.checked(f"{op} {self.value(operand)}", value.type)
            case Binary(op, left, right):
                are_real = all(isinstance(x.type, Scalar) and x.type.kind is not Kind.COMPLEX for x in (left, right))
                assert not are_real or op in ("<<", ">>", "&&", "||") or left.type == right.type, value
                return self.checked(f"{self.value(left)} {op} {self.value(right)}", value.type)
            case Cast(operand, to):
                return f"(({self.type(to)}){self.value(operand)})"
            case Select(condition, then, otherwise):
                assert then.type == otherwise.type
                return f"({self.value(condition)} ? {self.value(then)} : {self.value(otherwise)})"
            case Call(function, arguments):
                return self.checked(f"{function}({', '.join(map(self.value, arguments))})", value.type)
        raise AssertionError(value)

    def checked(self, text, of):
        """Text that compiles only if the compiler gives it the type that the IR does."""
        if not isinstance(of, Scalar):
            return f"({text})"
        return f"({{ __auto_type checked = ({text}); _Generic(checked, {of.name}: checked); }})"
