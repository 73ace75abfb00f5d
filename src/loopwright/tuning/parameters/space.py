"""The parameters of a program, as a space whose points are values for the placeholders of its commands."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import count
from pathlib import Path

from loopwright.deploy.languages import Language, is_source
from loopwright.ir.errors import LoopwrightError
from loopwright.measure.families import families
from loopwright.measure.folder import lies_in
from loopwright.measure.toolchain import default_compiler, find_toolchain
from loopwright.recipes import Setup
from loopwright.search import Chooser, Invalid
from loopwright.search.parameters import Parameter
from loopwright.search.requirements import Requirement
from loopwright.store.moving import PROJECT
from loopwright.tuning.errors import UsageError
from loopwright.tuning.parameters import placeholders, safe_flags
from loopwright.tuning.parameters.placeholders import Values
from loopwright.tuning.parameters.safe_flags import Compiler
from loopwright.tuning.values import texts

SAFE_FLAGS = "SAFE_FLAGS"
_RESERVED = (SAFE_FLAGS, PROJECT[1:-1])
_MOST_DEFAULTS_TRIED = 200_000

ParamsLike = str | Sequence[str] | Mapping[str, str | Iterable[object]]


def declarations(params: ParamsLike) -> tuple[str, ...]:
    """In the words of `--param`. In a mapping, a string is read as those are, and anything else lists the values."""
    if not isinstance(params, Mapping):
        return tuple(texts(params))
    try:
        return tuple(
            str(Parameter.of(name, given)) if isinstance(given, Iterable) and not isinstance(given, str)
            else f"{name}={given}"
            for name, given in params.items()
        )  # fmt: skip
    except ValueError as error:
        raise UsageError(f"--param: {error}") from error


def described(values: Values) -> str:
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in values.items())


@dataclass(frozen=True)
class Parameters:
    """`template` and `arguments` hold the placeholders. `files` are those that the user named."""

    declared: tuple[Parameter, ...]
    requirements: tuple[Requirement, ...]
    template: Setup
    arguments: tuple[str, ...]
    files: tuple[str, ...]

    @staticmethod
    def of(
        params: Sequence[str], require: Sequence[str], template: Setup, arguments: Sequence[str], files: Sequence[str]
    ) -> Parameters | None:
        """None if there is nothing to fill in."""
        declared = _declared(params)
        requirements = tuple(_requirement(text, declared) for text in require)
        parameters = Parameters(declared, requirements, template, tuple(arguments), tuple(files))
        return parameters if parameters.names else None

    @cached_property
    def names(self) -> tuple[str, ...]:
        has_flags = any(SAFE_FLAGS in placeholders.named_in(text) for text in self._texts)
        declared = tuple(each.name for each in self.declared)
        return (*declared, SAFE_FLAGS) if has_flags else declared

    @cached_property
    def defaults(self) -> Values:
        """The first values, or else the first combination in the order of writing that meets the requirements."""
        tries = count()

        def completed(values: dict[str, str]) -> dict[str, str] | None:
            if len(values) == len(self.declared):
                return values
            parameter = self.declared[len(values)]
            for text in parameter.texts:
                if next(tries) > _MOST_DEFAULTS_TRIED:
                    raise UsageError("no values were found that meet --require", way_out="list some that do first")
                longer = {**values, parameter.name: text}
                if all(each.holds(longer) for each in self._due[parameter.name]) and (found := completed(longer)):
                    return found
            return None

        if (values := completed({})) is None:
            raise UsageError("no combination of the values meets --require")
        return values | dict.fromkeys(self.names[len(values) :], "")

    @property
    def signature(self) -> object:
        """Spaces that differ have different ones."""
        return [list(map(str, self.declared)), [each.text for each in self.requirements], self._texts]

    def choose(self, choose: Chooser) -> Values:
        """A requirement narrows what is offered for the last of its parameters, so few points are refused."""
        values, own = dict[str, str](), choose.within("param")
        for parameter in self.declared:
            name, choices, due = parameter.name, parameter.choices, self._due[parameter.name]
            offer = [key for key, text in choices.items() if all(each.holds({**values, name: text}) for each in due)]
            if not offer:
                raise Invalid(f"no value of {name} meets {' and '.join(each.text for each in due)}")
            values[name] = choices[own.one_of(name, offer, self._firsts[name])]
        if SAFE_FLAGS in self.names:
            groups = safe_flags.offered(self.compilers(values))
            flags = [choose.one_of(f"flag.{name}", ["", *group]) for name, group in groups.items()]
            values[SAFE_FLAGS] = " ".join(filter(None, flags))
        return values

    def setup(self, values: Values) -> Setup:
        given = self.template
        return replace(
            given,
            cc=given.cc and placeholders.filled(given.cc, values),
            cflags=given.cflags and shlex.join(placeholders.filled_flags(shlex.split(given.cflags), values)),
            build=given.build and placeholders.filled_command(given.build, values),
            run=given.run and placeholders.filled_command(given.run, values),
        )

    def run_command(self, setup: Setup, values: Values) -> str | None:
        """With the arguments, since they too may differ from point to point."""
        words = placeholders.filled_arguments(self.arguments, values)
        if not setup.build:
            words = [os.path.join(".", os.path.relpath(word)) if lies_in(Path.cwd(), word) else word for word in words]
        run = setup.run or (None if setup.build else "./a.out")
        return run and (f"{run.rstrip()} {shlex.join(words)}" if words else run)

    def is_in(self, field: str) -> bool:
        """Whether that field of the template has a placeholder."""
        return any(name in self.names for name in placeholders.named_in(getattr(self.template, field) or ""))

    def compilers(self, values: Values) -> tuple[Compiler, ...]:
        """Those that the commands name with these values, or else the usual ones."""
        setup = self.setup({**values, SAFE_FLAGS: ""})
        return _compilers(setup.cc, _drivers_in(setup.build or ""), tuple(filter(is_source, self.files)))

    def require_sound_use(self, check: str | None, recipe: str = "") -> None:
        """A slip here would have the search time the same program over and over. A `recipe` text may use them."""
        used = {name for text in self._texts for name in placeholders.named_in(text)}
        for name in sorted(used - {*self.names}):
            if (near := placeholders.likely_meant(name, [*self.names, SAFE_FLAGS])) or name.isupper():
                hint = f"did you mean {{{near}}}?" if near else "declare it with --param,"
                raise UsageError(f"no parameter is called {name}", way_out=f"{hint} or write {{{{{name}}}}} to keep it")
        for name in (name for name in self.names if name not in {*used, *re.findall(r"\w+", recipe)}):
            way_out = f"write {{{name}}}, with no $, in --build, --run, --cc, --cflags or the program's arguments"
            raise UsageError(f"the parameter {name} is used nowhere", way_out=way_out)
        if {*self.names} & {*placeholders.named_in(check or "")}:
            raise UsageError("--check judges all points alike, so it takes no placeholders")
        for parameter in self.declared:
            for text in (text for text in parameter.texts if shlex.quote(text) != text):
                self.setup({**self.defaults, parameter.name: text})
        if SAFE_FLAGS in self.names:
            self.setup({**self.defaults, SAFE_FLAGS: "-O2 -g"})

    def notes(self) -> Iterator[str]:
        if any(self.defaults[each.name] != each.texts[0] for each in self.declared):
            yield f"the first values do not meet --require, so the default is {described(self.defaults)}"
        if SAFE_FLAGS in self.names and not safe_flags.offered(self.compilers(self.defaults)):
            yield f"the compiler takes none of the flags of {{{SAFE_FLAGS}}}; name it with --cc if it was not found"

    @property
    def _texts(self) -> list[str]:
        given = self.template
        return [*filter(None, (given.cc, given.cflags, given.build, given.run)), *self.arguments]

    @cached_property
    def _due(self) -> Mapping[str, Sequence[Requirement]]:
        """The requirements that can be judged once each parameter has its value."""
        order = [each.name for each in self.declared]
        return {
            name: [each for each in self.requirements if max(each.names, key=order.index) == name] for name in order
        }

    @cached_property
    def _firsts(self) -> Mapping[str, Hashable]:
        defaults = self.defaults
        return {
            each.name: key
            for each in self.declared
            for key, text in each.choices.items()
            if text == defaults[each.name]
        }


def _declared(params: Sequence[str]) -> tuple[Parameter, ...]:
    try:
        declared = tuple(map(Parameter.parse, params))
    except ValueError as error:
        raise UsageError(f"--param: {error}") from error
    names = [each.name for each in declared]
    for name in names:
        if name in _RESERVED or names.count(name) > 1:
            raise UsageError(f"--param: {name} is {'a reserved name' if name in _RESERVED else 'declared twice'}")
    return declared


def _requirement(text: str, declared: Sequence[Parameter]) -> Requirement:
    try:
        return Requirement(text, declared)
    except ValueError as error:
        raise UsageError(f"--require {text[:80]!r}: {error}") from error


@cache
def _drivers_in(command: str) -> tuple[Compiler, ...]:
    table, words = families(), dict.fromkeys(re.split(r"""[\s;&|='"()]+""", command))
    found = ((word, family.language_driven_by(word)) for word in words for family in table)
    return tuple(dict.fromkeys(((word,), language) for word, language in found if language and shutil.which(word)))


@cache
def _compilers(cc: str | None, named: tuple[Compiler, ...], sources: tuple[str, ...]) -> tuple[Compiler, ...]:
    if named and not cc:
        return named
    if not (cc or sources):
        return ((tuple(shlex.split(default_compiler(Language.C))), Language.C),)
    if cc and not sources:
        return _drivers_in(cc) or ((tuple(shlex.split(cc)), Language.C),)
    try:
        toolchain = find_toolchain(cc, [], 1, sources)
    except LoopwrightError:
        return ()
    return tuple((each.command, each.language) for each in (toolchain, *toolchain.others))
