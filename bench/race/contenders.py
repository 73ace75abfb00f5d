"""Who takes part in a race, and the source, compiler and flags of each."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from bench.harness import call
from bench.race.kernels import Kernel
from bench.race.results import BASELINE, Settings

FLAGS = ("-O3", "-march=native")
GNU = {"C": "gcc", "C++": "g++", "Fortran": "gfortran"}
LLVM = {"C": "clang-22", "C++": "clang++-22", "Fortran": "flang-22"}
POLLY = ("-mllvm", "-polly", "-mllvm", "-polly-vectorizer=stripmine")
BUILD_LIMIT = 120


@dataclass(frozen=True, slots=True)
class Contender:
    source: str
    compiler: str
    flags: tuple[str, ...]


def takes_part(peer: str, kernel: Kernel) -> bool:
    return peer != "Pluto" or (kernel.language == "C" and shutil.which("polycc") is not None)


def original(kernel: Kernel, settings: Settings) -> Contender:
    """The program as its author builds it."""
    flags = (*FLAGS, *kernel.flags, *["-fopenmp"] * (settings.threads > 1))
    return Contender(kernel.source.name, GNU[kernel.language], flags)


def peer(name: str, kernel: Kernel, settings: Settings, folder: Path) -> Contender:
    plain = original(kernel, settings)
    flags = (*plain.flags, *kernel.peer_flags, *["-ffast-math"] * settings.reassociate)
    parallel = settings.threads > 1
    if name == BASELINE:
        return Contender(plain.source, plain.compiler, flags)
    if name == "Graphite":
        threads = ("-floop-parallelize-all", f"-ftree-parallelize-loops={settings.threads}") * parallel
        return Contender(plain.source, plain.compiler, (*flags, "-floop-nest-optimize", *threads))
    if name == "Pluto":
        return Contender(_through_pluto(kernel, parallel, folder), plain.compiler, flags)
    polly = (*POLLY, *("-mllvm", "-polly-parallel") * parallel) * (name == "Polly")
    return Contender(plain.source, LLVM[kernel.language], (*flags, *polly))


def _through_pluto(kernel: Kernel, parallel: bool, folder: Path) -> str:
    text = re.sub(r"#pragma loopwright block=.*", "#pragma scop", kernel.source.read_text())
    (folder / "scop.c").write_text(text.replace("#pragma loopwright endblock", "#pragma endscop"))
    threads = "--parallel" if parallel else "--noparallel"
    call(["polycc", "scop.c", "--tile", threads, "-o", "pluto.c"], folder, limit=BUILD_LIMIT)
    return "pluto.c"
