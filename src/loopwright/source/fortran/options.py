"""What a file's suffix and the user's flags mean for reading it."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from loopwright.deploy.languages import is_fixed_form
from loopwright.ir.errors import LoopwrightError

_FOLDER_OPTIONS = ("-I", "-J", "-module-dir", "-module", "-isystem", "-fintrinsic-modules-path")
_UNSUPPORTED = re.compile(r"-freal-\d+-real-\d+|-finteger-4-integer-8|-fdec(-structure|-include)?|-fpack-derived")
_FORMS = {
    **dict.fromkeys(("-ffixed-form", "-fixed", "-nofree", "-Mfixed", "f77", "f77-cpp-input"), True),
    **dict.fromkeys(("-ffree-form", "-free", "-nofixed", "-Mfree"), False),
}
_PREPROCESSING = {
    **dict.fromkeys(("-cpp", "-fpp", "-Mpreprocess", "-eZ", "-eT", "f77-cpp-input", "f95-cpp-input"), True),
    **dict.fromkeys(("-nocpp", "-nofpp"), False),
}
_OLD_STANDARDS = ("-std=f95", "-std=f2003")
_STORAGE = {
    **dict.fromkeys(("-fno-automatic", "-save", "-noauto", "-Msave"), True),
    **dict.fromkeys(("-fautomatic", "-nosave", "-auto", "-Mnosave"), False),
}
"""Whether local variables are static."""
_REAL_KINDS = {"-fdefault-real-8": 8, "-fdefault-real-10": 10, "-fdefault-real-16": 16}
_OTHER_REAL_8 = {"-r8", "-Mr8", "-autodouble", "-real-size=64", "-sreal64", "-sdefault64"}
_INTEGER_8 = {"-fdefault-integer-8", "-i8", "-integer-size=64", "-sinteger64", "-sdefault64"}


@dataclass(frozen=True, slots=True)
class Options:
    """`integer`, `real` and `double` are the default kinds. `debug_lines`: a `D` in column 1 stands for a blank."""

    compiler: str
    flags: tuple[str, ...]
    fixed: bool
    line_length: int
    preprocessed: bool
    debug_lines: bool
    folders: tuple[Path, ...]
    integer: int
    real: int
    double: int


def options_for(path: Path, flags: Sequence[str], compiler: str) -> Options:
    words = _joined(flags)
    if unsupported := next(filter(_UNSUPPORTED.fullmatch, words), None):
        raise LoopwrightError(f"code built with {unsupported} cannot be read", way_out="build without it")
    _require_room_for_variants(words)
    fixed, preprocessed = is_fixed_form(path), path.suffix[1:2] == "F" or path.suffix == ".fpp"
    lengths, real = {"fixed": 72, "free": 132}, 4
    folders = []
    for word in words:
        fixed = _FORMS.get(word.removeprefix("-x"), fixed)
        preprocessed = _PREPROCESSING.get(word.removeprefix("-x"), preprocessed)
        real = _REAL_KINDS.get(word, real)
        if match := re.fullmatch(r"-f(fixed|free)-line-length[-=](\d+|none)", word):
            lengths[match[1]] = int(match[2].replace("none", "0")) or sys.maxsize
        elif match := re.fullmatch(r"-(?:extend[-_]source|Mextend)(?:=(\d+))?", word):
            lengths["fixed"] = int(match[1] or 132)
        elif option := next(filter(word.startswith, _FOLDER_OPTIONS), None):
            folders.append(Path(word.removeprefix(option).removeprefix("=")))
    return Options(
        compiler,
        tuple(words),
        fixed,
        lengths["fixed" if fixed else "free"],
        preprocessed,
        "-fd-lines-as-code" in words,
        tuple(folders),
        integer=4 if _INTEGER_8.isdisjoint(words) else 8,
        real=real if _OTHER_REAL_8.isdisjoint(words) else 8,
        double=8 if real == 4 or "-fdefault-double-8" in words else 16,
    )


def _require_room_for_variants(words: Sequence[str]) -> None:
    if next((word for word in reversed(words) if word.startswith("-std=")), None) in _OLD_STANDARDS:
        raise LoopwrightError("variants need Fortran 2008", way_out="build with -std=f2008 or -std=legacy")
    if _STORAGE.get(flag := next((word for word in reversed(words) if word in _STORAGE), "")):
        reason = f"with {flag}, calls and threads would share a variant's variables"
        raise LoopwrightError(reason, way_out="build this file without it, and write `save` where it is needed")


def _joined(flags: Sequence[str]) -> list[str]:
    """Each option with its value as one word."""
    words: list[str] = []
    for flag in flags:
        if words and words[-1] in (*_FOLDER_OPTIONS, "-D", "-U", "-x", "-s"):
            words[-1] += flag
        elif words and words[-1] in ("-real-size", "-integer-size", "-extend-source") and flag.isdecimal():
            words[-1] += f"={flag}"
        else:
            words.append(flag)
    return words
