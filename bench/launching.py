"""What `loopwright cc` adds to a compile."""

import os
import sys
import time
from pathlib import Path
from statistics import median

from bench.harness import Figure, call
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
    return [figure for what, name, *_ in cases for figure in _added(what, name, scratch)]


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


def _added(what: str, name: str, folder: Path) -> list[Figure]:
    """Medians over rounds, whose order alternates. An edit leaves the launcher nothing that it could repeat."""
    environment = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache"), "PYTHONPYCACHEPREFIX": str(folder / "code")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    launcher = [str(Path(sys.executable).with_name("loopwright")), "cc", "--strict"]

    def seconds(*prefix: str) -> float:
        started = time.perf_counter()
        call([*prefix, _compiler(name), "-O2", "-c", name], folder, environment)
        return time.perf_counter() - started

    added: dict[str, list[float]] = {"after an edit": [], "unchanged": []}
    for number in range(ROUNDS):
        with (folder / name).open("a") as source:
            source.write("\n")
        before = seconds() if number % 2 else 0
        edited, unchanged = seconds(*launcher), seconds(*launcher)
        plain = before or seconds()
        added["after an edit"].append(edited - plain)
        added["unchanged"].append(unchanged - plain)
    goal = f"under {GOAL * 1000:.0f} ms"
    return [
        Figure(f"time added, {what}, {when}", f"{median(times) * 1000:.0f} ms", goal, median(times) < GOAL)
        for when, times in added.items()
    ]
