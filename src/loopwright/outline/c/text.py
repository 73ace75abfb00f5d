"""Editing a file's text while its macros, `#if` groups and line numbers keep their meaning."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from loopwright.deploy.splicing import Edit
from loopwright.deploy.tokens import Token, tokenize
from loopwright.ir.errors import Refusal
from loopwright.source.c.function import is_assignment
from loopwright.source.c.libclang import Node, Place
from loopwright.source.c.text import BRACKETS, Position, Text, between, capture_list, index_at, spell
from loopwright.source.c.unit import Unit

INDENT = "    "

_PLACING = ("__LINE__", "__FILE__", "__builtin_LINE", "__builtin_FILE", "source_location")
_READING = ("CALL_EXPR", "MEMBER_REF_EXPR", "ARRAY_SUBSCRIPT_EXPR", "CXX_UNARY_EXPR")


class Source:
    def __init__(self, unit: Unit) -> None:
        self.unit = unit

    @cached_property
    def _words(self) -> set[str]:
        return {word for text in self.unit.texts for word in names_in(text.tokens)}

    def fresh(self, name: str) -> str:
        """An identifier like `name` that the project does not use."""
        name = re.sub(r"\W", "_", name, flags=re.ASCII)
        while name in self._words:
            name += "_"
        return name

    def mentions(self, tokens: Iterable[Token]) -> set[str]:
        return self.unit.macros.reach_in_any_build(names_in(tokens))

    def mentions_in(self, code: str) -> set[str]:
        return self.mentions(tokenize(code))

    def tokens(self, node: Node) -> Sequence[Token]:
        is_own = node.start.file in self.unit.text_of
        return between(self.unit.text_of[node.start.file].code, *self.unit.extent(node)) if is_own else ()

    def captures(self, made: Node) -> list[str]:
        return capture_list(self.tokens(made))

    def written(self, node: Node) -> str:
        start, end = self.unit.extent(node)
        return self.unit.text_of[node.start.file].content[start:end]

    def with_attributes(self, node: Node) -> str:
        """A declaration's text with the attributes that follow it, which libclang may leave out."""
        text = self.unit.text_of[node.start.file]
        start, end = self.unit.extent(node)
        while (after := text.code[(at := index_at(text.code, end)) : at + 1]) and "__attribute__" in self.mentions(
            after
        ):
            end = text.end_of_use(after[0].start)
        return text.content[start:end]

    def type_definition(self, tag: Node, name: str) -> str:
        """For one that is defined on the way to something else. It gets the `name` if it has none."""
        if self.tokens(tag)[0].text not in ("struct", "union", "enum", "class"):
            raise Refusal("a macro defines this type together with other things", self.unit.span(tag.start))
        text = self.with_attributes(tag)
        return f"{text};" if tag.name.isidentifier() else f"typedef {text} {name};"

    def lengths(self, variable: Node, steady: set[Node], *positions: Position) -> list[str]:
        """The lengths in a declarator, if they are the same at the positions. Only `steady` variables are."""
        tokens, (file, offset) = self.tokens(variable), variable.spelled_at
        at = index_at(tokens, offset)
        if file != variable.start.file or at == len(tokens) or tokens[at].start != offset:
            return []
        for node in (inner for size in variable.operands if size != variable.initialiser for inner in size.walk()):
            is_changing = is_assignment(node) or (node.kind == "DECL_REF_EXPR" and node.referenced not in steady)
            if is_changing or node.kind in _READING or (node.kind == "UNARY_OPERATOR" and node.operator == "*"):
                return []
        if not self.unit.macros.are_steady(names_in(tokens), self.unit.position(variable.start), *positions):
            return []
        found, depth, first = [], 0, 0
        for number, token in enumerate(tokens[at + 1 :], at + 1):
            if not depth and token.text not in ("[", ")"):
                break
            first = first if depth else number + 1
            depth = max(depth + BRACKETS.get(token.text, 0), 0)
            if not depth and token.text == "]":
                found.append(spell(tokens[first:number]))
        return found

    def macro_changes(self, old: Position, new: Position) -> str:
        """Directives that turn the macros at one position into those at another, which may be the earlier one."""
        macros, lines = self.unit.macros, []
        first, last = sorted((macros.epoch(old), macros.epoch(new)))
        for name in dict.fromkeys(each.name for each in macros.all[first:last] if each.is_active):
            before, after = macros.in_force(name, old), macros.in_force(name, new)
            if before is not after:
                lines += [f"#undef {name}", *([after.directive.text] if after else [])]
        return "\n".join(["", *lines, ""]) if lines else ""

    def replaced(self, text: Text, start: int, end: int, code: str = "") -> Edit:
        """After the code come the directives that the rest of the file needs from the stretch that it replaces."""
        cut = (group for group in text.groups if group.start < start or end < group.end)
        for directive in sorted(
            (d for group in cut for d in between(group.directives, start, end)), key=lambda d: d.start
        ):
            code += f"\n{directive.text}\n"
        return Edit(start, end, code + self.macro_changes(text.position(start), text.position(end)))

    @cached_property
    def _counts_lines(self) -> bool:
        return not self._words.isdisjoint(_PLACING)

    def line_mark(self, text: Text, offset: int) -> str:
        """What makes the following text count as if it stood at the offset, where that can show."""
        if not self._counts_lines:
            return ""
        span = self.unit.span(Place(text.file, offset))
        return f"\n#line {span.line} {quoted(span.path)}\n"

    def edited(self, text: Text, edits: Iterable[Edit]) -> str:
        pieces, start = [], 0
        for edit in sorted(dict.fromkeys(edits), key=lambda edit: (edit.start, edit.end)):
            moves = edit.code.count("\n") != text.content.count("\n", edit.start, edit.end)
            pieces += [text.content[start : edit.start], edit.code, self.line_mark(text, edit.end) if moves else ""]
            start = edit.end
        return "".join(pieces) + text.content[start:]


def names_in(tokens: Iterable[Token]) -> set[str]:
    return {word for token in tokens for word in (token.words or [token.text]) if token.kind in ("name", "directive")}


def quoted(path: str) -> str:
    plain = re.compile(rb"[\w ./+-]")
    return '"' + "".join(chr(b) if plain.match(bytes([b])) else f"\\{b:03o}" for b in os.fsencode(path)) + '"'


def listed(head: str, items: Sequence[str], tail: str, margin: str = "") -> str:
    """A list in parentheses, on lines of its own if it is long."""
    if len(line := f"{head}({', '.join(items)}){tail}") + len(margin) <= 100:
        return line
    lines = [""]
    for item in items:
        if lines[-1] and len(margin + lines[-1] + item) > 94:
            lines.append("")
        lines[-1] += f"{item}, "
    return f"{head}(" + "".join(f"\n{margin}{INDENT}{line.rstrip()}" for line in lines).removesuffix(",") + f"){tail}"


def indented(lines: Sequence[str]) -> str:
    return "".join(f"{INDENT}{line}\n" for line in lines)
