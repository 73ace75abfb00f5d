"""Writing the types of variables down again."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from loopwright.source.c.libclang import CType, Node
from loopwright.source.c.types import ALIASES, scalar
from loopwright.source.cpp.functions import is_local, owners

_DEPENDENT = (-3, -6)  # what libclang gives as the size of a dependent type, and of one that is not yet deduced
_NAMELESS = re.compile(r"\((unnamed|anonymous|lambda)(?! namespace)|type-parameter-")
_ARGUMENT_LIST = "__typeof__((*(__builtin_va_list *)0)[0])"


def is_dependent(ctype: CType) -> bool:
    return ctype.size in _DEPENDENT or ctype.referent.size in _DEPENDENT


def is_decayed(variable: Node) -> bool:
    """A parameter that is declared as an array or a function is a pointer."""
    ctype = variable.type.canonical
    return variable.kind == "PARM_DECL" and (ctype.is_array or ctype.kind.startswith("FUNCTION"))


def is_scalar(variable: Node) -> bool:
    ctype = variable.type.canonical
    if is_dependent(ctype) or variable.kind not in ("VAR_DECL", "PARM_DECL"):
        return False
    return is_decayed(variable) or ctype.kind == "POINTER" or (ctype.kind != "RECORD" and scalar(ctype) is not None)


def fits_a_register(variable: Node) -> bool:
    """Whether it can be passed as a number or as `void *`."""
    ctype = variable.type.canonical
    if is_decayed(variable) or ctype.kind == "POINTER":
        return not (ctype.inner if ctype.kind == "POINTER" else ctype).kind.startswith("FUNCTION")
    return ctype.kind not in ("ENUM", "COMPLEX") and ctype.size <= 8


def arrays_in(ctype: CType) -> Iterator[tuple[int, CType]]:
    """Each with the number of subscripts that lead to it."""
    ctype, depth = ctype.canonical.referent, 0
    while ctype.is_array or ctype.kind == "POINTER":
        if ctype.is_array:
            yield depth, ctype
        ctype, depth = ctype.inner, depth + 1


def declarations_in(ctype: CType) -> Iterator[Node]:
    """Those of the typedefs, structures and enumerations that a type is made of."""
    ctype = ctype.referent
    while ctype.is_array or ctype.kind == "POINTER":
        ctype = ctype.inner
    if ctype.declaration.kind in ALIASES:
        yield ctype.declaration
    elif ctype.kind != ctype.canonical.kind:
        yield from declarations_in(ctype.canonical)
    elif ctype.kind in ("RECORD", "ENUM"):
        yield ctype.declaration
        yield from (node for argument in ctype.template_arguments for node in declarations_in(argument))


def has_local_type(variable: Node) -> bool:
    return any(map(is_local, declarations_in(variable.type.canonical)))


class Nameless(Exception):
    """A type that cannot be written down."""


@dataclass(frozen=True, slots=True)
class Speller:
    """`names` stand for structures and enumerations that have none of their own."""

    cpp: bool
    names: Mapping[Node, str] = field(default_factory=dict)

    def variable(
        self,
        node: Node,
        declarator: str,
        lengths: Sequence[str] = (),
        *,
        restricted: bool = False,
        const: bool = True,
        frozen: bool = False,
    ) -> str:
        """A declaration of the variable's type. `lengths` are those of its arrays, outermost first.

        `restricted` and `const` keep those qualifiers of the variable itself, and `frozen` makes it `const`.
        """
        ctype, added = node.type.referent, ["const"] if frozen else []
        if not is_decayed(node):
            return self.declare(ctype, declarator, lengths, restricted=restricted, const=const, inherited=added)
        array = self._unwrapped(ctype)
        if restricted and re.search(r"\[[^]]*restrict", ctype.spelling):
            added.append("__restrict")
        pointer = "*" + "".join(f"{word} " for word in added) + declarator
        if not array.is_array:
            return self.declare(array, pointer)
        return self.declare(array.inner, pointer, lengths[1:], inherited=_qualifiers(ctype))

    def declare(
        self,
        ctype: CType,
        declarator: str,
        lengths: Sequence[str] = (),
        *,
        restricted: bool = True,
        const: bool = True,
        inherited: Sequence[str] = (),
    ) -> str:
        """An array's qualifiers are `inherited` by its elements."""
        words = dict.fromkeys([*inherited, *_qualifiers(ctype)])
        kept = [word for word in words if (restricted or word != "__restrict") and (const or word != "const")]
        qualifiers = "".join(f"{word} " for word in kept)
        if (name := self._alias(ctype)) and len(kept) == len(words):
            return f"{qualifiers}{name} {declarator}".rstrip()
        ctype = self._unwrapped(ctype)
        if ctype.kind == "POINTER":
            return self.declare(ctype.inner, f"*{qualifiers}{declarator}", lengths)
        if ctype.is_array:
            inner = f"({declarator})" if declarator.startswith(("*", "&")) else declarator
            length = lengths[0] if lengths and lengths[0] else ctype.length if ctype.length >= 0 else ""
            return self.declare(ctype.inner, f"{inner}[{length}]", lengths[1:], const=const, inherited=kept)
        return f"{qualifiers}{self._leaf(ctype.canonical)} {declarator}".rstrip()

    def _alias(self, ctype: CType) -> str:
        """A typedef at the top of the file reads better, and may carry attributes."""
        node = ctype.declaration
        is_alias = ctype.kind in ("TYPEDEF", "ELABORATED") and node.kind in ALIASES
        return node.name if is_alias and all(owner.kind == "LINKAGE_SPEC" for owner in owners(node)) else ""

    @staticmethod
    def _unwrapped(ctype: CType) -> CType:
        while ctype.kind in ("TYPEDEF", "ELABORATED") and ctype.declaration.kind in ALIASES:
            if is_dependent(ctype.declaration.aliased_type):
                break
            ctype = ctype.declaration.aliased_type
        return ctype if ctype.is_array or ctype.kind == "POINTER" else ctype.canonical

    def _leaf(self, ctype: CType) -> str:
        if ctype.declaration in self.names:
            return self.names[ctype.declaration]
        text = ctype.unqualified.replace("(anonymous namespace)::", "")
        if _NAMELESS.search(text):
            raise Nameless
        if text.endswith("__va_list_tag"):
            return _ARGUMENT_LIST
        text = re.sub(r"\brestrict\b", "__restrict", text) if self.cpp else re.sub(r"\bbool\b", "_Bool", text)
        return text if ctype.kind in ("RECORD", "ENUM") or "(" not in text else f"__typeof__({text})"


def _qualifiers(ctype: CType) -> list[str]:
    found = [word for word in ("const", "volatile") if ctype.is_qualified(word)]
    return [*found, "__restrict"] if ctype.canonical.kind == "POINTER" and ctype.is_qualified("restrict") else found
