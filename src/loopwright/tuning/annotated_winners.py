"""`apply` for a file with Orio's annotations: the choices that won in its programs are made again in its own text."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from loopwright import rules, steps
from loopwright.deploy.applying import Applied
from loopwright.deploy.choosing import Wanted
from loopwright.deploy.holdings import look_up_in
from loopwright.deploy.languages import spelt
from loopwright.deploy.layout import USUAL_STORE, stores_for
from loopwright.deploy.trees import applied_to
from loopwright.deploy.variant import Variant
from loopwright.recipes.orio import Annotated, OrioRecipe, is_annotated
from loopwright.recipes.orio.harness import harness
from loopwright.recipes.python import PythonRecipe
from loopwright.search import Chooser, replay
from loopwright.steps.versions import specialisable
from loopwright.transform.nest import Nest
from loopwright.tuning.annotated import program_for
from loopwright.tuning.rewriting import transform
from loopwright.tuning.setup import AUTOMATIC
from loopwright.tuning.shelf import choices_of


@dataclass(frozen=True, slots=True)
class _Size:
    """What is usable for one input size, by region."""

    values: Mapping[str, Any]
    variants: Mapping[str, Variant]


def with_winners(path: Path, named: Path | None, wanted: Wanted, cc: str | None) -> Applied | None:
    """None if it is no such file."""
    if not is_annotated(path, ["PerfTuning"]):
        return None
    file, notes = Annotated(path), list[str]()
    store = named or next((each for each in stores_for(path) if (each / "orio").is_dir()), USUAL_STORE)
    sizes = list(_sizes(file, store, wanted, cc, notes))
    if not (used := tuple(variant for each in sizes for variant in each.variants.values())):
        notes = [*dict.fromkeys(notes), f"{path}: no usable variant"]
        if not file.lacks_code:
            return Applied(file.text, (), tuple(notes))
        plain = transform(path, recipe=lambda nest, _: nest, cc=cc).text
        return Applied(plain, (), (*notes, f"{path}: the loops of its annotations are written out as they are"))
    labels = {each.key.region: file.parts[each.key.region].span for each in used}
    recipe = PythonRecipe(lambda nest, _: _by_size(file, sizes, nest), labels=labels)
    threads, regrouped = max(each.key.platform.threads for each in used), any(each.reassociated for each in used)
    target = "cuda" if any(each.key.platform.gpu for each in used) else "cpu"
    done = transform(path, recipe=recipe, cc=cc, threads=threads, reassociate=regrouped, target=target)
    told = (f"{path}: {each.name}: {each.recipe or each.reason}" for each in done.regions if each.name in labels)
    return Applied(done.text, used, (*notes, *told))


def _sizes(file: Annotated, store: Path, wanted: Wanted, cc: str | None, notes: list[str]) -> Iterator[_Size]:
    """The least first."""
    for values in sorted(file.spec.inputs, key=lambda each: [v for v in each.values() if isinstance(v, int | float)]):
        program, used = program_for(file, values, store), tuple[Variant, ...]()
        if program.is_file() and program.read_bytes().split() != harness(file, values).encode("latin-1").split():
            notes.append(f"{file.path} has changed since it was tuned")
        elif program.is_file():
            applied = applied_to(program, look_up_in(store), wanted, cc).files[program]
            used = applied.used
            notes += applied.notes
        known = [each for each in used if _is_own(file, each) or _recipe_of(each) == AUTOMATIC]
        if len(known) < len(used):
            notes.append(f"another recipe has won in {program}, so apply that file")
        yield _Size(values, {each.key.region: each for each in known})


def _recipe_of(variant: Variant) -> str:
    return str(variant.tuned_with.get("recipe") or AUTOMATIC)


def _is_own(file: Annotated, variant: Variant) -> bool:
    return Path(_recipe_of(variant)).name == file.path.name


def _by_size(file: Annotated, sizes: Sequence[_Size], nest: Nest) -> Nest:
    """What was best at a size runs up to it, and what was best at the last one beyond."""
    *smaller, last = sizes
    known = specialisable(nest)
    varying = [name for name, each in file.spec.sizes.items() if each[1:] and spelt(name, file.path) in known]
    for size in smaller if varying else ():
        special = nest
        for name in varying:
            special = steps.specialize(replace(special, general=None), spelt(name, file.path), 0, size.values[name])
        special = replace(special, general=replace(nest, earlier=()))
        nest = steps.otherwise(_shaped(file, size, special))
    return _shaped(file, last, nest)


def _shaped(file: Annotated, size: _Size, nest: Nest) -> Nest:
    if (variant := size.variants.get(nest.context.label)) is None:
        return nest

    def recipe(choose: Chooser) -> Nest:
        is_own = _is_own(file, variant)
        return OrioRecipe(file).start(choose).apply(nest, choose) if is_own else rules.automatic(nest, choose)

    prefix = f"nest{nest.context.number + 1}."
    choices: dict[str, Hashable] = {name.removeprefix(prefix): value for name, value in choices_of(variant).items()}
    return replay(recipe, choices)[0]
