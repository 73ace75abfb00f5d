"""Searching parameters with no loop rewritten. The whole program stands as one region that has no nests."""

from collections.abc import Sequence
from dataclasses import astuple

from loopwright.ir.errors import LoopwrightError, Span
from loopwright.ir.region import Dialect, Region, SourceFile
from loopwright.measure.baseline import Baseline, Version, caveats, run_original
from loopwright.measure.process import scratch_folder
from loopwright.measure.program import Program
from loopwright.measure.remote.program import AnyRemoteProgram, RemoteWorkload
from loopwright.measure.sources import Texts
from loopwright.measure.whole.program import AnyProgram
from loopwright.measure.whole.referee import OutputReferee
from loopwright.measure.workload import Workload
from loopwright.tuning.interrupt import deferred_interrupt
from loopwright.tuning.job import Job
from loopwright.tuning.parameters.findings import findings
from loopwright.tuning.parameters.outcome import Comparing
from loopwright.tuning.plan import Plan
from loopwright.tuning.reading import require_file
from loopwright.tuning.results import Basis, Note, Runner, Step, TuneResult
from loopwright.tuning.runners import Runners
from loopwright.tuning.searching import unstored_key
from loopwright.tuning.setup import Settings
from loopwright.tuning.site import Site

NAME = "program"


class _Everything(Site):
    def original(self) -> Version:
        return Version({}, dict)

    def with_code(self, code: str, helpers: Sequence[str] = ()) -> Texts:
        return {}


def tune_program(job: Job, settings: Settings, workload: Workload, reassociate: bool) -> TuneResult:
    """Nothing is stored but the trials."""
    allowance, progress = job.allowance(workload.metric), job.progress
    if job.keep:
        progress(Note("--keep has no effect, since no loop is rewritten"))
    job.open_history()
    for path in workload.files:
        require_file(path)
    site, metric = _site(settings, workload, reassociate), workload.metric
    with scratch_folder() as scratch:
        progress(Step("building and running the program with the default values, on top of the budget"))
        kind = AnyRemoteProgram if isinstance(workload, RemoteWorkload) else AnyProgram
        program = kind(workload, settings.toolchain, scratch, settings.commands)
        baseline = _first_run(program, site)
        for note in [*settings.notes(), *caveats(program)]:
            progress(Note(note))
        referee = OutputReferee(program, baseline, site.original(), site.probe, False)
        with deferred_interrupt() as interrupt:
            runners = Runners(program, baseline, {site.probe: site}, progress)
            key = unstored_key(job.store, site.source.path, NAME, settings.toolchain, job.tags)
            region, _ = job.searcher(runners, interrupt).best(site, key, referee, Runner.REBUILD, allowance)
    return TuneResult(
        settings.toolchain,
        Basis.METRIC if metric else Basis.PROGRAM,
        bool(workload.build),
        (region,),
        interrupt.requested,
        bool(metric and metric.maximize),
        files=workload.files,
        build=workload.build,
        timing=program.circumstances,
        parameters=findings(settings, [region], Comparing(workload.check, *astuple(referee.strict.coverage))),
    )


def _site(settings: Settings, workload: Workload, reassociate: bool) -> Site:
    path = next(iter(workload.files), ".")
    region = Region(NAME, Span(path, 1), "", "", ())
    source = SourceFile(path, "", Dialect(), (region,), marked=False)
    plan = Plan(source, region, settings.toolchain.target, reassociate, (), (), parameters=settings.parameters)
    return _Everything(source, plan, 0, settings, None)


def _first_run(program: Program, site: Site) -> Baseline:
    baseline = run_original(program, {}, [site.probe])
    if failed := program.check(baseline.binary, baseline.run):
        raise LoopwrightError(f"with the default values, {failed.detail}")
    return baseline
