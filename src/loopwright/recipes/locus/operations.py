"""Everything that a Locus program can do to a nest or ask of it, and how one such call is carried out."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from loopwright import steps
from loopwright.recipes import plugins
from loopwright.recipes.automatic import RULES
from loopwright.recipes.blame import suggestion
from loopwright.recipes.library import LIBRARY
from loopwright.recipes.locus.altdesc import altdesc, inlined
from loopwright.recipes.locus.modules import MODULES
from loopwright.recipes.locus.signatures import UNKNOWN, Callee, WrongType, fits, require
from loopwright.recipes.locus.values import Value, described, key, literal
from loopwright.recipes.recipe import RecipeError
from loopwright.search import Chooser, Offer
from loopwright.search.trace import is_number
from loopwright.transform.nest import Nest


@dataclass(frozen=True)
class Form(Callee):
    """One way to call an operation. A rule takes a chooser after the nest."""

    @staticmethod
    def of(function: Callable[..., Any]) -> Form:
        return Form(function, hidden=2 if list(Callee(function).signature.parameters)[1:2] == ["choose"] else 1)

    @property
    def is_rule(self) -> bool:
        return self.hidden == 2

    @cached_property
    def is_query(self) -> bool:
        return self.hints.get("return", Nest) not in (Nest, Any)


@dataclass(frozen=True, slots=True)
class Call:
    """An operation with values for its arguments. `choices` are the answers that a rule is given in advance."""

    name: str
    form: Form
    arguments: Mapping[str, Value]
    choices: Mapping[str, Value]
    force: bool

    def for_each_loop(self, nest: Nest) -> list[Call]:
        """Paths are resolved first, since a step on one loop moves the others."""
        loops: Value = self.arguments.get("loop")
        if not _is_repeated(self.form, loops):
            return [self]
        names = loops if len(loops) == 1 else [steps.name_of(nest, loop) for loop in loops]
        return [replace(self, arguments={**self.arguments, "loop": name}) for name in names]


def _is_repeated(form: Form, loops: Value) -> bool:
    return (
        isinstance(loops, tuple) and not form.is_query and not (form.hints.get("loop") and fits((), form.hints["loop"]))
    )


@dataclass(frozen=True, slots=True)
class Operation:
    name: str
    forms: tuple[Form, ...]

    @property
    def is_query(self) -> bool:
        return self.forms[0].is_query

    def call(self, args: Sequence[Value], keywords: Mapping[str, Value]) -> Call:
        """In the first form that fits. If none does, the error is that of the nearest."""
        errors = []
        for form in self.forms:
            try:
                return self._in_form(form, list(args), dict(keywords))
            except RecipeError as error:
                errors.append((isinstance(error, WrongType), len(keywords.keys() & form.signature.parameters), error))
        raise max(errors, key=lambda entry: entry[:2])[2]

    def _in_form(self, form: Form, args: list[Value], keywords: dict[str, Value]) -> Call:
        known = form.signature.parameters
        force = False if form.is_query else keywords.pop("force", False)
        require(f"{self.name}'s force", force, bool)
        choices = {}
        if form.is_rule:
            choices = _pairs(keywords.pop("choices", ()))
            choices |= {name: key(keywords.pop(name)) for name in list(keywords) if name not in known}
        arguments = dict(zip(known, args, strict=False)) | keywords
        loops = arguments.get("loop")
        # A list of loops is checked as each of its loops.
        for loop in loops or [UNKNOWN] if _is_repeated(form, loops) else [loops]:
            positional = [loop if list(known)[k : k + 1] == ["loop"] else value for k, value in enumerate(args)]
            form.check(self.name, positional, {n: loop if n == "loop" else value for n, value in keywords.items()})
        return Call(self.name, form, arguments, choices, force)


def _pairs(choices: Value) -> dict[str, Value]:
    pairs = () if choices is UNKNOWN else tuple(choices.items()) if isinstance(choices, dict) else choices
    if not fits(pairs, Sequence[Sequence[Any]]) or not all(len(p) == 2 and isinstance(p[0], str) for p in pairs):
        raise WrongType(f"choices cannot be {described(choices)}", way_out='write choices=[["i.depth", 256], ...]')
    return dict(key(pairs))


class Catalogue:
    """The operations by name. A plug-in is loaded when it is first asked for, and cannot take a name of ours."""

    def __init__(self) -> None:
        own = {name: getattr(steps, name) for name in steps.__all__ if name != "force"} | {**RULES, **LIBRARY}
        forms = {name: list(functions) for name, functions in MODULES.items()}
        for name, function in own.items():
            forms.setdefault(_camel_case(name), []).append(function)
        self._loaded = {name: Operation(name, tuple(map(Form.of, each))) for name, each in forms.items()}
        self._plugins = {_camel_case(name): entry for name, entry in plugins.installed().items()}

    @property
    def names(self) -> list[str]:
        return [*self._loaded, *self._plugins]

    def __getitem__(self, name: str) -> Operation:
        if name not in self._loaded:
            self._loaded[name] = Operation(name, (Form.of(plugins.load(self._plugins[name])),))
        return self._loaded[name]


def _camel_case(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in re.split(r"[\W_]+", name))


def ask(call: Call, nest: Nest, choose: Chooser) -> Value:
    answer = call.form.function(*(nest, choose)[: call.form.hidden], **call.arguments)
    return tuple(answer) if isinstance(answer, list) else answer


def perform(call: Call, nest: Nest, choose: Chooser, folder: Path) -> tuple[Nest, Call]:
    """The new nest, and a call that makes it again with no choice and no file. Files are found from `folder`."""
    if call.form.function in (altdesc, steps.replace_with_output):
        call = replace(call, name="Altdesc", form=Form.of(altdesc), arguments=inlined(nest, folder, **call.arguments))
    made: dict[str, Value] = {}

    def step(nest: Nest) -> Nest:
        # Forcing repeats the step, and each time it must get the same answers.
        own = Chooser(partial(_answer, call, choose, made))
        result = call.form.function(*(nest, own)[: call.form.hidden], **call.arguments)
        if not isinstance(result, Nest):
            way_out = "a plug-in that is a query must annotate what it returns"
            raise RecipeError(f"{call.name} returned {result!r:.60}, not a nest", way_out=way_out)
        return result

    result = steps.force(step, nest) if call.force else step(nest)
    return result, replace(call, choices=made)


def _answer(call: Call, choose: Chooser, made: dict[str, Value], offer: Offer) -> Value:
    given = made if offer.name in made else call.choices
    if offer.name not in given:
        made[offer.name] = choose.one_of(offer.name.partition("#")[0], offer.values, offer.first, offer.why)
        return made[offer.name]
    sorts = {float if is_number(value) else type(value) for value in offer.listed if value is not None}
    wanted = given[offer.name]
    if sorts and wanted is not None and (float if is_number(wanted) else type(wanted)) not in sorts:
        way_out = f"on offer are {literal(offer.listed):.200}"
        raise RecipeError(f"{call.name}'s {offer.name} cannot be {described(wanted)}", way_out=way_out)
    made[offer.name] = offer.nearest(wanted)
    return made[offer.name]


def misspelt(given: Call, done: Call) -> list[str]:
    """Which choices a rule makes depends on its other choices, so a name that it did not use is no error."""
    free = [*(name for name in done.choices if name not in given.choices), "loop"]
    # Earlier choices decide which loops there are, so only the part after a loop's name can be misspelt.
    kinds = {name.rpartition(".")[2] for name in done.choices if "." in name}
    unused = (n for n in given.choices if n not in done.choices and not ("." in n and n.rpartition(".")[2] in kinds))
    hints = ((name, suggestion(name, free, listing=False, likeness=0.8)) for name in unused)
    return [f"{given.name} made no choice named {name} ({hint})" for name, hint in hints if hint]
