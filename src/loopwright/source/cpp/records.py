"""The layout of classes. A member that the region may not name is known by its offset."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from loopwright.ir.errors import Refusal
from loopwright.ir.types import Record
from loopwright.source.c.libclang import CType, Node
from loopwright.source.c.scope import Scope
from loopwright.source.cpp.names import is_accessible, type_name


def record(scope: Scope, declaration: Node, witness: str) -> Record:
    ctype = declaration.type
    try:
        name = type_name(scope, ctype)
    except Refusal:
        if not witness or scope.stretch.is_instance:
            raise
        name = f"__typeof__({witness})"
    fields = list(_fields(ctype.canonical, 0))
    uses = Counter(field.name for field, _ in fields)
    names: dict[Node, str] = {}
    hidden = []
    for field, offset in fields:
        is_own = field.owner == (declaration.definition or declaration)
        names[field] = "" if field in names else field.name if uses[field.name] == 1 else f"{field.name}_{offset}"
        if not (is_own and is_accessible(scope, field)) or field.type.is_reference or names[field] != field.name:
            hidden.append((names[field], offset))
    found = Record(name, tuple(hidden))
    scope.classes[found] = ctype, names
    return found


def _fields(ctype: CType, start: int) -> Iterator[tuple[Node, int]]:
    """Each with its offset in bytes. Those of a virtual base have none."""
    for base, offset in ctype.bases:
        yield from _fields(base.canonical, start + offset)
    for field in ctype.fields:
        yield field, start + field.bit_offset // 8
