"""One run of a Locus program, in which a chooser makes the choices."""

from __future__ import annotations

import sys
from collections import ChainMap, Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from loopwright.ir.errors import Refusal, Span
from loopwright.recipes.blame import placed, rejected_at
from loopwright.recipes.locus import operations, values
from loopwright.recipes.locus.constructs import CONSTRUCTS
from loopwright.recipes.locus.functions import FUNCTIONS
from loopwright.recipes.locus.operations import Call, Catalogue
from loopwright.recipes.locus.program import Program, arguments
from loopwright.recipes.locus.syntax import Node
from loopwright.recipes.locus.values import Value
from loopwright.recipes.recipe import RecipeError
from loopwright.search import Chooser, Invalid
from loopwright.transform.nest import Nest

LIMITS = {"operations": 500_000, "steps": 100, "queries": 1000, "choices": 1000, "prints": 1000}
MAX_CALL_DEPTH = 50
_ITEMS_PER_OPERATION = 20

Scope = ChainMap[str, Value]


@dataclass(frozen=True, slots=True)
class Script:
    """What all runs of a program share. `said` holds the lines that they have printed, `sources` Altdesc's files."""

    program: Program
    catalogue: Catalogue
    names: Mapping[Node, str]
    said: set[str] = field(default_factory=set)
    sources: set[Path] = field(default_factory=set)

    def say(self, line: str) -> None:
        if line not in self.said:
            self.said.add(line)
            print(line, file=sys.stderr)


class _Return(Exception):
    """Carries the value out of a function."""


@dataclass(slots=True)
class Run:
    """`done` collects the steps taken, `environment` what `getenv` gave, and `assigned` each variable's last place."""

    script: Script
    choose: Chooser
    shared: dict[str, Value]
    environment: dict[str, Value]
    nest: Nest | None = None
    done: list[Call] = field(default_factory=list)
    assigned: dict[str, Span] = field(default_factory=dict)
    _spent: Counter[str] = field(default_factory=Counter)
    _depth: int = 0

    def enter(self, block: Node, variables: dict[str, Value]) -> Value:
        """Run the body of a definition. What it assigns goes to `variables`."""
        try:
            self.evaluate(block, ChainMap(variables, self.shared))
        except _Return as returned:
            return returned.args[0]
        return None

    def evaluate(self, node: Node, scope: Scope) -> Value:
        try:
            self._spend("operations")
            return self._statement(node, scope)
        except RecipeError as error:
            raise placed(node.span, error) from error.__cause__

    def _statement(self, node: Node, scope: Scope) -> Value:
        match node.kind, node.parts:
            case "block", _:
                for statement in node.parts:
                    self.evaluate(statement, scope)
            case "assign", (target, symbol, source):
                self._assign(target, symbol.removesuffix("="), self.evaluate(source, scope), scope)
            case "either", options:
                # Strings, since the search would take numbers to be ordered.
                chosen = self._ask(node, [str(number) for number in range(1, len(options) + 1)], None)
                self.evaluate(options[int(chosen) - 1], scope)
            case "optional", (statement,):
                if self._ask(node, (False, True), True):
                    self.evaluate(statement, scope)
            case "branch", parts:
                pairs = zip(parts[::2], parts[1::2], strict=False)
                otherwise = parts[-1] if len(parts) % 2 else None
                if taken := next((block for test, block in pairs if self.evaluate(test, scope)), otherwise):
                    self.evaluate(taken, scope)
            case "count", (start, test, step, block):
                self.evaluate(start, scope)
                self._repeat(test, (block, step), scope)
            case "repeat", (test, block):
                self._repeat(test, (block,), scope)
            case "leave", (result,):
                raise _Return(result and self.evaluate(result, scope))
            case "say", (what,):
                self._spend("prints")
                self.script.say(values.shown(self._paid(self.evaluate(what, scope))))
            case _:
                return self._expression(node, scope)
        return None

    def _expression(self, node: Node, scope: Scope) -> Value:
        match node.kind, node.parts:
            case "variable", (name,):
                if name not in scope:
                    raise RecipeError(f"{name} has no value here", way_out="assign it first, in every branch")
                return scope[name]
            case "binary", (left, symbol, right):
                return self._binary(symbol, self.evaluate(left, scope), self.evaluate(right, scope))
            case "any", (left, right):
                return self.evaluate(left, scope) or self.evaluate(right, scope)
            case "all", (left, right):
                return self.evaluate(left, scope) and self.evaluate(right, scope)
            case "opposite", (operand,):
                return not self.evaluate(operand, scope)
            case "minus", (operand,):
                return values.binary("-", 0, self.evaluate(operand, scope))
            case "list", items:
                return self._paid(tuple(self.evaluate(item, scope) for item in items))
            case "item", (whole, index):
                return values.item(self.evaluate(whole, scope), self._paid(self.evaluate(index, scope)))
            case "call", _:
                return self._call(node, scope)
        return node.parts[0]

    def _binary(self, symbol: str, left: Value, right: Value) -> Value:
        return self._paid(values.binary(symbol, self._paid(left), self._paid(right)))

    def _repeat(self, test: Node, body: Iterable[Node], scope: Scope) -> None:
        while self.evaluate(test, scope):
            for statement in body:
                self.evaluate(statement, scope)

    def _assign(self, target: Node, symbol: str, value: Value, scope: Scope) -> None:
        indices: list[Value] = []
        while target.kind == "item":
            indices.insert(0, self.evaluate(target.parts[1], scope))
            target = target.parts[0]
        name = target.parts[0]
        old = self.evaluate(target, scope) if indices or symbol else None
        # An item is set where its variable lives; any other assignment makes a variable of this block.
        home = next(variables for variables in scope.maps if name in variables) if indices else scope
        home[name] = self._updated(old, indices, symbol, value)
        self.assigned[name] = target.span

    def _updated(self, old: Value, indices: list[Value], symbol: str, value: Value) -> Value:
        if not indices:
            return self._binary(symbol, old, value) if symbol else value
        inner = values.item(old, indices[0]) if symbol or indices[1:] else None
        return self._paid(values.with_item(old, indices[0], self._updated(inner, indices[1:], symbol, value)))

    def _call(self, node: Node, scope: Scope) -> Value:
        prefix, name = node.parts[:2]
        positional, named = arguments(node)
        args = [self.evaluate(argument, scope) for argument in positional]
        keywords = {keyword: self.evaluate(argument, scope) for keyword, argument in named.items()}
        if prefix is None and name in self.script.program.functions:
            return self._call_defined(name, args, keywords)
        try:
            if prefix is None and (callee := FUNCTIONS.get(name) or CONSTRUCTS.get(name)):
                if name != "len":
                    self._paid((*args, *keywords.values()))
                callee.check(name, args, keywords)
                hidden = [partial(self._ask, node) if name in CONSTRUCTS else self.environment][: callee.hidden]
                return self._paid(callee.function(*hidden, *args, **keywords))
            return self._operate(self.script.catalogue[name].call(args, keywords), node.span)
        except (Refusal, Invalid) as rejection:
            raise rejected_at(node.span, rejection) from rejection

    def _call_defined(self, name: str, args: list[Value], keywords: dict[str, Value]) -> Value:
        _, _, parameters, block = self.script.program.functions[name].parts
        self._depth += 1
        try:
            if self._depth > MAX_CALL_DEPTH:
                raise RecursionError
            return self.enter(block, dict(zip(parameters.parts, args, strict=False)) | keywords)
        except RecursionError:
            reason = f"the recipe does not end: calls of {name} are nested too deeply, at most {MAX_CALL_DEPTH}"
            raise RecipeError(reason, way_out="give the recursion an end, or use a loop") from None
        finally:
            self._depth -= 1

    def _operate(self, call: Call, place: Span) -> Value:
        assert self.nest
        if call.form.is_query:
            self._spend("queries")
            return operations.ask(call, self.nest, self.choose)
        folder = Path(place.path).parent
        if isinstance(source := call.arguments.get("source"), str):
            self.script.sources.add(folder / source)
        for each in call.for_each_loop(self.nest):
            self._spend("steps")
            self.nest, done = operations.perform(each, self.nest, self.choose, folder)
            self.done.append(done)
            for warning in operations.misspelt(each, done):
                self.script.say(f"{place}: {warning}")
        return None

    def _ask(self, node: Node, offered: Iterable[Value], first: Value, part: str = "") -> Value:
        self._spend("choices")
        return self.choose.one_of(self.script.names[node] + part, offered, first)

    def _paid(self, value: Value) -> Value:
        """Work on a large value counts as many operations."""
        if isinstance(value, str | tuple | dict):
            self._spend("operations", values.size(value) // _ITEMS_PER_OPERATION)
        return value

    def _spend(self, what: str, amount: int = 1) -> None:
        self._spent[what] += amount
        if self._spent[what] > LIMITS[what]:
            reason = f"the recipe does not end: it is past the limit of {LIMITS[what]:,} {what}"
            raise RecipeError(reason, way_out="check the condition of the loop")
