"""Tuning a file with Orio's annotations. Each input size gets a program in the store, which is tuned as any other."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from loopwright.deploy.layout import relative_to_project
from loopwright.ir.errors import LoopwrightError
from loopwright.recipes.orio import Annotated, OrioRecipe
from loopwright.recipes.orio.harness import as_function, harness
from loopwright.search import first_guess
from loopwright.store.files import create_store, write_into
from loopwright.tuning import values
from loopwright.tuning.elsewhere import Remote
from loopwright.tuning.results import Note, RegionResult, TuneResult
from loopwright.tuning.setup import RecipeLike

_QUEUES = {"sbatch": "slurm", "qsub": "pbs"}
_LIMITS = "total_runs", "time_limit"


def tune_annotated(path: str, options: dict[str, Any], tune: Callable[..., TuneResult]) -> TuneResult:
    """What `options` leaves open is as the spec says."""
    file, store = Annotated(Path(path)), Path(options["store"])

    def note(text: str) -> None:
        options["progress"](Note(text))

    if not options["cc"] and (missing := OrioRecipe(file).missing_compiler):
        raise LoopwrightError(f"its build command needs {missing}", file.span, "name another compiler with --cc")
    own = ("recipe", "cc", "cflags")
    spec, options = file.spec, options | dict(zip(own, own_recipe(file, *map(options.get, own)), strict=True))
    if options["budget"] is not None:
        options["budget"] = (values.amount("--budget", options["budget"]) or 0) / len(spec.inputs)
    elif options["trials"] is None:
        options |= _limits(spec.arguments, note)
    if (queue := spec.text("batch_command")) and not options["remote"]:
        options["remote"] = _remote(queue, note)
    regions: list[RegionResult] = []
    for sizes in spec.inputs:
        program, text = program_for(file, sizes, store), harness(file, sizes)
        create_store(store)
        write_into(store, program, text.encode("latin-1").decode(errors="surrogateescape"))
        result = tune(os.path.relpath(program), **options)
        for each in result.regions:
            span = replace(file.parts[each.name].span if each.name in file.parts else file.span, path=path)
            regions.append(replace(each, name=" ".join([each.name, *_varying(file, sizes)]), span=span))
        if result.interrupted:
            break
    return replace(result, regions=tuple(regions), files=())


def own_recipe(
    file: Annotated, recipe: RecipeLike | None, cc: str | None, cflags: str | Sequence[str] | None
) -> tuple[RecipeLike, str | None, str | Sequence[str] | None]:
    """The annotations are the recipe. Another one still gets their build, and other flags their folder."""
    if cflags is not None:
        cflags = [*values.words("--cflags", cflags), *file.flags]
    if recipe is None:
        return str(file.path), cc, cflags
    setup = first_guess(OrioRecipe(file).start)[0].setup
    return recipe, cc or setup.cc, cflags or setup.cflags


def program_for(file: Annotated, sizes: Mapping[str, Any], store: Path) -> Path:
    own = Path(relative_to_project(store, file.path).replace("..", "__"))
    if file.is_fortran:  # Capitals ask for the preprocessor.
        own = own.with_suffix(own.suffix.upper())
    return store / "orio" / own.with_stem("-".join([own.stem, *_varying(file, sizes)]))


def as_programs(file: Annotated) -> Iterator[tuple[Callable[[], str], str]]:
    """What makes the texts that may stand for the file, the best first, each with what the user should know of it."""
    if file.may_be_whole:
        yield file.plain, ""
    if file.tuning:
        note = f"{file.path}: its code is put in the program that its spec describes"
        note += ", which needs the preprocessor" if file.is_fortran else ""
        yield lambda: harness(file, file.spec.inputs[0]), note
    elif file.is_fragment:
        note = f"{file.path}: its code is put in a function, with double for data and int for sizes"
        yield lambda: as_function(file), note


def _varying(file: Annotated, sizes: Mapping[str, Any]) -> list[str]:
    named = (f"{name}={value}" for name, value in sizes.items() if file.spec.sizes[name][1:])
    return [re.sub(r"[^\w=.-]", "_", each) for each in named]


def _limits(arguments: Mapping[str, Any], note: Callable[[str], None]) -> dict[str, Any]:
    """For each size. Orio's time limit is in minutes."""
    runs, minutes = (each if isinstance(each := arguments.get(n), int | float) and each > 0 else None for n in _LIMITS)
    if runs and not minutes:
        note(f"the spec asks for up to {runs} trials with no time limit; --budget or Ctrl-C ends the search sooner")
    return {"trials": runs and int(runs), "budget": minutes and 60 * minutes}


def _remote(command: str, note: Callable[[str], None]) -> Remote:
    program, *words = shlex.split(command)
    if not (shutil.which(program) and (queue := _QUEUES.get(os.path.basename(program)))):
        note(f"the batch command {program} cannot be used here, so the trials run on this machine")
        return Remote()
    return Remote(cluster=queue, job={"directive": shlex.join(words)} if words else {})
