"""An annotated file as a spec, and as plain source with marked regions."""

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
from loopwright.recipes.orio.fortran import translated
from loopwright.recipes.orio.loops import Transform, split, without_remarks
from loopwright.recipes.orio.sparse import sparse_product
from loopwright.recipes.orio.spec import Spec, read_spec, without_comments
from loopwright.recipes.recipe import RecipeError

_PLUTO = re.compile(r"/\*\s*pluto start[^*]*\*/(.*?)/\*\s*pluto end\s*\*/", re.DOTALL)
_TILING = re.compile(r"\s*\(([\w\s,]+)\)\s*(?::\s*([1-4])\s*)?")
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
        self.is_fortran = language_of(path) is Language.FORTRAN
        self._annotations = annotations_in(self.text, str(path))
        self.parts = {f"orio{at}": part for at, part in enumerate(self._parts(self._annotations), start=1)}
        tunings = [each for each in _all(self._annotations) if each.module == "PerfTuning"]
        if tunings[1:]:
            raise RecipeError("a file may have one PerfTuning", tunings[1].span, "give each a file of its own")
        if not self.parts:
            raise RecipeError(f"{path} has no Loop, Align, PolySyn, OrTil or SpMV")
        self.tuning = next(iter(tunings), None)
        self.span = (self.tuning or self._annotations[0]).span

    @cached_property
    def spec(self) -> Spec:
        """A switch that has no value is tuned. With no `PerfTuning`, so is any other name."""
        spec = read_spec(self.tuning.body, self.tuning.span) if self.tuning else Spec()
        given = (pair for part in self.parts.values() for each in part.transforms for pair in each.arguments.items())
        known = {*spec.parameters, *spec.constants, *spec.sizes, *FUNCTIONS}
        free = {name: _usual_values(key) for key, node in given for name in names_in(node) if name not in known}
        spec.parameters |= {name: each for name, each in free.items() if each and (each == _SWITCH or not self.tuning)}
        return spec

    @property
    def is_fragment(self) -> bool:
        """It may have no function around it."""
        return not self._annotations[0].is_in_function

    @property
    def may_be_whole(self) -> bool:
        return any(each.is_in_function for each in _all(self._annotations))

    @property
    def flags(self) -> list[str]:
        """What any compiler needs. The program around a fragment has macros, whatever the file's suffix says."""
        return [f"-I{self.path.parent}", *(["-cpp"] if self.is_fortran and self.is_fragment else [])]

    @property
    def lacks_code(self) -> bool:
        """Some of its loops stand only in a comment, so it would compile to less."""
        return any(not self.text[each.code].strip() for each in _all(self._annotations))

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
        text, at, marker = head, within.start, "!$loopwright" if self.is_fortran else "#pragma loopwright"

        def add(piece: str, line: int) -> str:
            return text + "\n" * (line - 1 - text.count("\n")) + piece

        for label, part in self.parts.items():
            if at <= part.place.start and part.place.stop <= (within.stop or len(self.text)):
                before = add(self.text[at : part.place.start], self._line(at))
                text = before.rstrip(" \t").removesuffix("\n") + "\n"
                code = re.sub(r"\A\s*\n", "", part.code)
                first = part.span.line + part.code.count("\n") - code.count("\n")
                text = add(f"{marker} block={label}\n{code.rstrip()}\n{marker} endblock\n", first - 1)
                at = part.place.stop
        text = add(self.text[at : within.stop], self._line(at))
        text = re.sub(r"(?m)^[ \t]*#\s*pragma\s+(Orio|Oiro)\b.*", "", text)
        if self.is_fortran:
            return re.sub(r"(?s)/\*@(.*?)@\*/", lambda comment: "!" + comment[1].replace("\n", "\n!"), text)
        return text.replace("/*@", "/* ").replace("@*/", " */")

    def _line(self, at: int) -> int:
        return self.text.count("\n", 0, at) + 1

    def _parts(self, annotations: Sequence[Annotation], aligned: Sequence[str] = ()) -> Iterator[Part]:
        for each in annotations:
            code = self.text[each.code]
            # In Orio's own output, a PolySyn holds the loops that Pluto made, with annotations of their own.
            if each.module == "PerfTuning" or (each.module == "PolySyn" and each.inner):
                yield from self._parts(each.inner, aligned)
            elif self.is_fortran and each.module not in ("Loop", "Loops"):
                raise RecipeError(f"Orio's module {each.module} is for C", each.span)
            elif each.module in ("Align", "BGP_Align"):
                arrays = re.findall(r"(\w+)\s*(?:\[[^\]]*\]\s*)+", each.body)
                alone = Part(each.whole, code, replace(each.span, line=self._line(each.code.start)), (), arrays)
                yield from self._parts(each.inner, arrays) if each.inner else [alone]
            elif each.module in ("Loop", "Loops"):
                body = without_remarks(each.body, each.span)
                has_code = ";" in re.sub(r"""'[^']*'|"[^"]*\"""", "", body)
                text, transforms = split(body if has_code else body + code, each.span)
                if self.is_fortran:
                    text, transforms = translated(text, transforms, each.span)
                yield Part(each.whole, text, each.span, transforms, aligned)
            elif each.module == "PolySyn":
                yield _by_pluto(each, code, aligned)
            elif each.module == "OrTil":
                span = replace(each.span, line=self._line(each.code.start))
                yield Part(each.whole, code, span, [_tiling(each, code)], aligned)
            elif each.module == "SpMV":
                yield Part(each.whole, sparse_product(_settings(each), each.span), each.span, is_automatic=True)
            else:
                raise RecipeError(f"Orio's module {each.module} is not supported", each.span)


def _usual_values(argument: str) -> list[int]:
    if argument in ("permut", "seq"):
        return []
    if argument in ("tile", "tiles", "tsize"):
        return [1, *(2**power for power in range(4, 10))]
    return list(range(1, 17)) if re.search("factor|unroll|regtile", argument) else _SWITCH


def _all(annotations: Sequence[Annotation]) -> Iterator[Annotation]:
    return (found for each in annotations for found in (each, *_all(each.inner)))


def _settings(annotation: Annotation) -> dict[str, str]:
    found = re.findall(r"(\w+)\s*=([^;]*);", without_comments(annotation.body))
    return {name: " ".join(value.split()) for name, value in found}


def _tiling(annotation: Annotation, code: str) -> Transform:
    """The sizes have the names that Orio gives them, such as T2i for the second level."""
    if not (found := _TILING.fullmatch(annotation.body)):
        raise RecipeError("OrTil takes counters and up to 4 levels of tiles, such as (i, j):2", annotation.span)
    counters, levels = re.findall(r"\w+", found[1]), range(int(found[2] or 1), 0, -1)
    tiles = ", ".join(f"[{', '.join(f'T{level}{each}' for each in counters)}]" for level in levels)
    arguments = {"counters": parsed(repr(counters), annotation.span), "tiles": parsed(f"[{tiles}]", annotation.span)}
    return Transform("OrTil", arguments, ((0, 0), (code.count("\n") + 2, 0)), annotation.span)


def _by_pluto(annotation: Annotation, code: str, aligned: Sequence[str]) -> Part:
    if not (found := _PLUTO.search(code)):
        raise RecipeError("PolySyn needs its loops between /* pluto start */ and /* pluto end */", annotation.span)
    arguments = {name: parsed(value, annotation.span) for name, value in _settings(annotation).items()}
    transform = Transform("PolySyn", arguments, ((0, 0), (found[1].count("\n") + 2, 0)), annotation.span)
    place = slice(*(annotation.code.start + each for each in found.span(1)))
    line = annotation.span.line + annotation.body.count("\n") + code.count("\n", 0, found.start(1))
    return Part(place, found[1], replace(annotation.span, line=line), [transform], aligned)
