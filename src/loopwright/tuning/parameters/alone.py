"""Searching parameters with no loop rewritten. The whole program stands as one region that has no nests."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from pathlib import Path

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
from loopwright.tuning.allowance import Allowance
from loopwright.tuning.interrupt import deferred_interrupt
from loopwright.tuning.logbook import Logbook
from loopwright.tuning.parameters.findings import findings
from loopwright.tuning.parameters.outcome import Comparing
from loopwright.tuning.plan import Plan
from loopwright.tuning.reading import require_file
from loopwright.tuning.results import Basis, Note, Progress, Runner, Step, TuneResult
from loopwright.tuning.runners import Runners
from loopwright.tuning.searching import Searcher, unstored_key
from loopwright.tuning.setup import Settings
from loopwright.tuning.site import Site

NAME = "program"


class _Everything(Site):
    def original(self) -> Version:
        return Version({}, dict)

    def with_code(self, code: str, helpers: Sequence[str] = ()) -> Texts:
        return {}


def tune_program(
    settings: Settings,
    workload: Workload,
    reassociate: bool,
    allowance: Allowance,
    strategy: str | None,
    seed: int | None,
    store: Path,
    tags: Mapping[str, str],
    log: Logbook,
    progress: Progress,
) -> TuneResult:
    """Nothing is stored but the trials."""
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
            searcher = Searcher(runners, strategy, seed, interrupt, progress, log)
            key = unstored_key(store, site.source.path, NAME, settings.toolchain, tags)
            region, _ = searcher.best(site, key, referee, Runner.REBUILD, allowance)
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
