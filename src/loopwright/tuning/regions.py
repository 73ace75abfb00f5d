"""Tuning the regions of a program: read it, run the original, and hand them to a session."""

from contextlib import ExitStack, closing
from dataclasses import replace

from loopwright.measure.baseline import caveats
from loopwright.measure.program import Program, open_program
from loopwright.measure.remote.program import RemoteProgram, RemoteWorkload
from loopwright.measure.workload import Workload
from loopwright.tuning.advice.offers import add_offers
from loopwright.tuning.baselines import with_baselines
from loopwright.tuning.dispatch.stage import Dispatching
from loopwright.tuning.errors import UsageError
from loopwright.tuning.interrupt import deferred_interrupt
from loopwright.tuning.job import Job
from loopwright.tuning.parameters.findings import findings
from loopwright.tuning.procedure import Procedure
from loopwright.tuning.reading import read_files
from loopwright.tuning.remodelling import start_runners
from loopwright.tuning.results import Basis, Note, Profiled, Step, TuneResult
from loopwright.tuning.selecting import hot_nests, refuse_hopeless_recipe, refused, relevant, sites_of
from loopwright.tuning.session import Session
from loopwright.tuning.setup import Settings
from loopwright.tuning.values import PathLike


def tune_regions(
    job: Job,
    procedure: Procedure,
    settings: Settings,
    workload: Workload,
    region: str | None,
    tau: PathLike | None,
    dispatching: Dispatching,
) -> TuneResult:
    paths, reassociate, progress = procedure.files, procedure.reassociate, job.progress
    build, metric, tuned_with = settings.commands.build, workload.metric, procedure.record(job.store, settings)
    is_remote = isinstance(workload, RemoteWorkload)
    if tau is not None and (is_remote or not build):
        raise UsageError("--tau needs --build and --run, on this machine")
    allowance = job.allowance(metric)
    skip_cold = region is None and (settings.recipe is None or settings.recipe.labels is None)
    with ExitStack() as stack:
        program, kind = None, RemoteProgram if is_remote else Program
        if build and not is_remote:
            job.open_history()
            refuse_hopeless_recipe(paths, settings, region, reassociate)
            progress(Step("building the program"))
            program = stack.enter_context(open_program(workload, settings.toolchain, kind))
            settings = settings.as_built(program)
            hot = hot_nests(program, settings, paths, region, reassociate, progress, tau)
            progress(Profiled(hot))
            readings, skip_cold = hot.readings, False
        else:
            progress(Step("reading the source"))
            readings = read_files(paths, settings, region, reassociate)
        readings = [with_baselines(each, job.store, progress) for each in readings]
        for note in dict.fromkeys([*settings.notes(), *(note for each in relevant(readings) for note in each.notes)]):
            progress(Note(note))
        sites, hopeless = sites_of(readings, settings, progress)
        results, application, interrupted = [*refused(readings), *hopeless], None, False
        if sites:
            job.open_history()
            program = program or stack.enter_context(open_program(workload, settings.toolchain, kind))
            runners = stack.enter_context(closing(start_runners(program, sites, progress)))
            for caveat in caveats(program):
                progress(Note(caveat))
            allowance = replace(allowance, seconds=allowance.seconds - add_offers(runners, allowance))
            with deferred_interrupt() as interrupt:
                searcher = job.searcher(runners, interrupt)
                session = Session(searcher, job.store, job.anchor, job.tags, tuned_with, job.keep, dispatching)
                searched, application = session.tune_all(allowance, skip_cold)
            results, interrupted = results + searched, interrupt.requested
    order = {reading.source.path: number for number, reading in enumerate(readings)}
    results.sort(key=lambda result: (order.get(result.span.path, len(order)), result.span.line))
    return TuneResult(
        settings.toolchain,
        Basis.METRIC if metric else Basis.REGION,
        bool(build),
        tuple(results),
        interrupted,
        bool(metric and metric.maximize),
        application,
        files=paths,
        build=build,
        timing=program.circumstances if program and sites else None,
        parameters=findings(settings, results),
    )
