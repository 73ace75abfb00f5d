"""Tuning the one region of a capture, without its program."""

from dataclasses import replace
from pathlib import Path

from loopwright.measure.timing import TimingOptions
from loopwright.store.captures import read_capture
from loopwright.tuning.errors import UsageError
from loopwright.tuning.interrupt import deferred_interrupt
from loopwright.tuning.job import Job
from loopwright.tuning.procedure import Procedure
from loopwright.tuning.replaying import replay
from loopwright.tuning.results import Basis, TuneResult
from loopwright.tuning.session import Session
from loopwright.tuning.setup import load_recipe


def tune_capture(job: Job, procedure: Procedure, region: str | None, timing: TimingOptions) -> TuneResult:
    if timing != TimingOptions(timing.pin):
        raise UsageError("--cache cold and --copies need the whole program, and a capture has only its calls")
    folder = Path(procedure.files[0])
    capture = read_capture(folder)
    if region not in (None, capture.region):
        raise UsageError(f"no region is called {region!r}; the capture is of {capture.region}")
    job = replace(job, store=job.store.absolute(), anchor=Path(capture.store))
    job.open_history()
    building = load_recipe(procedure.recipe), procedure.threads, procedure.cc, procedure.cflags, procedure.reassociate
    with replay(folder, capture, *building, job.progress, timing) as runners, deferred_interrupt() as interrupt:
        session = Session(job.searcher(runners, interrupt), job.store, job.anchor, job.tags, {}, job.keep)
        results, _ = session.tune_all(job.allowance(None), skip_cold=False)
    toolchain, circumstances = runners.sites[0].settings.toolchain, runners.program.circumstances
    return TuneResult(toolchain, Basis.REGION, False, tuple(results), interrupt.requested, timing=circumstances)
