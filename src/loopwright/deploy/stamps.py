"""The marks by which a binary tells which variants it holds."""

from __future__ import annotations

import mmap
import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from loopwright.deploy.errors import DeployError

_STAMP = re.compile(rb"loopwright-variant:(\w+):([\w%./-]*):([\w%./-]*):([\w%./-]*):([a-z,]*):")
_MARKS = ("openmp", "checking", "cuda")
_IN_WORDS = {"openmp": "with OpenMP", "cuda": "with CUDA", "checking": "in a checking build"}


class Stamp(NamedTuple):
    """`created` tells apart the variants that have had one id. The last three say how it was compiled."""

    id: str
    file: str
    region: str
    created: str
    openmp: bool = False
    checking: bool = False
    cuda: bool = False

    @property
    def text(self) -> str:
        """It needs no quoting in a string of C, Fortran or assembly."""
        names = ":".join(map(_escaped, (self.file, self.region, self.created)))
        return f"loopwright-variant:{self.id}:{names}:{','.join(mark for mark in _MARKS if getattr(self, mark))}:"


def stamps_in(path: str | Path) -> list[Stamp]:
    """Those of a program, a library or an object, by file and region."""
    try:
        with open(path, "rb") as binary:
            if not os.fstat(binary.fileno()).st_size:
                return []
            with mmap.mmap(binary.fileno(), 0, access=mmap.ACCESS_READ) as content:
                found = set(_STAMP.findall(content))
    except OSError as error:
        raise DeployError(f"cannot read {path}: {error.strerror}") from error
    stamps = (
        Stamp(key.decode(), _plain(file), _plain(region), _plain(created), *(each.encode() in marks for each in _MARKS))
        for key, file, region, created, marks in found
    )
    return sorted(stamps, key=lambda stamp: (stamp.file, stamp.region, stamp))


def report(path: str | Path) -> str:
    lines = []
    for stamp in stamps_in(path):
        how = "".join(f", {words}" for mark, words in _IN_WORDS.items() if getattr(stamp, mark))
        lines.append(f"{stamp.id}  {stamp.file}: region {stamp.region}, tuned {stamp.created}{how}\n")
    return "".join(lines) or f"{path} holds no variant that `loopwright cc` put in\n"


def _escaped(name: str) -> str:
    return quote(name, errors="surrogatepass").replace("~", "%7E")


def _plain(name: bytes) -> str:
    return unquote(name.decode())
