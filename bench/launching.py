"""What `loopwright cc` adds to a compile."""

import os
import time
from pathlib import Path
from statistics import median

from bench.harness import LOOPWRIGHT, Figure, call
from loopwright.deploy import Edit, Form, Language, Platform, language_of, this_machine
from loopwright.deploy.compilers import title_of
from loopwright.search import first_guess
from loopwright.store import key_for, new_variant, save

ROUNDS = 11
GOAL = 0.100
HEADERS = 100

_C_LOOP = "for (int i = 0; i < n; i++) a[i] *= 2;"
_C = f"void scale(int n, double *a)\n{{\n    {_C_LOOP}\n}}\n"
_FORTRAN_LOOP = "do i = 1, n\na(i) = a(i) * 2\nend do"
_FORTRAN = f"subroutine scale(n, a)\nreal :: a(n)\n{_FORTRAN_LOOP}\nend subroutine\n"


def run(scratch: Path) -> list[Figure]:
    includes = "".join(f'#include "h{number}.h"\n' for number in range(HEADERS))
    for number in range(HEADERS):
        functions = "".join(f"double f{number}_{each}(int n, const double *a);\n" for each in range(50))
        (scratch / f"h{number}.h").write_text(f"#pragma once\n{functions}")
    many = f"{HEADERS} headers of 50 declarations"
    cases = [
        ("no variant", "plain.c", _C, None),
        (f"no variant, {many}", "plain_headers.c", includes + _C, None),
        ("a variant", "tuned.c", _C, _C_LOOP),
        (f"a variant, {many}", "tuned_headers.c", includes + _C, _C_LOOP),
        ("a variant in Fortran", "tuned.f90", _FORTRAN, _FORTRAN_LOOP),
    ]
    for _, name, text, loop in cases:
        (scratch / name).write_text(text)
        if loop:
            _store(scratch / name, text, loop)
    return [_added(what, name, scratch) for what, name, *_ in cases]


def _compiler(name: str) -> str:
    return "gfortran" if language_of(name) is Language.FORTRAN else "gcc"


def _store(path: Path, text: str, loop: str) -> None:
    """The variant is the loop itself, so that the compiler has the same work with the launcher and without."""
    machine, language, store = this_machine(), language_of(path), path.parent / ".loopwright"
    platform = Platform(machine.cpu, machine.instruction_set, title_of([_compiler(path.name)], language), "-O2", 1)
    variant = new_variant(
        store,
        key_for(store, path, "scale", 0, platform, {}),
        path,
        text,
        Edit(text.index(loop), text.index(loop) + len(loop), loop),
        helpers=(),
        include_dirs=(),
        symbols=(),
        trace=first_guess(lambda choose: None)[1],
        recipe="the original text",
        figures={},
        reassociated=False,
        form=Form(False, 132) if language is Language.FORTRAN else None,
    )
    save(store, variant)


def _added(what: str, name: str, folder: Path) -> Figure:
    """The median over pairs of compiles, whose order alternates. The first, with an empty cache, is given apart."""
    environment = {**os.environ, "XDG_CACHE_HOME": str(folder / f"cache-{name}")}

    def seconds(launched: bool) -> float:
        started = time.perf_counter()
        call([*[*LOOPWRIGHT, "cc", "--strict"] * launched, _compiler(name), "-O2", "-c", name], folder, environment)
        return time.perf_counter() - started

    pairs = [{each: seconds(each) for each in (number % 2 == 1, number % 2 == 0)} for number in range(ROUNDS + 1)]
    first, *later = (pair[True] - pair[False] for pair in pairs)
    measured = f"{median(later) * 1000:.0f} ms; {first * 1000:.0f} ms the first time"
    return Figure(f"time added by the launcher, {what}", measured, f"under {GOAL * 1000:.0f} ms", median(later) < GOAL)
