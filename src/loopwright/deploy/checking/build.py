"""What the launcher needs for a checking build: other code for each region, flags, and the runtime."""

from __future__ import annotations

import pkgutil
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterator, Sequence

from loopwright.deploy.applying import Placed
from loopwright.deploy.checking.c import C
from loopwright.deploy.checking.fortran import Fortran
from loopwright.deploy.checking.pieces import pieces_of
from loopwright.deploy.checking.watch import WatchedNest
from loopwright.deploy.errors import DeployError
from loopwright.deploy.launcher.objects import run_tool
from loopwright.deploy.variant import Variant

_RUNTIME = ("check.c", "nests.h", "sampling.h", "memory.h", "comparing.h", "copying.h", "report.h")
_NEEDS_TEAM = re.compile(r"omp\s*(?:parallel|for|do|task|sections|workshare|single|barrier|teams|target)", re.I)
_FAST_MATH = re.compile(r"-Ofast|-f(?:fast|unsafe|associative|reciprocal|finite)-math.*|-fno-signed-zeros|-fp-model.*")
_TARGET = re.compile(r"--target=.*|--sysroot=.*|-mabi=.*|--gcc-toolchain=.*")
_MOST_NESTS = 4096


@dataclass(frozen=True)
class Enlisted:
    """A nest as the runtime knows it."""

    number: int
    label: str
    has_guards: bool
    uses_openmp: bool


@dataclass(frozen=True)
class Checked(Placed):
    nests: tuple[Enlisted, ...]


def checked(chosen: Sequence[Placed], path: Path, text: str) -> tuple[list[Placed], list[str]]:
    """The variants of the file with this `text`, made to check themselves, and notes on those that cannot."""
    form = next((each.variant.form for each in chosen if each.variant.form), None)
    language = Fortran(form, text) if form else C()
    kept: list[Placed] = []
    notes = []
    for placed in chosen:
        try:
            one, remarks = _checked(placed, language)
            kept += [one] if one.nests else []
        except DeployError as reason:
            remarks = [f"its variant cannot be checked: {reason}; the original runs"]
        notes += [f"{path}: region {placed.variant.key.label}: {remark}" for remark in remarks]
    return kept, notes


def _checked(placed: Placed, language: C | Fortran) -> tuple[Checked, list[str]]:
    variant, watch = placed.variant, placed.variant.watch
    if not (watch and watch.nests):
        raise DeployError("what the original writes is not known")
    code, enlisted, notes = "", [], []
    for position, (nest, piece) in enumerate(zip(watch.nests, pieces_of(variant.code, watch, language.scan))):
        which = f"nest {position + 1}" if len(watch.nests) > 1 else ""
        if obstacle := _obstacle(nest, piece, language):
            notes.append(f"{which or 'its variant'} cannot be checked: {obstacle}; the original runs")
            code += nest.before + nest.original
            continue
        number, telling = int(variant.key.id, 16) * _MOST_NESTS + position, language.telling_guards(piece)
        label = ", ".join(filter(None, [f"{variant.key.file}: region {variant.key.label}", which]))
        uses_openmp = any(map(_NEEDS_TEAM.search, (piece, nest.original, *variant.helpers)))
        enlisted.append(Enlisted(number, label, telling != piece, uses_openmp))
        code += nest.before + language.around(nest, telling, number)
    with_helpers = replace(variant, helpers=(*variant.helpers, *watch.helpers, *language.helpers))
    return Checked(with_helpers, replace(placed.edit, code=code + watch.after), tuple(enlisted)), notes


def _obstacle(nest: WatchedNest, piece: str, language: C | Fortran) -> str | None:
    if not nest.writes:
        return "what the original writes is not known beforehand"
    if language.returns(piece) > language.returns(nest.original):
        return "it has a `return` that the original has not"
    return None


def checking_flags(flags: Sequence[str]) -> list[str]:
    """Variables are copied before they have a value, which draws warnings. `merge` needs machine code."""
    return ["-w", *(["-fno-lto"] if any(flag.startswith("-flto") for flag in flags) else [])]


def runtime_object(placed: Sequence[Placed], compiler: Sequence[str], flags: Sequence[str], folder: Path) -> Path:
    """Compile into `folder` the runtime, with the nests that `checked` has given. `flags` are those of their file."""
    folder = folder / "loopwright-check"
    folder.mkdir(exist_ok=True)
    for name in _RUNTIME:
        (folder / name).write_bytes(pkgutil.get_data(__package__, f"runtime/{name}") or b"")
    calls = "".join(line for each in placed if isinstance(each, Checked) for line in _enlisting(each, flags))
    source, output = folder / "loopwright-check.c", folder / "runtime.o"
    source.write_text(
        f'#include "check.c"\n__attribute__((constructor(101))) static void enlist(void)\n{{\n{calls}}}\n'
    )
    options = ["-std=gnu11", "-O1", "-fPIC", "-w", *filter(_TARGET.fullmatch, flags), "-c", "-x", "c"]
    run_tool([*_c_compiler(compiler, placed), *options, str(source), "-o", str(output)], "compile the checking runtime")
    return output


def _enlisting(placed: Checked, flags: Sequence[str]) -> Iterator[str]:
    for nest in placed.nests:
        traits = {
            "HAS_GUARDS": nest.has_guards,
            "USES_OPENMP": nest.uses_openmp,
            "REASSOCIATED": placed.variant.reassociated,
            "EXACT": _must_agree(placed.variant, flags),
        }
        label = "".join(f"\\{byte:03o}" for byte in nest.label.encode(errors="backslashreplace"))
        held = " | ".join(name for name, holds in traits.items() if holds) or "0"
        yield f'    loopwright_check_enlist({nest.number}L, "{label}", {held});\n'


def _must_agree(variant: Variant, flags: Sequence[str]) -> bool:
    """Bit for bit."""
    contraction = [flag for flag in flags if flag.startswith("-ffp-contract=")]
    loose = [flag for flag in flags if _FAST_MATH.fullmatch(flag) or flag == "-fno-fast-math"]
    return (
        not variant.reassociated
        and contraction[-1:] == ["-ffp-contract=off"]
        and loose[-1:] in ([], ["-fno-fast-math"])
    )


def _c_compiler(compiler: Sequence[str], placed: Sequence[Placed]) -> Sequence[str]:
    """A Fortran compiler may not know C."""
    return ["cc"] if any(each.variant.form for each in placed) else compiler
