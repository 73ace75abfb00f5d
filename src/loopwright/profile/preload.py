"""The built-in sampler: building sampler.c, and reading what it writes."""

import os
import re
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from loopwright.measure.build import compile_c, unpack
from loopwright.measure.toolchain import Toolchain
from loopwright.profile.samples import PERIOD_NANOSECONDS, UNKNOWN, Address, Recording, Sample

_DEPTH = 43
_SAMPLE = struct.Struct(f"{5 + _DEPTH}q")
_CODE = re.compile(r"^(\w+)-(\w+) ..x. (\w+) \S+ \d+ +(.+?)(?: \(deleted\))?$", re.MULTILINE)
# With an unwinder of its own, the sampler takes no lock that the program's exceptions may hold.
_FLAGS = (
    "-shared",
    "-static-libgcc",
    f"-DDEPTH={_DEPTH}",
    f"-DPERIOD={PERIOD_NANOSECONDS}",
    "-pthread",
    "-ldl",
    "-lrt",
)


@dataclass(frozen=True, slots=True)
class Preloaded:
    folder: Path
    library: Path
    title: str = "the built-in sampler"
    prefix: Sequence[str] = ()

    @property
    def variables(self) -> Mapping[str, str]:
        added = {"LD_PRELOAD": str(self.library), "ASAN_OPTIONS": "verify_asan_link_order=0"}
        if " " in str(self.library):
            # LD_PRELOAD cannot hold a path with blanks, but the search path can.
            added |= {"LD_PRELOAD": self.library.name, "LD_LIBRARY_PATH": str(self.library.parent)}
        joined = {name: ":".join(filter(None, (os.environ.get(name), value))) for name, value in added.items()}
        return {"LOOPWRIGHT_SAMPLES": str(self.folder), **joined}

    def recording(self) -> Recording:
        maps: dict[str, list[Path]] = {}
        for path in sorted(self.folder.glob("*.maps")):
            maps.setdefault(_owner(path), []).append(path)
        paths = [path for path in self.folder.glob("*.samples") if _owner(path) in maps]
        return Recording([sample for path in paths for sample in _samples(path, maps[_owner(path)])])


def preloaded(toolchain: Toolchain, folder: Path) -> Preloaded:
    source, library = unpack(files(__package__) / "sampler.c", folder), folder / "libloopwright-sampler.so"
    return Preloaded(folder, compile_c(toolchain, source, library, _FLAGS, "the built-in sampler"))


def _owner(path: Path) -> str:
    return path.name.partition(".")[0]


def _samples(path: Path, maps: Sequence[Path]) -> Iterator[Sample]:
    """Each sample is read with the first copy of the process's memory map that was made after it."""
    pid, data = int(path.name.partition("-")[0]), path.read_bytes()
    lasts, locator = [int(each.suffixes[0][1:], 16) for each in maps], cache(_locator)
    whole = memoryview(data)[: len(data) - len(data) % _SAMPLE.size]
    for number, thread, time, used, depth, *stack in _SAMPLE.iter_unpack(whole):
        program, locate = locator(maps[min(bisect_left(lasts, number), len(maps) - 1)])
        yield Sample(program, pid, thread, time / 1e9, used / 1e9, tuple(map(locate, stack[:depth])))


def _locator(maps: Path) -> tuple[str, Callable[[int], Address]]:
    """The executable, which is mapped first, and the way from an address in memory to one in a file."""
    rows = [
        (int(start, 16), int(end, 16), int(offset, 16), file)
        for start, end, offset, file in _CODE.findall(os.fsdecode(maps.read_bytes()))
    ]

    @cache
    def locate(address: int) -> Address:
        if after := bisect_right(rows, address, key=lambda row: row[0]):
            start, end, offset, file = rows[after - 1]
            if address < end:
                return Address(file, address - start + offset)
        return Address(UNKNOWN, 0)

    return rows[0][3] if rows else UNKNOWN, locate
