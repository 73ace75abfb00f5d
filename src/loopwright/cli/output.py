"""Where results go: standard output, or the file that -o names."""

import json
import shlex
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from loopwright.deploy import cuda
from loopwright.deploy.writing import is_among, write_file
from loopwright.tuning.errors import UsageError


def destination(output: Path | None) -> Path | None:
    """As for a compiler, `-` stands for standard output."""
    return None if output == Path("-") else output


def refuse_input(output: Path | None, inputs: Iterable[str | Path], flag: str = "-o") -> None:
    if output and is_among(output, inputs):
        reason = f"{flag} {output} names the input, the recipe or a file that either includes; those are never changed"
        raise UsageError(reason, way_out="choose another file")


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(note, file=sys.stderr)


def print_text(text: str) -> None:
    """File names go out as the bytes that they came in as."""
    _print_bytes(text.encode(errors="surrogateescape"))


def print_json(document: object) -> None:
    print_text(json.dumps(document, indent=2, default=str) + "\n")


def deliver(
    text: str,
    output: Path | None,
    document: Mapping[str, Any] | None,
    variants: Iterable[str] = (),
    inputs: Iterable[str | Path] = (),
) -> None:
    """Write source, given as Latin-1 text. With a JSON `document` and no file, the source goes inside that.

    The CUDA code of the `variants` goes beside the file.
    """
    source = text.encode("latin-1")
    write_kernels(variants, output and output.with_name(f"{output.stem}.cuda.cu"), inputs)
    if output:
        write_file(output, source)
    if document is not None:
        inline = None if output else source.decode(errors="surrogateescape")
        print_json({**document, "output": output and str(output), "text": inline})
    elif not output:
        _print_bytes(source)


def write_kernels(variants: Iterable[str], path: Path | None, inputs: Iterable[str | Path] = ()) -> None:
    if not (source := cuda.cuda_source(variants)):
        return
    if path is None:
        print_notes(["the variant calls CUDA code, which -o writes to a .cu file beside its output"])
        return
    refuse_input(path, inputs)
    write_file(path, source.encode())
    command = shlex.join(["nvcc", *cuda.compile_flags("", ()), "-c", str(path)])
    print_notes([f"compile the kernels with `{command}`, and link them with {' '.join(cuda.LIBRARIES)}"])


def _print_bytes(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
