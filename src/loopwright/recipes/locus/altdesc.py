"""Altdesc, which puts other code in a nest's place: from the recipe, from a file or from a command."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from loopwright import steps
from loopwright.ir.region import Passage
from loopwright.recipes.locus.files import read_text
from loopwright.recipes.recipe import RecipeError
from loopwright.transform.nest import Nest, Text


def altdesc(
    nest: Nest, source: str | None = None, stmt: str | None = None, code: str | None = None, command: str | None = None
) -> Nest:
    """Its arguments go through `inlined` first."""
    assert code is not None and source is None and command is None
    return steps.replace(nest, code, stmt)


def inlined(
    nest: Nest,
    folder: Path,
    source: str | None = None,
    stmt: str | None = None,
    code: str | None = None,
    command: str | None = None,
    statement: str | None = None,
) -> dict[str, str]:
    """The arguments with the code itself in place of its origin, so that a direct program needs nothing else."""
    stmt = statement if stmt is None else stmt
    match source, code, command:
        case str(), None, None:
            code = read_text(folder / source)
        case None, None, str():
            code = _output(nest, command, stmt)
        case None, str(), None:
            pass
        case _:
            raise RecipeError("Altdesc needs exactly one of source=, code= and command=")
    return {"code": code} if stmt is None else {"stmt": stmt, "code": code}


@dataclass(frozen=True, slots=True)
class _Watched:
    """A nest's text that notes the code put into it."""

    text: Text
    given: list[str] = field(default_factory=list)

    @property
    def passages(self) -> Sequence[Passage]:
        return self.text.passages

    def code(self, statement: Sequence[int] | None) -> str:
        return self.text.code(statement)

    def edited(self, code: str, statement: Sequence[int] | None) -> Nest:
        self.given.append(code)
        return self.text.edited(code, statement)


def _output(nest: Nest, command: str, statement: str | None) -> str:
    assert nest.context.text
    watched = _Watched(nest.context.text)
    steps.replace_with_output(replace(nest, context=replace(nest.context, text=watched)), command, statement)
    return watched.given[-1].encode("latin-1").decode(errors="surrogateescape")
