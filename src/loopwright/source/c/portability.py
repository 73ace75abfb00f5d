"""Whether a function means the same when it is read in another file, in this build and in later ones."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

from loopwright.deploy.errors import DeployError
from loopwright.deploy.macros import macro_name
from loopwright.deploy.tokens import tokenize
from loopwright.deploy.unit import Unit as AllBranches
from loopwright.ir.errors import Refusal
from loopwright.source.c.build import Build
from loopwright.source.c.constants import LITERALS
from loopwright.source.c.libclang import CType, Node
from loopwright.source.c.macros import Definition
from loopwright.source.c.text import Branch, Text, between, with_qualifiers
from loopwright.source.c.unit import COMMAND_LINE, Unit
from loopwright.source.cpp.functions import body_of, parameters_of
from loopwright.source.reading import read_text

_REFERENCES = ("TYPE_REF", "DECL_REF_EXPR", "MEMBER_REF_EXPR", "MEMBER_REF")
_LINKER_ATTRIBUTES = {"weak", "weakref", "alias", "ifunc", "symver", "target_clones"}
_OF_THE_PLACE = {"assert", "__LINE__", "__COUNTER__", "__INCLUDE_LEVEL__"}


def is_static(declaration: Node) -> bool:
    return "static" in (declaration.storage, declaration.first_declaration.storage)


def reached(unit: Unit, function: Node) -> list[Node]:
    """The function and the project's declarations behind it. Functions that the linker finds are not entered."""
    found = {function: None}
    pending = [function]
    for declaration in pending:
        for node in (node for node in declaration.walk() if node.kind in _REFERENCES):
            used = node.referenced.definition or node.referenced
            used = used.parent if used.kind == "ENUM_CONSTANT_DECL" else used
            is_outside = used.start.file in unit.text_of and used.parent.kind != "FUNCTION_DECL"
            if is_outside and used not in found and (used.kind != "FUNCTION_DECL" or is_static(used)):
                found[used] = None
                pending.append(used)
    return pending


def meaning(functions: Sequence[Node]) -> list[Hashable]:
    """Equal for functions that do the same to the same objects."""
    bodies = ((function, body_of(function)) for function in functions)
    return [
        part
        for function, body in bodies
        for part in (
            (function.name, _layout(function.type.result)),
            *(_described(node) for root in (*parameters_of(function), *filter(None, [body])) for node in root.walk()),
        )
    ]


def _described(node: Node) -> Hashable:
    details: Hashable = None
    if node.kind in LITERALS:
        details = node.first_token, node.evaluate()
    elif node.kind in ("CXX_UNARY_EXPR", "UNEXPOSED_EXPR") and not node.is_conversion:
        details = node.evaluate()
    elif node.kind == "MEMBER_REF_EXPR":
        details = node.referenced.bit_offset, node.referenced.is_bit_field
    elif node.kind == "DECL_REF_EXPR":
        used = node.referenced
        value = node.evaluate() if used.kind == "ENUM_CONSTANT_DECL" else None
        details = used.kind, is_static(used), used.is_automatic, used.is_thread_local, _is_renamed(used), value
    elif node.kind == "VAR_DECL":
        details = node.storage
    return node.kind, node.name, node.operator, len(node.children), _layout(node.type), details


def _layout(ctype: CType, pointers: int = 1) -> Hashable:
    ctype = ctype.canonical
    if ctype.kind in ("INVALID", "FUNCTIONPROTO", "FUNCTIONNOPROTO"):
        return None
    parts: Hashable = None
    if ctype.is_array or (ctype.kind == "POINTER" and pointers):
        parts = _layout(ctype.inner, pointers - (not ctype.is_array))
    elif ctype.kind == "RECORD":
        parts = tuple((field.name, field.bit_offset, _layout(field.type, 0)) for field in ctype.fields)
    return ctype.kind, ctype.spelling, ctype.size, parts


def _is_renamed(declaration: Node) -> bool:
    return any(child.kind == "ASM_LABEL_ATTR" for child in declaration.children)


def require_plain_linkage(unit: Unit, function: Node) -> None:
    """The name must lead the linker to this very definition."""
    declarations = [node for node in unit.tree.top_level if node.kind == "FUNCTION_DECL" and node.name == function.name]
    pragmas = unit.named_by_pragma("weak") | unit.named_by_pragma("redefine_extname")
    if function.name in pragmas or any(
        _LINKER_ATTRIBUTES & node.attributes or _is_renamed(node) or node.is_inline or is_static(node)
        for node in declarations
    ):
        raise Refusal("it is weak, inline or renamed, so the linker may choose another")


def require_portable(unit: Unit, build: Build, declarations: Sequence[Node]) -> set[str]:
    """Refuse declarations that a build could change for their own file alone. Returns the names in and behind them.

    The caller's tests cannot see how another file is compiled.
    """
    words: set[str] = set()
    for declaration in declarations:
        if declaration.kind == "VAR_DECL" and is_static(declaration):
            raise Refusal(f"it uses the static variable '{declaration.name}'")
        text = unit.text_of[declaration.start.file]
        start, end = unit.extent(declaration)
        tokens = between(text.tokens, with_qualifiers(text, start), end)
        is_cut = any(token.kind == "directive" and token.words[:1] != ("pragma",) for token in tokens)
        if is_cut or not _is_unconditional(unit, text.chain(start)):
            raise Refusal(f"an #if or another directive decides what '{declaration.name}' is")
        words |= {token.text for token in tokens if token.kind == "name"}
    names = unit.macros.reach_in_any_build(words)
    open_names = {d.name for name in names for d in unit.macros.history(name) if not _is_settled(unit, d)}
    open_names |= names & {*_OF_THE_PLACE, *build.predefined, *_unread_macros(unit, build)}
    if open_names:
        raise Refusal(f"it uses the macro {min(open_names)}, which a build can set for that file alone")
    return names


def _is_settled(unit: Unit, definition: Definition) -> bool:
    """A macro with parameters may stand under an `#ifndef` of its own name, as `MAX` often does."""
    chain = definition.chain
    if chain and definition.parameters and chain[-1].directive.words == ("ifndef", definition.name):
        chain = chain[:-1]
    is_pasted = "##" in definition.directive.words
    return definition.text.file != COMMAND_LINE and not is_pasted and _is_unconditional(unit, chain)


def _is_unconditional(unit: Unit, chain: Sequence[Branch]) -> bool:
    return all(any(_is_guard(branch, text) for text in unit.texts if branch.group in text.groups) for branch in chain)


def _is_guard(branch: Branch, text: Text) -> bool:
    """`#ifndef X`, `#define X`, and more. One header may hold several."""
    test = [word for word in branch.directive.words if word not in "()"]
    inside = between(text.tokens, branch.directive.end, branch.end)
    is_negative = test[:-1] in (["ifndef"], ["if", "!", "defined"])
    defines = len(inside) > 1 and inside[0].words in (("define", test[-1]), ("define", test[-1], "1"))
    return is_negative and defines and len(branch.group.branches) == 1


def _unread_macros(unit: Unit, build: Build) -> Iterator[str]:
    """Those of the project's headers that only another build includes."""
    try:
        headers = AllBranches(Path(unit.path), unit.original, [Path(each) for each in build.include_dirs]).headers
    except DeployError as error:
        raise Refusal(str(error)) from error
    for header in set(map(os.path.realpath, headers)) - set(unit.files):
        yield from filter(None, map(macro_name, tokenize(read_text(header))))
