"""The program around annotated Fortran."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from loopwright.recipes.orio.file import Annotated
from loopwright.recipes.orio.fortran import in_source_form
from loopwright.recipes.orio.harness.skeleton import around_the_code, included, macros, random_scalar
from loopwright.recipes.orio.spec import Declaration
from loopwright.recipes.recipe import RecipeError

_SKELETON = """\
      program orio_main
      implicit none
      integer, parameter :: double = kind(1d0), single = kind(1e0)
!@ declarations @!!@ prologue @!!@ tested code @!
      end program
"""
_TYPES = {
    "int": "integer", "long": "integer(8)", "double": "double precision", "float": "real", "single": "real",
}  # fmt: skip


def program(file: Annotated, within: slice, sizes: Mapping[str, Any]) -> str:
    if file.spec.text("validation_file"):
        raise RecipeError("Orio has no validation file for Fortran", file.span, "all that the loops write is compared")

    def text(statements: Iterable[str]) -> str:
        return in_source_form(filter(None, statements), str(file.path))

    own_declarations, own_start = included(file, "decl_file"), included(file, "init_file")
    variables = file.spec.declarations
    if twice := [name for name, count in Counter(each.name.lower() for each in variables).items() if count > 1]:
        raise RecipeError(f"{twice[0]} is declared twice, since Fortran ignores the case of letters", file.span)
    rank = max((len(each.sizes) for each in variables), default=0)
    # Where the user declares the variables, one of them may be `n` beside the size `N`.
    code = "" if own_declarations else file.plain(within)
    counting = re.findall(r"(?m)^ *do (\w+) =", code.lower())
    others = sorted({*re.findall(r"\w+", code)} - {*sizes, *(each.name for each in variables)})
    spellings = [f"#define {word} {name}" for name in sizes for word in others if word.lower() == name.lower()]
    counters = {*counting, *_indices(rank)} - {each.name.lower() for each in variables}
    declared = [own_declarations] if own_declarations else map(_declared, variables)
    scalars_first = sorted(variables, key=lambda each: bool(each.sizes))
    start = [line for each in scalars_first for line in _started(each, not own_declarations, not own_start)]
    parts = {
        "declarations": text(
            [*macros(file.spec, sizes), *spellings, *declared, *map("integer {}".format, sorted(counters))]
        ),
        "prologue": text([*start, own_start]),
    }
    head, tail = around_the_code(file, _SKELETON, parts)
    return f"{file.plain(within, head)}\n{tail}"


def _indices(rank: int) -> list[str]:
    return [f"orio_{depth}" for depth in range(rank)]


def _declared(variable: Declaration) -> str:
    kind = _TYPES.get(variable.type, variable.type)
    if not variable.sizes:
        return f"{kind} :: {variable.name}"
    return f"{kind}, allocatable :: {variable.name}({', '.join(':' * len(variable.sizes))})"


def _started(variable: Declaration, allocate: bool, fill: bool) -> Iterator[str]:
    """Orio fills an array from 0 to its size, and people's loops start at either 0 or 1."""
    name, indices = variable.name, _indices(len(variable.sizes))
    if variable.sizes and allocate:
        yield f"allocate({name}({', '.join(f'0:{size}' for size in variable.sizes)}))"
    if not fill:
        yield from [f"{name} = 0"] if allocate else []
    elif variable.value != "random":
        yield f"{name} = {variable.value or 0}"
    elif not indices:
        yield f"{name} = {random_scalar(variable)}"
    else:
        yield from (f"do {at} = lbound({name}, {k}), ubound({name}, {k})" for k, at in enumerate(indices, start=1))
        yield f"{name}({', '.join(indices)}) = modulo({' + '.join(indices)}, 5) + 1"
        yield from ["end do"] * len(indices)
