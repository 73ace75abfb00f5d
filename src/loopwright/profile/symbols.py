"""From addresses to functions and source lines, by one call of addr2line for each file."""

import os
import re
import shutil
import struct
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from mmap import ACCESS_READ, mmap
from typing import NamedTuple

from loopwright.ir.errors import LoopwrightError
from loopwright.profile.samples import Address

_ELF64 = b"\x7fELF\x02"
_LOADED, _EXECUTABLE, _SYMBOL_TABLE = 1, 1, 2
_LINE = re.compile(r"(.*):(\d+|\?)(?: \(discriminator \d+\))?")


class Frame(NamedTuple):
    """`line` is 0 where it is not known."""

    function: str
    path: str
    line: int


@dataclass(frozen=True, slots=True)
class _Layout:
    """`code` pairs stretches of the file with the addresses that the linker gave them."""

    code: tuple[tuple[range, int], ...] = ()
    has_symbols: bool = False

    def linked(self, offset: int) -> int | None:
        return next((start + offset - part.start for part, start in self.code if offset in part), None)


def linked_address(address: Address) -> int | None:
    return _layout(address.file).linked(address.offset)


def is_code(address: Address) -> bool:
    return linked_address(address) is not None


def frames_at(addresses: Iterable[Address]) -> dict[Address, tuple[Frame, ...]]:
    """Each address's function, then those that it was inlined into. Those in stripped files are left out."""
    found: dict[Address, tuple[Frame, ...]] = {}
    for file, own in groupby(sorted(set(addresses)), key=lambda address: address.file):
        layout = _layout(file)
        linked = {address: at for address in own if (at := layout.linked(address.offset)) is not None}
        if layout.has_symbols and linked:
            found |= zip(linked, _with_neighbours_lines(_addr2line(file, linked.values())), strict=False)
    return found


def _layout(file: str) -> _Layout:
    try:
        with open(file, "rb") as opened, mmap(opened.fileno(), 0, access=ACCESS_READ) as data:
            if data[:5] != _ELF64:
                return _Layout()
            segments_at, sections_at, segment, segments, section, sections, _ = struct.unpack_from("=32x2Q6x5H", data)
            rows = (struct.unpack_from("=2I2Q8xQ", data, segments_at + n * segment) for n in range(segments))
            code = tuple(
                (range(offset, offset + size), start)
                for kind, flags, offset, start, size in rows
                if kind == _LOADED and flags & _EXECUTABLE
            )
            kinds = (struct.unpack_from("=4xI", data, sections_at + n * section)[0] for n in range(sections))
            return _Layout(code, has_symbols=_SYMBOL_TABLE in kinds)
    except (OSError, ValueError, struct.error):
        return _Layout()


def _addr2line(file: str, addresses: Iterable[int]) -> Iterator[tuple[Frame, ...]]:
    if not shutil.which("addr2line"):
        raise LoopwrightError("a profile needs addr2line, which was not found", way_out="install binutils")
    done = subprocess.run(
        ["addr2line", "--addresses", "--functions", "--inlines", "--demangle", f"--exe={file}"],
        input="".join(f"{address:#x}\n" for address in addresses).encode(),
        capture_output=True,
        env={**os.environ, "DEBUGINFOD_URLS": ""},
    )
    for answer in re.split(r"^0x[0-9a-f]+\n", os.fsdecode(done.stdout), flags=re.MULTILINE)[1:]:
        lines = answer.split("\n")
        places = zip(lines[::2], map(_LINE.fullmatch, lines[1::2]), strict=False)
        yield tuple(Frame(function, at[1], int(at[2].replace("?", "0"))) for function, at in places if at)


def _with_neighbours_lines(chains: Iterable[tuple[Frame, ...]]) -> Iterator[tuple[Frame, ...]]:
    """Clang gives no line to an instruction that it merged or moved, so that gets the line of one before it."""
    known: Sequence[Frame] = ()
    for chain in chains:
        if chain and all(frame.line for frame in chain):
            known = chain
        yield tuple(known) if chain and known and known[-1].function == chain[-1].function else chain
