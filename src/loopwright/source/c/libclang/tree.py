"""A parsed file: its errors, its inclusions, and the places in it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    byref,
    c_int,
    c_uint,
    c_void_p,
)
from functools import cached_property
from typing import Any, NamedTuple

from clang import cindex
from clang.cindex import Cursor, SourceLocation, SourceRange

from loopwright.ir.errors import LoopwrightError
from loopwright.source.c.libclang.library import call, call_for_bytes, call_for_text, library
from loopwright.source.c.libclang.nodes import Node

_ERROR = 3
_InclusionVisitor = CFUNCTYPE(None, c_void_p, POINTER(SourceLocation), c_uint, c_void_p)


class _Ranges(Structure):
    _fields_ = (("count", c_uint), ("items", POINTER(SourceRange)))


class Place(NamedTuple):
    """`file` is empty for text that the compiler made up."""

    file: str
    offset: int


class Inclusion(NamedTuple):
    """One reading of a file. `via` holds the `#include` lines that led to it, outermost first."""

    file: str
    via: tuple[Place, ...]
    system: bool


class Tree:
    """A parsed file. Files are known by their real paths, and `contents` stands in for what is on disk."""

    def __init__(self, path: str, arguments: Sequence[str], contents: Mapping[str, str]) -> None:
        library()
        try:
            self._unit = cindex.TranslationUnit.from_source(
                os.fsencode(os.path.abspath(path)),
                [os.fsencode(argument) for argument in arguments],
                [(os.fsencode(name), text.encode("latin-1")) for name, text in contents.items()],
                cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD,
            )
        except cindex.TranslationUnitLoadError as error:
            raise LoopwrightError(f"libclang cannot read {path} with these flags") from error
        self._files: dict[int | None, str] = {None: ""}

    @cached_property
    def top_level(self) -> tuple[Node, ...]:
        return Node(self, call("getTranslationUnitCursor", Cursor, self._unit)).children

    def first_error(self) -> tuple[str, Place] | None:
        for diagnostic in self._unit.diagnostics:
            if diagnostic.severity >= _ERROR:
                message = call_for_bytes("getDiagnosticSpelling", diagnostic.ptr).decode(errors="replace")
                return message, self.place(diagnostic.location)
        return None

    def inclusions(self) -> list[Inclusion]:
        found = []

        def visit(file: int, stack: Any, depth: int, _: None) -> None:
            start = call("getLocationForOffset", SourceLocation, self._unit, c_void_p(file), 0)
            via = tuple(self.place(stack[level]) for level in reversed(range(depth)))
            found.append(Inclusion(self._file(file), via, bool(call("Location_isInSystemHeader", c_int, start))))

        call("getInclusions", None, self._unit, _InclusionVisitor(visit), None)
        return found

    def skipped(self) -> dict[str, list[list[tuple[int, int]]]]:
        """For each file, the stretches that `#if` left out: one list for each reading of the file that has any."""
        readings: dict[str, dict[int, list[tuple[int, int]]]] = {}
        ranges = call("getAllSkippedRanges", POINTER(_Ranges), self._unit)
        for extent in ranges.contents.items[: ranges.contents.count]:
            start, end = self.place(extent.start), self.place(extent.end)
            reading = extent.begin_int_data - start.offset
            readings.setdefault(start.file, {}).setdefault(reading, []).append((start.offset, end.offset))
        call("disposeSourceRangeList", None, ranges)
        return {file: [found[reading] for reading in sorted(found)] for file, found in readings.items()}

    def place(self, location: Any, view: str = "Expansion") -> Place:
        file, offset = c_void_p(), c_uint()
        call(f"get{view}Location", None, location, byref(file), None, None, byref(offset))
        return Place(self._file(file.value), offset.value)

    def token_at(self, location: Any) -> str:
        tokens, count = POINTER(cindex.Token)(), c_uint()
        extent = call("getRange", SourceRange, location, location)
        call("tokenize", None, self._unit, extent, byref(tokens), byref(count))
        text = call_for_text("getTokenSpelling", self._unit, tokens[0]) if count.value else ""
        call("disposeTokens", None, self._unit, tokens, count)
        return text

    def _file(self, handle: int | None) -> str:
        if handle not in self._files:
            self._files[handle] = os.path.realpath(os.fsdecode(call_for_bytes("getFileName", c_void_p(handle))))
        return self._files[handle]
