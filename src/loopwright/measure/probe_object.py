"""The probe as an object, for the builds that link it."""

from pathlib import Path

from loopwright.measure.build import compile_c, unpack
from loopwright.measure.probe import SOURCES
from loopwright.measure.sources import write_interface
from loopwright.measure.toolchain import Toolchain, c_compilers

_probe_objects: dict[tuple[tuple[str, ...], ...], bytes] = {}


def fortran_probe(toolchain: Toolchain, folder: Path) -> Path:
    """Put the probe's Fortran interface and its object into `folder`. Returns the object."""
    write_interface(folder)
    return probe_object(toolchain, folder)


def probe_object(toolchain: Toolchain, folder: Path) -> Path:
    """It takes longer to compile than most variants do, so that is done once for each compiler."""
    compilers, output = tuple(c_compilers(toolchain)), folder / "probe.o"
    if compilers not in _probe_objects:
        for source in SOURCES.values():
            unpack(source, folder)
        compile_c(toolchain, folder / "probe.c", output, ["-c"], "timing Fortran")
        _probe_objects[compilers] = output.read_bytes()
    output.write_bytes(_probe_objects[compilers])
    return output
