"""Where results go: standard output, or the file that -o names."""

import json
import os
import shutil
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from loopwright.ir.errors import LoopwrightError
from loopwright.tuning.errors import UsageError


def destination(output: Path | None) -> Path | None:
    """As for a compiler, `-` stands for standard output."""
    return None if output == Path("-") else output


def refuse_input(output: Path | None, inputs: Iterable[str], flag: str = "-o") -> None:
    if output and output.exists() and any(os.path.exists(file) and output.samefile(file) for file in inputs):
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


def write_file(path: Path, data: bytes) -> None:
    try:
        _replace(path, data)
    except OSError as error:
        raise LoopwrightError(f"cannot write {path}: {error.strerror}") from error


def _print_bytes(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _replace(path: Path, data: bytes) -> None:
    """A reader sees the old file or the new one. A device or a pipe cannot be replaced, and is written to."""
    if path.exists() and not path.is_file():
        path.write_bytes(data)
        return
    path = path.resolve()
    temporary = path.with_name(f".loopwright-{os.getpid()}.tmp")
    try:
        temporary.write_bytes(data)
        with suppress(FileNotFoundError):
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
