"""`tune`: check what is asked, read the program, run the original, and hand its regions to a session."""

import math
import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

from loopwright.deploy.languages import is_header, is_source
from loopwright.ir.errors import LoopwrightError
from loopwright.measure.baseline import caveats
from loopwright.measure.metric import Metric
from loopwright.measure.program import Program, open_program
from loopwright.measure.remote.program import RemoteProgram
from loopwright.measure.timing import TimingOptions
from loopwright.recipes.orio import is_annotated
from loopwright.store.captures import is_capture, read_capture
from loopwright.tuning import values
from loopwright.tuning.advice.offers import add_offers
from loopwright.tuning.allowance import Allowance
from loopwright.tuning.annotated import tune_annotated
from loopwright.tuning.baselines import with_baselines
from loopwright.tuning.dispatch.stage import Dispatching
from loopwright.tuning.elsewhere import Remote, reaching
from loopwright.tuning.errors import UsageError
from loopwright.tuning.interrupt import deferred_interrupt
from loopwright.tuning.logbook import Logbook
from loopwright.tuning.metrics import MetricLike
from loopwright.tuning.parameters.alone import tune_program
from loopwright.tuning.parameters.findings import findings
from loopwright.tuning.parameters.space import ParamsLike, declarations
from loopwright.tuning.procedure import Procedure
from loopwright.tuning.reading import read_files
from loopwright.tuning.remodelling import start_runners
from loopwright.tuning.replaying import replay
from loopwright.tuning.results import Basis, Note, Profiled, Progress, Step, TuneResult
from loopwright.tuning.runners_up import check_count
from loopwright.tuning.searching import Searcher, require_strategy
from loopwright.tuning.selecting import hot_nests, may_be_marked, refuse_hopeless_recipe, refused, relevant, sites_of
from loopwright.tuning.session import Session
from loopwright.tuning.setup import RecipeLike, load_recipe, wants_gpu
from loopwright.tuning.values import PathLike

_USUAL_TIMING, _HERE = TimingOptions(), Remote()


def tune(
    files: PathLike | Sequence[PathLike] = (),
    arguments: str | Sequence[PathLike | float] = (),
    *,
    recipe: RecipeLike | None = None,
    region: str | None = None,
    params: ParamsLike = (),
    require: str | Sequence[str] = (),
    budget: float | str | None = None,
    trials: int | None = None,
    goal: float | str | None = None,
    strategy: str | None = None,
    seed: int | None = None,
    threads: int = 1,
    reassociate: bool = False,
    target: str = "cpu",
    cc: str | None = None,
    cflags: str | Sequence[str] | None = None,
    build: str | None = None,
    run: str | Sequence[str] | None = None,
    confirm_run: str | None = None,
    check: str | None = None,
    tau: PathLike | None = None,
    metric: MetricLike | Sequence[MetricLike] | None = None,
    maximize: bool | None = None,
    timing: TimingOptions = _USUAL_TIMING,
    remote: Remote = _HERE,
    tags: Mapping[str, object] | None = None,
    store: PathLike = ".loopwright",
    history: PathLike | None = None,
    afresh: bool = False,
    keep: int | None = None,
    dispatch: bool | None = None,
    features: str | Sequence[str] = (),
    stdin: int | None = None,
    progress: Progress = lambda event: None,
) -> TuneResult:
    """Search for faster variants of the regions of `files`, and store those that are confirmed.

    With `build` and `run`, the files may be left out: those with marks are taken, or else the hot nests of a profile.
    In place of files, there may be a folder that `capture` wrote, or one file with Orio's `PerfTuning`.
    `recipe` is a Locus or Python file, the name of a library recipe, or a function `(nest, choose) -> nest`.
    `budget` is for all regions together, in seconds or such as "5m", and is a minute unless `trials`, a count for each
    region, is given. `metric` is a regular expression, "file.py:name", or a function of standard output and standard
    error, "time", or a counter's name. Of a list, the first steers. `timing` says how runs are timed, and
    `remote` where. With the `target` "cuda", variants may run on this machine's GPU.
    `arguments` and `cflags` are lists, or strings that are split as a shell would. What is given here overrules
    the recipe. `stdin` is a file descriptor whose data every run receives. `history` is a SQLite file or a
    postgresql:// address. The trials that it holds for the same conditions are not made again, unless `afresh`.
    With `keep`, up to that many runners-up are stored with each winner, and the program picks among them as it runs.
    `params` are strings such as "T=1..8", or a mapping from names to values, for each `{NAME}` in the commands.
    Several commands in `run` are workloads. `dispatch` says whether to learn a decision tree over the sizes and the
    `features`; by default one is learnt where the sizes are mixed and the budget has room.
    """
    options = {name: value for name, value in locals().items() if name != "files"}
    paths = _paths(files)
    if len(paths) == 1 and not (build or run) and is_annotated(paths[0], ["PerfTuning"]):
        return tune_annotated(paths[0], options, tune)
    require_strategy(strategy)
    asked = Allowance.asked(budget, trials)
    check_count(keep)
    words = tuple(values.words("arguments", arguments))
    runs, expressions = values.texts(run), values.texts(features)
    obstacles = {"--keep": keep, "--param": params, "a capture": any(map(is_capture, paths)), "--metric": metric}
    obstacle = next((flag for flag, given in obstacles.items() if given), None)
    dispatching = Dispatching.asked(dispatch, expressions, len(runs), obstacle)
    run, words = _as_one(runs, words, metric)
    if wants_gpu(target) and (remote or any(map(is_capture, paths))):
        raise UsageError("--target cuda tunes the whole program on this machine, with no capture, --on or --cluster")
    spelt = values.tags(tags)
    if any(map(is_capture, paths)):
        if paths[1:] or words or any((build, run, confirm_run, check, tau, metric, maximize, params, require, remote)):
            raise UsageError("a capture is tuned by itself, with no other files, arguments, commands or metric")
        if timing != TimingOptions(timing.pin):
            raise UsageError("--cache cold and --copies need the whole program, and a capture has only its calls")
        capture, shelves = read_capture(Path(paths[0])), Path(store).absolute()
        if region not in (None, capture.region):
            raise UsageError(f"no region is called {region!r}; the capture is of {capture.region}")
        log = Logbook(shelves, Path(capture.store), history, afresh, progress)
        with (
            replay(
                Path(paths[0]), capture, load_recipe(recipe), threads, cc, cflags, reassociate, progress, timing
            ) as runners,
            deferred_interrupt() as interrupt,
        ):
            searcher = Searcher(runners, strategy, seed, interrupt, progress, log)
            session = Session(searcher, shelves, Path(capture.store), spelt, {}, keep)
            results, _ = session.tune_all(replace(asked, goal=_goal(goal, None)), skip_cold=False)
        return TuneResult(
            runners.sites[0].settings.toolchain,
            Basis.REGION,
            False,
            tuple(results),
            interrupt.requested,
            timing=runners.program.circumstances,
        )
    procedure = Procedure(
        files=tuple(paths),
        arguments=words,
        recipe=recipe,
        threads=threads,
        reassociate=reassociate,
        target=target,
        cc=cc or None,
        cflags=values.cflags(cflags),
        build=build,
        run=run,
        confirm_run=confirm_run,
        check=check,
        metric=metric,
        maximize=maximize,
        params=declarations(params),
        require=tuple(values.texts(require)),
        **asdict(timing),
    )
    procedure.require_sound_parameters()
    opened = cache(lambda: Logbook(Path(store), Path(store), history, afresh, progress))

    with reaching(remote, procedure, progress) as reach:

        def parameters_alone() -> TuneResult:
            if keep:
                progress(Note("--keep has no effect, since no loop is rewritten"))
            settings, workload = reach.settled(stdin, alone=True)
            allowance = replace(asked, goal=_goal(goal, workload.metric))
            return tune_program(
                settings, workload, reassociate, allowance, strategy, seed, Path(store), spelt, opened(), progress
            )

        if procedure.parameters() and not (recipe or region or tau or any(map(_is_marked, paths))):
            return parameters_alone()
        settings, workload = reach.settled(stdin)
        commands, judge, tuned_with = settings.commands, workload.metric, procedure.record(Path(store), settings)
        if tau is not None and (remote or not commands.build):
            raise UsageError("--tau needs --build and --run, on this machine")
        allowance = replace(asked, goal=_goal(goal, judge))
        skip_cold = region is None and (settings.recipe is None or settings.recipe.labels is None)

        with ExitStack() as stack:
            program, kind = None, RemoteProgram if remote else Program
            if commands.build and not remote:
                opened()  # An unusable history is reported before any time is spent.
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
            readings = [with_baselines(each, Path(store), progress) for each in readings]
            for note in dict.fromkeys(
                [*settings.notes(), *(note for each in relevant(readings) for note in each.notes)]
            ):
                progress(Note(note))
            sites, hopeless = sites_of(readings, settings, progress)
            results, application, interrupted = [*refused(readings), *hopeless], None, False
            if sites:
                log = opened()
                program = program or stack.enter_context(open_program(workload, settings.toolchain, kind))
                runners = stack.enter_context(closing(start_runners(program, sites, progress)))
                for caveat in caveats(program):
                    progress(Note(caveat))
                allowance = replace(allowance, seconds=allowance.seconds - add_offers(runners, allowance))
                with deferred_interrupt() as interrupt:
                    searcher = Searcher(runners, strategy, seed, interrupt, progress, log)
                    session = Session(searcher, Path(store), Path(store), spelt, tuned_with, keep, dispatching)
                    searched, application = session.tune_all(allowance, skip_cold)
                results, interrupted = results + searched, interrupt.requested
        if settings.parameters and not (interrupted or any(result.runner for result in results)):
            for result in results:
                progress(Note(f"{result.span}: {result.name} is left alone: {result.reason}"))
            progress(Note("no region was searched, so the parameters are tuned by themselves"))
            return parameters_alone()
        order = {reading.source.path: number for number, reading in enumerate(readings)}
        results.sort(key=lambda result: (order.get(result.span.path, len(order)), result.span.line))
        basis, turned = (Basis.METRIC, judge.maximize) if judge else (Basis.REGION, False)
        return TuneResult(
            settings.toolchain,
            basis,
            bool(commands.build),
            tuple(results),
            interrupted,
            turned,
            application,
            files=tuple(paths),
            build=commands.build,
            timing=program.circumstances if program and sites else None,
            parameters=findings(settings, results),
        )


def _as_one(runs: Sequence[str], words: tuple[str, ...], metric: object) -> tuple[str | None, tuple[str, ...]]:
    """Several workloads run in turn, each in a shell of its own and with the arguments."""
    if len(runs) < 2:
        return next(iter(runs), None), words
    if metric:
        raise UsageError("--metric is read from one run, so it takes only one --run")
    if not all(map(str.strip, runs)):
        raise UsageError("a --run is empty")
    return " && ".join(f"( {' '.join([each, *map(shlex.quote, words)])} )" for each in runs), ()


def _paths(files: PathLike | Sequence[PathLike]) -> list[str]:
    paths = values.paths(files)
    if stray := [path for path in paths[1:] if not is_source(path) and not Path(path).exists()]:
        raise LoopwrightError(f"{stray[0]}: no such file", way_out="put the program's arguments after --")
    return paths


def _is_marked(path: str) -> bool:
    return (is_source(path) or is_header(path)) and os.path.isfile(path) and may_be_marked(path)


def _goal(goal: float | str | None, metric: Metric | None) -> float:
    amount = values.amount("--goal", goal, signed=metric is not None)
    if amount is None:
        return -math.inf
    return metric.turned(amount) if metric else amount
