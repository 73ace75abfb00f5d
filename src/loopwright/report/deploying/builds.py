"""The user's own build command, changed so that it compiles through the launcher."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from loopwright.deploy.compilers import VARIABLES
from loopwright.deploy.languages import Language
from loopwright.measure.toolchain import Toolchain
from loopwright.report.deploying.makefiles import compiler_of, compiler_variables, is_compiler

_WORD = r"""(?:[^\s;&|()'"\\]|(?<=[<>])&|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+"""
_STEP = re.compile(rf"((?:\w+=(?:{_WORD})?[ \t]+|(?:env|time|nice)[ \t]+)*)({_WORD}(?:[ \t]+{_WORD})*)", re.DOTALL)
_IN_CMAKE = {Language.C: "C", Language.CPP: "CXX", Language.FORTRAN: "Fortran"}


def launched_build(command: str, launcher: Sequence[str], toolchains: Sequence[Toolchain]) -> tuple[str, str | None]:
    """The command, and a caveat if it is not sure to work.

    Each option of the `launcher` is one word. `toolchains` are those of the tuned files.
    """
    steps = _Steps(launcher, toolchains)
    launched = _STEP.sub(lambda step: steps.launched(step[1], step[2]), command)
    if launched != command:
        return launched, None
    # A script splits $CC at blanks and knows no quotes, so the options go by variables.
    program = [word for word in launcher if not word.startswith("--")]
    compilers = {VARIABLES[each.language]: " ".join([*program, compiler_of(each)]) for each in toolchains}
    settings: dict[str, list[str]] = {}
    for name, _, value in (word[2:].partition("=") for word in launcher if word.startswith("--")):
        settings.setdefault(f"LOOPWRIGHT_{name.upper()}", []).append(value)
    variables = {**compilers, **{name: ",".join(values) for name, values in settings.items()}}
    exports = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    caveat = (
        f"That works if the build starts clean and takes its compiler from ${' and $'.join(compilers)}. "
        f"If not, put `{shlex.join(launcher)}` before the compiler in it."
    )
    return f"(export {exports}; {command})", caveat


class _Steps:
    """Follows a shell command from one simple command to the next."""

    def __init__(self, launcher: Sequence[str], toolchains: Sequence[Toolchain]) -> None:
        self._launcher, self._toolchains = launcher, toolchains
        self._folder, self._has_configured = Path(), False

    def launched(self, setting: str, step: str) -> str:
        """`setting` holds the assignments before the `step`."""
        program, *words = shlex.split(step)
        name, folder = os.path.basename(program), _value(words, "--build", "-C", "--directory") or "."
        if name == "cd" and words:
            self._folder /= words[-1]
        elif name == "cmake" and "--build" not in words:
            self._has_configured = self._has_configured or "-E" not in words
        elif name in ("cmake", "ninja", "make", "gmake") and words[-1:] not in (["clean"], ["distclean"]):
            if name == "cmake" or self._has_configured or (self._folder / folder / "CMakeCache.txt").is_file():
                return f"{self._configuring(folder)} && {setting}{step}"
            if name != "ninja":
                return self._making(setting, step, words, self._folder / folder)
        elif is_compiler(program) or re.fullmatch(r"\$\{?(CC|CXX|FC)\}?", program):
            return f"{setting}{shlex.join(self._launcher)} {step}"
        return setting + step

    def _configuring(self, folder: str) -> str:
        languages = dict.fromkeys(_IN_CMAKE[each.language] for each in self._toolchains)
        settings = [f"-DCMAKE_{language}_COMPILER_LAUNCHER={';'.join(self._launcher)}" for language in languages]
        if (toolchain := self._toolchains[0]).target.threads > 1:
            cache = self._folder / folder / "CMakeCache.txt"
            cached = cache.read_text(errors="replace") if cache.is_file() else ""
            for name in ("CMAKE_EXE_LINKER_FLAGS", "CMAKE_SHARED_LINKER_FLAGS"):
                own = re.findall(rf"^{name}:\w+=(.+)", cached, re.MULTILINE)
                settings.append(f"-D{name}={' '.join([*own, toolchain.family.openmp[0]])}")
        cleaning = ["cmake", "--build", folder, "--target", "clean"]
        return f"{shlex.join(['cmake', *settings, folder])} && {shlex.join(cleaning)}"

    def _making(self, setting: str, step: str, words: Sequence[str], folder: Path) -> str:
        names = [name] if (name := _value(words, "-f", "--file")) else ["GNUmakefile", "makefile", "Makefile"]
        makefile = next(filter(Path.is_file, (folder / name for name in names)), None)
        given, environment = (dict(w.split("=", 1) for w in each if "=" in w) for each in (words, shlex.split(setting)))
        variables = compiler_variables(makefile, given, {**os.environ, **environment}, self._toolchains)
        launcher = shlex.join(self._launcher).replace("$", "$$")
        assignments = [f"{name}={shlex.quote(f'{launcher} {value}')}" for name, value in variables.items()]
        if not assignments:
            return setting + step
        make, *rest = (word for word in re.findall(_WORD, step) if shlex.split(word)[0].split("=")[0] not in variables)
        if (folder / "config.status").exists():  # -B would have it configure again and again.
            place = shlex.join(["-C", named]) + " " if (named := _value(words, "-C", "--directory")) else ""
            return f"{make} {place}clean && {setting}{' '.join([make, *rest, *assignments])}"
        return setting + " ".join([make, "-B", *rest, *assignments])


def _value(words: Sequence[str], *options: str) -> str | None:
    for word, following in zip(words, [*words[1:], ""], strict=False):
        for option in options:
            if word.startswith(option):
                return word.removeprefix(option).removeprefix("=") or following
    return None
