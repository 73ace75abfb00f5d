"""Tuning a region that has OpenMP constructs as one nest, so that the rules choose how its work is shared.

The nest is what a team of one thread would run. That is what any team computes, if the shared loops are independent and
no private value outlives an iteration. The original, with its directives, stays the fallback.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import count, islice

from loopwright.analysis.induction import counted_variable
from loopwright.analysis.nests import Excerpt, as_one_nest
from loopwright.analysis.variables import assigned_in
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Binary, Var
from loopwright.ir.region import Dialect, Passage, Region
from loopwright.ir.stmt import Assign, Block, Body, Declare, Escape, If, Opaque, While
from loopwright.ir.types import Pointer, Scalar, is_integer
from loopwright.ir.walk import Node, find, rewrite
from loopwright.source.openmp import Construct, TakenOver
from loopwright.steps import parallelize
from loopwright.transform.nest import Nest

__all__ = ["TakenOver", "taken_over"]

_NAMES = r"\w+(,\w+)*"
# What each clause may hold. An `if` may test a size, since the rules make such tests of their own.
_CLAUSES = {
    "private": _NAMES,
    "firstprivate": _NAMES,
    "lastprivate": _NAMES,
    "shared": ".*",
    "default": "shared|none",
    "reduction": rf"\+:{_NAMES}",
    "schedule": r"[\w,:]+",
    "collapse": r"\d+",
    "nowait": "",
    "if": r"(parallel:)?[\w*+%.]+(>=?|\.g[te]\.)\d\d+",
}


def taken_over(region: Region, constructs: Mapping[str, Construct], dialect: Dialect) -> Region:
    """The region with one passage for all its loops and constructs."""
    for name, inside in (clause for construct in constructs.values() for clause in construct.clauses):
        if name not in _CLAUSES or not re.fullmatch(_CLAUSES[name], inside):
            raise Refusal(f"'{name}{inside and f'({inside})'}' cannot be kept")
    passages = region.passages
    held = [at for at, each in enumerate(passages) if any(find(each.code, Block)) or any(find(each.code, While))]
    inside_nest = passages[held[0] : held[-1] + 1]
    code = tuple(statement for passage in inside_nest for statement in passage.code)
    _require_plain(inside_nest, code)
    serial = _Serial(constructs, dialect, code).outside_teams(code)
    whole = Passage(replace(inside_nest[0].span, end=inside_nest[-1].span.end), serial)
    if isinstance(found := as_one_nest([whole], dialect, region.distinct), Refusal):
        raise found
    _require_independent(found, (each.line for each in constructs.values() if each.shares_loop))
    # Without OpenMP, the original would leave its last values in the private variables.
    conditions = (*region.conditions, "defined _OPENMP")
    return replace(region, passages=(*passages[: held[0]], whole, *passages[held[-1] + 1 :]), conditions=conditions)


def _require_plain(passages: Collection[Passage], code: Body) -> None:
    if any(passage.threaded for passage in passages):
        raise Refusal("another OpenMP construct lies around it")
    if opaque := next(find(code, Opaque), None):
        raise Refusal(opaque.reason)
    if fixed := next((passage.fixed for passage in passages if passage.fixed), None):
        raise fixed
    if own := next((each for each in find(code, Var) if each.per_thread), None):
        raise Refusal(f"each thread has its own '{own.name}'")


def _require_independent(whole: Excerpt, lines: Iterable[int]) -> None:
    """Otherwise the user knows more than the rules do, and those would lose the threads."""
    if whole.model.kept:
        raise whole.model.kept[0]
    nest = Nest.of(whole.model)
    for line in lines:
        try:
            parallelize(nest, next((name for name, span in whole.model.loops.items() if span.line == line), ""))
        except Refusal as refusal:
            raise Refusal(f"the loop at line {line} is not proved to be independent") from refusal


class _Serial:
    """Takes the constructs out of code, and gives it new variables for the private ones."""

    def __init__(self, constructs: Mapping[str, Construct], dialect: Dialect, code: Body) -> None:
        self._constructs = constructs
        self._dialect = dialect
        self._serials = count(1 + max((each.serial for each in find(code, Var)), default=0))

    def outside_teams(self, code: Body) -> Body:
        return rewrite(code, lambda node: self._team(node) if isinstance(node, Block) else None)

    def _team(self, block: Block) -> Body:
        team = self._constructs[block.comment]
        inner = [self._constructs[each.comment] for each in find(block.body, Block)]
        if not team.starts_team:
            raise Refusal(f"the directive at line {team.span.line} belongs to a team that starts elsewhere")
        if any(each.starts_team or team.shares_loop for each in inner):
            raise Refusal("another OpenMP construct lies inside it")
        if not any(each.shares_loop for each in (team, *inner)):
            raise Refusal("it shares no loop")
        code = self._loop(team, block.body, ()) if team.shares_loop else self._loops_of(team, block.body)
        kept = {name for each in (team, *inner) for name in each.listed("lastprivate", "reduction")}
        if shared := sorted(each.name for each in assigned_in(code) & _outer(code) if each.name not in kept):
            raise Refusal(f"its threads assign '{shared[0]}', which is not private")
        return code

    def _loops_of(self, team: Construct, body: Body) -> Body:
        """Every thread runs the code between the loops, so that may change only what all threads hold alike."""
        between = rewrite(body, lambda node: () if isinstance(node, Block) else None)
        private = self._private(team, body) | self._plain(each.variable for each in find(between, Declare))
        if any(each.target not in private for each in find(between, Assign)):
            raise Refusal("every thread stores to shared memory outside the shared loops")
        differing = private & assigned_in(tuple(find(body, Block)))
        uses = rewrite(between, lambda node: () if isinstance(node, Declare) else None)
        _require_unused(differing.intersection(find(uses, Var)))

        def rule(node: Node) -> Body | None:
            return self._loop(self._constructs[node.comment], node.body, differing) if isinstance(node, Block) else None

        return self._renamed(rewrite(body, rule), private)

    def _loop(self, loop: Construct, body: Body, of_team: Collection[Var]) -> Body:
        depth = int(dict(loop.clauses).get("collapse", 1))
        counters = {each for each in map(counted_variable, islice(find(body, While), depth)) if each} & _outer(body)
        if last := sorted(loop.listed("lastprivate") & {each.name for each in counters}):
            raise Refusal(f"a loop without iterations would change '{last[0]}', which is lastprivate")
        private = self._private(loop, body) | self._plain(counters)
        _require_unused(_read_first(body).intersection(of_team) - private)
        return self._renamed(body, private.union(of_team))

    def _private(self, construct: Construct, body: Body) -> set[Var]:
        """A copy that nothing assigns is as good as the original."""

        def named(names: Collection[str]) -> set[Var]:
            return {each for each in _outer(body) if re.split("[%(]", each.name)[0] in names}

        for total in named(construct.listed("reduction")):
            _require_whole_sum(total, body)
        last = self._plain(named(construct.listed("lastprivate")))
        copied = self._plain(named(construct.listed("firstprivate"))) & assigned_in(body)
        _require_unused(_read_first(body) & (copied | last))
        unlisted = construct.counters - construct.listed("shared")
        return (self._plain(named(construct.listed("private") | unlisted)) | copied) - last

    def _plain(self, variables: Iterable[Var]) -> set[Var]:
        """In C, a callee or a pointer may reach the original. The Fortran reader refuses such callees."""
        found = set(variables)
        for each in sorted(found, key=lambda each: each.name):
            is_reached = each.exists_if or "%" in each.name or (each.exposed and not self._dialect.fortran)
            if is_reached or not isinstance(each.type, Scalar | Pointer):
                raise Refusal(f"the private '{each.name}' is not a plain number or pointer of this function")
        return found

    def _renamed(self, body: Body, private: set[Var]) -> Body:
        own: dict[Node, Var] = {
            each: replace(each, serial=next(self._serials), exposed=False, aliased=False)
            for each in sorted(private & _outer(body), key=lambda each: each.serial)
        }
        renamed = rewrite(body, lambda node: own.get(node) if isinstance(node, Var) else None)
        return (*map(Declare, own.values()), *renamed)


def _outer(body: Body) -> set[Var]:
    return set(find(body, Var)) - {declaration.variable for declaration in find(body, Declare)}


def _require_unused(variables: Iterable[Var]) -> None:
    if names := sorted(each.name for each in variables):
        raise Refusal(f"the value of the private '{names[0]}' may depend on which iterations a thread has run")


def _require_whole_sum(total: Var, body: Body) -> None:
    """Any other reduction has a result that depends on the threads."""
    values = [each.value for each in find(body, Assign) if each.target == total]
    sums = [value for value in values if isinstance(value, Binary) and value.op == "+" and value.left == total]
    if not is_integer(total.type) or sum(each == total for each in find(body, Var)) != 2 * len(sums):
        raise Refusal(f"the reduction of '{total.name}' is not a plain sum of integers")


def _read_first(body: Body, known: set[Var] | None = None) -> set[Var]:
    """The variables that may be read before they are assigned. Those that surely are assigned are added to `known`."""
    known, found = set() if known is None else known, set[Var]()
    for statement in body:
        match statement:
            case Assign(target=Var() as target, value=value):
                found |= set(find(value, Var)) - known
                known.add(target)
            case If(condition=test, then=then, otherwise=otherwise):
                one, other = set(known), set(known)
                found |= (set(find(test, Var)) - known) | _read_first(then, one) | _read_first(otherwise, other)
                known |= one & other
            case While(prelude=prelude, condition=test, body=inner):
                found |= _read_first((*prelude, If(test, inner)), set(known))
            case Escape(body=inner) | Block(body=inner):
                found |= _read_first(inner, set(known))
            case _:
                found |= set(find(statement, Var)) - known
    return found
