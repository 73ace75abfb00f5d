"""Advice as calls of steps, which can be carried out, or written down as a Python recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from loopwright import steps
from loopwright.recipes.automatic import automatic
from loopwright.search import Chooser
from loopwright.transform.nest import Nest

Place = tuple[str, int, int]
"""A nest, by the `label`, `index` and `number` of its context."""


@dataclass(frozen=True, slots=True)
class StepCall:
    """The `arguments` are literals."""

    step: str
    arguments: tuple[object, ...] = ()

    def on(self, nest: Nest, choose: Chooser) -> Nest:
        done: Nest = getattr(steps, self.step)(nest, *self.arguments)
        return done

    def __str__(self) -> str:
        return f"steps.{self.step}({', '.join(['nest', *map(ascii, self.arguments)])})"


@dataclass(frozen=True, slots=True)
class RulesCall:
    """The automatic recipe, whose choices go by the name `scope`."""

    scope: str

    def on(self, nest: Nest, choose: Chooser) -> Nest:
        return automatic(nest, choose.within(self.scope))

    def __str__(self) -> str:
        return f"rules.automatic(nest, choose.within({self.scope!a}))"


Calls = Sequence[StepCall | RulesCall]
Offers = Mapping[Place, Mapping[str, Calls]]
"""What may be done to each nest in place of the automatic recipe, by title."""

CHOICE, RULES = "advice", "apply the automatic recipe"


def place_of(nest: Nest) -> Place:
    return nest.context.label, nest.context.index, nest.context.number


def carried_out(advice: Mapping[Place, Calls], nest: Nest, choose: Chooser) -> Nest:
    for call in advice.get(place_of(nest), ()):
        nest = call.on(nest, choose)
    return nest


def automatic_or(offers: Offers, nest: Nest, choose: Chooser) -> Nest:
    own = offers.get(place := place_of(nest), {})
    title = choose.one_of(CHOICE, [RULES, *own], RULES, "the others come from a profile") if own else RULES
    return automatic(nest, choose) if title == RULES else carried_out({place: own[title]}, nest, choose)


def takes_advice(choices: Mapping[str, object]) -> bool:
    return any(name.rpartition(".")[2] == CHOICE and value != RULES for name, value in choices.items())


def recipe_text(advice: Mapping[Place, Calls]) -> str:
    """A recipe that does what `carried_out` does."""
    uses_rules = any(isinstance(call, RulesCall) for calls in advice.values() for call in calls)
    lines = ['"""The advice that was accepted. Pass it to `loopwright tune` or `transform` with --recipe."""', ""]
    lines += ["from loopwright import rules, steps" if uses_rules else "from loopwright import steps", ""]
    lines += [f"LABELS = {list(dict.fromkeys(label for label, _, _ in advice))!a}", "", ""]
    lines += ["def recipe(nest, choose):", "    place = nest.context.label, nest.context.index, nest.context.number"]
    for place, calls in advice.items():
        lines += [f"    if place == {place!a}:", *(f"        nest = {call}" for call in calls)]
    return "\n".join([*lines, "    return nest", ""])
