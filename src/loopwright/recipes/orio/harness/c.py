"""The program or function around annotated C."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from loopwright.recipes.orio.file import Annotated
from loopwright.recipes.orio.harness.skeleton import around_the_code, included, macros, random_scalar
from loopwright.recipes.orio.harness.undeclared import bounding_macros, counters, parameters
from loopwright.recipes.orio.spec import Declaration
from loopwright.recipes.recipe import RecipeError

_SKELETON = """\
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
/*@ global @*/
int main(void) {
/*@ prologue @*/ /*@ tested code @*/
/*@ validation code @*/
return 0;
}
"""


def program(file: Annotated, within: slice, sizes: Mapping[str, Any]) -> str:
    spec, own = file.spec, included(file, "decl_file")
    declared = own or " ".join(_declared(each, spec.declarations) for each in spec.declarations)
    filling = [line for each in spec.declarations for line in _filled(each, allocate=not own)]
    start = included(file, "init_file") or " ".join(["void init_input_vars(void) {", *filling, "}"])
    parts = {
        "global": "\n".join(["", *macros(spec, sizes), declared, start, included(file, "validation_file"), ""]),
        "prologue": "init_input_vars();",
        "validation code": 'printf("valid: %d\\n", !!isValid());' * bool(spec.text("validation_file")),
    }
    head, tail = around_the_code(file, _SKELETON, parts)
    code = file.plain(within)
    head = f"{bounding_macros(code)}{head} {{ {_counters(code)} {{\n"
    return f"{file.plain(within, head)}\n}} }}{tail}"


def as_function(file: Annotated) -> str:
    """For a fragment that nothing declares the variables of."""
    if file.is_fortran:
        raise RecipeError("nothing declares these variables", file.span, "put the loops in a procedure or a PerfTuning")
    code, name = file.plain(), re.sub(r"\W", "_", f"kernel_{file.path.stem}", flags=re.ASCII)
    start = f"void {name}({', '.join(parameters(code)) or 'void'}) {{ {_counters(code)} {{"
    return file.plain(head=f"#include <math.h>\n{bounding_macros(code)}{start}\n") + "\n} }\n"


def _counters(code: str) -> str:
    return "".join(f"int {name}; " for name in counters(code))


def _declared(variable: Declaration, others: Sequence[Declaration]) -> str:
    """A size may name a variable, and then has the value that this starts with."""
    starts = {each.name: f"({each.value})" for each in others if each.value and not each.sizes}
    sizes = "".join(f"[{size}]" for size in variable.sizes)
    for name, start in reversed(starts.items()):
        sizes = start.join(re.split(rf"\b{name}\b", sizes))
    if variable.dynamic:
        return f"{variable.type} {'*' * len(variable.sizes)}{variable.name};"
    listed = f" = {variable.value}" * variable.value.startswith("{")
    return f"{variable.type} {variable.name}{sizes}{listed};"


def _filled(variable: Declaration, allocate: bool) -> Iterator[str]:
    """`random` is as in Orio for an array."""
    place, indices = variable.name, []
    for depth, size in enumerate(variable.sizes):
        if variable.dynamic and allocate:
            kind = variable.type + "*" * (len(variable.sizes) - depth)
            yield f"{place} = ({kind})calloc({size}, sizeof *{place});"
        indices.append(counter := f"orio_{depth}")
        yield f"for (long {counter} = 0; {counter} < ({size}); {counter}++) {{"
        place += f"[{counter}]"
    if variable.value == "random":
        yield f"{place} = {f'''({' + '.join(indices)}) % 5 + 1''' if indices else random_scalar(variable)};"
    elif variable.value and not variable.value.startswith("{"):
        yield f"{place} = {variable.value};"
    yield "}" * len(indices)
