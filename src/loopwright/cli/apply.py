"""`loopwright apply` and `loopwright store export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from loopwright.cli.options import DEFAULT_STORE, Json, Output, Region, Store, Tags
from loopwright.cli.output import deliver, print_json, print_notes, refuse_input, write_kernels
from loopwright.tuning import values


def apply(
    target: Annotated[Path, Argument(metavar="FILE", help="A C, C++ or Fortran source file, or a folder.")],
    output: Output = None,
    patch: Annotated[bool, Option("--patch", help="Write a patch, as for a folder without -o.")] = False,
    region: Region = None,
    tags: Tags = None,
    cc: Annotated[
        str | None, Option("--cc", metavar="CC", help="Only variants for this compiler (default: $CC, $CXX or $FC).")
    ] = None,
    threads: Annotated[int | None, Option(min=1, metavar="N", help="Prefer variants tuned for N threads.")] = None,
    processes: Annotated[int | None, Option(min=1, metavar="N", help="Prefer variants tuned on N MPI ranks.")] = None,
    platform: Annotated[
        str | None, Option(metavar="NAME", help="Use this platform's variants, whatever the machine and compiler.")
    ] = None,
    store: Annotated[
        Path | None, Option(metavar="DIR", help="The store (default: .loopwright, here or above FILE).")
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Fail if there is no usable variant.")] = False,
    json: Json = False,
) -> None:
    """Write FILE with its stored variants in place, or a copy of a whole folder, or a patch."""
    from loopwright.deploy.choosing import Wanted
    from loopwright.deploy.writing import write_tree
    from loopwright.report.applied import apply_document
    from loopwright.tuning.deploying import apply_to

    refuse_input(output, [target])
    wanted = Wanted(region, values.pairs("--tag", tags), None, threads, processes, platform)
    tree = apply_to(target, wanted, store, cc, strict)
    print_notes(tree.notes)
    texts = [each.text for each in tree.files.values() if each.used]
    document = apply_document(tree) if json else None
    if output and target.is_dir() and not patch:
        write_tree(target, output, tree.changed)
        write_kernels(texts, output / "loopwright.cuda.cu")
        if document:
            print_json({**document, "output": str(output), "text": None})
    else:
        refuse_input(output, tree.inputs())
        text = tree.patch() if patch or target.is_dir() else tree.files[target].text
        deliver(text, output, document, texts, tree.inputs())


def export(output: Output = None, store: Store = DEFAULT_STORE) -> None:
    """Write one script with the variants in it, which deploys them with a bare Python 3.8."""
    from loopwright.store.exporting import exported

    script = exported(store)
    refuse_input(output, script.inputs)
    print_notes(script.notes)
    deliver(script.text, output, None)
    if output and output.is_file():
        mode = output.stat().st_mode
        output.chmod(mode | ((mode & 0o444) >> 2))  # Whoever may read it may run it.
