"""The compiler, its flags, and the machine as they see it."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

from loopwright.ir.errors import LoopwrightError
from loopwright.ir.target import Target

# The first macro that is defined gives the width in bytes and the number of vector registers.
_VECTOR_UNITS = {
    "__AVX512F__": (64, 32),
    "__AVX__": (32, 16),
    "__SSE2__": (16, 16),
    "__ARM_NEON": (16, 32),
    "__VSX__": (16, 64),
}
_LOOSE_MACROS = (
    "__FAST_MATH__",
    "__ASSOCIATIVE_MATH__",
    "__RECIPROCAL_MATH__",
    "__NO_SIGNED_ZEROS__",
    "__FINITE_MATH_ONLY__",
)
_VERSION_MACROS = {
    "clang": ("__clang_major__", "__clang_minor__", "__clang_patchlevel__"),
    "gcc": ("__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__"),
}


@dataclass(frozen=True, slots=True)
class Toolchain:
    """`command` ends in the compiler itself, after any launcher such as ccache.

    `loose`: the flags allow other arithmetic than what is written, as -ffast-math does.
    """

    command: tuple[str, ...]
    flags: tuple[str, ...]
    family: str
    version: str
    target: Target
    loose: bool


def default_compiler() -> str:
    return os.environ.get("CC") or "gcc"


def find_toolchain(cc: str | None, flags: Sequence[str], threads: int = 1) -> Toolchain:
    """The compiler is `cc`, else $CC, else gcc. More than one thread adds -fopenmp."""
    words = _words(cc or default_compiler())
    command = (words[0], *takewhile(lambda word: not word.startswith("-"), words[1:]))
    flags = [*words[len(command) :], *flags]
    if threads > 1 and not any(flag.partition("=")[0] == "-fopenmp" for flag in flags):
        flags = [*flags, "-fopenmp"]
    macros = _macros(command, flags)
    family = next((family for family, names in _VERSION_MACROS.items() if names[0] in macros), None)
    if family is None:
        raise LoopwrightError(f"{shlex.join(command)} is not a compiler like gcc or clang", way_out="use --cc")
    if "__cplusplus" in macros:
        raise LoopwrightError(f"{shlex.join(command)} compiles C files as C++", way_out="name a C compiler with --cc")
    version = ".".join(macros.get(name, "0") for name in _VERSION_MACROS[family])
    target = replace(_with_caches(Target()), threads=threads)
    if unit := next((unit for macro, unit in _VECTOR_UNITS.items() if macro in macros), None):
        target = replace(target, vector_bytes=unit[0], vector_registers=unit[1])
    loose = any(macros.get(name, "0") != "0" for name in _LOOSE_MACROS)
    return Toolchain(command, tuple(flags), family, version, target, loose)


def _words(cc: str) -> tuple[str, ...]:
    try:
        words = [cc] if shutil.which(cc) else shlex.split(cc)
    except ValueError:
        words = []
    if not words or not shutil.which(words[0]):
        raise LoopwrightError(f"the compiler {cc!r} was not found", way_out="install it, or name another with --cc")
    return tuple(words)


def _macros(command: Sequence[str], flags: Sequence[str]) -> Mapping[str, str]:
    # With an output file, flags such as -MD write beside it and not into the user's folder.
    with tempfile.TemporaryDirectory(prefix="loopwright-") as folder:
        source, output = Path(folder, "empty.c"), Path(folder, "macros")
        source.touch()
        output.touch()
        done = subprocess.run(
            [*command, "-w", "-E", "-dM", "-o", output, source, *flags],
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode:
            complaint = "\n".join(done.stderr.decode(errors="replace").splitlines()[:4])
            raise LoopwrightError(f"{shlex.join(command)} fails with the flags {shlex.join(flags)!r}:\n{complaint}")
        lines = (line.split(" ", 2) for line in output.read_text("latin-1").splitlines())
        return {words[1]: words[2] for words in lines if len(words) == 3}


def _with_caches(target: Target) -> Target:
    """Where the operating system does not tell, the defaults stay."""
    levels: dict[int, tuple[int, int]] = {}
    for cache in Path(f"/sys/devices/system/cpu/cpu{min(os.sched_getaffinity(0))}/cache").glob("index*"):
        try:
            kind, level, size, line = (
                (cache / name).read_text().strip() for name in ("type", "level", "size", "coherency_line_size")
            )
        except OSError:
            continue
        if kind != "Instruction":
            levels[int(level)] = (int(size.removesuffix("K")) << 10, int(line))
    if not levels:
        return target
    sizes, lines = zip(*(levels[level] for level in sorted(levels)), strict=True)
    return replace(target, caches=sizes, cache_line=lines[0] or target.cache_line)
