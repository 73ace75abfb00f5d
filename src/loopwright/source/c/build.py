"""What the user's compiler and flags mean for reading a file."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from loopwright.ir.errors import LoopwrightError

_FOLDER_OPTIONS = ("-isystem", "-iquote", "-idirafter", "-I")
_SEARCH_OPTIONS = (*_FOLDER_OPTIONS, "-include", "-imacros", "-isysroot", "--sysroot")
_SEMANTIC = re.compile(r"-m|-Ofast|-std=|-ansi|-f(?!(no-)?(pic|PIC|pie|PIE|openmp|visibility|diagnostics|omit-frame))")
_BUILT_IN = re.compile(r"/(gcc(-cross)?/[^/]+|clang)/[\d.]+/include(-fixed)?$")
_FOREIGN_OPTIONS = ("-Xlinker", "-Xassembler", "-Xclang", "-mllvm", "-o", "-MF", "-MT", "-MQ")
_LANGUAGE_FLAGS = frozenset(
    {"-fshort-enums", "-fshort-wchar", "-fms-extensions", "-fgnu89-inline", "-trigraphs"}
    | {"-mlong-double-64", "-mlong-double-128"}
)
_UNSUPPORTED_FLAGS = ("-fsingle-precision-constant", "-fpack-struct")
_CPP_STANDARDS = ((202100, "2b"), (201709, "20"), (201500, "17"), (201300, "14"), (201103, "11"), (0, "98"))
_STANDARDS = ((202000, "2x"), (201710, "17"), (201112, "11"), (199901, "99"), (0, "89"))


@dataclass(frozen=True, slots=True)
class Build:
    """`attempts` are the command lines to give libclang, the most faithful first.

    `definitions` holds the `-D` and `-U` options as directives; `predefined`, the macros of the real compiler.
    `semantics` holds the compiler and the flags that may change what code computes.
    """

    attempts: tuple[tuple[str, ...], ...]
    definitions: str
    predefined: Mapping[str, str]
    c89: bool
    wrapping: bool
    cpp: bool
    include_dirs: tuple[str, ...]
    semantics: frozenset[str]


def describe_build(flags: Sequence[str], compiler: str, cpp: bool) -> Build:
    language = "-xc++" if cpp else "-xc"
    options = list(_options(flags))
    switches = [option for option, value in options if value is None]
    for switch in switches:
        if switch.startswith(_UNSUPPORTED_FLAGS):
            raise LoopwrightError(f"code built with {switch} cannot be read", way_out="build without it")
    telling = [s for s in switches if s.startswith(("-m", "-f", "-O", "-std=", "-stdlib=", "-ansi", "-pthread"))]
    predefined = _predefined(compiler, (*telling, language))
    if predefined.get("__SIZEOF_LONG__") != "8" or predefined.get("__SIZEOF_POINTER__") != "8":
        raise LoopwrightError("only targets where long and pointers have 8 bytes are supported")

    # Clang claims to be gcc 4.2, for which glibc leaves out CMPLX; from 7 on, glibc uses types that Clang lacks.
    common = [language, "-Wno-everything", "-fgnuc-version=6.5"]
    common += [part for option, value in options if value and option in _SEARCH_OPTIONS for part in (option, value)]
    common += [switch for switch in switches if switch in _LANGUAGE_FLAGS]
    common += ["-funsigned-char" if "__CHAR_UNSIGNED__" in predefined else "-fsigned-char"]
    common += ["-idirafter", _ask(compiler, "-print-file-name=include").strip()]
    if f"__{os.uname().machine}__" not in predefined:
        common += [f"--target={_ask(compiler, '-dumpmachine').strip()}", *_folders(compiler, (*telling, language), "")]
    else:
        common += _folders(compiler, (*telling, language), "c++") if cpp else []
        # A wrapper, such as mpicc, adds folders of its own.
        common += [part for folder in _searched(compiler, (*telling, language)) for part in ("-idirafter", folder)]

    version = int(predefined.get("__cplusplus" if cpp else "__STDC_VERSION__", "0").rstrip("L"))
    year = next(name for first, name in (_CPP_STANDARDS if cpp else _STANDARDS) if version >= first)
    if year == "98":
        raise LoopwrightError("variants need C++11 or later", way_out="build with -std=c++11")
    family = ("-std=c" if "__STRICT_ANSI__" in predefined else "-std=gnu") + "++" * cpp
    # A compiler that follows a draft of C23 still accepts what the standard has removed.
    years = [year, "17"] if 202000 <= version < 202311 and not cpp else [year]
    machine = [switch for switch in switches if switch.startswith("-march=")]
    attempts = dict.fromkeys((*common, family + year, *extra) for year in years for extra in (machine, []))

    return Build(
        tuple(attempts),
        "".join(_directive(option, value) for option, value in options if value and option in ("-D", "-U")),
        predefined,
        c89=year == "89",
        wrapping="-fwrapv" in switches or "-fno-strict-overflow" in switches,
        cpp=cpp,
        include_dirs=tuple(value for option, value in options if value and option in _FOLDER_OPTIONS),
        semantics=frozenset([f"version {predefined.get('__VERSION__')}", *filter(_SEMANTIC.match, switches)]),
    )


def _options(flags: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """Each flag, with its value if it takes one."""
    rest = iter(part for flag in flags for part in (flag.split(",")[1:] if flag.startswith("-Wp,") else [flag]))
    for flag in rest:
        option = next((name for name in (*_SEARCH_OPTIONS, "-D", "-U") if flag.startswith(name)), None)
        if option:
            yield option, flag.removeprefix(option).removeprefix("=") or next(rest, "")
        else:
            yield flag, next(rest, "") if flag in _FOREIGN_OPTIONS else None


def _directive(option: str, value: str) -> str:
    name, equals, body = os.fsencode(value).decode("latin-1").partition("\n")[0].partition("=")
    return f"#undef {name}\n" if option == "-U" else f"#define {name} {body if equals else 1}\n"


def _predefined(compiler: str, switches: tuple[str, ...]) -> dict[str, str]:
    lines = _ask(compiler, *switches, "-dM", "-E", "-").splitlines()
    return dict(line.removeprefix("#define ").partition(" ")[::2] for line in lines)


def library_search(told: str) -> list[str]:
    """The folders of headers in what a compiler says under -v, but for its built-in ones, which libclang has too."""
    listed = told.partition("#include <...>")[2].partition("End of search list")[0]
    folders = (line.strip() for line in listed.splitlines() if line.startswith(" "))
    return [each for each in folders if not _BUILT_IN.search(each)]


def _folders(compiler: str, switches: tuple[str, ...], part: str) -> list[str]:
    """Options that give libclang those of the compiler's libraries whose folders have this in their names."""
    folders = [each for each in _searched(compiler, switches) if part in each]
    return ["-nostdinc++", *(part for folder in folders for part in ("-isystem", folder))] if folders else []


def _searched(compiler: str, switches: tuple[str, ...]) -> list[str]:
    return library_search(os.fsdecode(_run(compiler, *switches, "-v", "-E", os.devnull).stderr))


def _ask(compiler: str, *arguments: str) -> str:
    return os.fsdecode(_run(compiler, *arguments).stdout)


def _run(compiler: str, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    return _answer(shutil.which(compiler), compiler, *arguments)


@cache
def _answer(_place: str | None, compiler: str, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    try:
        done = subprocess.run([compiler, *arguments], input=b"", capture_output=True, check=False)
    except OSError as error:
        raise LoopwrightError(f"cannot run the compiler {compiler}: {error.strerror}") from error
    if done.returncode:
        complaint = os.fsdecode(done.stderr).strip().partition("\n")[0]
        raise LoopwrightError(f"{compiler} does not accept the flags: {complaint}")
    return done
