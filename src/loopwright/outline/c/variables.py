"""Which variables a region needs, and how each one gets into its function and back."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from loopwright.outline.c.flow import Flow
from loopwright.outline.c.region import Region
from loopwright.outline.c.spelling import is_scalar
from loopwright.outline.c.threads import Threads, operands
from loopwright.outline.c.uses import VARIABLES, is_constant, leaking_uses, variables_in
from loopwright.source.c.function import Function, assigned_in, meant_by
from loopwright.source.c.layout import is_loop, pragmas_between
from loopwright.source.c.libclang import Node
from loopwright.source.c.text import index_at
from loopwright.source.c.types import ALIASES
from loopwright.source.cpp.functions import is_local, lambdas_in

_OF_THE_PLACE = ("__LINE__", "__FILE__", "__COUNTER__", "__func__", "__FUNCTION__", "__PRETTY_FUNCTION__")


class Way(Enum):
    CONSTANT = auto()  # declared again, with its value
    SCRATCH = auto()  # declared again; no value enters or leaves
    VALUE = auto()  # passed as an argument
    COPY = auto()  # copied in or out through its address
    SHARED = auto()  # used in place, through its address


@dataclass(frozen=True, slots=True)
class Variable:
    """`unaliased`: while the region runs, nothing else reaches what it points at, or itself if it is shared."""

    node: Node
    way: Way
    enters: bool = False
    leaves: bool = False
    unaliased: bool = False
    steady: bool = False

    @property
    def name(self) -> str:
        return self.node.name


class Needs:
    """`statements` declare the local types and the like that the region uses."""

    def __init__(self, region: Region, function: Function) -> None:
        self.region = region
        self.function = function
        self.threads = Threads(region)
        self.threads.require_detachable()
        self._flow = Flow(region.stretch.around[0], region.statements)
        main = region.source.unit.main
        self._skipped_inside = region.source.mentions(main.skipped_code(region.start, region.end))
        self._written = set().union(*map(assigned_in, region.statements))
        self._assigned = assigned_in(function.node)
        self._leaks = leaking_uses(function.node, region.source.unit.cpp)
        for made in lambdas_in(function.node):
            for variable in variables_in(made):
                self._leaks.setdefault(variable, []).append(made)
        self.falls_through = self._flow.falls_through
        self.statements: list[Node] = []
        self.variables = self._collect()

    def _collect(self) -> list[Variable]:
        """Later declarations need earlier ones, so one pass backwards finds all."""
        region, source = self.region, self.region.source
        unseen = self.threads.words | self._skipped_inside
        wanted = {each for top in region.statements for each in variables_in(top) if not region.declares(each)}
        wanted |= {node for name, node in region.visible.items() if name in unseen or self.threads.is_copied(node)}
        wanted = {node for node in wanted if self._is_own(node)}
        found = {node: self._variable(node) for node in wanted}
        words = set(region.words)
        for statement in reversed(region.declarations):
            parts = statement.children if statement.kind == "DECL_STMT" else [statement]
            sources = [part for part in parts if part in found and found[part].way is Way.CONSTANT]
            if any(part in found for part in parts):
                words |= source.mentions(source.tokens(statement))
            if any(self._is_repeated(part, words) for part in parts):
                self.statements.insert(0, statement)
                words |= source.mentions(source.tokens(statement))
                sources += [part for part in parts if part.kind not in VARIABLES]
                self._require_same_meaning(statement, found)
            for node in (each for part in sources for each in variables_in(part) if self._is_own(each)):
                found.setdefault(node, self._variable(node))
        names = [node.name for node in found]
        for node in found:
            if names.count(node.name) > 1:
                raise region.refusal(f"the region needs two variables called '{node.name}'", node, "rename one")
        return sorted(found.values(), key=lambda each: (each.node.start.offset, each.node.spelled_at.offset))

    def _is_own(self, node: Node) -> bool:
        """A global is reached by its name, unless a directive has put a copy in its place."""
        return (is_local(node) and node.storage != "extern") or node.name in self.threads.copied_around

    def _is_repeated(self, part: Node, words: set[str]) -> bool:
        if part.kind in VARIABLES:
            return part.storage == "extern" and part.name in words
        is_unnamed = part.kind in ("USING_DIRECTIVE", "USING_DECLARATION") or not part.name.isidentifier()
        return is_unnamed or any(node.name in words for node in part.walk() if node.kind != "FIELD_DECL")

    def _require_same_meaning(self, statement: Node, variables: Collection[Node]) -> None:
        if name := self._hidden_in(statement, variables):
            raise self.region.refusal(f"this '{name}' is hidden by a variable of the region", statement, "rename one")
        if not self._has_steady_macros(statement):
            raise self.region.refusal("a macro of this declaration changes before the region", statement)
        for part in statement.children:
            sized = part.kind in ALIASES and part.type.size < 0
            for node in variables_in(part) if sized else ():
                if not self._is_steady(node):
                    reason = f"the type '{part.name}' took its length from '{node.name}', which may have changed since"
                    raise self.region.refusal(reason, part, "give it a constant of its own")

    def _hidden_in(self, declaration: Node, variables: Collection[Node]) -> str | None:
        """A name in it that would mean one of these variables, since parameters are declared before all else."""
        for use in (node for node in declaration.walk() if node.kind in ("DECL_REF_EXPR", "TYPE_REF")):
            rival = self.region.visible.get(use.name)
            if rival and rival in variables and rival != use.referenced:
                return use.name
        return None

    def _has_steady_macros(self, node: Node) -> bool:
        source = self.region.source
        if not source.mentions(source.tokens(node)).isdisjoint(_OF_THE_PLACE):
            return False
        positions = source.unit.position(node.start), source.unit.main.position(self.region.start)
        return source.unit.macros.are_steady((token.text for token in source.tokens(node)), *positions)

    def _is_steady(self, node: Node) -> bool:
        is_constant = node.type.is_qualified("const") and not node.type.is_qualified("volatile")
        return is_constant or (node.is_automatic and node not in self._assigned and node not in self.function.addressed)

    def _variable(self, node: Node) -> Variable:
        if self._is_constant(node):
            return Variable(node, Way.CONSTANT, steady=True)
        if not is_scalar(node) and self.threads.is_copied(node) and not self.region.source.unit.cpp:
            self._require_no_alignment(node)
        if is_scalar(node) and self._lends_only_its_type(node):
            return Variable(node, Way.SCRATCH)
        is_copyable = self._is_copyable(node)
        if not is_copyable or self.threads.is_contended(node) or self.threads.must_be_shared(node):
            is_declarable = is_copyable or not self.region.source.unit.cpp
            return (
                Variable(node, Way.SCRATCH) if is_declarable and self.threads.is_private(node) else self._shared(node)
            )
        is_written = node in self._written or node.name in self._skipped_inside
        is_written = is_written and not node.type.is_qualified("const") and not self.region.is_constant_capture(node)
        is_read_unseen = node.name in self.threads.words | self._skipped_inside
        leaves = is_written and (self._flow.is_needed_after(node) or node.name in self._read_unseen or is_read_unseen)
        enters = not is_written or node.name in self._read_unseen or is_read_unseen or self._flow.is_needed_before(node)
        if not enters and not leaves:
            return Variable(node, Way.SCRATCH)
        is_safe = self._flow.has_value(node) or self._is_captured(node)
        way = Way.VALUE if is_safe and not leaves else Way.COPY
        return Variable(node, way, enters, leaves, self._stays_restricted(node), self._is_steady(node))

    def _require_no_alignment(self, node: Node) -> None:
        source = self.region.source
        if any(
            word.strip("_").lower() in ("aligned", "alignas")
            for word in source.mentions_in(source.with_attributes(node))
        ):
            reason = f"a directive makes copies of '{node.name}', whose alignment would be lost"
            raise self.region.refusal(reason, node, "declare it inside the construct")

    def _lends_only_its_type(self, node: Node) -> bool:
        code = self.region.source.unit.main.code
        uses = (use for use in self.region.nodes if use.kind == "DECL_REF_EXPR" and use.referenced == node)
        phrases = [
            [token.text for token in code[at - 2 : at + 2]] for at in (index_at(code, u.start.offset) for u in uses)
        ]
        is_typed = all(
            words[0].strip("_") in ("typeof", "decltype") and words[1:] == ["(", node.name, ")"] for words in phrases
        )
        return bool(phrases) and is_typed and node.name not in self.threads.words | self._skipped_inside

    def _shared(self, node: Node) -> Variable:
        region, cpp = self.region, self.region.source.unit.cpp
        if not cpp and self.threads.is_copied(node):
            if not self.threads.is_one_team or node.type.is_qualified("volatile"):
                reason = f"a directive makes copies of '{node.name}', which the function could only reach by a pointer"
                raise region.refusal(reason, None, "mark the whole parallel construct, and nothing else")
            return Variable(node, Way.COPY, enters=True, leaves=not node.type.is_qualified("const"))
        is_alone = node.is_automatic and not self.threads.is_contended(node) and node not in self._leaks
        return Variable(node, Way.SHARED, unaliased=is_alone and (node.type.canonical.is_array or not cpp))

    def _is_constant(self, node: Node) -> bool:
        if node.kind != "VAR_DECL" or not node.initialiser or node.initialiser.start == node.start or node.attributes:
            return False
        if not is_constant(node) or not self._has_steady_macros(node) or not is_local(node):
            return False
        if self._hidden_in(node, self.region.visible.values()):
            return False
        is_whole = is_scalar(node) or (self.region.source.unit.cpp and node.is_constexpr)
        return node not in (self._pointed_at if is_whole else self._leaks)

    @cached_property
    def _pointed_at(self) -> set[Node]:
        unary = (node for node in self.function.node.walk() if node.kind == "UNARY_OPERATOR")
        return {each for node in unary if node.operator == "&" for each in meant_by(node.children[0])}

    def _is_copyable(self, node: Node) -> bool:
        """A scalar that nothing but its own name can reach."""
        if not is_scalar(node) or not node.is_automatic or node.type.is_qualified("volatile"):
            return False
        if "cleanup" in node.attributes or self.function.takes_address(node, range(0)):
            return False
        if not self.region.source.unit.cpp:
            return True
        is_guarded = any(each.kind == "CXX_TRY_STMT" for each in self.region.ancestors)
        if node in self._written and (is_guarded or self._is_captured(node)):
            return False
        holders = (each for each in lambdas_in(self.function.node) if node in variables_in(each))
        return not any(
            each in self.region.nodes or node in assigned_in(each) or node in self._written
            for each in holders
            if each not in self.region.lambdas or self._is_captured(node)
        )

    def _is_captured(self, node: Node) -> bool:
        return any(
            node.start.offset < made.children[-1].start.offset and node not in made.children
            for made in self.region.lambdas[-1:]
        )

    @cached_property
    def _read_unseen(self) -> set[str]:
        """What the rest of the function may read in its directives, or in another build."""
        region, unit = self.region, self.region.source.unit
        start, end = unit.extent(self.function.node)
        pragmas = [*pragmas_between(unit, start, region.start), *pragmas_between(unit, region.end, end)]
        words = {word for pragma in pragmas for word in operands(pragma)}
        skipped = [*unit.main.skipped_code(start, region.start), *unit.main.skipped_code(region.end, end)]
        return unit.macros.reach_in_any_build(words) | region.source.mentions(skipped)

    def _stays_restricted(self, node: Node) -> bool:
        """A pointer that was derived from it beforehand would not count as derived from the parameter."""
        region = self.region
        loops = [statement.end for statement in region.stretch.around if is_loop(statement.node)]
        horizon = max([region.end, *loops])
        leaks = [use for use in self._leaks.get(node, ()) if use.start.offset < horizon]
        is_kept = bool(loops) and any(
            each.type.canonical.kind == "POINTER" for each in self._written - set(region.nodes)
        )
        return not any(use not in region.nodes or is_kept for use in leaks)
