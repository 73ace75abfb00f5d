"""What a trial's result depends on, besides the variant. Earlier trials count only where all of it is the same."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from hashlib import file_digest, sha256
from importlib.metadata import version
from inspect import unwrap
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from loopwright.deploy import Key
from loopwright.deploy.languages import is_header
from loopwright.measure.build import Commands
from loopwright.measure.folder import words_of
from loopwright.measure.probe import Counts
from loopwright.measure.program import Program
from loopwright.measure.timing import TimingOptions
from loopwright.measure.workload import possible_paths
from loopwright.store.records import SearchRecord
from loopwright.transform.lowering.probes import size_key
from loopwright.tuning.site import Site

COUNTERS = ("calls", "variant_calls", "fallback_calls", "first_variant_call", "flops")
_MOST_HASHED_BYTES = 32 << 20
_BUILD_FILE = re.compile(r"(GNU)?[Mm]akefile.*|CMakeLists\.txt|meson\.build|configure|.*\.(mk|cmake|inc)")
# Importing threadpoolctl sets the one that is left out, so a second search in one process would recall nothing.
_THREAD_SETTING = re.compile("OMP_|GOMP_|KMP_(?!DUPLICATE_LIB_OK)")


def digest(*parts: object) -> str:
    return sha256(json.dumps(parts, sort_keys=True, default=repr).encode()).hexdigest()[:32]


def counters(counts: Counts) -> dict[str, float]:
    return {name: getattr(counts, name) for name in COUNTERS}


def described(run: str, project: str, key: Key, program: Program, site: Site, counts: Counts) -> SearchRecord:
    """The search that is about to start. `counts` are those of the original's first run."""
    workload, target, span = program.workload, site.plan.target, site.region.span
    commands = {name: getattr(workload, name) for name in ("prebuild", "build", "run", "confirm_run", "check")}
    return SearchRecord(
        run=run,
        generator=version("loopwright"),
        project=project,
        key=key,
        line=span.line,
        last_line=span.line + site.source.text[span.start : span.end].rstrip().count("\n"),
        machine={
            **program.host,
            **{name: getattr(target, name) for name in ("caches", "cache_line", "vector_bytes", "vector_registers")},
        },
        workload={
            "arguments": workload.arguments,
            **{name: each for name, each in commands.items() if each},
            **unusual(workload.timing),
        },
        sizes=_sizes(site, counts),
        metric=workload.metric.name if workload.metric else None,
        maximize=bool(workload.metric and workload.metric.maximize),
        original_cost=0.0,
        counters=counters(counts),
    )


def conditions_of(search: SearchRecord, program: Program, site: Site) -> str:
    """Hosts that are alike count as one machine, since a job seldom lands on the same node twice."""
    toolchain, metric = program.toolchain.for_file(site.source.path), program.workload.metric
    headers = (path for path in program.selection.files if is_header(str(path)) or _BUILD_FILE.fullmatch(path.name))
    files: list[str | Path] = [*site.source.inputs, *program.compiled, *headers, *possible_paths(program.workload)]
    return digest(
        asdict(search.key),
        {name: value for name, value in search.machine.items() if name not in ("host", "system")},
        [toolchain.command, toolchain.team, len(os.sched_getaffinity(0)) if program.is_local else 0],
        {name: value for name, value in os.environ.items() if _THREAD_SETTING.match(name)},
        {name: value for name, value in search.workload.items() if name not in ("confirm_run", "check")},
        [search.sizes, search.counters, search.options["runner"], search.generator],
        metric and [_meaning(metric.source, ()), metric.maximize],
        *([_meaning(each.source, ()), each.maximize] for each in program.workload.further),
        contents([program.input.recording]),
        contents(files),
    )


def unusual(timing: TimingOptions) -> dict[str, object]:
    """The options that differ from the defaults."""
    return dict(sorted(asdict(timing).items() - asdict(TimingOptions()).items()))


def build_of(commands: Commands) -> object:
    """A variant's own way to be built and run, with its compiler and the files that it names."""
    words = words_of(" ".join(commands.as_dict().values()))
    compilers = filter(None, map(shutil.which, words_of(commands.cc or "")))
    return [commands.as_dict(), contents([*words, *compilers])]


def contents(paths: Iterable[str | Path]) -> list[tuple[str, str]]:
    """Of those that are files, wherever they lie. One that is too long to read counts by its size and time.

    Those of /proc, which change all the time and may block, have no size.
    """
    found = set()
    for path in set(map(os.path.abspath, paths)):
        if os.path.isfile(path) and os.path.getsize(path):
            with suppress(OSError), open(path, "rb") as file:
                status = os.fstat(file.fileno())
                is_long, stamp = status.st_size > _MOST_HASHED_BYTES, f"{status.st_size} {status.st_mtime_ns}"
                found.add((os.path.basename(path), stamp if is_long else file_digest(file, "sha256").hexdigest()))
    return sorted(found)


def _sizes(site: Site, counts: Counts) -> dict[str, list[int]]:
    sizes = {name: size for excerpt in site.plan.excerpts for name, size in excerpt.model.sizes.items()}
    seen = {
        name: sorted(value for key, value in counts.sizes if key == size_key(name))
        if size.value is None
        else [size.value]
        for name, size in sizes.items()
    }
    return {name: values for name, values in seen.items() if values}


def _meaning(value: Any, enclosing: tuple[object, ...]) -> object:
    """A function counts by its code, its file and what it closes over. An unknown object is never the same twice."""
    if isinstance(value, re.Pattern):
        return [value.pattern, value.flags]
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, [_meaning(each, enclosing) for each in value.co_consts]]
    if not isinstance(function := unwrap(value), FunctionType):
        return repr(value)
    if function in enclosing:
        return function.__name__
    parts = [_meaning(each, (*enclosing, function)) for each in _parts(function)]
    return [contents([function.__code__.co_filename]), parts]


def _parts(function: FunctionType) -> Iterator[object]:
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
    yield from (cell.cell_contents for cell in function.__closure__ or ())
    yield from (function.__globals__.get(name) for name in function.__code__.co_names)
