"""`outline`: the regions of a file as functions in files of their own."""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from loopwright.deploy.languages import Language, is_header
from loopwright.deploy.scratch import scratch_folder
from loopwright.ir.errors import Refusal, Span
from loopwright.ir.region import SourceFile
from loopwright.measure.toolchain import Toolchain
from loopwright.outline import Function, Outlined
from loopwright.outline import outline as outline_regions
from loopwright.outline.result import HEADER_SUFFIX
from loopwright.tuning.reading import read_files
from loopwright.tuning.setup import settle


@dataclass(frozen=True, slots=True)
class Moved:
    """A region, with its function and its file. The original includes a file that is not `compiled`."""

    region: str
    function: str
    file: str
    compiled: bool


@dataclass(frozen=True, slots=True)
class Outline:
    """`files` holds the Latin-1 text of each new file by its name, the changed original first.

    `compiler` is the command, flags included, that compiles them in any folder. `inputs` are the files that were read.
    """

    files: Mapping[str, str]
    moved: tuple[Moved, ...]
    refused: tuple[tuple[str, Refusal], ...]
    compiler: tuple[str, ...]
    notes: tuple[str, ...]
    inputs: tuple[str, ...]

    @property
    def sources(self) -> list[str]:
        """The files to compile, in an order that works."""
        original = next(iter(self.files))
        moved = [each.file for each in self.moved if each.compiled]
        return moved if is_header(original) else [original, *moved]


def outline(
    file: str | os.PathLike[str],
    *,
    region: str | None = None,
    cc: str | None = None,
    cflags: str | Sequence[str] | None = None,
) -> Outline:
    """Outline every region, or those named `region`. What the compiler would not accept is refused."""
    path = Path(file)
    settings = settle([os.fspath(file)], None, threads=1, cc=cc, cflags=cflags)
    (reading,) = read_files([os.fspath(file)], settings, region, reassociate=False)
    source, toolchain = reading.source, settings.toolchain.for_file(os.fspath(file))
    flags = (*toolchain.flags, *toolchain.generated)
    compiler = (*toolchain.command, *flags, f"-I{path.parent}")
    places = {each.region.name: each.region.span for each in reading.plans}
    unread = {name: refusal.span for name, refusal in reading.refused if source.marked}

    def attempt(names: Sequence[str]) -> Outline:
        spans = None if source.marked else {name: (places[name].start, places[name].end) for name in names}
        done = outline_regions(path, flags, toolchain.command[-1], source.text, names, spans)
        refused = (*(() if source.marked else reading.refused), *done.refused)
        moved = tuple(_moved(path, function, toolchain) for function in done.functions)
        return Outline(_files(path, done, moved), moved, refused, compiler, source.notes, source.inputs)

    return _compilable(attempt, {**unread, **places}, source, toolchain)


def _moved(path: Path, function: Function, toolchain: Toolchain) -> Moved:
    is_included = function.symbol is None and toolchain.language is Language.CPP
    suffix = (".cpp" if toolchain.language is Language.CPP else ".c") if is_header(path) else path.suffix
    return Moved(
        function.region, function.name, function.name + (HEADER_SUFFIX if is_included else suffix), not is_included
    )


def _files(path: Path, done: Outlined, moved: Sequence[Moved]) -> dict[str, str]:
    return {path.name: done.text} | {each.file: f.file() for each, f in zip(moved, done.functions, strict=True)}


def _compilable(
    attempt: Callable[[Sequence[str]], Outline],
    places: Mapping[str, Span | None],
    source: SourceFile,
    toolchain: Toolchain,
) -> Outline:
    whole = attempt(list(places))
    if not whole.moved or not _complaint(whole, toolchain):
        return whole
    unfit = []
    for name in dict.fromkeys(each.region for each in whole.moved):
        if complaint := _complaint(attempt([name]), toolchain):
            unfit.append(
                (name, Refusal(f"outlined, this would not compile: {complaint}", places[name] or Span(source.path, 1)))
            )
    rest = attempt([name for name in places if name not in dict(unfit)])
    return replace(rest, refused=(*rest.refused, *unfit))


def _complaint(outline: Outline, toolchain: Toolchain) -> str:
    """The compiler's first error. Fortran's files are left out, since checking them would write modules."""
    if toolchain.language is Language.FORTRAN:
        return ""
    with scratch_folder() as folder:
        for name, text in outline.files.items():
            Path(folder, name).write_bytes(text.encode("latin-1"))
        paths = [os.path.join(folder, name) for name in outline.sources]
        done = subprocess.run([*outline.compiler, "-fsyntax-only", *paths], capture_output=True, check=False)
    errors = [line.partition("error: ")[2] for line in os.fsdecode(done.stderr).splitlines()]
    return next(filter(None, errors), "") if paths and done.returncode else ""
