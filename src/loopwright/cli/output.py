"""Where results go: standard output, or the file that -o names."""

import json
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from loopwright.deploy.writing import is_among
from loopwright.deploy.writing import write_file as write_file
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


def deliver(text: str, output: Path | None, document: Mapping[str, Any] | None) -> None:
    """Write source, given as Latin-1 text. With a JSON `document` and no file, the source goes inside that."""
    source = text.encode("latin-1")
    if output:
        write_file(output, source)
    if document is not None:
        inline = None if output else source.decode(errors="surrogateescape")
        print_json({**document, "output": output and str(output), "text": inline})
    elif not output:
        _print_bytes(source)


def _print_bytes(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
