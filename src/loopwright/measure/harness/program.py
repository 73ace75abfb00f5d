"""The harness as a program whose runs say how long one call takes, and whether its answer is right."""

import math
import re
import signal
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from loopwright.ir.errors import LoopwrightError
from loopwright.measure.baseline import Baseline, Version
from loopwright.measure.build import Binary, Commands
from loopwright.measure.folder import Selection
from loopwright.measure.images import Images
from loopwright.measure.inputs import select
from loopwright.measure.outcome import Cause, Failed, Outcome, Timed
from loopwright.measure.probe import Counts, Orders
from loopwright.measure.process import GiveUp, never
from loopwright.measure.program import Program
from loopwright.measure.referee import Referee
from loopwright.measure.run import Limits, Run
from loopwright.measure.sources import Mode, Texts
from loopwright.measure.toolchain import Toolchain
from loopwright.measure.workload import Workload

_WRONG = 3
_REPORT = re.compile(r"seconds (\S+) difference (\S+)")
_COLD_SECONDS = 0.05
"""The first call may start threads and touch new memory."""


class Harness(Program):
    """`function` is the file whose answers count as right, and `caller` is the C that main.c asks for.

    They stand by themselves in `folder`, so nothing of the user's is copied.
    """

    has_probes = False

    def __init__(self, function: Path, caller: str, real: str, toolchain: Toolchain, scratch: Path) -> None:
        self._folder, self._answers = function.parent, scratch / "answers"
        main = f"#define _DEFAULT_SOURCE\ntypedef {real} real;\n" + files(__package__).joinpath("main.c").read_text()
        parts = {self._folder / "harness-main.c": main, self._folder / "harness-caller.c": caller}
        for path, text in parts.items():
            path.write_text(text)
        super().__init__(Workload(tuple(map(str, [function, *parts]))), toolchain, scratch)

    def record(self) -> None:
        if isinstance(binary := self.build({}, Mode.BARE), Failed):
            raise LoopwrightError(f"the harness does not build:\n{binary.detail}")
        with self.run(binary, {}, Limits(), timed=False, variables={"LOOPWRIGHT_RECORD": "1"}) as run:
            if run.failure:
                raise LoopwrightError(f"with the unfused loops, {run.failure.detail}")

    def build(
        self,
        texts: Texts,
        mode: Mode,
        give_up: GiveUp = never,
        limit: float = math.inf,
        commands: Commands | None = None,
        link: Sequence[str] = (),
    ) -> Binary | Failed:
        return super().build(texts, Mode.BARE, give_up, limit, commands)

    def run(self, binary: Binary, orders: Mapping[int, Orders], limits: Limits, **options: Any) -> Run:
        limit = 0 if math.isinf(limits.region) else 2 * limits.region + _COLD_SECONDS
        variables = {"LOOPWRIGHT_ANSWERS": str(self._answers), "LOOPWRIGHT_LIMIT": f"{limit:f}"}
        options["variables"] = {**variables, **options.get("variables", {})}
        run = super().run(binary, {}, Limits(limits.wall), **options)
        seconds = float(found[1]) if (found := _REPORT.search(run.output)) else 0.0
        counts, images = dict.fromkeys(orders, Counts(seconds, 0)), dict.fromkeys(orders, Images({}))
        return replace(run, counts=counts, images=images, too_slow=run.ending.status == -signal.SIGALRM)

    def times(self, binary: Binary) -> list[float] | Failed:
        """Of each case that is timed."""
        with self.run(binary, {}, Limits(), counted=False) as run:
            return run.failure or list(map(float, re.findall(r"took (\S+)", (run.directory / "output").read_text())))

    def _selection(self, commands: Commands) -> Selection:
        return select(self._folder, (), self._scratch)


class HarnessReferee(Referee):
    """Every run checks its answers, at the size that is timed and at several small ones."""

    final_check = "a fresh build"

    def __init__(self, program: Harness, baseline: Baseline, original: Version, region: int) -> None:
        super().__init__(program, baseline, original, region, threaded=False)

    def judge(self, variant: Version, binary: Binary, best: float, give_up: GiveUp = never) -> Outcome:
        return self.time(binary, best, give_up)

    def check_strictly(self, variant: Version, variant_call: int, give_up: GiveUp = never) -> Failed | None:
        """Its trial may have been in an earlier search."""
        (binary,) = self.build([variant], give_up)
        if isinstance(binary, Failed):
            return binary
        outcome = self.time(binary, math.inf, give_up)
        binary.discard()
        return outcome if isinstance(outcome, Failed) else None

    def _outcome(self, run: Run, best: float) -> Outcome:
        if run.ending.status == _WRONG:
            return Failed(Cause.WRONG_ANSWER, run.output)
        outcome, found = super()._outcome(run, best), _REPORT.search(run.output)
        return replace(outcome, difference=float(found[2])) if found and isinstance(outcome, Timed) else outcome
