"""A kernel as a graph of values, each with its shape."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from loopwright.algebra.formats import GENERAL, Format, Side, format_named
from loopwright.algebra.forms import Composite, Entry, Form, Measure
from loopwright.algebra.operations import ADVICE, CONSTANTS, OPERATIONS
from loopwright.algebra.sizes import SCALAR, Shape, Size, described, shape_of, tie_shapes
from loopwright.ir.errors import LoopwrightError, Span
from loopwright.source.matlab.syntax import Apply, Kernel, Name, Number, Parameter, Role, Term, Word, names_in

COPY = Form("ij->ij")


@dataclass(frozen=True, slots=True, eq=False)
class Operand:
    """An argument of the kernel. As a value, it is what the caller passed in."""

    name: str
    role: Role
    shape: Shape
    by_rows: bool
    format: Format


@dataclass(frozen=True, slots=True, eq=False)
class Constant:
    """`value` times the `sizes`."""

    value: float
    sizes: tuple[Size, ...] = ()
    shape: Shape = SCALAR


@dataclass(slots=True, eq=False)
class Result:
    """`letters` are those of the form that have loops. `name` is the variable that it was assigned to."""

    form: Form
    operands: tuple[Value, ...]
    letters: Mapping[str, Size]
    name: str = ""

    @property
    def shape(self) -> Shape:
        return self.letters.get(self.form.result[0]), self.letters.get(self.form.result[1])

    @property
    def folded(self) -> list[str]:
        return [letter for letter in self.letters if letter not in self.form.result]


Value = Operand | Constant | Result


@dataclass(frozen=True, slots=True)
class Graph:
    """Each of the `results` comes after its operands. `homes` says which are left in the caller's memory, and where."""

    name: str
    operands: tuple[Operand, ...]
    results: tuple[Result, ...]
    homes: Mapping[Result, Operand]


def graph_of(kernel: Kernel, by_rows: bool) -> Graph:
    """`by_rows` is the order of the matrices that are declared with none."""
    builder, parameters = _Builder(kernel.is_matlab), {each.name: each for each in kernel.parameters}
    operands = {name: _operand(each, by_rows) for name, each in parameters.items() if each.role is not Role.OUT}
    builder.variables.update(operands)
    homes = {}
    for number, assignment in enumerate(kernel.assignments):
        name, known, later = assignment.name, len(builder.results), kernel.assignments[number + 1 :]
        value = builder.value(assignment.value)
        if name in kernel.results and all(each.name != name for each in later):
            operand = operands[name] = operands.get(name) or _operand(parameters[name], by_rows, value.shape)
            _require_fit(operand, value, assignment.span)
            # Later statements must see all of a value, also where its format stores only a part.
            is_cut = operand.format is not GENERAL and any(name in names_in(each.value) for each in later)
            stored = value if value in builder.results[known:] and not is_cut else builder.apply(COPY, value)
            assert isinstance(stored, Result)
            homes[stored], stored.name = operand, name
            value = value if is_cut else stored
        if isinstance(value, Result):
            value.name = value.name or name
        builder.variables[name] = value
    for name, parameter in parameters.items():
        if name not in operands:
            raise LoopwrightError(f"the result {name} is never assigned", parameter.span)
    if not homes:
        raise LoopwrightError(f"{kernel.name} assigns no result", kernel.span)
    return Graph(kernel.name, tuple(map(operands.__getitem__, parameters)), tuple(builder.results), homes)


def _operand(parameter: Parameter, by_rows: bool, found: Shape | None = None) -> Operand:
    """A result that is not declared has the shape that was `found`."""
    name, declared = parameter.name, parameter.declared
    if declared is None:
        if found is None:
            way_out = f"declare it in an arguments block, or give --shape {name}=matrix, vector or scalar"
            raise LoopwrightError(f"the shape of {name} is not known", parameter.span, way_out)
        shape = shape_of(name, (None if found[0] else 1, None if found[1] else 1))
        return Operand(name, parameter.role, shape, by_rows, GENERAL)
    shape, format = shape_of(name, declared.lengths), format_named(declared.format, declared.span)
    if format is not GENERAL and not tie_shapes(shape, shape[::-1]):
        raise LoopwrightError(f"{name} is {format.words}, but not square", declared.span)
    return Operand(name, parameter.role, shape, by_rows if declared.by_rows is None else declared.by_rows, format)


def _require_fit(operand: Operand, value: Value, span: Span) -> None:
    reason = f"= cannot put {described(value.shape)} into {operand.name}, which is {described(operand.shape)}"
    if not tie_shapes(value.shape, operand.shape):
        raise LoopwrightError(reason, span)


@dataclass(slots=True)
class _Builder:
    is_matlab: bool
    variables: dict[str, Value] = field(default_factory=dict)
    results: list[Result] = field(default_factory=list)

    def value(self, term: Term) -> Value:
        match term:
            case Number():
                return Constant(term.value)
            case Word():
                raise LoopwrightError(f"{term.text!r} is not supported as an operand", term.span)
            case Name(text=name):
                if name not in self.variables and name not in CONSTANTS:
                    raise LoopwrightError(f"{name} has no value here", term.span)
                return self.variables.get(name) or Constant(CONSTANTS[name])
            case Apply():
                name, terms = self._named(term)
                return self.apply(name, *[self.value(each) for each in terms], span=term.span)

    def apply(self, operation: str | Form, *operands: Value, span: Span | None = None) -> Value:
        shapes = [each.shape for each in operands]
        shown = " and ".join(map(described, shapes))
        entries = [operation] if isinstance(operation, Form) else OPERATIONS[operation]
        entry = next((each for each in entries if self._fits(each, shapes)), None)
        if entry is None or (letters := _tied(entry, shapes)) is None:
            name = str(operation).partition("(")[0]
            raise LoopwrightError(f"{name} cannot take {shown}", span, ADVICE.get(name))
        match entry:
            case Composite():
                built: Value = entry.build(self.apply, *operands)
                return built
            case Measure():
                return Constant(1.0, tuple(letters[each] for each in entry.result if each in letters))
        self.results.append(Result(entry, operands, letters))
        return self.results[-1]

    def _named(self, term: Apply) -> tuple[str, Sequence[Term]]:
        """The name in the table, and the operands that are no options."""
        name, (first, *others) = term.operation, term.operands
        if name in self.variables:
            raise LoopwrightError(f"`{name}(...)` (an index) is not supported", term.span, "use whole operands")
        options = list(map(self._option, others))
        with_options = f"{name}({', '.join(options)})"
        if with_options in OPERATIONS:
            return with_options, [first]
        if any(len(entry.operands) == len(term.operands) for entry in OPERATIONS.get(name, ())):
            return name, term.operands
        entries = ((key, each) for key, own in OPERATIONS.items() if key.partition("(")[0] == name for each in own)
        if not (known := dict.fromkeys(_call(key, len(each.operands)) for key, each in entries)):
            raise LoopwrightError(f"the function {name} is not supported", term.span)
        reason = f"{_call(with_options if options else name)} is not supported"
        raise LoopwrightError(reason, term.span, f"there are {', '.join(known)}")

    def _option(self, term: Term) -> str:
        match term:
            case Number():
                return repr(term.value).removesuffix(".0")
            case Apply(operation="-", operands=(operand,)):
                return f"-{self._option(operand)}"
            case Word(text="[]"):
                return term.text
            case Word():
                return "inf" if term.text.lower() == "inf" else f"'{term.text.lower()}'"
            case Name(text="Inf" | "inf") if term.text not in self.variables:
                return "inf"
        return "y"

    def _fits(self, entry: Entry, shapes: Sequence[Shape]) -> bool:
        if len(entry.operands) != len(shapes) or (isinstance(entry, Form) and entry.matlab_only and not self.is_matlab):
            return False
        if isinstance(entry, Form) and len(entry.sides) < len(Side) and any(map(any, shapes)) != all(map(all, shapes)):
            return False  # A vector has no index on one axis, and so no sides.
        is_long = {".": False}
        return all(is_long.setdefault(letter, bool(size)) == bool(size) for letter, size in _bound(entry, shapes))


def _call(name: str, operands: int = 1) -> str:
    function, _, options = name.removesuffix(")").partition("(")
    return f"{function}({', '.join(filter(None, [*'xyz'[:operands], options]))})"


def _bound(entry: Entry, shapes: Sequence[Shape]) -> list[tuple[str, Size | None]]:
    return list(zip("".join(entry.operands), (size for shape in shapes for size in shape), strict=True))


def _tied(entry: Entry, shapes: Sequence[Shape]) -> dict[str, Size] | None:
    letters: dict[str, Size] = {}
    is_tied = all(letters.setdefault(letter, size).tie(size) for letter, size in _bound(entry, shapes) if size)
    return letters if is_tied else None
