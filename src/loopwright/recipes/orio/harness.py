"""The program that declares and fills the inputs, and runs the annotated code."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from loopwright.recipes.orio.annotations import text_of
from loopwright.recipes.orio.file import Annotated
from loopwright.recipes.orio.spec import Declaration
from loopwright.recipes.orio.undeclared import bounding_macros, counters, parameters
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
_TAG = re.compile(r"/\*@\s*([a-z ]+?)\s*@\*/")


def harness(file: Annotated, sizes: Mapping[str, Any]) -> str:
    """The code runs once, since the tuner repeats a run as often as its spread needs."""
    spec = file.spec
    if not file.tuning:
        raise RecipeError(f"{file.path} has no PerfTuning to say what its inputs are")

    def included(argument: str) -> str:
        name = spec.text(argument)
        if re.search(r'["\\\n]', name):
            raise RecipeError(f"a file named {name!r} cannot be included", file.span)
        return f'#include "{name}"' if file.beside(argument) else ""

    # Another size can be given with -D.
    macros = [f"#ifndef {name}\n#define {name} {value}\n#endif" for name, value in sizes.items()]
    named = {word for each in spec.declarations for word in re.findall(r"\w+", " ".join([*each.sizes, each.value]))}
    taken = {*sizes, *(each.name for each in spec.declarations)}
    macros += [f"#define {name} {value}" for name, value in spec.constants.items() if name in named - taken]
    macros += ["#define REPS 1", "#define ORIO_REPS 1"]
    declared = included("decl_file") or " ".join(_declared(each, spec.declarations) for each in spec.declarations)
    filling = [line for each in spec.declarations for line in _filled(each, allocate=not included("decl_file"))]
    start = included("init_file") or " ".join(["void init_input_vars(void) {", *filling, "}"])
    parts = {
        "global": "\n".join(["", *macros, declared, start, included("validation_file"), ""]),
        "prologue": "init_input_vars();",
        "validation code": 'printf("valid: %d\\n", !!isValid());' * bool(spec.text("validation_file")),
    }
    own = file.beside("skeleton_code_file")
    skeleton = text_of(own) if own else _SKELETON
    if len(sides := re.split(r"/\*@\s*tested code\s*@\*/", skeleton)) != 2:
        raise RecipeError(f"{own} needs /*@ tested code @*/, once", file.span)
    head, tail = (_TAG.sub(lambda tag: parts.get(tag[1], ""), each) for each in sides)
    code = file.plain(file.tuning.code)
    head = f"{bounding_macros(code)}{head} {{ {_counters(code)} {{\n"
    return f"{file.plain(file.tuning.code, head)}\n}} }}{tail}"


def as_function(file: Annotated) -> str:
    """For a fragment that nothing declares the variables of."""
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
    """`random` is as in Orio for an array. A scalar gets a fixed number, so that runs compare."""
    place, indices = variable.name, []
    for depth, size in enumerate(variable.sizes):
        if variable.dynamic and allocate:
            kind = variable.type + "*" * (len(variable.sizes) - depth)
            yield f"{place} = ({kind})calloc({size}, sizeof *{place});"
        indices.append(counter := f"orio_{depth}")
        yield f"for (long {counter} = 0; {counter} < ({size}); {counter}++) {{"
        place += f"[{counter}]"
    if variable.value == "random":
        scalar = 1 + sum(variable.name.encode()) % 90 / 10
        yield f"{place} = {f'''({' + '.join(indices)}) % 5 + 1''' if indices else scalar};"
    elif variable.value and not variable.value.startswith("{"):
        yield f"{place} = {variable.value};"
    yield "}" * len(indices)
