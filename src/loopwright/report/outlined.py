"""What `outline` has written, and how to build it."""

import shlex
from pathlib import Path
from typing import Any

from loopwright.report.layout import as_text
from loopwright.tuning.outlining import Outline


def outline_text(outline: Outline, folder: Path) -> str:
    original = folder / next(iter(outline.files))
    if not outline.moved:
        return f"Nothing was outlined; {original} is a copy.\n"
    lines = [f"{original} now calls:"]
    lines += [
        f"  {each.region}: {each.function} in {folder / each.file}" + ("" if each.compiled else ", which it includes")
        for each in outline.moved
    ]
    if outline.sources:
        lines += ["Compile these in the place of the original:", f"  {shlex.join(_command(outline, folder))}"]
    return as_text(lines)


def outline_notes(outline: Outline) -> list[str]:
    return [*outline.notes, *(f"{name} stays where it is: {refusal}" for name, refusal in outline.refused)]


def outline_document(outline: Outline, folder: Path) -> dict[str, Any]:
    return {
        "output": str(folder / next(iter(outline.files))),
        "regions": [
            {
                "name": each.region,
                "function": each.function,
                "file": str(folder / each.file),
                "included": not each.compiled,
            }
            for each in outline.moved
        ],
        "refused": [{"name": name, "reason": str(refusal)} for name, refusal in outline.refused],
        "compile": _command(outline, folder),
    }


def _command(outline: Outline, folder: Path) -> list[str]:
    return [*outline.compiler, "-c", *(str(folder / name) for name in outline.sources)]
