"""What the programs of both languages are put together from."""

import re
from collections.abc import Mapping
from typing import Any

from loopwright.recipes.orio.annotations import text_of
from loopwright.recipes.orio.file import Annotated
from loopwright.recipes.orio.spec import Declaration, Spec
from loopwright.recipes.recipe import RecipeError

_TAG = re.compile(r"(?:/\*|!)@\s*([a-z ]+?)\s*@(?:\*/|!)")


def around_the_code(file: Annotated, usual: str, parts: Mapping[str, str]) -> tuple[str, str]:
    """The user's skeleton or the `usual` one, with the `parts` in the place of its tags."""
    own = file.beside("skeleton_code_file")
    skeleton = text_of(own) if own else usual
    places = [tag for tag in _TAG.finditer(skeleton) if tag[1] == "tested code"]
    if len(places) != 1:
        raise RecipeError(f"{own} needs the tag for the tested code, once", file.span)

    def filled(text: str) -> str:
        return _TAG.sub(lambda tag: parts.get(tag[1], ""), text)

    return filled(skeleton[: places[0].start()]), filled(skeleton[places[0].end() :])


def included(file: Annotated, argument: str) -> str:
    name = file.spec.text(argument)
    if re.search(r'["\\\n]', name):
        raise RecipeError(f"a file named {name!r} cannot be included", file.span)
    return f'#include "{name}"' if file.beside(argument) else ""


def macros(spec: Spec, sizes: Mapping[str, Any]) -> list[str]:
    """Another size can be given with -D."""
    lines = [f"#ifndef {name}\n#define {name} {value}\n#endif" for name, value in sizes.items()]
    named = {word for each in spec.declarations for word in re.findall(r"\w+", " ".join([*each.sizes, each.value]))}
    taken = {*sizes, *(each.name for each in spec.declarations)}
    lines += [f"#define {name} {value}" for name, value in spec.constants.items() if name in named - taken]
    return [*lines, "#define REPS 1", "#define ORIO_REPS 1"]


def random_scalar(variable: Declaration) -> float:
    """A fixed number, so that runs compare."""
    return 1 + sum(variable.name.encode()) % 90 / 10
