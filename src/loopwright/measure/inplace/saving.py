"""The tuner's side of pages.h: having a run save chosen calls, and a program that runs them again."""

import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from loopwright.ir.errors import LoopwrightError
from loopwright.measure.inplace.host import Host
from loopwright.measure.inplace.sample import Stop
from loopwright.measure.inplace.stops import Action, read_results, write_stops
from loopwright.measure.probe import Orders
from loopwright.measure.run import Limits

REPLAY_MAIN = files(__package__).joinpath("replay.c").read_bytes()


@dataclass(frozen=True, slots=True)
class Saved:
    """`files` are by call. `addresses` are where the program had the global variables that the region names."""

    files: Mapping[int, Path]
    addresses: Mapping[str, int]
    calls_seen: int


def save_calls(host: Host, stops: Sequence[Stop], rank: int) -> Saved:
    """Run the program until that rank has made the last of these calls. Those that it never makes are left out."""
    binary, region = host.planned(), stops[0].region
    folder = binary.directory
    write_stops(folder, stops, Action.CAPTURE, rank=rank)
    (folder / "names.0").write_text("".join(f"{name}\n" for name in _undefined(host.original(region))))

    def is_complete() -> bool:
        return sum(1 for _ in read_results(folder)) == len(stops)

    with host.program.run(binary, {region: Orders()}, Limits(), timed=False, until=is_complete) as run:
        results = list(read_results(folder))
        if not results and run.failure:
            raise LoopwrightError(f"before the first of the calls, {run.failure.detail}")
    if failed := [stops[each.stop].call for each in results if not each.seconds]:
        raise LoopwrightError(f"call {failed[0]} could not be saved", way_out="see that $TMPDIR has room for its data")
    lines = (folder / "addresses.0").read_text().splitlines() if results else []
    addresses = {name: int(address) for name, address in map(str.split, lines)}
    if functions := [name for name, address in addresses.items() if not address]:
        raise LoopwrightError(f"the region calls {functions[0]}, which only the application has")
    if any(address < 0 for address in addresses.values()):
        raise LoopwrightError("the region uses a thread-local variable, which cannot be put back at its address")
    saved = {stops[each.stop].call: folder / f"call.{each.stop}" for each in results}
    return Saved(saved, addresses, run.counts[region].calls)


def defining(addresses: Mapping[str, int]) -> list[str]:
    """Words for a link, which put these names at their saved addresses."""
    return [f"-Wl,--defsym={name}={address:#x}" for name, address in addresses.items()]


def _undefined(library: Path) -> list[str]:
    """What a library needs from the program. The system's libraries give their names versions."""
    if not shutil.which("nm"):
        raise LoopwrightError("capturing needs nm", way_out="install binutils")
    listing = subprocess.run(["nm", "-D", "-u", library], capture_output=True, text=True, check=True).stdout
    names = (name for kind, name in map(str.split, listing.splitlines()) if kind == "U")
    return [name for name in names if "@" not in name and not name.startswith(("loopwright_", "_Fortran"))]
