"""How each variable crosses the call: the arguments, the parameters, and the lines that open and close the function."""

from __future__ import annotations

from dataclasses import dataclass, field

from loopwright.outline.c.region import Region
from loopwright.outline.c.spelling import (
    Nameless,
    Speller,
    arrays_in,
    declarations_in,
    fits_a_register,
    has_local_type,
    is_decayed,
    is_dependent,
    is_scalar,
)
from loopwright.outline.c.uses import variables_in
from loopwright.outline.c.variables import Needs, Variable, Way
from loopwright.source.c.libclang import Node
from loopwright.source.c.types import ALIASES, scalar
from loopwright.source.cpp.functions import CLASSES, is_local, lambdas_in

_TAGS = (*CLASSES, "ENUM_DECL")


@dataclass(frozen=True, slots=True)
class Parameter:
    """`number` is its type if it is one; any other is a pointer. `deduced` names a template parameter for its type."""

    name: str
    declaration: str
    argument: str
    number: str = ""
    deduced: str = ""


@dataclass(slots=True)
class Crossing:
    """`declared`, `loaded` and `stored` are lines of the function; `before` and `after` go around its call.

    `pointers` maps each variable that C must reach through a pointer to that pointer. `local_types` are passed as
    template arguments.
    """

    parameters: list[Parameter] = field(default_factory=list)
    declared: list[str] = field(default_factory=list)
    loaded: list[str] = field(default_factory=list)
    stored: list[str] = field(default_factory=list)
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    unused: list[str] = field(default_factory=list)
    pointers: dict[str, str] = field(default_factory=dict)
    local_types: list[str] = field(default_factory=list)


def cross(region: Region, needs: Needs, generic: bool) -> Crossing:
    """Raises `Nameless` in C++ for what only a `generic` function can take."""
    builder = _Builder(region, needs, generic)
    items: list[tuple[Node, Variable | None]] = [(statement, None) for statement in needs.statements]
    items += [(variable.node, variable) for variable in needs.variables]
    for node, variable in sorted(items, key=lambda item: item[0].start.offset):
        if variable:
            builder.add(variable)
        else:
            builder.repeat(node)
    return builder.crossing


class _Builder:
    def __init__(self, region: Region, needs: Needs, generic: bool) -> None:
        self.region = region
        self.source = region.source
        self.cpp = region.source.unit.cpp
        self.generic = generic
        self.crossing = Crossing()
        self._names: dict[Node, str] = {}
        self._speller = Speller(self.cpp, self._names)
        self._steady = {each.node for each in needs.variables if each.steady}
        self._passed: set[str] = set()
        self._start = self.source.unit.main.position(region.start)
        function = region.stretch.function
        self._declared_at = self.source.unit.position((function.first_declaration if self.cpp else function).start)

    def repeat(self, statement: Node) -> None:
        """Declare again the types and the names from elsewhere that a statement declares."""
        source, lines = self.source, self.crossing.declared
        has_variables = any(part.kind == "VAR_DECL" and part.storage != "extern" for part in statement.children)
        classes = [part for part in statement.children if self.cpp and part.kind in CLASSES]
        if self.generic and classes:
            named = (part for part in statement.children if part.kind in (*CLASSES, *ALIASES))
            self.crossing.local_types += dict.fromkeys(part.name for part in named if part.name.isidentifier())
        elif any(not part.type.is_plain_data for part in classes):
            raise Nameless
        elif not has_variables:
            lines.append(source.written(statement))
            self.crossing.unused += [f"({part.name} *)0" for part in statement.children if part.kind in ALIASES]
        else:
            for part in (part for part in statement.children if part.kind in _TAGS):
                if not part.name.isidentifier():
                    self._names[part] = source.fresh(f"local_type{len(self._names) + 1}")
                lines.append(source.type_definition(part, self._names.get(part, "")))

    def add(self, variable: Variable) -> None:
        node, name, crossing = variable.node, variable.name, self.crossing
        if self.cpp and variable.way is Way.SHARED and not node.is_automatic:
            self._require_no_capture(node)
        try:
            if self.generic and (is_dependent(node.type) or has_local_type(node)) and variable.way is not Way.CONSTANT:
                raise Nameless
            self._speller.variable(node, name)
        except Nameless:
            if not self.generic:
                raise
            kind = self.source.fresh(f"{name}_type")
            crossing.parameters.append(Parameter(name, f"{kind} &{name}", name, deduced=kind))
            return
        lengths = self._lengths(node)
        if variable.way is Way.CONSTANT:
            crossing.declared.append(self._constant(node, lengths))
            crossing.unused.append(name)
        elif variable.way is Way.SCRATCH:
            zero = "" if not is_scalar(node) else "{}" if self.cpp else " = 0"
            crossing.declared.append(f"{self._speller.variable(node, name, lengths, restricted=True)}{zero};")
            crossing.unused.append(name)
        elif variable.way is Way.VALUE and fits_a_register(node):
            self._by_value(variable, lengths)
        else:
            self._by_address(variable, lengths)

    def _constant(self, node: Node, lengths: list[str]) -> str:
        """It is static where its address may outlive the call."""
        assert node.initialiser
        value = self.source.written(node.initialiser)
        value = value.removeprefix(node.name) if node.initialiser.start == node.spelled_at else f" = {value}"
        storage = "static " if self.cpp or not is_scalar(node) else ""
        if self.cpp and node.is_constexpr:
            storage += "constexpr "
        return f"{storage}{self._speller.variable(node, node.name, lengths)}{value};"

    def _is_typed(self, node: Node, lengths: list[str]) -> bool:
        """Whether a parameter can have the variable's type, where the function is first declared."""
        unit = self.source.unit
        local = {each.name for each in self._steady} - (set() if self.cpp else self._passed)
        words = self.source.mentions_in(" ".join(lengths))
        if has_local_type(node) or words & local or not unit.macros.are_steady(words, self._declared_at, self._start):
            return False
        if self.cpp and any(array.kind == "VARIABLEARRAY" for _, array in arrays_in(node.type)):
            return False
        named = (
            each.first_declaration for ctype in (node.type, node.type.canonical) for each in declarations_in(ctype)
        )
        late = (
            each for each in named if each.start.file in unit.text_of and unit.position(each.start) > self._declared_at
        )
        return not any(not is_local(each) and each.owner != self.region.class_ for each in late)

    def _by_value(self, variable: Variable, lengths: list[str]) -> None:
        node, name, crossing = variable.node, variable.name, self.crossing
        declaration = self._speller.variable(node, name, lengths, restricted=variable.unaliased)
        is_typed = self._is_typed(node, lengths)
        if not is_decayed(node) and scalar(node.type):
            number = self._speller.declare(node.type.canonical, "", const=False)
            declaration = declaration if is_typed else self._speller.declare(node.type.canonical, name)
            crossing.parameters.append(Parameter(name, declaration, name, number))
            self._passed.add(name)
        elif is_typed:
            crossing.parameters.append(Parameter(name, declaration, name))
        else:
            cast = self._speller.variable(node, "", lengths, const=False)
            crossing.declared.append(f"{declaration} = ({cast}){self._untyped(name, name)};")

    def _untyped(self, name: str, address: str) -> str:
        pointer = self.source.fresh(f"{name}_raw")
        self.crossing.parameters.append(Parameter(pointer, f"void *{pointer}", f"(void *){address}"))
        return pointer

    def _by_address(self, variable: Variable, lengths: list[str]) -> None:
        node, name, crossing, speller = variable.node, variable.name, self.crossing, self._speller
        pointer, place = self.source.fresh(f"{name}_at"), name
        if node.storage == "register":
            if not is_scalar(node):
                raise self.region.refusal(f"'{name}' has no address", node, "declare it without 'register'")
            place = self.source.fresh(f"{name}_copy")
            crossing.before.append(f"__typeof__({name}) {place} = {name};")
            if variable.leaves:
                crossing.after.append(f"{name} = {place};")
        address = f"__builtin_addressof({place})" if self.cpp and node.type.has_class else f"&{place}"
        is_shared = variable.way is Way.SHARED
        frozen = is_shared and self.region.is_constant_capture(node)
        restrict = "__restrict " if is_shared and variable.unaliased else ""
        declaration = speller.variable(node, f"*{restrict}{pointer}", lengths, restricted=True, frozen=frozen)
        if self._is_typed(node, lengths):
            crossing.parameters.append(Parameter(pointer, declaration, address))
        else:
            cast = speller.variable(node, "*", lengths, restricted=True, frozen=frozen)
            crossing.declared.append(f"{declaration} = ({cast}){self._untyped(name, address)};")
        if is_shared and self.cpp:
            self._require_no_decltype(node)
            reference = speller.variable(node, f"&{name}", lengths, restricted=True, frozen=frozen)
            crossing.declared.append(f"{reference} = *{pointer};")
        elif is_shared:
            crossing.pointers[name] = pointer
        elif is_scalar(node):
            value = f" = *{pointer}" if variable.enters else "{}" if self.cpp else " = 0"
            crossing.declared.append(f"{speller.variable(node, name, lengths, restricted=variable.unaliased)}{value};")
            if variable.leaves:
                crossing.stored.append(f"*{pointer} = {name};")
        else:
            crossing.declared.append(f"{speller.variable(node, name, lengths, const=False)};")
            crossing.loaded.append(f"__builtin_memcpy(&{name}, {pointer}, sizeof {name});")
            if variable.leaves:
                crossing.stored.append(f"__builtin_memcpy({pointer}, &{name}, sizeof {name});")

    def _require_no_decltype(self, node: Node) -> None:
        if not node.type.is_reference and f"decltype({node.name})" in "".join(t.text for t in self.region.tokens):
            reason = f"'decltype({node.name})' would become a reference"
            raise self.region.refusal(reason, None, "give that type a name before the region")

    def _require_no_capture(self, node: Node) -> None:
        """A static variable is never captured, but the reference that stands for it would be."""
        for made in (each for top in self.region.statements for each in lambdas_in(top)):
            if node in variables_in(made) and "&" not in self.source.captures(made):
                reason = f"this lambda would get a copy of the static '{node.name}'"
                raise self.region.refusal(reason, made, "let it capture with [&]")

    def _lengths(self, node: Node) -> list[str]:
        """As they were written, where that still gives the same number. Other variable ones become parameters."""
        arrays, written = list(arrays_in(node.type)), self.source.lengths(node, self._steady, self._start)
        lengths = []
        for number, (depth, array) in enumerate(arrays):
            if is_decayed(node) and not depth:
                lengths.append("")
            elif number < len(written) and written[number]:
                lengths.append(written[number])
            elif array.kind == "VARIABLEARRAY":
                lengths.append(self.source.fresh(f"{node.name}_length{depth}"))
                whole = node.name + "[0]" * depth
                size = f"sizeof {whole} / sizeof {whole}[0]"
                size = f"sizeof {whole}[0] ? {size} : 0" if array.inner.size < 0 else size
                self.crossing.parameters.append(Parameter(lengths[-1], f"long {lengths[-1]}", size, "long"))
            else:
                lengths.append("")
        return lengths
