"""What must hold in another build for a region to mean the same. Every test is made where the region begins."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from loopwright.deploy.tokens import Token, tokenize
from loopwright.ir.errors import Refusal
from loopwright.source.c.addresses import Exclusions, open_macros
from loopwright.source.c.libclang import Node, Place
from loopwright.source.c.macros import Definition
from loopwright.source.c.scope import Scope
from loopwright.source.c.text import (
    INCLUDING,
    Branch,
    Chain,
    Group,
    Position,
    Text,
    between,
    declares,
    index_at,
    spell,
    with_qualifiers,
)
from loopwright.source.c.types import layers
from loopwright.source.c.unit import COMMAND_LINE
from loopwright.source.cpp import builds

_REFERENCES = ("TYPE_REF", "TEMPLATE_REF", "DECL_REF_EXPR")
_DEFINED = re.compile(r"(!?) ?defined(?: (\w+)| ?\( ?(\w+) ?\))")


class Conditions:
    """Follows all that a translation relied on, through macros and declarations, to the directives that decide it."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.unit = scope.unit
        self.macros = scope.unit.macros
        self.tests: dict[str, None] = dict.fromkeys(scope.relied.conditions)
        self.spellings: dict[tuple[str, str], None] = {}
        self.addressless: list[str] = []
        self.symbols = set(scope.relied.enumerators)
        self._baked = set(scope.relied.baked)
        self._uses: dict[tuple[str, int], Position] = {}
        self._around = set(self.unit.main.chain(scope.start[-1]))

        self._add_text(self.unit.main, scope.start[-1], scope.end[-1])
        for chain in scope.relied.absent:
            if not self._hold(chain):
                raise self._undecidable(self.unit.main, chain[-1].group)
        for parent in scope.stretch.around:
            self._add_headers(self.unit.main, parent.attached_start, parent.start)
        reached = self._add_declarations(scope.relied.declarations)
        if scope.cpp:
            self._add_overloads(self._add_template_arguments(reached))
        self._baked |= {definition.name for definition in self.macros.all if scope.relied.frozen}
        self._add_macros()
        self._add_skipped_text()
        self._add_open_macros()
        self._add_exclusions(scope.functions[scope.stretch.function].excluded)

    def _add_declarations(self, declarations: Iterable[Node]) -> list[Node]:
        """Returns them, with all that they name in turn."""
        pending = list(declarations)
        seen = set(pending)
        for declaration in pending:
            text = self.unit.text_of.get(declaration.start.file)
            if declaration.kind == "ENUM_CONSTANT_DECL" and self.scope.cpp:
                enumeration = declaration.parent
                pending += [enumeration] if self.scope.relied.frozen and enumeration not in seen else []
                seen.add(enumeration)
            elif declaration.kind == "ENUM_CONSTANT_DECL":
                self.symbols.add(declaration.name)
            elif text:
                start, end = self.unit.extent(declaration)
                initialiser = declaration.initialiser if declaration.kind == "VAR_DECL" else None
                if initialiser and self._decides_more_than_value(declaration):
                    initialiser = None
                if initialiser and initialiser.start.file == text.file and initialiser.start.offset > start:
                    end = text.code[index_at(text.code, initialiser.start.offset) - 1].end
                    end = end if text.content[end - 1] == "=" else text.end_of_use(initialiser.start.offset)
                self._add_text(text, with_qualifiers(text, start), end)
                for branch in text.chain(start):
                    # Without an alternative, a declaration that is left out does not compile.
                    if not self._hold((branch,)) and len(branch.group.branches) > 1:
                        raise self._undecidable(text, branch.group)
                parts = (child for child in declaration.children if child != initialiser)
                for node in (node for part in parts if part.kind != "COMPOUND_STMT" for node in part.walk()):
                    if node.kind in _REFERENCES and node.referenced not in seen:
                        seen.add(node.referenced)
                        pending.append(node.referenced)
        return pending

    def _add_template_arguments(self, reached: list[Node]) -> list[Node]:
        """An argument selects other code or another type, so the macros behind it cannot stay symbolic."""
        roots = [statement.node for statement in self.scope.stretch.statements] + reached
        done: set[Node] = set()
        while fresh := [node for node in roots if node not in done and node.start.file in self.unit.text_of]:
            done.update(fresh)
            values = [value for node in fresh for value in builds.template_values(node)]
            more = [pattern for node in fresh if not node.is_expression for pattern in builds.own_templates(node)]
            self.scope.relied.frozen |= bool(values or more)
            more += [node.referenced for value in values for node in value.walk() if node.kind in _REFERENCES]
            roots = reached = self._add_declarations(dict.fromkeys(reached + more))
        return reached

    def _add_overloads(self, declarations: Iterable[Node]) -> None:
        names = builds.overloadable(declarations)
        for text in self.unit.texts:
            branches = (b for group in text.groups if text.is_active(group.start) for b in group.branches)
            for branch in (branch for branch in branches if not branch.taken):
                if builds.may_declare(list(text.skipped_code(branch.directive.end, branch.end)), names):
                    self._hold(text.chain(branch.directive.end))

    def _decides_more_than_value(self, variable: Node) -> bool:
        """Whether its initialiser gives it its type, or may be behind a number that was taken by value."""
        is_constant = (
            self.scope.relied.frozen and variable.type.is_qualified("const") and variable.evaluate() is not None
        )
        return self.scope.cpp and (is_constant or any(layer.kind == "AUTO" for layer in layers(variable.type.referent)))

    def _add_headers(self, text: Text, start: int, end: int) -> None:
        for line in text.includes(start, end):
            if header := self.unit.header_at(text, line):
                self._add_text(header, 0, len(header.content), (*INCLUDING, "pragma"))

    def _add_text(self, text: Text, start: int, end: int, deciding: Sequence[str] = INCLUDING) -> None:
        """A branch must stay in or out if it holds code, or one of the `deciding` directives."""
        self._add_headers(text, start, end)
        for group in text.groups:
            overlaps = start <= group.start < end or start < group.end <= end
            if not overlaps or not text.is_active(group.start):
                continue
            for branch in group.branches:
                inside = between(text.tokens, branch.directive.end, branch.end)
                has_code = any(token.kind != "directive" or _is_one_of(token, deciding) for token in inside)
                if has_code and not self._hold((branch,)):
                    raise self._undecidable(text, group)
        for token in between(text.code, start, end):
            if token.kind == "name":
                position = text.position(token.start)
                self._uses.setdefault((token.text, self.macros.epoch(position)), position)
                if any("##" in d.directive.words for d in self.macros.definitions([token.text], position)):
                    self._add_pasted(between(text.code, token.start, text.end_of_use(token.start)), position)

    def _add_pasted(self, use: Sequence[Token], position: Position) -> None:
        """`##` may make other names and numbers out of any that this use of a macro can reach."""
        pieces = {token.text for token in use}
        made: set[str] = set()
        while True:
            reached = list(self.macros.definitions(pieces, position))
            pieces |= {token.text for definition in reached for token in definition.body}
            more = {d.name for d in self.macros.all if d.name not in pieces and _is_made_of(d.name, pieces)}
            if not more:
                break
            made |= more
            pieces |= more
        self._baked |= {definition.name for definition in reached}
        for name in made:
            self._uses.setdefault((name, self.macros.epoch(position)), position)

    def _add_macros(self) -> None:
        pending = [(name, position) for (name, _), position in self._uses.items()]
        for name, position in pending:
            definition = self.macros.in_force(name, position)
            if definition and definition.looks_constant and name not in self._baked:
                self._add_symbol(definition, position)
                continue
            self._add_name(name, position)
            for inner in sorted(definition.names if definition else ()):
                key = inner, self.macros.epoch(position)
                if key not in self._uses:
                    self._uses[key] = position
                    pending.append((inner, position))

    def _add_symbol(self, definition: Definition, position: Position) -> None:
        """Its value may change, but it must stay a constant, and the same one at its use and in the region."""
        for reached in self.macros.definitions([definition.name], position):
            if reached.looks_constant and reached.name not in self._baked:
                self.symbols.add(reached.name)
        moved = self.macros.changes(definition.name, position, self.scope.start, self.scope.end)
        for other in self.macros.history(definition.name):
            is_other_kind = other.defines and other.position < position and not self._is_constant(other)
            if not other.is_active and (other in moved or is_other_kind):
                self._hold(other.chain)

    def _is_constant(self, definition: Definition) -> bool:
        """Whether a definition that was never parsed is made of numbers and macros alone."""
        is_arithmetic = all(self.macros.history(name) for name in definition.names)
        return is_arithmetic and definition.parameters is None

    def _add_name(self, name: str, position: Position) -> None:
        if name == "assert" and not self.macros.history(name):
            self.tests["defined NDEBUG" if self.macros.in_force("NDEBUG", position) else "!defined NDEBUG"] = None
        latest = self.macros.latest(name, position)
        deciding = self.macros.changes(name, latest.position if latest else (), position)
        if not deciding:
            return
        is_steady = self.macros.are_steady([name], position, self.scope.start)
        if latest is None and is_steady and name not in self.unit.system_macros:
            self.tests[f"!defined {name}"] = None
            return
        held = [self._hold(definition.chain) and definition.text.file != COMMAND_LINE for definition in deciding]
        if all(held) or not latest or not latest.defines:
            return
        if not is_steady:
            span = self.unit.span(Place(latest.text.file, latest.directive.start))
            reason = f"another build may define {name} differently, and the region no longer sees this definition"
            raise Refusal(reason, span, "do not undefine or redefine it before the region")
        self.spellings[latest.spelling()] = None

    def _add_skipped_text(self) -> None:
        """Text that is left out here may hide a name behind another declaration, or bring in an unseen header."""
        main, names = self.unit.main, {name for name, _ in self._uses}
        start = self.scope.stretch.around[0].start
        for branch in (
            b for group in main.groups if start < group.start < self.scope.start[-1] for b in group.branches
        ):
            if names & declares(main.skipped_code(branch.directive.end, branch.end)):
                chain = main.chain(branch.directive.end)
                if not self._hold(chain):
                    raise self._undecidable(main, branch.group)
        for text in self.unit.texts:
            for directive in text.directives:
                is_own_header = directive.words[0] == "include" and directive.words[1:2] != ("<",)
                is_earlier = text.position(directive.start) < self.scope.start
                if is_own_header and is_earlier and not text.is_active(directive.start):
                    self._hold(text.chain(directive.start))

    def _add_open_macros(self) -> None:
        """Elsewhere in the function, `-DSOURCE='&s'` would let a pointer reach a variable that none reaches now."""
        main, here = self.unit.main, self.scope.start
        start, end = self.unit.extent(self.scope.stretch.function)
        inside = {name for name, _ in self._uses}
        tokens = [token for token in between(main.tokens, start, end) if not main.is_dead(token.start)]
        for name in (name for name in open_macros(tokens, self.macros) if name not in inside):
            reached = list(self.macros.definitions([name], here))
            if any("&" in token.text for definition in reached for token in definition.body):
                self.spellings |= dict.fromkeys(d.spelling() for d in reached if d.name == name)
            else:
                self.addressless.append(name)

    def _add_exclusions(self, excluded: Exclusions) -> None:
        self.spellings |= dict.fromkeys(definition.spelling() for definition in excluded.pinned)
        for definition, branch in excluded.skipped.items():
            if not self._hold((branch,)):
                raise self._undecidable(definition.text, branch.group)

    def _hold(self, chain: Chain) -> bool:
        """Add tests that keep text in, or out, as it is now. False if the region cannot make them all."""
        skipped = next((branch for branch in chain if not branch.taken), None)
        if skipped:
            group, number = skipped
            outrun = group.taken is not None and group.taken < number
            return self._require(group, [(group.taken or 0, True)] if outrun else [(number, False)])
        return all(
            [  # noqa: C419 (every branch adds its tests)
                self._require(branch.group, [(number, number == branch.number) for number in range(branch.number + 1)])
                for branch in chain
                if branch not in self._around and not self._is_include_guard(branch)
            ]
        )

    def _require(self, group: Group, outcomes: Sequence[tuple[int, bool]]) -> bool:
        tests = []
        start, end = self.scope.start, self.scope.end
        # A header in the region often ends by undefining what it has tested.
        places = (start, end) if start < group.position < end and len(group.position) > len(start) else (start,)
        for number, outcome in outcomes:
            directive = group.directives[number]
            names = {word for word in directive.words[1:] if word.isidentifier() and word != "defined"}
            reached = self.macros.reach(names, group.position)
            if any(self.macros.changes(name, group.position, *places) for name in reached):
                return False
            if names and directive.words[0] != "else":
                tests.append(_test(directive, outcome))
        self.tests |= dict.fromkeys(tests)
        return True

    def _is_include_guard(self, branch: Branch) -> bool:
        test = _DEFINED.fullmatch(_test(branch.directive, True))
        if not test or not test[1] or len(branch.group.branches) > 1:
            return False
        own = (d for d in self.macros.history(test[2] or test[3]) if d.chain[-1:] == (branch,))
        return any(d.directive.words[2:] in ((), ("1",)) and _opens_header(d, branch) for d in own)

    def _undecidable(self, text: Text, group: Group) -> Refusal:
        reason = "the region depends on this #if, whose macros change before the region begins"
        return Refusal(reason, self.unit.span(Place(text.file, group.start)), "test a macro that keeps its value")


def _is_one_of(directive: Token, keywords: Sequence[str]) -> bool:
    return bool(directive.words) and directive.words[0] in keywords


def _opens_header(definition: Definition, branch: Branch) -> bool:
    """Whether this `#define` comes first in a branch that holds more, and goes on to the end of a header."""
    inside = between(definition.text.tokens, branch.directive.end, branch.end)
    is_last = not between(definition.text.code, branch.end, len(definition.text.content))
    return len(inside) > 1 and inside[0] == definition.directive and is_last


def _test(directive: Token, outcome: bool) -> str:
    keyword = directive.words[0]
    if keyword.endswith("def"):
        return f"{'' if keyword.endswith('ndef') != outcome else '!'}defined {directive.words[1]}"
    test = spell(tokenize(directive.text.partition(keyword)[2]))
    if match := _DEFINED.fullmatch(test):
        return f"{'' if bool(match[1]) != outcome else '!'}defined {match[2] or match[3]}"
    return test if outcome else f"!({test})"


def _is_made_of(name: str, pieces: set[str]) -> bool:
    ends = {0}
    for end in range(1, len(name) + 1):
        if any(name[start:end] in pieces for start in ends):
            ends.add(end)
    return len(name) in ends
