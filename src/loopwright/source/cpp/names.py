"""Names and types as generated code must write them: from the global namespace on, so that nothing can hide them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from loopwright.ir.errors import Refusal
from loopwright.source.c.libclang import CType, Node
from loopwright.source.c.scope import Scope
from loopwright.source.cpp.functions import CLASSES, is_local, owners

ITERATORS = ("__normal_iterator", "__wrap_iter")

_KEYWORDS = """
    void bool char wchar_t char8_t char16_t char32_t short int long signed unsigned float double __int128 _Complex
    const volatile __restrict true false
"""
_FIRST_NAME = re.compile(rf"(?<![\w:'\x80-\xff])(?!(?:{'|'.join(_KEYWORDS.split())})\b)(?=[A-Za-z_\x80-\xff])")
_UNNAMED = re.compile(r"\((?!\*)")


def library_name(declaration: Node) -> str:
    """The name of something that the standard library declares directly in its namespace; else nothing."""
    around = [owner.name for owner in owners(declaration) if owner.kind != "LINKAGE_SPEC" and not owner.is_inline_space]
    return declaration.name if around in (["std"], ["__gnu_cxx"]) and declaration.is_from_system else ""


def library_class(ctype: CType) -> str:
    return library_name(ctype.canonical.declaration) if ctype.canonical.kind == "RECORD" else ""


def is_accessible(scope: Scope, member: Node) -> bool:
    """In a template, the code is also compiled as a member of other classes."""
    return member.is_public or (not scope.stretch.is_instance and _is_own(scope, member))


def _is_own(scope: Scope, member: Node) -> bool:
    """Whether the region is in the member's class, which it sees whole."""
    return any(owner == member.owner and owner.kind in CLASSES for owner in owners(scope.stretch.function))


def qualified(scope: Scope, declaration: Node) -> str | None:
    """The name of a variable or an enumerator from outside any function, if the region may use it."""
    if is_local(declaration) or not _is_visible(scope, declaration):
        return None
    path = [declaration.name]
    for owner in owners(declaration):
        if owner.kind in CLASSES:
            outer = _spelled(scope, owner.type)
            return outer and "::".join([outer, *path])
        if owner.kind == "NAMESPACE" or owner.is_scoped_enum:
            path[:0] = [owner.name] if owner.name.isidentifier() else []
    return "::".join(["", *path])


def type_name(scope: Scope, ctype: CType) -> str:
    if name := _spelled(scope, ctype):
        return name
    reason = f"the type '{ctype.canonical.spelling}' cannot be named where the region begins"
    raise Refusal(reason, None, "make it public, and declare it before the region and outside any function")


def _spelled(scope: Scope, ctype: CType) -> str | None:
    text = ctype.canonical.spelling.replace("(anonymous namespace)::", "")
    mentioned = list(_mentioned(ctype))
    if _UNNAMED.search(text) or any(is_local(node) or not _is_visible(scope, node) for node in mentioned):
        return None
    return _FIRST_NAME.sub("::", text)


def _mentioned(ctype: CType) -> Iterator[Node]:
    """The classes and enumerations in a type."""
    ctype = ctype.canonical.referent
    while ctype.is_array or ctype.kind == "POINTER":
        ctype = ctype.inner
    if ctype.kind in ("RECORD", "ENUM"):
        yield ctype.declaration
        for argument in ctype.template_arguments:
            yield from _mentioned(argument)
        if (owner := ctype.declaration.owner) and owner.kind in CLASSES:
            yield from _mentioned(owner.type)


def _is_visible(scope: Scope, declaration: Node) -> bool:
    first = declaration.first_declaration
    is_open = all(is_accessible(scope, node) for node in (first, *owners(first)))
    return is_open and (_is_own(scope, first) or scope.precedes(first)) and not scope.is_macro(first.name)
