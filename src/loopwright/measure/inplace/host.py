"""The application with its nests outlined, and the libraries that it loads in their place."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

from loopwright.deploy import Language, language_of
from loopwright.measure.build import Binary, try_compiling_c, unpack
from loopwright.measure.outcome import Failed
from loopwright.measure.probe import SOURCES
from loopwright.measure.process import GiveUp, never
from loopwright.measure.program import Program
from loopwright.measure.sources import Mode, Texts

_RUNTIME = (
    *(
        files(__package__).joinpath(name)
        for name in ("host.c", "call.h", "rehearsal.h", "holder.h", "pages.h", "stops.h")
    ),
    *SOURCES.values(),
)
_LINKING = ("-rdynamic", "-ldl", "-lpthread")


@dataclass(frozen=True, slots=True)
class Guest:
    """A region of the file at `path`. Each of its nests has one of the `symbols`, and one of the `original` files."""

    path: str
    symbols: tuple[str, ...]
    original: Texts


@dataclass(frozen=True, slots=True)
class Host:
    """`guests` are by the number of their probes. `binary` loads the `originals` unless it is told otherwise."""

    program: Program
    binary: Binary
    guests: Mapping[int, Guest]
    originals: Path

    def original(self, region: int) -> Path:
        return self.originals / f"region.{region}"

    def planned(self) -> Binary:
        """The same binary with a folder of its own, in which a run finds its libraries and its stops."""
        folder = self.program.new_folder("plan")
        return replace(self.binary, directory=folder, variables=(("OMPI_LOOPWRIGHT_PLAN", str(folder)),))

    def loading(self, region: int, texts: Texts, give_up: GiveUp = never, mode: Mode = Mode.WATCHED) -> Binary | Failed:
        """The application with these files in the place of the region's."""
        library = self.program.library(self.guests[region].path, texts, mode, give_up, self.binary)
        if isinstance(library, Failed):
            return library
        binary = self.planned()
        library.rename(library_of(binary, region))
        shutil.rmtree(library.parent)
        return binary


def library_of(binary: Binary, region: int) -> Path:
    return binary.directory / f"region.{region}"


def build_host(
    program: Program, texts: Texts, guests: Mapping[int, Guest], link: Sequence[str] = ()
) -> tuple[Host | Failed, dict[int, Failed]]:
    """`texts` call the guests' functions. Also returns the guests that do not compile; a host with any is useless."""
    folder = program.new_folder("host")
    if isinstance(runtime := _runtime(program, guests, folder), Failed):
        return runtime, {}
    # The originals come first, since a build may run its program. Only Fortran must wait for that build's modules.
    late = {region: guest for region, guest in guests.items() if language_of(guest.path) is Language.FORTRAN}
    unfit = _originals(program, {region: guests[region] for region in guests if region not in late}, folder, None)
    if unfit:
        return next(iter(unfit.values())), unfit
    if isinstance(binary := program.build(texts, Mode.BARE, link=(str(runtime), *_LINKING, *link)), Failed):
        return binary, {}
    return Host(program, binary, guests, folder), _originals(program, late, folder, binary)


def _originals(program: Program, guests: Mapping[int, Guest], folder: Path, host: Binary | None) -> dict[int, Failed]:
    """Put their libraries in `folder`, and return the failures."""
    unfit = {}
    for region, guest in guests.items():
        if isinstance(library := program.library(guest.path, guest.original, Mode.WATCHED, host=host), Failed):
            unfit[region] = library
        else:
            library.rename(folder / f"region.{region}")
    return unfit


def _runtime(program: Program, guests: Mapping[int, Guest], folder: Path) -> Path | Failed:
    for file in _RUNTIME:
        unpack(file, folder)
    nests = [(region, symbol) for region, guest in guests.items() for symbol in guest.symbols]
    lines = [f"NEST({number}, {region}, {_literal(symbol)})" for number, (region, symbol) in enumerate(nests)]
    (folder / "nests.h").write_text("\n".join([f"#define ORIGINALS {_literal(folder)}", *lines, ""]))
    output, flags = folder / "host.o", ["-std=gnu99", "-fno-stack-protector", "-c"]
    return try_compiling_c(program.toolchain, folder / "host.c", output, flags) or output


def _literal(text: str | Path) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'
