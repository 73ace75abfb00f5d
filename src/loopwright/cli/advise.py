"""The `advise` command."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from loopwright import tuning
from loopwright.cli.options import Build, Compiler, Files, Flags, Json, Reassociate, Run, Threads, standard_input
from loopwright.cli.output import print_json, print_notes, print_text, refuse_input
from loopwright.deploy.writing import write_file
from loopwright.tuning.errors import UsageError

if TYPE_CHECKING:
    from loopwright.tuning.advice.results import Gain, NestAdvice

_ANSWERS = Path("advice.py")


def advise(
    context: typer.Context,
    files: Files = None,
    build: Build = None,
    run: Run = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.py", help="Save what is accepted as a recipe.")
    ] = None,
    interactive: Annotated[
        bool, Option("--interactive", help=f"Ask about each proposal, and save the answers (default: in {_ANSWERS}).")
    ] = False,
    pgo: Annotated[bool, Option("--pgo", help="Also time the compiler's own profile-guided build.")] = False,
    budget: Annotated[str | None, Option(metavar="TIME", help="Time for trying the proposals (default: 5m).")] = None,
    threads: Threads = 1,
    reassociate: Reassociate = False,
    cc: Compiler = None,
    cflags: Flags = None,
    json: Json = False,
) -> None:
    """Say what limits each hot nest, propose steps, and measure their gains. Words after -- go to the program."""
    from loopwright.report.advice import advice_document, advice_text
    from loopwright.report.progress import print_plainly, progress_display
    from loopwright.tuning.advice.results import is_faster

    if interactive and not output and _ANSWERS.exists():
        raise UsageError(f"the answers would replace {_ANSWERS}", way_out="name a file with -o")
    output = output or (_ANSWERS if interactive else None)
    refuse_input(output, files or ())
    if output and (output.suffix != ".py" or not output.parent.is_dir()):
        raise UsageError(f"-o {output}: the recipe needs a name that ends in .py, in a folder that exists")
    with nullcontext(print_plainly) if interactive else progress_display() as progress:
        result = tuning.advise(
            files or (),
            context.obj,
            build=build,
            run=run,
            budget=budget,
            pgo=pgo,
            accept=_Asker() if interactive else lambda nest, title, gain: is_faster(gain),
            threads=threads,
            reassociate=reassociate,
            cc=cc,
            cflags=cflags,
            stdin=None if interactive else standard_input(),
            progress=progress,
        )
    saved = output if result.recipe else None
    if saved and result.recipe:
        write_file(saved, result.recipe.encode())
    if json:
        print_json(advice_document(result, saved))
    else:
        print_text(advice_text(result, saved))


class _Asker:
    """Shows each nest's evidence before the first question on it. At the end of the input, the answer is no."""

    def __init__(self) -> None:
        self._shown: NestAdvice | None = None

    def __call__(self, nest: "NestAdvice | None", title: str, gain: "Gain") -> bool:
        from rich.console import Console
        from rich.prompt import Confirm
        from rich.text import Text

        from loopwright.report.advice import gain_text, nest_lines
        from loopwright.tuning.advice.results import is_faster

        if nest and nest is not self._shown:
            print_notes(["", *nest_lines(nest)])
            self._shown = nest
        question = Text(f"{gain_text(gain)}: {title}?")
        try:
            return Confirm.ask(question, console=Console(stderr=True, soft_wrap=True), default=is_faster(gain))
        except EOFError:
            return False
