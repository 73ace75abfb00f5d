"""`doctor`: what works on this machine, and how to get the rest."""

import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec

from loopwright.deploy import DeployError, Language
from loopwright.ir.errors import LoopwrightError
from loopwright.measure import counters
from loopwright.measure.build import step
from loopwright.measure.cuda import this_gpu
from loopwright.measure.process import never, scratch_folder
from loopwright.measure.toolchain import find_toolchain
from loopwright.source.c.libclang.library import library, library_file

_C = "int main(void) { return 0; }\n"
_TRIALS = {
    Language.C: ("trial.c", _C, "gcc"),
    Language.CPP: ("trial.cpp", _C, "g++"),
    Language.FORTRAN: ("trial.f90", "end\n", "gfortran"),
}
_PROGRAMS = {
    "addr2line": ("finding hot loops in your own build", "binutils"),
    "objdump": ("the compiled loops in a profile", "binutils"),
    "perf": ("sampling by the kernel; else a sampler of our own is used", "linux-perf"),
    "llvm-mca": ("the gain that vectors would give", "llvm"),
    "ssh": ("--on", "openssh-client"),
}
_EXTRAS = {
    "cluster": ("dask_jobqueue", "--cluster"),
    "postgres": ("psycopg", "a history on PostgreSQL"),
    **{name: (name, f"--strategy {name}") for name in ("optuna", "hyperopt", "opentuner")},
}


@dataclass(frozen=True, slots=True)
class Capability:
    """`detail` says what was found, or what is wrong. Nothing can be tuned without one that is `needed`."""

    what: str
    works: bool
    detail: str
    way_out: str = ""
    needed: bool = False


def checkup() -> Iterator[Capability]:
    for language, (_, _, package) in _TRIALS.items():
        yield _tried(language.value, partial(_compiler, language), _install(package), language is Language.C)
    yield _tried("reading C and C++", lambda: library() and library_file(), "", needed=True)
    yield _tried("--threads", partial(_compiler, Language.C, 2), "use gcc, or install your compiler's OpenMP library")
    yield _tried("--target cuda", lambda: this_gpu().name, "")
    lack = counters.obstacle("cycles")
    yield Capability("hardware counters", not lack, lack or "the kernel offers them")
    for program, (purpose, package) in _PROGRAMS.items():
        yield _optional(program, bool(shutil.which(program)), purpose, _install(package))
    for extra, (module, purpose) in _EXTRAS.items():
        yield _optional(extra, bool(find_spec(module)), purpose, f"pip install 'loopwright[{extra}]'")


def _install(package: str) -> str:
    return f"on Debian: apt install {package}"


def _optional(what: str, is_there: bool, purpose: str, way_out: str) -> Capability:
    return Capability(what, is_there, f"for {purpose}", "" if is_there else way_out)


def _tried(what: str, attempt: Callable[[], str], way_out: str, needed: bool = False) -> Capability:
    try:
        return Capability(what, True, attempt(), needed=needed)
    except LoopwrightError as error:
        return Capability(what, False, error.reason, way_out or error.way_out or "", needed)
    except (DeployError, OSError) as error:
        return Capability(what, False, str(error), way_out, needed)


def _compiler(language: Language, threads: int = 1) -> str:
    """It has built a program, which has run in the place where trials do."""
    name, text, _ = _TRIALS[language]
    toolchain = find_toolchain(None, [], threads, [name])
    with scratch_folder() as folder:
        (folder / name).write_text(text)
        if failed := step([*toolchain.driver, *toolchain.flags, name, "-o", "trial"], folder, folder, never):
            raise LoopwrightError(f"{toolchain.title} cannot build a program: {failed.detail}")
        if subprocess.run([folder / "trial"]).returncode:
            raise LoopwrightError(f"a program that {toolchain.title} has built does not run")
    return " ".join([toolchain.title, *toolchain.flags])
