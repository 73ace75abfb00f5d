"""`apply` on a file or on a whole tree."""

from __future__ import annotations

import os
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Iterator, Mapping

from loopwright.deploy.applying import Applied, applied, headers
from loopwright.deploy.choosing import Wanted
from loopwright.deploy.compilers import VARIABLES, title_of
from loopwright.deploy.errors import DeployError
from loopwright.deploy.holdings import Holding, LookUp
from loopwright.deploy.languages import Language, language_of
from loopwright.deploy.patches import patch
from loopwright.deploy.unit import read_source
from loopwright.deploy.writing import NOT_SOURCE


@dataclass(frozen=True)
class Tree:
    """What became of `target`, a file or a folder. Of a folder, `files` has those that the store knows."""

    target: Path
    files: Mapping[Path, Applied]
    holdings: Mapping[Path, Holding]

    @property
    def notes(self) -> list[str]:
        return [note for file in self.files.values() for note in file.notes] or self._nothing()

    @property
    def is_tuned(self) -> bool:
        """Each of the files got a variant."""
        return bool(self.files) and all(file.used for file in self.files.values())

    @property
    def changed(self) -> dict[Path, bytes]:
        return {path: file.text.encode("latin-1") for path, file in self.files.items() if file.used}

    def patch(self) -> str:
        """Paths are from the working folder if the target lies in that, and else from the target's."""
        own = self.target if self.target.is_dir() else self.target.resolve().parent
        start = Path.cwd() if Path.cwd() in (own.resolve(), *own.resolve().parents) else own.resolve()
        # Neither patch nor git writes through a link.
        paths = {os.path.relpath(path.resolve(), start): path for path in self.changed}
        return "".join(patch(name, read_source(path), self.files[path].text) for name, path in paths.items())

    def inputs(self) -> Iterator[str | Path]:
        """What a single output file may not replace."""
        yield from _files_below(self.target) if self.target.is_dir() else [self.target]
        for path, holding in self.holdings.items():
            yield from holding.files
            yield from headers(path, holding)

    def _nothing(self) -> list[str]:
        return [] if self.files else [f"{self.target}: no file in it has a variant"]


def applied_to(target: Path, look_up: LookUp, wanted: Wanted, cc: str | None = None) -> Tree:
    """Variants must suit the compiler `cc`, or else that in $CC, $CXX or $FC, if one is named."""
    if target.is_dir():
        found = ((path, look_up(path)) for path in _files_below(target))
        holdings = {path: holding for path, holding in found if _concerns(holding, wanted.region)}
    else:
        holdings = {target: look_up(target)}

    @lru_cache(maxsize=None)
    def wanted_in(language: Language) -> Wanted:
        if cc:
            return replace(wanted, compiler=_title(cc, language))
        with suppress(DeployError, KeyError):
            return replace(wanted, compiler=_title(os.environ[VARIABLES[language]], language))
        return wanted

    files = {path: applied(path, holding, wanted_in(language_of(path))) for path, holding in holdings.items()}
    return Tree(target, files, holdings)


def _concerns(holding: Holding, region: str | None) -> bool:
    return bool(holding.notes) or any(region in (None, variant.key.region) for variant in holding.variants)


def _files_below(folder: Path) -> Iterator[Path]:
    for parent, inner, names in os.walk(folder):
        inner[:] = sorted(set(inner) - NOT_SOURCE)
        yield from (Path(parent, name) for name in sorted(names))


def _title(cc: str, language: Language) -> str:
    try:
        return title_of([cc] if shutil.which(cc) else shlex.split(cc), language)
    except (OSError, ValueError, DeployError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise DeployError(f"cannot run the compiler {cc!r}: {reason}") from error
