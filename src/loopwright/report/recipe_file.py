"""The automatic recipe's space for some regions, as a Locus file to edit."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from textwrap import wrap

from loopwright import steps
from loopwright.analysis.formula import limited_effort
from loopwright.ir.errors import Refusal, Span
from loopwright.recipes import of_function
from loopwright.recipes.automatic.parts import DISTRIBUTE, SINK, apart
from loopwright.recipes.automatic.recipe import improve, openings
from loopwright.recipes.automatic.rules import RULES, along_rows, automatic, free_storage, fuse_passes, share_out
from loopwright.recipes.automatic.shapes import is_perfect, loop_names
from loopwright.recipes.automatic.versions.rule import has_versions
from loopwright.recipes.automatic.way import Way
from loopwright.search import Chooser, Invalid, Offer, Trace, replay
from loopwright.transform.nest import Nest
from loopwright.tuning.plan import Plan, plan
from loopwright.tuning.takeover import TakenOver

Lines = list[str]
Rule = Callable[[Chooser], Nest | None]

# Each alternative to the first guess repeats the loops inside it, so alternatives within them must end somewhere.
MAX_DETOURS = 2
# A choice with up to this many values may decide which other choices there are.
_FEW = 4
_NOWHERE = Span("", 0)
_WIDTH = 100
_KEYWORDS = re.compile("def|import|extern|if|elif|else|for|while|return|print|and|or|not")
_HEADER = """\
# The space of the automatic recipe. Its init point is the automatic first guess.
# Edit it, then run `loopwright tune` with `--recipe` and this file.
#
# Write one value in place of a range to fix a choice. A rule takes the nearest value that it has
# on offer, and ignores a choice that its other values make pointless. A choice that is left out
# is still searched. For other values, replace the rule by single steps."""


def recipe_file(plans: Sequence[Plan]) -> str:
    by_label: dict[str, list[Plan]] = {}
    for each in plans:
        by_label.setdefault(each.region.name, []).append(each)
    return "\n\n".join([_HEADER, *("\n".join(_label(label, own)) for label, own in by_label.items())]) + "\n"


def _label(label: str, plans: Sequence[Plan]) -> Lines:
    seen = [_as_recipes_see(plan) for plan in plans]
    nests = [nest for plan in seen if plan.modelled for nest in plan.nests]
    places = ", ".join(f"{plan.region.span.path}:{plan.region.span.line}" for plan in plans)
    if not nests:
        return _comment(f"{label} ({places}) has no loop that could be modelled; `loopwright explain` says why.")
    keys = [(nest.context.index, nest.context.number) for nest in nests]
    if len(set(keys)) < len(keys):
        reason = "Several files have a region of this name, so nothing is spelled out. Write a recipe for each file."
        body = [*_comment(reason), "Auto.Automatic();"]
    elif len(nests) == len(plans) == 1:
        body = _nest(nests[0])
    else:
        body = []
        for nest in nests:
            tests = [f"Query.RegionIndex() == {nest.context.index}"] if len(plans) > 1 else []
            tests += [f"Query.NestIndex() == {nest.context.number}"]
            body += [f"{'elif' if body else 'if'} ({' && '.join(tests)}) {{", *_indented(_nest(nest)), "}"]
    if any(isinstance(plan.region, TakenOver) for plan in plans):
        reason = "Under a recipe your OpenMP directives stay, and each thread's share is tuned. The automatic recipe "
        body = [*_comment(f"{reason}shares the work anew, so its code differs from this init point."), *body]
    elif any(_spans(plan) != _spans(view) for plan, view in zip(plans, seen, strict=True) if plan.tunable):
        reason = "A recipe takes a block in one piece, with the statements before and after its loops. The automatic "
        body = [*_comment(f"{reason}recipe leaves those in place, so its code differs from this init point."), *body]
    name = label if re.fullmatch(r"[a-z_]\w*", label, re.ASCII) and not _KEYWORDS.fullmatch(label) else _literal(label)
    return [*_comment(places), f"CodeReg {name} {{", *_indented(body), "}"]


def _as_recipes_see(plain: Plan) -> Plan:
    region = plain.region.as_written if isinstance(plain.region, TakenOver) else plain.region
    return plan(plain.source, region, plain.target, reassociate=plain.reassociate, recipe=of_function(automatic))


def _spans(of: Plan) -> list[Span]:
    return [nest.model.span for nest in of.nests]


def _nest(nest: Nest) -> Lines:
    listed = ", ".join(f"{name} at {steps.path_of(nest, name)}" for name in steps.loops(nest))
    lines = _comment(f"The nest at line {nest.model.span.line} has the loops {listed}.")
    guess, _ = _run(lambda choose: automatic(nest, choose))
    freed, storage = _run(lambda choose: free_storage(nest, choose))
    if guess is None or freed is None:
        return [*lines, *_comment("The first guess is refused, so nothing is spelled out."), "Auto.Automatic();"]
    lines += _comment(f"First guess: {', '.join(guess.story) or 'leave it as it is'}.")
    scope = _Scope()
    if has_versions(freed):
        remark = "It has versions for strides or sizes that are known only at run time. One call shapes them together."
        return [*lines, *_comment(remark), *_rule("Automatic", lambda choose: automatic(nest, choose), None, scope)]
    fused, fusions = _run(lambda choose: fuse_passes(freed, choose))
    shaping, shaped = _in_turn(fused or freed, loop_names((fused or freed).tree), scope)
    fusing = _call("FusePasses", None, _fixed(fusions.as_dict()), scope) if fusions.choices else []
    body = [*_call("FreeStorage", None, _fixed(storage.as_dict()), scope), *fusing, *shaping, *_threads(shaped, scope)]
    reason = _comment("Other storage or fusion gives other loops, so the choices that follow are not spelled out.")
    others = (_fixed({choice.name: not choice.value}) for choice in (*storage, *fusions))
    return [*lines, *_either([body, *([*reason, *_call("Automatic", None, other, scope)] for other in others)])]


@dataclass(frozen=True, slots=True)
class _Scope:
    """Where a call stands. `detours` counts the alternatives to the first guess that are around it.

    Unless `is_first`, earlier choices decide which names are still free. The names of new loops are then `looked_up`.
    """

    detours: int = 0
    is_first: bool = True
    looked_up: frozenset[str] = frozenset()

    def value(self, value: Hashable) -> str:
        """In Locus. A name that is looked up is a variable."""
        if not isinstance(value, str) or not self.looked_up:
            return _literal(value)
        pieces = re.split(rf"(?<![A-Za-z0-9])({'|'.join(self.looked_up)})(?![A-Za-z0-9])", value)
        return " + ".join(piece if k % 2 else _literal(piece) for k, piece in enumerate(pieces) if piece)


def _in_turn(nest: Nest, names: Sequence[str], scope: _Scope) -> tuple[Lines, Nest]:
    """The calls for loops that follow each other, and the nest that the first guess makes."""
    lines = []
    for name in names:
        lines += _loop(nest, name, scope)
        nest = _run(lambda choose: improve(nest, name, choose))[0] or nest  # noqa: B023
        scope = replace(scope, is_first=False)
    return lines, nest


def _loop(nest: Nest, name: str, scope: _Scope) -> Lines:
    if scope.detours > MAX_DETOURS:
        return [*_comment("Not spelled out, to keep the file short."), *_call("Automatic", name, {}, scope)]
    offered = dict(openings(nest, name))
    tried = (way for way, opening in offered.items() if opening.first)
    taken = next((way for way in tried if _run(lambda choose: way.take(nest, name, choose, improve))[0]), None)  # noqa: B023
    detour = replace(scope, detours=scope.detours + 1)
    others = (_way(way, nest, name, detour) for way in (*offered, None) if way is not taken)
    return _either([_way(taken, nest, name, scope), *filter(None, others)])


def _way(way: Way | None, nest: Nest, name: str, scope: _Scope) -> Lines:
    """Empty if it is refused whatever the choices are. Without a `way`, the loop stays in one piece."""
    if way is DISTRIBUTE:
        return _distributed(nest, name, scope)
    if way and way is not SINK:
        rule = RULES[way.name]
        return _rule(way.name.title().replace("_", ""), lambda choose: rule(nest, choose, name), name, scope)
    if way is SINK or is_perfect(nest.loop(name)):
        return _rule("AlongRows", lambda choose: along_rows(nest, choose, name), name, scope)
    return _in_turn(nest, loop_names(nest.loop(name).body), scope)[0]


def _distributed(nest: Nest, name: str, scope: _Scope) -> Lines:
    """Loops are looked up from the end of the nest, which no earlier call has touched."""
    split, parts = apart(nest, name)
    is_plain = steps.distribute(nest, name).tree == split.tree
    names = steps.loops(split)
    new = [] if scope.is_first else [each for each in names if each not in nest.names]
    inside, _ = _in_turn(split, parts, replace(scope, looked_up=scope.looked_up.union(new)))
    return [
        f"{'Loop.Distribute' if is_plain else 'Auto.Separate'}(loop={scope.value(name)});",
        *(f"{each} = Query.Loops()[{names.index(each) - len(names)}];" for each in new),
        *inside,
    ]


def _threads(nest: Nest, scope: _Scope) -> Lines:
    if nest.context.target.threads == 1:
        return []
    remark = _comment("These are the loops of the first guess. Under other alternatives, the rule offers its own.")
    call = _rule("ShareOut", lambda choose: share_out(nest, choose), None, scope)
    return [*remark, f"*{call[0]}", *call[1:]] if call else ["None OR Auto.ShareOut();"]


def _rule(title: str, rule: Rule, loop: str | None, scope: _Scope) -> Lines:
    offers = _offers(rule)
    return [] if offers is None else _call(title, loop, {offer.name: offer for offer in offers}, scope)


def _offers(rule: Rule) -> list[Offer] | None:
    """The choices met at the first guess and around it, with all values seen. None if the rule is always refused."""
    runs = [_run(rule)]
    first = [choice.offer for choice in runs[0][1]]
    changes = [{o.name: value} for o in first if len(o.values) <= _FEW for value in o.values if value != o.default]
    changes += [{offer.name: offer.values[end] for offer in first} for end in (0, -1)]
    runs += [_run(rule, change) for change in changes]
    found: dict[str, Offer] = {}
    for choice in (choice for _, trace in runs for choice in trace):
        seen = found.get(choice.name, Offer(choice.name, (), choice.offer.default))
        found[choice.name] = replace(seen, values=tuple(dict.fromkeys((*seen.values, *choice.offer.values))))
    return list(found.values()) if any(nest for nest, _ in runs) else None


def _run(rule: Rule, wanted: Mapping[str, Hashable] | None = None) -> tuple[Nest | None, Trace]:
    def attempt(choose: Chooser) -> Nest | None:
        with suppress(Refusal, Invalid), limited_effort(_NOWHERE):
            return rule(choose)
        return None

    return replay(attempt, wanted or {})


def _fixed(values: Mapping[str, Hashable]) -> dict[str, Offer]:
    return {name: Offer(name, (value,)) for name, value in values.items()}


def _call(title: str, loop: str | None, offers: Mapping[str, Offer], scope: _Scope) -> Lines:
    arguments = [f"loop={scope.value(loop)}"] if loop else []
    plain = [name for name in offers if name.isidentifier() and scope.value(name) == _literal(name)]
    arguments += [f"{name}={_range(offers[name], scope)}" for name in plain]
    pairs = [f"[{scope.value(name)}, {_range(offer, scope)}]" for name, offer in offers.items() if name not in plain]
    if pairs:
        arguments.append("choices=[" + ",\n         ".join(pairs) + "]")
    if len(line := f"Auto.{title}({', '.join(arguments)});") <= _WIDTH and "\n" not in line:
        return [line]
    return [f"Auto.{title}(", *_indented((",\n".join(arguments) + ");").split("\n"))]


def _range(offer: Offer, scope: _Scope) -> str:
    if len(offer.values) == 1:
        return scope.value(offer.default)
    numbers = sorted(value for value in offer.values if type(value) is int)
    if len(numbers) > 2 and numbers[0].bit_count() == 1 and all(b == 2 * a for a, b in pairwise(numbers)):
        return f"poweroftwo({numbers[0]}..{numbers[-1]}, init={offer.default})"
    return f"enum({', '.join(map(scope.value, numbers or offer.values))}, init={scope.value(offer.default)})"


def _either(alternatives: Sequence[Lines]) -> Lines:
    def blocks() -> Iterator[str]:
        for position, lines in enumerate(alternatives):
            yield from ("} OR {" if position else "{", *_indented(lines))

    return alternatives[0] if len(alternatives) == 1 else [*blocks(), "}"]


def _literal(value: Hashable) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else str(value)


def _comment(text: str) -> Lines:
    """Line breaks in the text, as in a file's name, become spaces."""
    return [f"# {line}" for line in wrap(text, _WIDTH, break_long_words=False, break_on_hyphens=False)]


def _indented(lines: Sequence[str]) -> Lines:
    return [f"  {line}" for line in lines]
