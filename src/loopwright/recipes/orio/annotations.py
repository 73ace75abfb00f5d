"""Finding the annotations of a file, and how they nest."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from loopwright.deploy.languages import Language, is_source, language_of
from loopwright.ir.errors import Span
from loopwright.recipes.recipe import RecipeError

_MARKERS = (
    r"/\*@\s*(?:begin\s+)?(?P<module>\w+)\s*\((?P<body>(?:(?!@\*/).)*)\)\s*@\*/"
    r"|^[ \t]*#\s*pragma\s+Orio\s+(?P<named>\w+)\s*\((?P<line>[^\n]*)\)[ \t\r]*$"
    r"|(?P<end>/\*@\s*(?:end\s*)?@\*/|^[ \t]*#\s*pragma\s+Oiro\b)"
)
_IN_C = r"|/\*.*?\*/|//[^\n]*|\"(?:\\.|[^\"\\\n])*\"|'(?:\\.|[^'\\\n])*'|[{}]"
_TUNING = ("PerfTuning", "Loop", "Loops", "Align", "BGP_Align", "PolySyn", "SpMV", "OrTil")
_PROCEDURE = re.compile(r"(?im)^(?![c*]\s)(?:\xef\xbb\xbf)?[\w \t(),*=]*\b(program|subroutine|function)[ \t]+\w")


@dataclass(slots=True)
class Annotation:
    """`whole` and `code` index the file's text, with and without the markers. `span` is where the `body` starts."""

    module: str
    body: str
    span: Span
    whole: slice
    code: slice
    is_in_function: bool
    inner: list[Annotation] = field(default_factory=list)


def text_of(path: Path) -> str:
    """One character a byte, so that what is not rewritten is written back as it was."""
    return re.sub(r"\r(?!\n)", "\n", path.read_bytes().decode("latin-1"))


def is_annotated(path: str | Path, modules: Collection[str] = _TUNING) -> bool:
    """Markers of our own come first."""
    if not (is_source(path) and Path(path).is_file()):
        return False
    text = text_of(Path(path))
    could_be = ("/*@" in text or "Orio" in text) and not re.search(r"(pragma |\$)loopwright", text)
    return could_be and any((each["module"] or each["named"]) in modules for each in _tokens(text, path))


def _tokens(text: str, path: str | Path) -> Iterator[re.Match[str]]:
    """The markers; and in C the braces, and the comments and strings that hide both."""
    others = "" if language_of(path) is Language.FORTRAN else _IN_C
    return re.finditer(_MARKERS + others, text, re.DOTALL | re.MULTILINE)


def annotations_in(text: str, path: str) -> list[Annotation]:
    """The outermost ones."""
    found: list[Annotation] = []
    open_ones: list[Annotation] = []
    depth = 0
    is_fortran = language_of(path) is Language.FORTRAN
    for token in _tokens(text, path):
        if module := token["module"] or token["named"]:
            group = "body" if token["module"] else "line"
            span, rest = Span(path, text.count("\n", 0, token.start(group)) + 1), slice(token.end(), None)
            is_inside = bool(_PROCEDURE.search(text, 0, token.start())) if is_fortran else depth > 0
            new = Annotation(module, token[group], span, slice(token.start(), None), rest, is_inside)
            (open_ones[-1].inner if open_ones else found).append(new)
            open_ones.append(new)
        elif token["end"]:
            if not open_ones:
                raise RecipeError("this ends no annotation", Span(path, text.count("\n", 0, token.start()) + 1))
            last = open_ones.pop()
            last.whole, last.code = slice(last.whole.start, token.end()), slice(last.code.start, token.start())
        elif token[0] in ("{", "}"):
            depth += 1 if token[0] == "{" else -1
    if open_ones:
        raise RecipeError(f"this {open_ones[-1].module} never ends", open_ones[-1].span, "close it with /*@ end @*/")
    return found
