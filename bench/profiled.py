"""Kernels whose speed depends on run-time values, against gcc and against its profile-guided build."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.harness import LOOPWRIGHT, PROGRAMS, Figure, call

FLAGS = ("-O3", "-march=native")
BUDGET = "20s"
ROUNDS = 15
MOST_LOSS = 0.03
MOST_SLOWDOWN = 2


@dataclass(frozen=True, slots=True)
class Case:
    """It is tuned and profiled with the `seen` arguments alone."""

    name: str
    compiler: str
    suffix: str
    seen: tuple[str, ...]
    unseen: tuple[str, ...]
    goal: float | None

    @property
    def files(self) -> tuple[str, str]:
        return f"kernel{self.suffix}", f"main{self.suffix}"


CASES = (
    Case("convolution", "gcc", ".c", ("3", "1"), ("2", "2"), 12),
    Case("gradients", "gfortran", ".f90", ("4", "5", "3"), ("3", "4", "2"), 1.5),
    Case("projectors", "g++", ".cpp", ("2",), ("1",), None),
)


def run(scratch: Path) -> list[Figure]:
    folders = {case: shutil.copytree(PROGRAMS / "profiled" / case.name, scratch / case.name) for case in CASES}
    return [figure for case, folder in folders.items() for figure in (*_races(case, folder), _slowdown(case, folder))]


def _races(case: Case, folder: Path) -> list[Figure]:
    (kernel, main), tuned = case.files, f"tuned{case.suffix}"
    call([*LOOPWRIGHT, "tune", *case.files, "--cc", case.compiler, "--budget", BUDGET, "--", *case.seen], folder)
    call([*LOOPWRIGHT, "apply", kernel, "-o", tuned], folder)

    def build(name: str, source: str, *flags: str) -> None:
        call([case.compiler, *FLAGS, *flags, source, main, "-o", name], folder)

    build("guided", kernel, "-fprofile-generate")
    call(["./guided", *case.seen], folder)
    build("guided", kernel, "-fprofile-use")
    for name, source in {"gcc": kernel, "tuned": tuned}.items():
        build(name, source)
        build(f"{name}-strict", source, "-ffp-contract=off")
    hashes = [
        {_run(f"{name}-strict", given, folder)[1] for name in ("gcc", "tuned")} for given in (case.seen, case.unseen)
    ]
    seen, unseen = _gains(("gcc", "guided"), case.seen, folder), _gains(("gcc",), case.unseen, folder)["gcc"]
    is_right, goal = all(len(each) == 1 for each in hashes), f"at least {case.goal}" if case.goal else ""
    return [
        Figure(f"{case.name}: times gcc", f"{seen['gcc']:.2f}", goal, seen["gcc"] >= (case.goal or 0)),
        Figure(f"{case.name}: times the profile-guided build", f"{seen['guided']:.2f}", "over 1", seen["guided"] > 1),
        Figure(
            f"{case.name}: times gcc, on other values", f"{unseen:.2f}", f"over {1 - MOST_LOSS}", unseen > 1 - MOST_LOSS
        ),
        Figure(
            f"{case.name}: results on both", "the same bits" if is_right else "DIFFERENT", "the same bits", is_right
        ),
    ]


def _gains(peers: Sequence[str], arguments: Sequence[str], folder: Path) -> Mapping[str, float]:
    """The median over rounds, whose order alternates."""
    names = ("tuned", *peers)
    rounds = [{name: _run(name, arguments, folder)[0] for name in names[:: (-1) ** turn]} for turn in range(ROUNDS)]
    return {peer: median(seconds[peer] / seconds["tuned"] for seconds in rounds) for peer in peers}


def _run(name: str, arguments: Sequence[str], folder: Path) -> tuple[float, str]:
    seconds, hashed = call([f"./{name}", *arguments], folder).split()
    return float(seconds), hashed


def _slowdown(case: Case, folder: Path) -> Figure:
    command = [*LOOPWRIGHT, "profile", *case.files, "--cc", case.compiler, "--no-calls", "--no-memory", "--json"]
    profiles = [json.loads(call([*command, "--", *case.seen], folder)) for _ in range(3)]
    times = median(each["values_seconds"] / each["seconds"] for each in profiles)
    what = f"{case.name}: a run that records values"
    return Figure(what, f"{times:.2f} times as long", f"at most {MOST_SLOWDOWN}", times <= MOST_SLOWDOWN)
