"""Steps that put other code in a nest's place. Nothing is proved about it: only runs check it."""

from __future__ import annotations

import dataclasses
import subprocess
from functools import lru_cache

from loopwright.ir.errors import Refusal
from loopwright.steps.naming import as_path
from loopwright.steps.storage import with_private_scalars
from loopwright.transform.nest import Nest, Text

COMMAND_SECONDS = 60


def replace(nest: Nest, code: str, statement: str | None = None) -> Nest:
    """Put `code` in place of the whole nest, or of the source's statement at a path. Later steps work on the result.

    for i: y[i] += a * x[i];   ->   cblas_daxpy(n, a, x, 1, y, 1);
    """
    return _replaced(nest, code.encode(errors="surrogateescape"), statement)


def replace_with_output(nest: Nest, command: str, statement: str | None = None) -> Nest:
    """Replace the nest, or one statement, by what a shell command prints when it is given the old text as input.

    for i: S   ->   the output of `command < "for i: S"`
    """
    old = _text(nest, statement).code(_path(nest, statement))
    result = _output(command, old.encode("latin-1") + b"\n")
    if isinstance(result, str):
        raise nest.refusal(f"the command {command!r} {result}")
    return _replaced(nest, result, statement)


def _replaced(nest: Nest, code: bytes, statement: str | None) -> Nest:
    new = _text(nest, statement).edited(code.decode("latin-1"), _path(nest, statement))
    note = "replaced code" if statement is None else f"the replaced statement {statement}"
    context = dataclasses.replace(nest.context, text=new.context.text)
    unproved = (*nest.unproved, note) if statement else (note,)
    return with_private_scalars(dataclasses.replace(new, context=context, unproved=unproved))


def _text(nest: Nest, statement: str | None) -> Text:
    if nest.general or nest.earlier or (nest.steps and statement is not None):
        raise Refusal("this would undo the steps before it", nest.model.span, "replace first, and then transform")
    assert nest.context.text
    return nest.context.text


def _path(nest: Nest, statement: str | None) -> list[int] | None:
    if statement is None:
        return None
    if (path := as_path(statement)) is None:
        raise nest.refusal(f'a statement is named by a path such as "0.1", not {statement!r}')
    return path


@lru_cache(maxsize=256)
def _output(command: str, given: bytes) -> bytes | str:
    """What it prints, or else what went wrong. A search asks again and again."""
    try:
        done = subprocess.run(command, shell=True, input=given, capture_output=True, timeout=COMMAND_SECONDS)
    except subprocess.TimeoutExpired:
        return f"did not end within {COMMAND_SECONDS} s"
    if done.returncode:
        return f"ended with status {done.returncode}: {done.stderr.decode(errors='replace').strip()[-400:]}"
    return done.stdout if done.stdout.strip() else "printed nothing"
