"""A view of the project in which some files have other text, made of links in a scratch folder.

A compiler looks for `#include "x.h"` beside the file that it reads, and no flag says that exactly: with -iquote, the
headers of other folders would find files there too. So the changed file gets links to its neighbours.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Mapping, Sequence


class Overlay:
    """`texts` are by path. The `entrances` are the other files that may be asked for.

    `reach` is how many folders the includes may climb with `..`.
    """

    def __init__(self, scratch: Path, texts: Mapping[str, str], entrances: Sequence[str], reach: int) -> None:
        self._scratch, self._reach = scratch, reach
        self._changed = {_located(path): text for path, text in texts.items()}
        self._leading = {folder for path in (*self._changed, *map(_located, entrances)) for folder in path.parents}
        self._filled: set[Path] = set()
        self.stand_ins: dict[str, str] = {}
        """For each folder as the call spells it, with its closing slash, the one that the compiler is given."""
        for path, text in self._changed.items():
            self._mirrored(path).parent.mkdir(parents=True, exist_ok=True)
            self._mirrored(path).write_bytes(text.encode("latin-1"))
            # ccache does not trust a file that is newer than the compile, and __TIMESTAMP__ shows the time.
            status = path.stat()
            os.utime(self._mirrored(path), ns=(status.st_atime_ns, status.st_mtime_ns))

    def covers(self, folder: str) -> bool:
        return Path(os.path.realpath(folder)) in self._leading

    def file(self, path: str) -> str:
        name = os.path.basename(path)
        return self.folder(path[: -len(name)]) + name

    def folder(self, spelt: str) -> str:
        if spelt not in self.stand_ins:
            real, stand_in = Path(os.path.realpath(spelt)), self._scratch / str(len(self.stand_ins))
            self._fill([real, *real.parents][: self._reach + 1][-1])
            stand_in.symlink_to(self._mirrored(real))
            self.stand_ins[spelt] = f"{stand_in}/"
        return self.stand_ins[spelt]

    def _fill(self, top: Path) -> None:
        """Link the entries of the folders from `top` down to the changed files."""
        for folder in sorted(self._leading - self._filled):
            if folder == top or top in folder.parents:
                self._filled.add(folder)
                self._link_entries(folder)

    def _link_entries(self, folder: Path) -> None:
        mirrored = self._mirrored(folder)
        mirrored.mkdir(parents=True, exist_ok=True)
        own = {path.name for path in (*self._leading, *self._changed) if path.parent == folder}
        with suppress(PermissionError):
            for entry in list(os.scandir(folder)):
                if entry.name not in own and (not entry.name.endswith((".o", ".d")) or entry.is_dir()):
                    os.symlink(entry.path, os.path.join(mirrored, entry.name))

    def _mirrored(self, path: Path) -> Path:
        return Path(f"{self._scratch}/tree{path}")


def _located(path: str) -> Path:
    return Path(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
