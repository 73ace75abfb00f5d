"""From the results of regions to the values to use, and the commands that those give."""

import shlex
from collections.abc import Sequence

from loopwright.deploy.languages import is_header
from loopwright.measure.build import Commands
from loopwright.measure.outcome import Cause, Failed
from loopwright.measure.toolchain import find_toolchain
from loopwright.search import replay
from loopwright.tuning.parameters.outcome import Comparing, ParameterResult, Rejection
from loopwright.tuning.results import RegionResult
from loopwright.tuning.setup import Settings


def findings(
    settings: Settings, regions: Sequence[RegionResult], comparing: Comparing | None = None
) -> ParameterResult | None:
    if not (parameters := settings.parameters):
        return None
    winners = [region.winner for region in regions if region.winner]
    best = max(winners, key=lambda winner: winner.comparison.gain, default=None)
    commands = Commands(**best.build) if best and best.build else settings.commands
    toolchain, build = settings.toolchain, commands.build
    if commands.cc:
        if commands != settings.commands:
            flags = shlex.split(commands.cflags or "")
            toolchain = find_toolchain(commands.cc, flags, toolchain.target.threads, parameters.files)
        sources = (path for path in parameters.files if not is_header(path))
        build = shlex.join([*toolchain.command, *sources, *toolchain.flags, "-lm"])
    rejected = tuple(
        Rejection(replay(parameters.choose, trial.trace)[0], trial.outcome.detail)
        for region in regions
        for trial in region.trials
        if isinstance(trial.outcome, Failed) and trial.outcome.cause is Cause.WRONG_ANSWER
    )
    values = replay(parameters.choose, best.trace)[0] if best else parameters.defaults
    speedup = best.speedup if best else None
    return ParameterResult(
        parameters.defaults, values, speedup, build, commands.run or "", toolchain, rejected, comparing
    )
