"""An annotated file as a spec, and as plain C with marked regions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from loopwright.deploy.languages import Language, language_of
from loopwright.ir.errors import Span
from loopwright.recipes.expressions import FUNCTIONS, names_in, parsed
from loopwright.recipes.orio.annotations import Annotation, annotations_in, text_of
from loopwright.recipes.orio.loops import Transform, split, without_remarks
from loopwright.recipes.orio.spec import Spec, read_spec, without_comments
from loopwright.recipes.recipe import RecipeError

_PLUTO = re.compile(r"/\*\s*pluto start[^*]*\*/(.*?)/\*\s*pluto end\s*\*/", re.DOTALL)
_SPARSE_PRODUCT = """\
for (int orio_row = 0; orio_row < {total_rows}; orio_row++) {{
    {out_vector}[orio_row] = {init_val};
    for (int orio_at = {row_inds}[orio_row]; orio_at < {row_inds}[orio_row + 1]; orio_at++)
        {out_vector}[orio_row] += {in_matrix}[orio_at] * {in_vector}[{col_inds}[orio_at]];
}}"""
_SPARSE_NAMES = {
    "out_vector": "y", "in_vector": "x", "in_matrix": "aa", "row_inds": "ai", "col_inds": "aj",
    "total_rows": "total_rows", "init_val": "0",
}  # fmt: skip
_SPARSE_HINTS = (
    "data_type total_inodes inode_sizes inode_rows out_unroll_factor in_unroll_factor num_threads simd block_structure"
)
_SWITCH: list[int] = [False, True]
_FILES = ("decl_file", "init_file", "validation_file", "skeleton_code_file")


@dataclass(frozen=True, slots=True)
class Part:
    """A region, whose `code` starts at `span` and takes the `place` in the file's text.

    It gets a version for when the arrays are `aligned`. If it `is_automatic`, the automatic recipe shapes it.
    """

    place: slice
    code: str
    span: Span
    transforms: Sequence[Transform] = ()
    aligned: Sequence[str] = ()
    is_automatic: bool = False


class Annotated:
    """Raises `RecipeError` for what it cannot take."""

    def __init__(self, path: Path) -> None:
        self.path, self.text = path, text_of(path)
        if language_of(path) is Language.FORTRAN:
            raise RecipeError(f"{path}: Orio's annotations are read in C and C++ only")
        self._annotations = annotations_in(self.text, str(path))
        self.parts = {f"orio{at}": part for at, part in enumerate(self._parts(self._annotations), start=1)}
        tunings = [each for each in _all(self._annotations) if each.module == "PerfTuning"]
        if tunings[1:]:
            raise RecipeError("a file may have one PerfTuning", tunings[1].span, "give each a file of its own")
        if not self.parts:
            raise RecipeError(f"{path} has no Loop, Align, PolySyn or SpMV")
        self.tuning = next(iter(tunings), None)
        self.span = (self.tuning or self._annotations[0]).span

    @cached_property
    def spec(self) -> Spec:
        """A switch that has no value is tuned. With no `PerfTuning`, so is any other name."""
        spec = read_spec(self.tuning.body, self.tuning.span) if self.tuning else Spec()
        given = (pair for part in self.parts.values() for each in part.transforms for pair in each.arguments.items())
        known = {*spec.parameters, *spec.constants, *spec.sizes, *FUNCTIONS}
        free = {name: _usual_values(key) for key, node in given for name in names_in(node) if name not in known}
        spec.parameters |= {name: values for name, values in free.items() if values == _SWITCH or not self.tuning}
        return spec

    @property
    def is_fragment(self) -> bool:
        """It may have no function around it."""
        return not self._annotations[0].is_in_function

    @property
    def may_be_whole(self) -> bool:
        return any(each.is_in_function for each in _all(self._annotations))

    def beside(self, argument: str) -> Path | None:
        """The file that an argument of the spec names."""
        path = self.path.parent / self.spec.text(argument)
        if self.spec.text(argument) and not path.is_file():
            raise RecipeError(f"{path}: no such file", self.span)
        return path if self.spec.text(argument) else None

    @property
    def files(self) -> list[str]:
        named = (str(self.path.parent / self.spec.text(each)) for each in _FILES if self.spec.text(each))
        return [str(self.path), *self.spec.files, *named]

    def plain(self, within: slice = slice(0, None), head: str = "") -> str:
        """With the regions' code in place, and the other annotations as ordinary comments.

        Where the `head` leaves room, lines keep their numbers, so that messages fit the annotated file.
        """
        text, at = head, within.start

        def add(piece: str, line: int) -> str:
            return text + "\n" * (line - 1 - text.count("\n")) + piece

        for label, part in self.parts.items():
            if at <= part.place.start and part.place.stop <= (within.stop or len(self.text)):
                before = add(self.text[at : part.place.start], self._line(at))
                text = before.rstrip(" \t").removesuffix("\n") + "\n"
                code = re.sub(r"\A\s*\n", "", part.code)
                first = part.span.line + part.code.count("\n") - code.count("\n")
                text = add(
                    f"#pragma loopwright block={label}\n{code.rstrip()}\n#pragma loopwright endblock\n", first - 1
                )
                at = part.place.stop
        text = add(self.text[at : within.stop], self._line(at))
        return re.sub(r"(?m)^[ \t]*#\s*pragma\s+(Orio|Oiro)\b.*", "", text).replace("/*@", "/* ").replace("@*/", " */")

    def _line(self, at: int) -> int:
        return self.text.count("\n", 0, at) + 1

    def _parts(self, annotations: Sequence[Annotation], aligned: Sequence[str] = ()) -> Iterator[Part]:
        for each in annotations:
            code = self.text[each.code]
            # In Orio's own output, a PolySyn holds the loops that Pluto made, with annotations of their own.
            if each.module == "PerfTuning" or (each.module == "PolySyn" and each.inner):
                yield from self._parts(each.inner, aligned)
            elif each.module in ("Align", "BGP_Align"):
                arrays = re.findall(r"(\w+)\s*(?:\[[^\]]*\]\s*)+", each.body)
                alone = Part(each.whole, code, replace(each.span, line=self._line(each.code.start)), (), arrays)
                yield from self._parts(each.inner, arrays) if each.inner else [alone]
            elif each.module in ("Loop", "Loops"):
                body = without_remarks(each.body, each.span)
                has_code = ";" in re.sub(r"""'[^']*'|"[^"]*\"""", "", body)
                text, transforms = split(body if has_code else body + code, each.span)
                yield Part(each.whole, text, each.span, transforms, aligned)
            elif each.module == "PolySyn":
                yield _by_pluto(each, code, aligned)
            elif each.module == "SpMV":
                yield Part(each.whole, _sparse_product(each), each.span, is_automatic=True)
            else:
                raise RecipeError(f"Orio's module {each.module} is not supported", each.span)


def _usual_values(argument: str) -> list[int]:
    if argument in ("tile", "tiles", "tsize"):
        return [1, *(2**power for power in range(4, 10))]
    return list(range(1, 17)) if re.search("factor|unroll|regtile", argument) else _SWITCH


def _all(annotations: Sequence[Annotation]) -> Iterator[Annotation]:
    return (found for each in annotations for found in (each, *_all(each.inner)))


def _settings(annotation: Annotation) -> dict[str, str]:
    found = re.findall(r"(\w+)\s*=([^;]*);", without_comments(annotation.body))
    return {name: " ".join(value.split()) for name, value in found}


def _sparse_product(annotation: Annotation) -> str:
    """A matrix with inodes is in compressed rows too."""
    settings = _settings(annotation)
    if unknown := sorted(settings.keys() - {*_SPARSE_NAMES, *_SPARSE_HINTS.split()}):
        raise RecipeError(f"SpMV has no argument {unknown[0]}", annotation.span)
    return "\n" + _SPARSE_PRODUCT.format_map(_SPARSE_NAMES | settings)


def _by_pluto(annotation: Annotation, code: str, aligned: Sequence[str]) -> Part:
    if not (found := _PLUTO.search(code)):
        raise RecipeError("PolySyn needs its loops between /* pluto start */ and /* pluto end */", annotation.span)
    arguments = {name: parsed(value, annotation.span) for name, value in _settings(annotation).items()}
    transform = Transform("PolySyn", arguments, ((0, 0), (found[1].count("\n") + 2, 0)), annotation.span)
    place = slice(*(annotation.code.start + each for each in found.span(1)))
    line = annotation.span.line + annotation.body.count("\n") + code.count("\n", 0, found.start(1))
    return Part(place, found[1], replace(annotation.span, line=line), [transform], aligned)
