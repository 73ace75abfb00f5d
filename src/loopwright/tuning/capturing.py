"""`capture`: saving a region with the real inputs of some calls, to be tuned without the application."""

import os
import platform
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from loopwright.deploy.invocation import FORCED_INCLUDES, INCLUDE_FOLDERS, MODULE_FOLDERS
from loopwright.ir.errors import LoopwrightError
from loopwright.measure import flags
from loopwright.measure.baseline import first_run, run_original
from loopwright.measure.inplace.host import Host
from loopwright.measure.inplace.sample import Stop, sample
from loopwright.measure.inplace.saving import Saved, save_calls
from loopwright.measure.inplace.stops import MOST_STOPS
from loopwright.measure.program import Program, open_program
from loopwright.measure.referee import vacuity
from loopwright.measure.timing import TimingOptions
from loopwright.measure.workload import Workload
from loopwright.store.captures import Capture, SavedCall
from loopwright.tuning import values
from loopwright.tuning.errors import UsageError
from loopwright.tuning.hosting import hosted
from loopwright.tuning.replaying import HOLE, replay
from loopwright.tuning.results import Note, Progress, Step
from loopwright.tuning.selecting import hot_nests
from loopwright.tuning.setup import settle
from loopwright.tuning.site import Site, probe_all
from loopwright.tuning.values import PathLike

_PATH_FLAGS = INCLUDE_FOLDERS + MODULE_FOLDERS + FORCED_INCLUDES
_SYSTEM = ("/usr", "/lib")


@dataclass(frozen=True, slots=True)
class Captured:
    folder: Path
    line: int
    capture: Capture


def capture(
    files: PathLike | Sequence[PathLike] = (),
    arguments: str | Sequence[PathLike | float] = (),
    *,
    output: PathLike,
    region: str | None = None,
    calls: Sequence[int] = (),
    rank: int | None = None,
    build: str | None = None,
    run: str | None = None,
    cc: str | None = None,
    cflags: str | Sequence[str] | None = None,
    store: PathLike = ".loopwright",
    stdin: int | None = None,
    progress: Progress = lambda event: None,
) -> Captured:
    """Write the new folder `output`, which `tune` takes in place of the program.

    Without `region`, the hottest is taken. Without `calls`, which count from 1, a weighted sample is. Finding either
    takes a further run. `rank` is the slowest if the calls are sampled, else 0. The rest is as for `tune`.
    """
    paths, folder = values.paths(files), Path(output)
    if not (paths or build) or (build and not run):
        raise UsageError("name the source files, or give --build and --run")
    if min(calls, default=1) < 1 or len(calls) > MOST_STOPS:
        raise UsageError(f"calls count from 1, and at most {MOST_STOPS} can be saved")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} exists", way_out="name a new folder")
    if not os.access(next(each for each in folder.absolute().parents if each.exists()), os.W_OK | os.X_OK):
        raise LoopwrightError(f"{folder} cannot be made: permission is denied")
    settings = settle(paths, None, threads=1, cc=cc, cflags=cflags, build=build, run=run)
    workload = Workload(tuple(paths), tuple(values.words("arguments", arguments)), stdin, build, run)
    progress(Step("building the program"))
    with open_program(workload, settings.toolchain) as program:
        settings = settings.as_built(program)
        hot = hot_nests(program, settings, paths, region, False, progress)
        plans = [(reading.source, plan) for reading in hot.readings for plan in reading.plans]
        if not (tunable := [(source, plan) for source, plan in plans if plan.tunable]):
            reasons = [refusal for _, plan in plans for refusal in plan.refusals]
            raise LoopwrightError("there is no region that could be tuned" + "".join(f"\n  {r}" for r in reasons[:3]))
        sites = [Site(source, plan, number, settings, None) for number, (source, plan) in enumerate(tunable)]
        host, site = _hosted(program, _hottest(program, sites, [hot.share(each.plan) for each in sites], progress))
        stops, slowest = _stops(host, site, sorted(set(calls)), progress)
        rank = slowest if rank is None else rank
        progress(Step("running the program up to the last call that is saved"))
        saved = save_calls(host, stops, rank)
        if missing := [stop.call for stop in stops if stop.call not in saved.files]:
            lack = f"the main thread of rank {rank} never made call {missing[0]} of {site.region.name}"
            if not saved.files:
                raise LoopwrightError(f"{lack}; the most in a rank were {saved.calls_seen}")
            progress(Note(lack))
        written = _write(folder, host, site, stops, saved, rank, os.path.relpath(store))
    progress(Step("running the saved calls again"))
    try:
        with replay(
            folder,
            written,
            None,
            threads=1,
            cc=None,
            cflags=None,
            reassociate=False,
            progress=progress,
            timing=TimingOptions(),
        ) as runners:
            if reason := vacuity(runners.baseline, 0):
                progress(Note(f"in these calls {reason}, so no variant could be checked; choose others with --calls"))
    except LoopwrightError as error:
        raise LoopwrightError(f"{folder} was written, but cannot be tuned here: {error}") from error
    return Captured(folder, site.region.span.line, written)


def _hottest(program: Program, sites: Sequence[Site], shares: Sequence[float | None], progress: Progress) -> Site:
    if len(sites) > 1 and None in shares:
        progress(Step("running the program once, to find the hottest region"))
        counts = run_original(program, probe_all(sites), [site.probe for site in sites]).run.counts
        shares = [counts[site.probe].seconds for site in sites]
    return max(sites, key=lambda site: shares[site.probe] or 0)


def _hosted(program: Program, site: Site) -> tuple[Host, Site]:
    host, guests, unfit = hosted(program, [site])
    if not host:
        raise LoopwrightError(f"{site.region.name} cannot be captured, since {unfit[site]}", site.region.span)
    return host, guests[0]


def _stops(host: Host, site: Site, calls: Sequence[int], progress: Progress) -> tuple[list[Stop], int]:
    """With the rank that they are meant for."""
    if calls:
        return [Stop(site.probe, call, 1.0, 1.0) for call in calls], 0
    progress(Step("running the program once, to choose calls"))
    baseline = first_run(host.program, host.binary, [site.probe])
    counts, images = baseline.run.counts[site.probe], baseline.run.images[site.probe]
    if not counts.marks:
        raise LoopwrightError(f"the main thread never ran {site.region.name}", site.region.span)
    return sample(site.probe, counts, images, one_nest=len(site.plan.excerpts) == 1), counts.rank


def _write(folder: Path, host: Host, site: Site, stops: Sequence[Stop], saved: Saved, rank: int, store: str) -> Capture:
    """Files lie under `sources/` at their whole paths, so that `..` means what it did."""
    source, region, toolchain = site.source, site.region, host.program.toolchain.for_file(site.source.path)

    def place(path: PathLike) -> Path:
        return folder / "sources" / os.path.abspath(path).lstrip("/")

    def relocated(option: str, path: str) -> tuple[str]:
        return (option + (os.path.relpath(path) if os.path.isabs(path) else path),)

    others = tuple(dict.fromkeys(file for _, file in region.callees))
    named = [Path.cwd(), *(Path(each).absolute() for each in flags.values(toolchain.flags, INCLUDE_FOLDERS))]
    made = [*map(str, host.binary.modules), *flags.values(toolchain.generated, _PATH_FLAGS)]
    modules = [path for each in (*named, Path(source.path).parent) for path in each.glob("*.mod")]
    for path in dict.fromkeys([*_own(source.inputs, named, made), *others, *map(str, modules)]):
        place(path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, place(path))
    home = place(".")
    home.mkdir(parents=True, exist_ok=True)
    generated = [folder / "generated" / str(number) for number in range(len(made))]
    for origin, copy in zip(map(Path, made), generated, strict=True):
        copy.mkdir(parents=True)
        for each in [*origin.glob("*.mod"), *(Path(p) for p in source.inputs if Path(p).is_relative_to(origin))]:
            (copy / each.relative_to(origin)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(each, copy / each.relative_to(origin))
    calls = {
        SavedCall(stop.call, stop.weight / stop.seconds, file.stat().st_size): file
        for stop in stops
        if (file := saved.files.get(stop.call))
    }
    written = Capture(
        machine=platform.machine(),
        home=os.path.relpath(home, folder),
        store=store,
        file=os.path.relpath(source.path),
        others=tuple(map(os.path.relpath, others)),
        region=region.name,
        ordinal=site.ordinal,
        compiler=tuple(map(os.path.basename, toolchain.command[-1:])),
        flags=tuple(flags.rewritten(toolchain.flags, _PATH_FLAGS, relocated)),
        generated=tuple(f"-I{os.path.relpath(each, home)}" for each in generated),
        symbols=host.guests[site.probe].symbols,
        addresses=saved.addresses,
        rank=rank,
        calls=tuple(calls),
    )
    for name in ("calls", "outlined"):
        (folder / name).mkdir()
    for call, file in calls.items():
        shutil.move(file, folder / call.file)
    for symbol, function, excerpt in zip(written.symbols, site.functions, site.plan.excerpts, strict=True):
        marked = site.plan.printer.marked(region.text[excerpt.model.span.start : excerpt.model.span.end], HOLE)
        (folder / written.outlined(symbol)).write_bytes(function.file(marked, rehearsed=True).encode("latin-1"))
    written.write(folder)
    return written


def _own(inputs: Iterable[str], named: Sequence[Path], made: Sequence[str]) -> Iterable[str]:
    """Not the system's headers, which the other machine has too, nor those that the build made."""
    for path in inputs:
        whole = Path(os.path.abspath(path))
        is_system = any(map(whole.is_relative_to, _SYSTEM)) or "site-packages" in whole.parts
        if not any(map(whole.is_relative_to, made)) and (not is_system or any(map(whole.is_relative_to, named))):
            yield path
