"""The ready set of compiler flags behind `{SAFE_FLAGS}`.

They steer how code is optimised and laid out. None lets a compiler regroup, approximate or flush arithmetic, and none
changes the instruction set, which would change what can be fused.
"""

import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from loopwright.deploy import Language

Compiler = tuple[tuple[str, ...], Language]

# At most one flag of each group is taken. gcc and Clang each refuse, or warn of, those that are the other's.
GROUPS = {
    "level": ("-O2", "-O3"),
    "unroll": ("-funroll-loops", "-fno-unroll-loops", "-funroll-all-loops"),
    "vectorize": ("-ftree-vectorize", "-fno-tree-vectorize"),
    "slp": ("-fno-tree-slp-vectorize",),
    "vector_width": ("-mprefer-vector-width=128", "-mprefer-vector-width=256", "-mprefer-vector-width=512"),
    "vector_cost": ("-fvect-cost-model=dynamic", "-fvect-cost-model=unlimited"),
    "prefetch": ("-fprefetch-loop-arrays",),
    "alignment": ("-falign-loops=32", "-falign-loops=64"),
    "inlining": ("-fno-inline-functions", "-finline-limit=2000"),
    "scheduling": ("-fschedule-insns -fsched-pressure",),
    "tracer": ("-ftracer",),
    "jump_tables": ("-fno-jump-tables",),
    "plt": ("-fno-plt",),
}
# gfortran calls other routines for `sin` and its like in a loop that it vectorises, whatever the flags for arithmetic.
_NOT_FOR_FORTRAN = ("level", "vectorize", "slp", "vector_width", "vector_cost", "inlining")
_SAMPLES = {
    Language.C: ("sample.c", "int main(void) { return 0; }\n"),
    Language.CPP: ("sample.cpp", "int main() { return 0; }\n"),
    Language.FORTRAN: ("sample.f90", "end\n"),
}
_PATIENCE_SECONDS = 60


@cache
def offered(compilers: tuple[Compiler, ...]) -> Mapping[str, Sequence[str]]:
    """The groups, with only the flags that all the compilers take without a word."""
    unsafe = _NOT_FOR_FORTRAN if any(language is Language.FORTRAN for _, language in compilers) else ()
    flags = [flag for name, group in GROUPS.items() if name not in unsafe for flag in group]
    with tempfile.TemporaryDirectory(prefix="loopwright-flags-") as folder:
        for compiler in compilers:
            flags = _taken(compiler, flags, Path(folder)) if _takes(compiler, [], Path(folder)) else []
    groups = {name: [flag for flag in group if flag in flags] for name, group in GROUPS.items()}
    return {name: group for name, group in groups.items() if group}


def _taken(compiler: Compiler, flags: list[str], folder: Path) -> list[str]:
    if not flags or _takes(compiler, flags, folder):
        return flags
    return [flag for flag in flags if _takes(compiler, [flag], folder)]


def _takes(compiler: Compiler, flags: Sequence[str], folder: Path) -> bool:
    command, (name, text) = compiler[0], _SAMPLES[compiler[1]]
    (folder / name).write_text(text)
    words = [*command, "-O2", *" ".join(flags).split(), "-c", str(folder / name), "-o", str(folder / "sample.o")]
    try:
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return not (done.returncode or done.stderr)
