"""`tune`: check what is asked, and hand it to the way of tuning that fits."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from loopwright.deploy.languages import is_header, is_source
from loopwright.ir.errors import LoopwrightError
from loopwright.measure.timing import TimingOptions
from loopwright.recipes.orio import is_annotated
from loopwright.store.captures import is_capture
from loopwright.tuning import values
from loopwright.tuning.allowance import Allowance
from loopwright.tuning.annotated import tune_annotated
from loopwright.tuning.captured import tune_capture
from loopwright.tuning.dispatch.stage import Dispatching
from loopwright.tuning.elsewhere import Remote, reaching
from loopwright.tuning.errors import UsageError
from loopwright.tuning.job import Job
from loopwright.tuning.metrics import MetricLike
from loopwright.tuning.parameters.alone import tune_program
from loopwright.tuning.parameters.space import ParamsLike, declarations
from loopwright.tuning.procedure import Procedure
from loopwright.tuning.regions import tune_regions
from loopwright.tuning.results import Note, Progress, TuneResult
from loopwright.tuning.runners_up import check_count
from loopwright.tuning.searching import require_strategy
from loopwright.tuning.selecting import may_be_marked
from loopwright.tuning.setup import RecipeLike, wants_gpu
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
    job = Job(asked, goal, strategy, seed, keep, values.tags(tags), Path(store), Path(store), history, afresh, progress)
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
    if any(map(is_capture, paths)):
        if paths[1:] or words or any((build, run, confirm_run, check, tau, metric, maximize, params, require, remote)):
            raise UsageError("a capture is tuned by itself, with no other files, arguments, commands or metric")
        return tune_capture(job, procedure, region, timing)
    procedure.require_sound_parameters()
    with reaching(remote, procedure, progress) as reach:
        if not procedure.parameters() or recipe or region or tau or any(map(_is_marked, paths)):
            result = tune_regions(job, procedure, *reach.settled(stdin), region, tau, dispatching)
            if not result.parameters or result.interrupted or any(each.runner for each in result.regions):
                return result
            for each in result.regions:
                progress(Note(f"{each.span}: {each.name} is left alone: {each.reason}"))
            progress(Note("no region was searched, so the parameters are tuned by themselves"))
        return tune_program(job, *reach.settled(stdin, alone=True), reassociate)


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
