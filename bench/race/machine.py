"""The machine that a race runs on, and the least time that it allows a kernel."""

import platform
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from bench.harness import PROGRAMS, call
from bench.race.contenders import FLAGS
from bench.race.results import Limit
from bench.race.track import environment
from loopwright.measure import limits


@cache
def description() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    target = re.search(r"-m(?:arch|cpu)=\s+(\S+)", call(["gcc", *FLAGS, "-Q", "--help=target"], PROGRAMS))
    version = call(["gcc", "-dumpfullversion"], PROGRAMS).strip()
    return f"{model[1] if model else platform.machine()}, gcc {version}" + (f" for {target[1]}" if target else "")


def limit(report: Mapping[str, float], threads: int, folder: Path) -> Limit | None:
    """None for a kernel that does not count its work."""
    if not report["operations"]:
        return None
    call(["gcc", *FLAGS, "-fopenmp", str(limits.SOURCE), "-o", "limits"], folder)
    command = ["./limits", str(report["element"]), str(int(report["bytes"]))]
    peak, bandwidth = map(float, call(command, folder, environment(threads)).split())
    times = {"peak": report["operations"] / peak, "bandwidth": report["bytes"] / bandwidth}
    bound = max(times, key=times.__getitem__)
    return Limit(report["calls"] * times[bound], bound)
