"""Resolving names, types and integer constants for certain, and noting what the answers rest on."""

from __future__ import annotations

import re
from functools import cached_property
from math import prod

from loopwright.ir.errors import Refusal
from loopwright.ir.types import Scalar
from loopwright.source.fortran.files import Library
from loopwright.source.fortran.lines import Statement
from loopwright.source.fortran.patterns import INSIDE, NAME, parts
from loopwright.source.fortran.scopes import Entity, Scope, Use
from loopwright.source.fortran.structure import Node
from loopwright.source.fortran.syntax import Literal, Operation, Part, Reference, Tree, bind, parse
from loopwright.source.fortran.types import kind_of, scalar

_MPI = r"[po]?mpi[x_].*"
# The names that modules without source are known to keep to.
_LIBRARIES = {
    "mpi": _MPI,
    "mpi_f08": _MPI,
    "omp_lib": r"(omp|kmp|openmp)_.*",
    "omp_lib_kinds": r"(omp|kmp)_.*",
    "openacc": r"(acc|openacc)_.*",
    "ieee_arithmetic": r"ieee_.*",
    "ieee_exceptions": r"ieee_.*",
    "ieee_features": r"ieee_.*",
    "iso_c_binding": r"c_(?:associated|f_.*|funloc|funptr|loc|ptr|sizeof|null_.*|(?:u?int|long|float|signed).*|char)",
    "iso_fortran_env": r".*_(?:unit|kinds|storage_size)|(?:iostat|stat|compiler|atomic)_.*|(?:lock|event|team)_type",
}
_KINDS = {
    "iso_fortran_env": {"int8": 1, "int16": 2, "int32": 4, "int64": 8, "real32": 4, "real64": 8, "real128": 16},
    "iso_c_binding": {
        **dict.fromkeys(("c_signed_char", "c_int8_t", "c_bool"), 1),
        **dict.fromkeys(("c_short", "c_int16_t"), 2),
        **dict.fromkeys(("c_int", "c_int32_t", "c_float", "c_float_complex"), 4),
        **dict.fromkeys(("c_long", "c_long_long", "c_int64_t", "c_size_t", "c_intptr_t", "c_ptrdiff_t"), 8),
        **dict.fromkeys(("c_double", "c_double_complex"), 8),
    },
}
_MAX_CONSTANT = 1 << 63


class Lookup:
    """`relied` are the declarations that were read, and `names` those that were looked for.

    Constants are `symbolic` where the code keeps their names, and `folded` where it depends on their values.
    """

    def __init__(self, library: Library) -> None:
        self.library = library
        self.options = library.main.options
        self.relied: dict[Statement, None] = {}
        self.names: set[str] = set()
        self.symbolic: set[str] = set()
        self.folded: set[str] = set()
        self.scopes: set[Scope] = set()
        self._made: dict[tuple[Scope, str], Entity] = {}
        self._exported: dict[tuple[str, str], Entity | Refusal | None] = {}
        self._values: dict[Entity, int | None] = {}

    def find(self, scope: Scope, name: str) -> Entity | None:
        """The declaration of a name, if it has one."""
        for level in scope.outwards():
            found = self._within(level, name)
            if isinstance(found, Refusal):
                raise found
            if found:
                if any(statement.conditional for statement in found.statements):
                    raise Refusal(f"'{name}' is declared on a line that only a build with OpenMP compiles")
                self.relied.update(dict.fromkeys(found.statements))
                return found
        return None

    def variable(self, scope: Scope, name: str) -> Entity:
        """Like `find`. A name without a declaration belongs to the outermost procedure, where it may be in use too."""
        if found := self.find(scope, name):
            return found
        *_, owner = (level for level in scope.outwards() if level is scope.unit or not level.sort.endswith("module"))
        unit = scope.unit
        if owner is not unit and self.implicit_type(owner, name) != self.implicit_type(unit, name):
            raise Refusal(f"the type of '{name}' depends on whether the host uses it too", way_out="declare it")
        return self._made.setdefault((owner, name), Entity(name, owner))

    def is_formula(self, node: Node) -> bool:
        """Whether this defines a statement function."""
        name = node.text.partition("(")[0]
        if node.scope.formulas.get(name) is not node.head:
            return False
        entity = self.find(node.scope, name)
        return not entity or not (entity.bounds or entity.type.startswith("character"))

    def _within(self, scope: Scope, name: str) -> Entity | Refusal | None:
        self.names.add(name)
        self.scopes.add(scope)
        if scope.doubt:
            return scope.doubt
        if name in scope.entities:
            return scope.entities[name]
        doubt = None
        for use in scope.uses:
            siblings = (other for other in scope.uses if other.module == use.module)
            is_renamed = any(name in other.renames.values() and other.renames.get(name) != name for other in siblings)
            if name in use.renames or not (use.only or is_renamed):
                found = self._from_module(use, use.renames.get(name, name))
                if found and use.statement.conditional:
                    found = Refusal(f"'{name}' may come from a module that only a build with OpenMP uses")
                if isinstance(found, Entity):
                    self.relied[use.statement] = None
                    return found
                doubt = doubt or found
                if name in use.renames and not found:
                    doubt = Refusal(f"'{name}' is not found in the source of the module {use.module}")
        return doubt or (self._from_parent(scope, name) if scope.sort == "submodule" else None)

    def _from_parent(self, submodule: Scope, name: str) -> Entity | Refusal | None:
        found = re.match(rf"submodule\(({NAME})\)", submodule.head.text)
        if found and isinstance(parent := self.library.module(found[1]), Scope) and parent.sort == "module":
            return self._within(parent, name)
        way_out = "name the folder of its module's source with -I, or declare it here"
        return Refusal(f"'{name}' may come from the parent of this submodule", way_out=way_out)

    def _from_module(self, use: Use, name: str) -> Entity | Refusal | None:
        key = use.module, name
        if key not in self._exported:
            self._exported[key] = None
            self._exported[key] = self._export(use, name)
        return self._exported[key]

    def _export(self, use: Use, name: str) -> Entity | Refusal | None:
        if kind := _KINDS.get(use.module, {}).get(name):
            home = Scope("module", use.module, None, use.statement)
            return Entity(name, home, "integer", attributes={"parameter"}, value=str(kind))
        module = self.library.module(use.module)
        if isinstance(module, Scope):
            return self._within(module, name) if module.exports(name) else None
        if not re.fullmatch(_LIBRARIES.get(use.module, ".*"), name):
            return None
        way_out = "name the folder of its source with -I, or say what is taken from it with 'only:'"
        return Refusal(f"'{name}' may come from the module {use.module}, whose source {module}", way_out=way_out)

    # Types

    def type(self, entity: Entity) -> Scalar | Entity:
        """An intrinsic type, or the entity of a derived one."""
        if entity.has("index") and not entity.type:
            assert entity.scope.host
            return self.type(self.variable(entity.scope.host, entity.name))
        if entity.has("associate", "selected", "enumerator"):
            raise Refusal(f"the type of '{entity.name}' is not worked out here")
        text = entity.type or self.implicit_type(entity.scope, entity.name)
        if not text:
            raise Refusal(f"no declaration of '{entity.name}' is found")
        if found := parts(rf"(?:type|class){INSIDE}", text):
            derived = self.find(entity.scope, found[1]) if re.fullmatch(NAME, found[1]) else None
            if not derived or not derived.has("type"):
                raise Refusal(f"the type of '{entity.name}' is not modelled")
            return derived
        return self._intrinsic_type(entity.scope, text)

    def implicit_type(self, scope: Scope, name: str) -> str:
        for level in scope.outwards():
            if name[0] in level.implicit:
                text, statement = level.implicit[name[0]]
                self.relied[statement] = None
                return text
        return "integer" if "i" <= name[0] <= "n" else "real"

    def _intrinsic_type(self, scope: Scope, text: str) -> Scalar:
        double = self.options.double
        text = {"doubleprecision": f"real({double})", "doublecomplex": f"complex({double})", "byte": "integer*1"}.get(
            text, text
        )
        found = parts(rf"(integer|real|complex|logical)(?:\*(\d+)|{INSIDE})?", text)
        if not found:
            raise Refusal("character variables are not modelled")
        _, base, size, kind = found
        if size:
            return scalar(base, int(size) // (2 if base == "complex" else 1))
        return scalar(base, self.integer(scope, parse(kind.removeprefix("kind=")))) if kind else self.default(base)

    def default(self, base: str) -> Scalar:
        return scalar(base, self.options.real if base in ("real", "complex") else self.options.integer)

    def literal_kind(self, scope: Scope, literal: Literal) -> int:
        if literal.kind:
            return self.integer(scope, parse(literal.kind))
        if literal.base == "real" and ("d" in literal.digits or "q" in literal.digits):
            return self.options.double if "d" in literal.digits else 16
        return self.options.real if literal.base == "real" else self.options.integer

    # Integer constants

    def constant(self, entity: Entity) -> int:
        if entity not in self._values:
            self._values[entity] = None
            try:
                self._values[entity] = self.integer(entity.scope, parse(entity.value))
            except Refusal:
                del self._values[entity]
                raise
        if (value := self._values[entity]) is None:
            raise Refusal(f"'{entity.name}' is defined by itself")
        return value

    def integer(self, scope: Scope, tree: Tree) -> int:
        value = None
        match tree:
            case Literal("integer", digits, _) if len(digits) < 21:
                value = int(digits)
            case Operation(op, operands):
                value = _folded(op, [self.integer(scope, operand) for operand in operands])
            case Reference((Part(name, None),)):
                entity = self.variable(scope, name)
                if entity.has("parameter") and not entity.bounds:
                    self.folded.add(name)
                    value = self.constant(entity)
            case Reference((part,)) if self.is_intrinsic(scope, part.name):
                value = self._inquiry(scope, part)
        if value is None or abs(value) >= _MAX_CONSTANT:
            raise Refusal("the value of a kind or another constant here cannot be worked out")
        return value

    def peek(self, scope: Scope, text: str) -> int | None:
        """The value in this build, if it is a constant. Nothing may rest on it."""
        try:
            return self._aside.integer(scope, parse(text))
        except Refusal:
            return None

    def is_intrinsic(self, scope: Scope, name: str) -> bool:
        """A type declaration alone does not hide an intrinsic."""
        entity = self.find(scope, name)
        if entity and entity.has("intrinsic"):
            return True
        is_formula = any(name in level.formulas for level in scope.outwards())
        return not is_formula and (not entity or not (entity.bounds or entity.attributes))

    def is_hidden(self, scope: Scope, intrinsic: str) -> bool:
        """Whether the user is known to have given its name another meaning, with a declaration or without."""
        for level in scope.outwards():
            if isinstance(found := self._aside._within(level, intrinsic), Entity):
                return not found.has("intrinsic", "generic")
        return any(intrinsic in level.bare_names for level in scope.outwards())

    @cached_property
    def _aside(self) -> Lookup:
        """For questions that the meaning of a region does not rest on."""
        return Lookup(self.library)

    def _inquiry(self, scope: Scope, call: Part) -> int | None:
        if call.name == "kind":
            match bind(call, ("x",)).get("x"):
                case Literal() as literal:
                    return self.literal_kind(scope, literal)
                case Operation("(,)", (Literal("real") as first, Literal("real") as second)):
                    return max(self.literal_kind(scope, first), self.literal_kind(scope, second))
                case Reference((Part(name, None),)):
                    entity = self.variable(scope, name)
                    is_own = f"kind({name})" in entity.type
                    return kind_of(of) if not is_own and isinstance(of := self.type(entity), Scalar) else None
            return None
        keywords = {"selected_int_kind": ("r",), "selected_real_kind": ("p", "r"), "min": ("a1", "a2")}
        if call.name not in (*keywords, "max"):
            return None
        given = {
            key: self.integer(scope, tree) for key, tree in bind(call, keywords.get(call.name, ("a1", "a2"))).items()
        }
        digits, exponent = given.get("p", 0), given.get("r", 0)
        if call.name == "selected_int_kind":
            return next((kind for kind, most in ((1, 2), (2, 4), (4, 9), (8, 18)) if exponent <= most), 16)
        if call.name == "selected_real_kind":
            # Some compilers have half precision, which they choose for three digits or fewer.
            fitting = (kind for kind, p, r in ((4, 6, 37), (8, 15, 307)) if digits <= p and exponent <= r)
            return next(fitting, 16) if digits > 3 or exponent > 37 else None
        return (min if call.name == "min" else max)(given.values(), default=None)


def _folded(op: str, values: list[int]) -> int | None:
    match op, values:
        case "()" | "+", _:
            return sum(values)
        case "-", [*left, right]:
            return sum(left) - right
        case "*", _:
            return prod(values)
        case "/", [left, right] if right:
            return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
        case "**", [left, right] if 0 <= right < 64:
            return int(left**right)
    return None
