"""The commands `kernels`, `polybench` and `page`."""

import re
import sys
import tempfile
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bench.harness import BenchmarkError, Figure, show
from bench.race import goals, page, quoted, tables
from bench.race.heat import Heat
from bench.race.kernels import Kernel, own_kernels, polybench_kernels
from bench.race.results import BASELINE, FULL_BUDGET, OURS, PEERS, SHORT_BUDGET, Result, Settings, load, save
from bench.race.rewrites import rewritten

ROOT = Path(__file__).parents[2]


def add_to(new: Callable[..., ArgumentParser]) -> None:
    own = new("kernels", help="The project's kernels, with no recipe, against gcc, Graphite, Clang, Polly and Pluto.")
    own.add_argument("--size", type=_positive, metavar="N", help="the size argument, in place of each kernel's own")
    own.set_defaults(run=_own)
    outside = new("polybench", help="The same race on a checkout of PolyBench/C 4.2.1.")
    outside.add_argument("checkout", type=Path, metavar="DIR")
    outside.add_argument("--pluto", type=Path, metavar="FILE", help="a Markdown table of Pluto's ratios on one thread")
    outside.set_defaults(run=_polybench, size=None)
    for parser in (own, outside):
        _add_race_options(parser)
    writer = new("page", help="Write the tables and charts of saved races into the manual.")
    writer.add_argument("page", type=Path, nargs="?", default=ROOT / "docs" / "performance.md", metavar="FILE")
    writer.set_defaults(run=lambda options, _: page.write(options.page, options.results))
    for parser in (own, outside, writer):
        where = "where results are saved (default: build/bench)"
        parser.add_argument("--results", type=Path, default=ROOT / "build" / "bench", metavar="DIR", help=where)


def _add_race_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--only", type=lambda text: text.split(","), default=[], metavar="A,B", help="only these kernels")
    add("--peers", type=_peers, default=list(PEERS), metavar="A,B", help=f"gcc and some of {', '.join(PEERS[1:])}")
    search = parser.add_mutually_exclusive_group()
    search.add_argument("--budget", type=_budgets, default=[FULL_BUDGET, SHORT_BUDGET], help="(default: 60s,10s)")
    search.add_argument("--first-guess", action="store_true", help="race what `transform` writes, with no search")
    add("--threads", type=_positive, default=1, metavar="N", help="above 1, the peers run in their parallel modes")
    add("--reassociate", action="store_true", help="let loopwright regroup sums, and give the peers -ffast-math")
    add("--rounds", type=_positive, default=7, metavar="N", help="the most runs of each contender (default: 7)")
    add("--cpu-time", action="store_true", help="time by the CPU's clock, for one thread of a busy machine")
    add("--resume", action="store_true", help="use the saved searches, and races with the same settings")
    add("--search-only", action="store_true", help="save the rewritten kernels, for a race with --resume")


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is not a positive number")
    return int(text)


def _budgets(text: str) -> list[int]:
    return [_seconds(part) for part in text.split(",")]


def _seconds(text: str) -> int:
    if not (found := re.fullmatch(r"(\d+)([sm])", text)):
        raise ArgumentTypeError(f"{text!r} is not a time such as 10s or 2m")
    return _positive(found[1]) * (60 if found[2] == "m" else 1)


def _peers(text: str) -> list[str]:
    asked = {BASELINE, *text.lower().split(",")}
    if unknown := asked - {peer.lower() for peer in PEERS}:
        raise ArgumentTypeError(f"no peer is called {min(unknown)}")
    return [peer for peer in PEERS if peer.lower() in asked]


def _own(options: Namespace, scratch: Path) -> list[Figure]:
    return _race(own_kernels(options.size), {}, options, scratch)


def _polybench(options: Namespace, scratch: Path) -> list[Figure]:
    ratios = quoted.read(options.pluto) if options.pluto else {}
    return _race(polybench_kernels(options.checkout.resolve()), ratios, options, scratch)


def _race(
    suite: Sequence[Kernel], pluto: Mapping[str, float | None], options: Namespace, scratch: Path
) -> list[Figure]:
    names = [kernel.name for kernel in suite]
    if unknown := [name for name in options.only if name not in names]:
        raise BenchmarkError(f"no kernel is called {unknown[0]}: choose from {', '.join(names)}")
    kernels = [kernel for kernel in suite if kernel.name in (options.only or names)]
    races: dict[Settings, list[Result]] = {settings: [] for settings in _settings(options)}
    for settings in races:
        (options.results / settings.name).mkdir(parents=True, exist_ok=True)
    for number, kernel in enumerate(kernels, 1):
        for result in _results(kernel, list(races), options, scratch):
            races[result.settings].append(result := quoted.added(result, pluto))
            save(result, options.results / result.settings.name)
            print(f"[{number}/{len(kernels)}] {_progress(result)}", file=sys.stderr)
    figures: list[Figure] = []
    for settings, results in races.items():
        if results:
            show(tables.for_terminal(results))
            full = load(options.results / replace(settings, budget=FULL_BUDGET).name)
            found = goals.figures(results, len(kernels) == len(suite) and settings.size is None, full)
            figures += (replace(figure, what=f"{settings.name}: {figure.what}") for figure in found)
    return figures


def _results(kernel: Kernel, races: Sequence[Settings], options: Namespace, scratch: Path) -> list[Result]:
    folders = {settings: options.results / settings.name for settings in races}
    saved = [result for folder in folders.values() if (result := load(folder).get(kernel.name))]
    if options.resume and [result.settings for result in saved] == races:
        return saved
    ours = {each: rewritten(kernel, each, folder, scratch, resume=options.resume) for each, folder in folders.items()}
    if options.search_only:
        return []
    with tempfile.TemporaryDirectory(dir=scratch) as own:
        return Heat(kernel, ours, Path(own)).race()


def _settings(options: Namespace) -> list[Settings]:
    if options.cpu_time and options.threads > 1:
        raise BenchmarkError("--cpu-time would add up the times of the threads")
    return [
        Settings(
            suite=options.name,
            budget=budget,
            threads=options.threads,
            reassociate=options.reassociate,
            peers=tuple(options.peers),
            rounds=options.rounds,
            clock="cpu" if options.cpu_time else "wall",
            size=options.size,
        )
        for budget in ([None] if options.first_guess else options.budget)
    ]


def _progress(result: Result) -> str:
    ours, name = result.entries[OURS], f"{result.name}, {result.settings.name}"
    if ours.failure:
        return f"{name}: {ours.failure}: {ours.detail}"
    return f"{name}: {result.speedup():.2f} times gcc, {result.lead:.2f} times the best peer; {result.recipe}"
