"""Reaching into a user's build of Fortran, which has no pragma for arithmetic and no way to include C.

Scripts with the compilers' names come first on PATH. They add the probe and the mode's flags. A probed file includes
one that only they can find, so a build that passes them by fails, and never counts as strict.
"""

import os
import shlex
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from loopwright.deploy import Language
from loopwright.measure.build import LOOSE_FLAGS, fortran_probe
from loopwright.measure.families import Family, families
from loopwright.measure.outcome import Failed
from loopwright.measure.sources import INTERFACE, Mode
from loopwright.measure.toolchain import Toolchain

_NOT_LINKING = "-c|-S|-E|-M|-MM|-fsyntax-only|--version|-V|-dump*|-print-*|--print-*|-show*|--show*"
_BYPASSED = (
    "the build does not take its compiler from PATH, so the probe and the strict flags cannot be added "
    "(call it by its bare name, as in make FC=gfortran, and give --cc that name; or leave out --build)"
)


class Wrappers:
    def __init__(self, toolchain: Toolchain, scratch: Path) -> None:
        self._probe = fortran_probe(toolchain, scratch)
        own = os.path.abspath(shutil.which(toolchain.command[-1]) or toolchain.command[-1])
        self._compilers = dict(_on_path()) | {os.path.basename(own): (own, toolchain.family)}

    def install(self, folder: Path, mode: Mode) -> Mapping[str, str]:
        """Returns the environment variables that put the scripts to use."""
        folder.mkdir()
        for name, (program, family) in self._compilers.items():
            (folder / name).write_bytes(os.fsencode(self._script(folder, program, family, mode)))
            (folder / name).chmod(0o700)
        variables = {"PATH": f"{folder}:{os.environ.get('PATH', os.defpath)}"}
        if (script := folder / os.path.basename(os.environ.get("FC", ""))).is_file() and os.sep in os.environ["FC"]:
            variables["FC"] = str(script)
        return variables

    def _script(self, folder: Path, program: str, fortran: Family | None, mode: Mode) -> str:
        """It leaves PATH first, since a compiler such as mpif90 or ccache looks there for the next one."""
        here = shlex.quote(f"{folder}:")
        extra = [f"-I{self._probe.parent}", *mode.flags(fortran)] if fortran else []
        loose = "|".join(map(_pattern, fortran.regrouping)) if fortran and mode is Mode.EXACT else ""
        refusal = f"{loose}) echo {shlex.quote(f'error: {LOOSE_FLAGS}')} >&2; exit 1;; " if loose else ""
        return (
            "#!/bin/sh\n"
            f"case $PATH in *{here}*) PATH=${{PATH%%{here}*}}${{PATH#*{here}}};; esac\n"
            f'case "$*" in ""|-v) exec {shlex.quote(program)} "$@";; esac\n'
            f"probe={shlex.quote(f'-Wl,{self._probe}')}\n"
            f"for word do case $word in {refusal}{_NOT_LINKING}) probe=;; esac; done\n"
            f'exec {shlex.quote(program)} "$@" {shlex.join(extra)} ${{probe:+"$probe"}}\n'
        )


def explained(failed: Failed) -> Failed:
    bypassed = INTERFACE in failed.detail or "undefined reference to `loopwright_" in failed.detail
    return replace(failed, detail=_BYPASSED) if bypassed else failed


def _on_path() -> Iterator[tuple[str, tuple[str, Family | None]]]:
    """The name and path of each compiler, with its family if it is one for Fortran. Earlier folders come last."""
    table = families()
    drivers = {driver for family in table for driver in family.drivers.values()}
    for folder in reversed([folder for folder in os.get_exec_path() if os.access(folder, os.R_OK)]):
        for path in Path(os.path.abspath(folder)).glob("*"):
            names = (path.name, os.path.basename(os.path.realpath(path)) if path.is_symlink() else "")
            if any(driver in name for driver in drivers for name in names) and os.access(path, os.X_OK):
                found = [(each, each.language_driven_by(name)) for each in table for name in names]
                fortran = (each for each, what in found if what is Language.FORTRAN and what.value in each.languages)
                if any(language for _, language in found):
                    yield path.name, (str(path), next(fortran, None))


def _pattern(glob: str) -> str:
    return "".join(character if character.isalnum() or character in "*?[]-" else f"\\{character}" for character in glob)
