"""The `kernel` command."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from loopwright import tuning
from loopwright.cli.options import (
    DEFAULT_STORE,
    Afresh,
    Budget,
    Compiler,
    Flags,
    HistoryAt,
    Json,
    Output,
    Recipe,
    Seed,
    Store,
    Strategy,
    Threads,
    Trials,
)
from loopwright.cli.output import print_json, print_notes, print_text, refuse_input
from loopwright.deploy.writing import write_file
from loopwright.ir.errors import LoopwrightError
from loopwright.tuning import values
from loopwright.tuning.errors import UsageError

_OWN_MARK = b"written by loopwright"


def kernel(
    file: Annotated[str, Argument(metavar="FILE", help="A MATLAB or Octave function, or a Build to Order kernel.")],
    output: Output = None,
    size: Annotated[
        list[str] | None,
        Option(metavar="N|NAME=MxN", help="The size of all operands, or of one. Several give a decision tree."),
    ] = None,
    shape: Annotated[
        list[str] | None,
        Option(metavar="NAMES=TYPE", help="Such as a,b=scalar, x=vector or 'L=matrix(row,triangular,lower)'."),
    ] = None,
    order: Annotated[str, Option(metavar="row|column", help="How matrices are stored, unless they say.")] = "column",
    precision: Annotated[
        str | None, Option(metavar="double|float", help="Of all elements (default: as declared, else double).")
    ] = None,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Another name for the C function.")] = None,
    plain: Annotated[bool, Option("--plain", help="Write plain, fused loops, with nothing tuned or timed.")] = False,
    shared: Annotated[bool, Option("--shared", help="Also build a shared library, libOUT.so.")] = False,
    fortran: Annotated[bool, Option("--fortran", help="Also write a Fortran module, OUT_interface.f90.")] = False,
    numpy: Annotated[bool, Option("--numpy", help="Also write a NumPy wrapper, OUT.py, and its library.")] = False,
    recipe: Recipe = None,
    budget: Budget = None,
    trials: Trials = None,
    strategy: Strategy = None,
    seed: Seed = None,
    threads: Threads = 1,
    cc: Compiler = None,
    cflags: Flags = None,
    store: Store = DEFAULT_STORE,
    history: HistoryAt = None,
    afresh: Afresh = False,
    json: Json = False,
) -> None:
    """Turn the matrix algebra in FILE into a tuned C function, in OUT.c and OUT.h."""
    from loopwright.report.kernel import kernel_document, kernel_text
    from loopwright.report.progress import progress_display

    files = _files(output, shared or numpy, fortran, numpy)
    for path in files.values():
        refuse_input(path, filter(None, [file, recipe]))
    with progress_display() as progress:
        result = tuning.kernel(
            file,
            size=size or (),
            shapes=values.pairs("--shape", shape),
            order=order,
            precision=precision,
            name=name,
            plain=plain,
            recipe=recipe,
            budget=budget,
            trials=trials,
            strategy=strategy,
            seed=seed,
            threads=threads,
            cc=cc,
            cflags=cflags,
            store=store,
            history=history,
            afresh=afresh,
            progress=progress,
        )
    makers: dict[str, Callable[[], bytes]] = {
        "source": lambda: result.source.encode("latin-1"),
        "header": lambda: result.header.encode(),
        "library": result.shared_library,
        "fortran": lambda: result.fortran.encode(),
        "numpy": lambda: result.numpy(files["library"].name).encode(),
    }
    for path, contents in [(path, makers[kind]()) for kind, path in files.items()]:
        write_file(path, contents)
    if json:
        print_json(kernel_document(result, files))
    elif files:
        print_text(kernel_text(result, files))
    else:
        print_notes(kernel_text(result, files).splitlines())
        print_text(result.source)


def _files(output: Path | None, library: bool, fortran: bool, numpy: bool) -> dict[str, Path]:
    """What is wrong with them is found before the search, whose result would be lost."""
    if not output:
        if library or fortran:
            raise UsageError("--shared, --fortran and --numpy write files beside the C file, so name that with -o")
        return {}
    if output.suffix != ".c":
        raise UsageError(f"-o {output} must end in .c, so that the header can stand beside it")
    names = {
        "source": output.name,
        "header": f"{output.stem}.h",
        "library": library and f"lib{output.stem}.so",
        "fortran": fortran and f"{output.stem}_interface.f90",
        "numpy": numpy and f"{output.stem}.py",
    }
    files = {kind: output.with_name(name) for kind, name in names.items() if name}
    for path in files.values():
        if path.is_dir() or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            cause = "it is a folder" if path.is_dir() else "its folder is missing or cannot be written to"
            raise LoopwrightError(f"cannot write {path}: {cause}")
        if path != output and path.suffix != ".so" and path.is_file() and _OWN_MARK not in path.read_bytes():
            raise UsageError(f"{path} would be replaced, but loopwright did not write it", way_out="choose another -o")
    return files
