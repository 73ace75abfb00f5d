"""A capture as a program to tune: its region is read from the saved source, and its calls are run again."""

from __future__ import annotations

import platform
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from loopwright.deploy import language_of, splice
from loopwright.ir.errors import LoopwrightError, Refusal
from loopwright.measure.baseline import first_run
from loopwright.measure.inplace.captured import CapturedReferee
from loopwright.measure.inplace.forks import hold
from loopwright.measure.inplace.host import build_host
from loopwright.measure.inplace.sample import Stop
from loopwright.measure.inplace.saving import REPLAY_MAIN, defining
from loopwright.measure.outcome import Abandoned, Failed
from loopwright.measure.process import GiveUp, scratch_folder
from loopwright.measure.program import open_program
from loopwright.measure.referee import Referee
from loopwright.measure.timing import TimingOptions
from loopwright.measure.toolchain import find_toolchain
from loopwright.measure.workload import Workload
from loopwright.recipes import Recipe, Setup
from loopwright.store.captures import Capture
from loopwright.tuning import values
from loopwright.tuning.allowance import Allowance
from loopwright.tuning.hosting import guest_of
from loopwright.tuning.reading import read_files
from loopwright.tuning.results import Progress, Runner, Step
from loopwright.tuning.runners import Runners
from loopwright.tuning.setup import Settings
from loopwright.tuning.site import Site
from loopwright.tuning.validity import openings

HOLE = "captured"
_MARKED = re.compile(rf"^[^\n]*loopwright block={HOLE}\b.*loopwright endblock[^\n]*$", re.DOTALL | re.MULTILINE)
_UNTIMED_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class _SavedFunction:
    """It is kept as text, since the saved arguments fit only the parameters that it had then."""

    region: str
    name: str
    text: str
    path: str

    @property
    def symbol(self) -> str:
        return self.name

    def file(self, code: str | None = None, helpers: Sequence[str] = (), *, rehearsed: bool = False) -> str:
        text = self.text if code is None else _MARKED.sub(lambda _: code, self.text, count=1)
        return splice(text, [], helpers, language=language_of(self.path))


@dataclass(slots=True)
class _Replays(Runners):
    counts: Sequence[float] = ()

    def set_up(self, probes: Sequence[int], allowance: Allowance, give_up: GiveUp) -> float:
        assert self.host
        stops = [Stop(0, number, _UNTIMED_SECONDS, 1.0) for number in range(1, len(self.counts) + 1)]
        try:
            stage = hold(self.host, self.baseline, {0: stops}, give_up)[0] if probes else None
        except Abandoned:
            return 0.0
        if isinstance(stage, str):
            raise LoopwrightError(f"the saved calls cannot be held for trials, since {stage}")
        if stage:
            seconds = [stage.seconds[stop.call] for stop in stage.stops]
            stage.stops = [
                replace(stop, seconds=own, weight=own * self.counts[stop.call - 1])
                for stop, own in zip(stage.stops, seconds, strict=True)
            ]
            self._stages[0] = stage
        return 0.0

    def referee(self, probe: int) -> tuple[Referee, Runner]:
        assert self.host
        return CapturedReferee(self.host, self.baseline, self.sites[0].original(), self._stages[0]), Runner.CAPTURE


@contextmanager
def replay(
    folder: Path,
    capture: Capture,
    recipe: Recipe | None,
    threads: int,
    cc: str | None,
    cflags: str | Sequence[str] | None,
    reassociate: bool,
    progress: Progress,
    timing: TimingOptions,
) -> Iterator[Runners]:
    """Within the block, the working folder is the saved one, so that paths are those of the application."""
    if capture.machine != platform.machine():
        raise LoopwrightError(f"{folder} was captured on {capture.machine}, and this is {platform.machine()}")
    folder, compiler = folder.absolute(), cc or shlex.join(capture.compiler)
    flags = capture.flags if cflags is None else values.words("--cflags", cflags)
    with ExitStack() as stack:
        main = stack.enter_context(scratch_folder()) / "replay.c"
        main.write_bytes(REPLAY_MAIN)
        stack.enter_context(chdir(folder / capture.home))
        progress(Step("reading the source"))
        generated = tuple(f"-I{Path(flag.removeprefix('-I')).resolve()}" for flag in capture.generated)
        toolchain = replace(find_toolchain(compiler, flags, threads, [capture.file]), generated=generated)
        plain = find_toolchain(None, ["-O1"], threads, [str(main)])
        setup = Setup(cc=compiler, cflags=shlex.join(flags))
        site = _site(folder, capture, Settings(recipe, setup, setup, toolchain, capture.others), reassociate)
        both = replace(plain, look_up=lambda path: plain if path == str(main) else toolchain)
        calls = tuple(str(folder / call.file) for call in capture.calls)
        program = stack.enter_context(open_program(Workload((str(main),), calls, timing=timing), both))
        host, unfit = build_host(program, {}, {0: guest_of(site)}, defining(capture.addresses))
        if isinstance(failed := unfit.get(0, host), Failed):
            raise LoopwrightError(f"the captured region does not build here:\n{failed.detail}")
        assert not isinstance(host, Failed)
        baseline = first_run(program, host.binary, [0])
        counts = [call.count for call in capture.calls]
        yield stack.enter_context(closing(_Replays(program, baseline, {0: site}, progress, host, counts=counts)))


def _site(folder: Path, capture: Capture, settings: Settings, reassociate: bool) -> Site:
    (reading,) = read_files([capture.file], settings, capture.region, reassociate)
    sites = (Site(reading.source, plan, 0, settings, None) for plan in reading.plans)
    site = next((each for each in sites if each.ordinal == capture.ordinal), None)
    if site is None or len(site.plan.excerpts) != len(capture.symbols):
        raise LoopwrightError(f"{capture.region} is not read as the nests that were captured", way_out="capture again")
    (opening,) = openings([site.plan])
    assert not isinstance(opening, Refusal)
    functions = tuple(
        _SavedFunction(
            capture.region, name, (folder / capture.outlined(name)).read_bytes().decode("latin-1"), capture.file
        )
        for name in capture.symbols
    )
    return replace(site, opening=opening.point if opening else None, functions=functions)
