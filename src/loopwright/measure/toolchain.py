"""The compilers of a program, their flags, and the machine as they see it."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import takewhile
from pathlib import Path

from loopwright.deploy import DeployError, Machine, compilers, this_machine
from loopwright.deploy.languages import Language, is_header, language_of
from loopwright.ir.errors import LoopwrightError
from loopwright.ir.target import Target
from loopwright.measure.families import Family, families, matches, user_table

DEFAULT_CFLAGS = "-O3 -march=native"
STAND_INS = "stand-ins-"
"""How the name of a folder starts whose compilers are those of another machine."""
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
_DEFAULTS = {Language.C: "gcc", Language.CPP: "g++", Language.FORTRAN: "gfortran"}


@dataclass(frozen=True, slots=True)
class Toolchain:
    """The compiler that links a program, with the `others` that the files in other languages need.

    `command` ends in the compiler itself, after any launcher such as ccache.
    `loose`: the flags allow other arithmetic than what is written, as -ffast-math does.
    `generated`: more flags, with which the headers and modules that the build makes are found.
    `look_up` gives that of each file, where the project's own build tells. The program runs on the `machine`.
    """

    language: Language
    command: tuple[str, ...]
    flags: tuple[str, ...]
    family: Family
    version: str
    target: Target
    loose: bool
    others: tuple[Toolchain, ...] = ()
    generated: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    look_up: Callable[[str], Toolchain] | None = field(default=None, compare=False)
    machine: Machine = field(default_factory=this_machine)

    @property
    def driver(self) -> tuple[str, ...]:
        """How a command line starts, in whichever folder."""
        words = (os.path.abspath(word) if os.sep in word else word for word in self.command)
        return (*words, *self.family.quiet)

    @property
    def team(self) -> int:
        """The threads that a run gets: those asked for, or else those that the environment gives an OpenMP program."""
        own = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        is_own = self.target.threads == 1 and own.isdecimal() and self.family.has_openmp(self.flags)
        return max(int(own), 1) if is_own else self.target.threads

    @property
    def title(self) -> str:
        return f"{self.family.name} {self.version}"

    @property
    def regrouping(self) -> str:
        """Says what lets the compiler regroup sums by itself, if anything does."""
        cause = self.family.regrouping_cause(self.flags)
        return cause and f"{cause} already lets {self.family.name} regroup sums, in the original too"

    @property
    def notes(self) -> tuple[str, ...]:
        untested = f"the flags for {self.family.name} are untested; if one is wrong, correct it in {user_table()}"
        return tuple(filter(None, ("" if self.family.tested else untested, self.regrouping, *self.remarks)))

    @property
    def unused_vectors(self) -> str:
        """Says so if the flags name no machine, and so leave this one's wide vectors out."""
        extension = self.machine.instruction_set.partition(" ")[2]
        is_chosen = any(matches(flag, self.family.machine) for flag in self.flags)
        is_wide = self.target.vector_bytes > _VECTOR_UNITS["__SSE2__"][0]
        if is_chosen or is_wide or not extension.startswith("avx") or "-march=*" not in self.family.machine:
            return ""
        return (
            f"the build leaves this machine's {extension} unused; -march=native may gain more than any rewrite, "
            "and with -ffp-contract=off it rounds as before"
        )

    def for_file(self, path: str) -> Toolchain:
        """A .h file is C++ in a program that has C++."""
        if self.look_up:
            return self.look_up(path)
        languages = [Language.CPP, Language.C] if is_header(path) else [language_of(path)]
        return next((each for wanted in languages for each in (self, *self.others) if each.language is wanted), self)


def default_compiler(language: Language) -> str:
    return os.environ.get(compilers.VARIABLES[language]) or _DEFAULTS[language]


def find_toolchain(cc: str | None, flags: Sequence[str], threads: int = 1, files: Sequence[str] = ()) -> Toolchain:
    """The compilers for `files`: `cc` and its siblings, else $CC, $CXX and $FC, else gcc, g++ and gfortran.

    More than one thread turns OpenMP on.
    """
    present = {language_of(path) for path in files if not path.endswith(".h")} or {Language.C}
    languages = [language for language in reversed(Language) if language in present]
    given, table = _words(cc) if cc else (), families()
    found = []
    for language in languages:
        own = [flag for flag in flags if len(languages) == 1 or _standard_of(flag) in (None, language)]
        words = given if given and present == {Language.C} else _driver(given, language, languages[0], table)
        found.append(_toolchain(language, words, own, threads, table))
    return replace(found[0], others=tuple(found[1:]))


def toolchain_of(language: Language, command: Sequence[str], flags: Sequence[str], threads: int) -> Toolchain:
    """For a compiler that a build uses as it is."""
    return _toolchain(language, _words(shlex.join(command)), flags, threads, families())


def family_of(compiler: str, language: Language | None) -> Family | None:
    """With no language, the compiler's name tells it."""
    table = families()
    named = (family.language_driven_by(name) for name in (compiler, os.path.realpath(compiler)) for family in table)
    own = next(filter(None, named), Language.CPP if "++" in os.path.basename(compiler) else Language.C)
    with suppress(LoopwrightError):
        return _toolchain(language if language and language is not Language.C else own, [compiler], [], 1, table).family
    return None


def c_compilers(other: Toolchain) -> Iterator[tuple[str, ...]]:
    """The commands that may compile C beside another compiler, the closest first."""
    sibling = other.family.sibling(other.command[-1], Language.C)
    for cc in filter(None, (sibling, default_compiler(Language.C), "cc")):
        with suppress(LoopwrightError):
            yield _words(cc)


def _driver(given: Sequence[str], language: Language, first: Language, table: Sequence[Family]) -> Sequence[str]:
    """A compiler whose name tells nothing, such as mpif90, is for the `first` language, the one that links."""
    if not given:
        return _words(default_compiler(language))
    *launcher, program = command = _command(given)
    family = next((family for family in table if family.language_driven_by(program)), None)
    if language is (family.language_driven_by(program) if family else first):
        return given
    sibling = family and family.sibling(program, language)
    if sibling and shutil.which(sibling):
        return (*launcher, sibling, *(flag for flag in given[len(command) :] if not _standard_of(flag)))
    if sibling and language is first:
        raise LoopwrightError(
            f"{program} does not compile {language.value}, and {sibling} was not found",
            way_out=f"name a {language.value} compiler with --cc",
        )
    return _words(default_compiler(language))


def _toolchain(
    language: Language, words: Sequence[str], flags: Sequence[str], threads: int, table: Sequence[Family]
) -> Toolchain:
    command = _command(words)
    flags = [*words[len(command) :], *flags]
    table = [family for family in table if language.value in family.languages]
    names = ["__cplusplus", *_VECTOR_UNITS, *_LOOSE_MACROS, *(name for family in table for name in family.version)]
    macros = _macros(command, flags, language, names)
    family = next((family for family in table if family.version[0] in macros), None)
    if family is None:
        raise LoopwrightError(
            f"{shlex.join(command)} is not a compiler for {language.value} that the table of compilers knows",
            way_out=f"use --cc, or describe it in {user_table()}",
        )
    if language is Language.C and "__cplusplus" in macros:
        raise LoopwrightError(f"{shlex.join(command)} compiles C files as C++", way_out="name a C compiler with --cc")
    if threads > 1 and not family.has_openmp(flags):
        flags.append(family.openmp[0])
    version = ".".join(macros.get(name, "0") for name in family.version)
    loose = any(macros.get(name, "0") != "0" for name in _LOOSE_MACROS) or bool(family.regrouping_cause(flags))
    target = replace(with_caches(Target(), _caches_here()), threads=threads)
    toolchain = Toolchain(language, command, tuple(flags), family, version, target, loose)
    if language is Language.FORTRAN:
        target, macros = replace(target, hints=tuple(family.hints.items())), _vector_macros(toolchain)
    if unit := next((unit for macro, unit in _VECTOR_UNITS.items() if macro in macros), None):
        target = replace(target, vector_bytes=unit[0], vector_registers=unit[1])
    return replace(toolchain, target=target)


def _vector_macros(fortran: Toolchain) -> dict[str, str]:
    """Fortran compilers do not tell the instruction set, so a C compiler is asked with the same flags for it."""
    flags = [flag for flag in fortran.flags if matches(flag, fortran.family.machine)]
    for command in c_compilers(fortran):
        with suppress(LoopwrightError):
            return _macros(command, flags, Language.C, list(_VECTOR_UNITS))
    return {}


def _standard_of(flag: str) -> Language | None:
    if not flag.startswith("-std="):
        return None
    return Language.CPP if "++" in flag else Language.C if re.search(r"=(c|gnu|iso)\d", flag) else Language.FORTRAN


def _words(cc: str) -> tuple[str, ...]:
    try:
        words = [cc] if shutil.which(cc) else shlex.split(cc)
    except ValueError:
        words = []
    if not words or not shutil.which(words[0]):
        raise LoopwrightError(f"the compiler {cc!r} was not found", way_out="install it, or name another with --cc")
    return tuple(words)


def _command(words: Sequence[str]) -> tuple[str, ...]:
    return (words[0], *takewhile(lambda word: not word.startswith("-"), words[1:]))


def _macros(command: Sequence[str], flags: Sequence[str], language: Language, names: Sequence[str]) -> dict[str, str]:
    try:
        return compilers.macros(command, flags, language, names)
    except DeployError as error:
        raise LoopwrightError(f"{shlex.join(command)} fails with the flags {shlex.join(flags)!r}:\n{error}") from error


def with_caches(target: Target, caches: Iterable[str]) -> Target:
    """Each is given by Linux's words for its type, level, size and line. Where there are none, the defaults hold."""
    found = filter(None, (re.fullmatch(r"(?:Data|Unified) (\d+) (\d+)K (\d+)", each) for each in caches))
    levels, usual = sorted(tuple(map(int, each.groups())) for each in found), Target()
    sizes, line = tuple({level: size << 10 for level, size, _ in levels}.values()), levels[0][2] if levels else 0
    return replace(target, caches=sizes or usual.caches, cache_line=line or usual.cache_line)


def _caches_here() -> Iterator[str]:
    for index in Path(f"/sys/devices/system/cpu/cpu{min(os.sched_getaffinity(0))}/cache").glob("index*"):
        with suppress(OSError):
            yield " ".join(
                (index / name).read_text().strip() for name in ("type", "level", "size", "coherency_line_size")
            )


def architecture_of(command: Sequence[str]) -> str | None:
    """What it builds for, as `uname -m` would say there. None if it does not tell."""
    done = subprocess.run([*command, "-dumpmachine"], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return None if done.returncode else done.stdout.partition("-")[0].replace("powerpc", "ppc").strip() or None


def usual_flags(cc: str | None) -> str:
    """A compiler for another kind of machine knows no native processor, and POWER has its own word for it."""
    found = shutil.which((cc or default_compiler(Language.C)).partition(" ")[0])
    may_differ = found and ("-linux" in os.path.basename(found) or STAND_INS in found or os.uname().machine != "x86_64")
    return _accepted(found) if found and may_differ else DEFAULT_CFLAGS


@cache
def _accepted(compiler: str) -> str:
    for flags in (DEFAULT_CFLAGS, "-O3 -mcpu=native"):
        command = [compiler, *flags.split(), "-E", "-x", "c", os.devnull]
        if not subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode:
            return flags
    return "-O3"
