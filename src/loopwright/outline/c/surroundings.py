"""What a region's own file keeps of the original: its types, macros and helpers, and none of its data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from loopwright.deploy.splicing import Edit
from loopwright.ir.errors import Refusal
from loopwright.outline.c.definitions import Definition, Kind
from loopwright.outline.c.exports import Exports
from loopwright.outline.c.region import Region
from loopwright.outline.c.spelling import Nameless, Speller
from loopwright.outline.c.uses import is_constant, leaking_uses, state_in
from loopwright.source.c.calls import is_known
from loopwright.source.c.libclang import Node
from loopwright.source.c.text import spell
from loopwright.source.cpp.functions import CLASSES, FUNCTIONS, is_local

_UNUSED = "__attribute__((unused)) "
_LINKAGE = ("static", "extern", "inline", "__inline", "__inline__")
_TYPE_TESTS = ("CXX_THROW_EXPR", "CXX_CATCH_STMT", "CXX_DYNAMIC_CAST_EXPR", "CXX_TYPEID_EXPR")


class Surroundings:
    """For the function `name`, which holds these `words`. What is needed goes by names, since a template does not say
    what it will call.

    `edits` turn each file into its part of the region's own, which `opening` begins. The original needs `exports`.
    """

    def __init__(self, region: Region, definitions: Sequence[Definition], name: str, words: set[str]) -> None:
        self.region = region
        self.source = region.source
        self.unit = region.source.unit
        self.definitions = definitions
        self.name = name
        self.edits: dict[str, list[Edit]] = {}
        self.opening: list[str] = []
        self.exports = Exports(region, definitions, name)
        self._instances: set[Node] = set()
        self._pointed_at: Counter[Node] = Counter()
        self._words = words.union(*(each.words for each in definitions if each.kind is Kind.OTHER))
        for statement in region.statements:
            self._take_in(statement)
        copied, unreached = self._reach()
        self._drop(unreached)
        for each in definitions:
            if each in copied:
                self._copy(each)
            elif each.kind is Kind.OTHER:
                self._require_stateless(each)
            elif each.kind is Kind.FUNCTION and each not in unreached:
                self._declare_function(each)
            elif each.kind is Kind.VARIABLES and each not in unreached:
                self._declare_variables(each)

    def _reach(self) -> tuple[set[Definition], set[Definition]]:
        """The functions to copy, and what is not needed. Code inlined from another C file may use any global."""
        copied = set()
        waiting = [each for each in self.definitions if each.kind is not Kind.OTHER]
        external = {node.name for each in waiting for node in each.variables if node.is_external}
        self._words |= external & self.unit.named_by_pragma("omp", "threadprivate") if self.unit.cpp else external
        while reached := [each for each in waiting if each.is_named_in(self._words)]:
            waiting = [each for each in waiting if not each.is_named_in(self._words)]
            for each in reached:
                if each.is_mixed:
                    self._require_repeatable(each)
                if each.kind is Kind.FUNCTION and (each.is_mixed or self._is_copyable(each.function)):
                    copied.add(each)
                    self._words |= each.words
                    self._take_in(each.function)
                else:
                    self._words |= each.declaring_words
        return copied, set(waiting)

    def _require_repeatable(self, definition: Definition) -> None:
        """What one macro defines cannot be taken apart."""
        if not definition.is_inert or definition.variables or any(any(state_in(node)) for node in definition.nodes):
            reason = f"one macro defines '{definition.function.name}' together with other functions or variables"
            raise self.region.refusal(reason, definition.function, "write the macro out")

    def _take_in(self, code: Node) -> None:
        """Note what code of the new file uses, and whose address it may keep or compare."""
        leaks = leaking_uses(code, self.unit.cpp)
        self._pointed_at.update(each.first_declaration for each in leaks if each.type.canonical.is_array)
        for node in code.walk():
            if node.kind in ("DECL_REF_EXPR", "MEMBER_REF_EXPR"):
                self._words.add(node.name)
                self._require_one_instance(node)
            if node.kind in ("DECL_REF_EXPR", "CALL_EXPR") and node.referenced.kind == "FUNCTION_DECL":
                self._pointed_at[node.referenced.first_declaration] += 1 if node.kind == "DECL_REF_EXPR" else -1
            elif node.kind == "UNARY_OPERATOR" and node.operator == "&":
                named = (inner.referenced for inner in node.walk() if inner.kind == "DECL_REF_EXPR")
                self._pointed_at.update(each.first_declaration for each in list(named)[:1])
            elif node.kind in _TYPE_TESTS:
                self._require_public_types(node)

    def _is_pointed_at(self, node: Node) -> bool:
        return self._pointed_at[node.first_declaration] > 0

    def _is_copyable(self, function: Node) -> bool:
        """A copy must have no state. Where the original is easily called, only arithmetic is worth copying."""
        if any(state_in(function)) or self._is_pointed_at(function):
            return False
        if function.attributes & {"weak", "constructor", "destructor"} or function.kind in (
            "CONSTRUCTOR",
            "DESTRUCTOR",
        ):
            return False
        if not function.is_external and (self.unit.cpp or function.start.file != self.unit.main.file):
            return True
        if function == self.region.stretch.function or (self.unit.cpp and (function.is_virtual or function.template)):
            return False
        called = (node.referenced for node in function.walk() if node.kind == "CALL_EXPR")
        return all(
            each.definition or is_known(each) if each.kind == "FUNCTION_DECL" else self.unit.cpp for each in called
        )

    def _edit(self, definition: Definition, edit: Edit) -> None:
        self.edits.setdefault(definition.text.file, []).append(edit)

    def _replace(self, definition: Definition, code: str) -> None:
        start = definition.start if code else definition.with_comments
        self._edit(definition, self.source.replaced(definition.text, start, definition.end, code))

    def _drop(self, unreached: set[Definition]) -> None:
        """A header keeps what does no harm, so that it can still be included."""
        named = self.unit.named_by_pragma("omp", "threadprivate")
        kept = {each for each in unreached if each.is_inert and (each.is_mixed or each.is_named_in(named))}
        unreached = unreached - kept
        gone = [each for each in unreached if each.text is self.unit.main or not each.is_inert]
        for each in gone:
            self._replace(each, self._types(each)[0])
            gone += [other for other in unreached.difference(gone) if each.is_named_in(other.words)]

    def _copy(self, definition: Definition) -> None:
        function, start = definition.function, definition.tokens[0].start
        if not function.is_external:
            self._mark_unused(definition, function)
        elif self.unit.cpp:
            start = definition.tokens[2].start if definition.tokens[1].kind == "string" else definition.after_attributes
            self._edit(definition, Edit(start, start, "inline "))
        elif function.first_declaration == function:
            first = definition.tokens[0]
            self._edit(definition, Edit(start, first.end if first.text == "extern" else start, f"static {_UNUSED}"))
        else:
            self.opening.append(f"#pragma redefine_extname {function.name} {self.name}_{function.name}")
            self._edit(definition, Edit(start, start, '__attribute__((visibility("hidden"))) '))

    def _mark_unused(self, definition: Definition, node: Node) -> None:
        """Either file may have no use for it now."""
        if definition.text is self.unit.main and not node.is_inline:
            edit = Edit(definition.after_attributes, definition.after_attributes, _UNUSED)
            self.exports.edits.append(edit)
            self._edit(definition, edit)

    def _declare_function(self, definition: Definition) -> None:
        function = definition.function
        if function.is_external and self.unit.cpp and function.first_declaration != function:
            self._replace(definition, "")
            return
        earlier = (each for each in self.definitions if each.kind is Kind.PROTOTYPE and each.declares(function))
        for each in (definition, *earlier):
            self._replace(each, self.exports.declaration(definition, function, self._head(each)))

    def _head(self, definition: Definition) -> str:
        """A function's declaration, with nothing about its linkage."""
        function, head = definition.function, definition.head
        words = [token.text for token in head]
        is_typed = function.spelled_at.offset in (token.start for token in head)
        is_plain = is_typed and words[-1:] == [")"] and (function.storage != "static" or "static" in words)
        if self.unit.cpp or (is_plain and len(definition.nodes) == 1):
            return spell([token for token in head if token.text not in _LINKAGE])
        spelled = re.sub(r"\[[^]]*[^\d\]][^]]*\]", "[*]", re.sub(r"\brestrict\b", "", function.type.spelling))
        return f"__typeof__({spelled}) {function.name}"

    def _types(self, definition: Definition) -> tuple[str, Speller]:
        """The structures and enumerations that a declaration defines on its way."""
        names, lines = {}, []
        for tag in (node for node in definition.nodes if node.kind in (*CLASSES, "ENUM_DECL")):
            if not tag.name.isidentifier():
                names[tag] = self.source.fresh(f"{definition.nodes[-1].name}_type")
            lines.append(self.source.type_definition(tag, names.get(tag, "")))
        return "\n".join(lines), Speller(self.unit.cpp, names)

    def _declare_variables(self, definition: Definition) -> None:
        if all(map(self._may_be_repeated, definition.variables)):
            self._mark_unused(definition, definition.variables[0])
            return
        types, speller = self._types(definition)
        lines = [types] if types else []
        for node in definition.variables:
            if node.owner and node.owner.kind in CLASSES:
                if not node.is_external:
                    raise self.exports.refusal(node, "is a static member of a class that is private to this file")
                continue
            try:
                lengths = self.source.lengths(node, set(), definition.position)
                declared = speller.variable(node, node.name, lengths, restricted=True)
            except Nameless:
                raise self.exports.refusal(node, "has a type that cannot be written down") from None
            if node.is_thread_local:
                storage = "thread_local" if self.unit.cpp and "thread_local" in definition.words else "__thread"
                declared = f"{storage} {declared}"
            lines.append(self.exports.declaration(definition, node, declared))
        self._replace(definition, "\n".join(lines))

    def _may_be_repeated(self, node: Node) -> bool:
        """A constant, unless its address counts. The compiler may need the value of a `constexpr` one."""
        if node.is_external:
            return False
        if self.unit.cpp and node.type.is_closure:
            return not node.type.fields and not any(state_in(node))
        return is_constant(node) and (not self._is_pointed_at(node) or (self.unit.cpp and node.is_constexpr))

    def _require_stateless(self, definition: Definition) -> None:
        """A template or a class that is private to the file would get a second set of static variables."""
        if self.unit.cpp and "static" in definition.words:
            for node in (each for top in definition.nodes if not top.is_external for each in state_in(top)):
                if node.owner and node.owner.name.removeprefix("~") in self._words:
                    raise self._doubled(node, node.owner)

    def _require_one_instance(self, use: Node) -> None:
        """A template has other static variables for the copy of a private type than for the type itself."""
        reached = [use.referenced] if self.unit.cpp else []
        for used in reached:
            if used.is_external or used.kind not in (*FUNCTIONS, "VAR_DECL") or is_local(used):
                continue
            if used in self._instances or not (used.template or (used.owner and used.owner.template)):
                continue
            self._instances.add(used)
            for node in [used] if used.kind == "VAR_DECL" else state_in(used.definition or used):
                if node.owner and not is_constant(node):
                    raise self._doubled(node, node.owner)
            uses = (node for node in (used.definition or used).walk() if node.kind.endswith(("REF_EXPR", "CALL_EXPR")))
            reached += (node.referenced for node in uses)

    def _doubled(self, variable: Node, owner: Node) -> Refusal:
        return self.exports.refusal(variable, f"is static in '{owner.name}', which is private to this file")

    def _require_public_types(self, test: Node) -> None:
        """At run time, a class that is private to its file is not the same as its copy."""
        for node in (inner for part in test.children if part.kind != "COMPOUND_STMT" for inner in part.walk()):
            named = node.referenced if node.kind == "TYPE_REF" else node.type.canonical.referent.declaration
            if named.kind in (*CLASSES, "ENUM_DECL") and not named.is_external:
                reason = f"the type '{named.name}' is private to this file, and is thrown or tested at run time"
                raise self.region.refusal(reason, test, "move it to a named namespace")
