"""An annotated file as a recipe, and as the text of one in Python."""

from __future__ import annotations

import ast
import re
import shlex
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from loopwright import steps
from loopwright.ir.errors import Refusal, Span
from loopwright.recipes.automatic import automatic
from loopwright.recipes.blame import rejected_at
from loopwright.recipes.expressions import evaluate, names_in
from loopwright.recipes.orio.file import Annotated, Part
from loopwright.recipes.orio.loops import Transform
from loopwright.recipes.orio.spec import Constraint, Spec
from loopwright.recipes.orio.transforms import Orio, aligned, method_for
from loopwright.recipes.recipe import RecipeError, Setup
from loopwright.search import Chooser
from loopwright.search.space import Unmet
from loopwright.transform.nest import Nest

_PLACEHOLDER = re.compile(r"@(\w+)@|@(CFLAGS)\b")
_PORTABLE = re.compile(r"-[DUILl].")


@dataclass(frozen=True, slots=True)
class OrioRecipe:
    file: Annotated

    @property
    def labels(self) -> Mapping[str, Span]:
        return {label: part.span for label, part in self.file.parts.items()}

    @property
    def inputs(self) -> Collection[str]:
        return self.file.files

    @property
    def missing_compiler(self) -> str | None:
        named = _command(self.file.spec).split()[:1]
        return next((each for each in named if "@" not in each and not _is_nvcc(each) and not shutil.which(each)), None)

    def start(self, choose: Chooser) -> _Attempt:
        spec = self.file.spec
        values = _chosen(spec, _in_build(spec), {**spec.constants, **spec.inputs[0]}, choose)
        return _Attempt(self.file, values, _setup(self.file, values))


@dataclass(frozen=True, slots=True)
class _Attempt:
    file: Annotated
    values: Mapping[str, Any]
    setup: Setup

    def apply(self, nest: Nest, choose: Chooser) -> Nest:
        part = self.file.parts[nest.context.label]
        if part.is_automatic:
            return automatic(nest, choose)
        own = [each for each in part.transforms if Orio(nest).holds(each.scope)]
        values = _chosen(self.file.spec, _used_by(own), self.values, choose)
        if arrays := [each for each in part.aligned if each in steps.arrays(nest)]:
            nest = steps.otherwise(_transformed(aligned(nest, arrays), own, values))
        return _transformed(nest, own, values)

    def direct(self) -> None:
        return None


def _transformed(nest: Nest, transforms: Sequence[Transform], values: Mapping[str, Any]) -> Nest:
    orio = Orio(nest)
    for each in transforms:
        arguments = {name: evaluate(node, values, each.span) for name, node in each.arguments.items()}
        try:
            getattr(orio, method_for(each.name))(each.scope, **arguments)
        except Refusal as refusal:
            raise rejected_at(each.span, refusal) from refusal
        except (TypeError, ValueError, LookupError, AttributeError) as error:
            raise RecipeError(f"{each.name} cannot take these values: {error}", each.span) from error
    return orio.nest


def _used_by(transforms: Iterable[Transform]) -> set[str]:
    return {name for each in transforms for node in each.arguments.values() for name in names_in(node)}


def _command(spec: Spec) -> str:
    command = spec.text("build_command") or f"{spec.text('command')} {spec.text('options')}"
    return command.strip() and f"{command} {spec.text('libs')}"


def _is_nvcc(compiler: str) -> bool:
    """It is called for the kernels by itself, and the rest is for the host's compiler."""
    return compiler.endswith("nvcc")


def _in_build(spec: Spec) -> set[str]:
    return {found[1] or found[2] for found in _PLACEHOLDER.finditer(_command(spec))}


def _due(spec: Spec, used: Collection[str], known: Collection[str]) -> Iterator[tuple[str, list[Constraint]]]:
    """The parameters that are used or tied to those, each with the constraints that its value completes."""
    free = [name for name in spec.parameters if name not in known]
    ties, wanted = [{*names_in(node)} & {*free} for node, _ in spec.constraints], {*used}
    for _ in ties:
        wanted = wanted.union(*(each for each in ties if each & wanted))
    for name in (each for each in free if each in wanted):
        pairs = zip(spec.constraints, ties, strict=True)
        yield name, [constraint for constraint, tie in pairs if tie and max(tie, key=free.index) == name]


def _chosen(spec: Spec, used: Collection[str], known: Mapping[str, Any], choose: Chooser) -> dict[str, Any]:
    values = dict(known)
    for name, constraints in _due(spec, used, known):
        offer = {
            value if isinstance(value, int | float | str) else repr(value): value
            for value in spec.parameters[name]
            if all(evaluate(node, values | {name: value}, span) for node, span in constraints)
        }
        if not offer:
            raise Unmet(f"{constraints[0][1]}: no value of {name} meets the constraints")
        values[name] = offer[choose.one_of(name, offer)]
    return values


def _setup(file: Annotated, values: Mapping[str, Any]) -> Setup:
    """Of a compiler that is missing, only those flags are kept that any other knows."""
    command = _PLACEHOLDER.sub(lambda found: str(values.get(found[1] or found[2], "")), _command(file.spec))
    try:
        compiler, *flags = shlex.split(command) or [""]
    except ValueError as error:
        raise RecipeError(f"the build command cannot be split into words: {error}", file.span) from error
    # Orio's own -o overrules these, and gcc takes Intel's -openmp for one.
    flags = [each for each in flags if not each.startswith("-o")]
    if shutil.which(compiler) and not _is_nvcc(compiler):
        return Setup(cc=compiler, cflags=shlex.join([*flags, *file.flags]))
    return Setup(cflags=shlex.join(["-O3", "-march=native", *filter(_PORTABLE.match, flags), *file.flags]))


def as_python(file: Annotated) -> str:
    """The build is that of the first point."""
    spec, known = file.spec, {**file.spec.constants, **file.spec.inputs[0]}
    setup = _setup(file, known | {name: values[0] for name, values in spec.parameters.items()})
    lines = ["from loopwright import Setup, rules, steps", "from loopwright.recipes.orio import Orio, aligned"]
    lines += ["from loopwright.search import Invalid", "", f"LABELS = {list(file.parts)!r}", "", ""]
    lines += ["def setup(choose):", f"    return Setup(cc={setup.cc!r}, cflags={setup.cflags!r})"]
    for label, part in file.parts.items():
        lines += ["", "", f"def _{label}(nest, choose):", *(f"    {each}" for each in _python_lines(spec, known, part))]
    table = ", ".join(f"{label!r}: _{label}" for label in file.parts)
    return "\n".join(
        [*lines, "", "", "def recipe(nest, choose):", f"    return {{{table}}}[nest.context.label](nest, choose)", ""]
    )


def _python_lines(spec: Spec, known: Mapping[str, Any], part: Part) -> Iterator[str]:
    if part.is_automatic:
        yield "return rules.automatic(nest, choose)"
        return
    due = list(_due(spec, used := _used_by(part.transforms), known))
    used |= {name for _, constraints in due for node, _ in constraints for name in names_in(node)}
    yield from (f"{name} = {value!r}" for name, value in known.items() if name in used)
    for name, constraints in due:
        values = spec.parameters[name]
        is_plain = all(isinstance(each, int | float | str) for each in values)
        choice = f"choose.one_of({name!r}, {values if is_plain else range(len(values))})"
        yield f"{name} = {choice if is_plain else f'{values}[{choice}]'}"
        for node, _ in constraints:
            yield from (f"if not ({ast.unparse(node)}):", f"    raise Invalid({ast.unparse(node)!r})")
    yield from ("", "def transformed(nest):", "    orio = Orio(nest)")
    for each in part.transforms:
        arguments = "".join(f", {name}={ast.unparse(node)}" for name, node in each.arguments.items())
        yield f"    orio.{method_for(each.name)}({each.scope}{arguments})"
    yield from ("    return orio.nest", "")
    if part.aligned:
        yield f"nest = steps.otherwise(transformed(aligned(nest, {list(part.aligned)})))"
    yield "return transformed(nest)"
