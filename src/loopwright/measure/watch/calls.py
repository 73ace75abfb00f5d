"""What is done in place of each call of a compiler: its files are compiled one by one, and only where they changed."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from loopwright.deploy import Language, language_of
from loopwright.deploy.invocation import INCLUDE_FOLDERS, MODULE_FOLDERS, Argument, Invocation, Role
from loopwright.deploy.languages import is_header
from loopwright.measure import flags
from loopwright.measure.watch.watcher import Run

_STRIPPING = ("-s", "-S", "--strip-all", "--strip-debug")
_DEFINED = re.compile(rb"^[ \t]*(?:module|submodule[ \t]*\(.*\))[ \t]*(\w+)[ \t]*(?:[!;\r]|$)", re.I | re.M)
_USED = re.compile(rb"^[ \t]*(?:use\b(?:.*::)?|submodule[ \t]*\()[ \t]*(\w+)", re.I | re.M)


@dataclass(frozen=True, slots=True)
class Call:
    """A compilation of one `source`, whose text has this `digest`, or a link if that is None.

    `changed`: the source is not as in the first build. `added` are the flags that it got for that.
    """

    compiler: str
    folder: Path
    invocation: Invocation
    source: Path | None
    digest: bytes
    output: Path
    status: int
    changed: bool = False
    added: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Changes:
    """How a build is to differ from the first.

    `compiling` takes the compiler, a source and its digest. It gives more flags, or None if the file is as it was.
    `linking` takes the compiler, and gives more words.
    """

    compiling: Callable[[str, Path, bytes], Sequence[str] | None] = lambda *_: None
    linking: Callable[[str], Sequence[str]] = lambda _: ()


class Cache:
    """The files that compilations made, so that a build which starts afresh each time need not wait for them."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._entries: dict[object, Mapping[Path | None, Path]] = {}

    def keep(self, key: object, output: Path, others: Sequence[Path]) -> None:
        folder, entry = Path(tempfile.mkdtemp(dir=self._directory, prefix="kept-")), {}
        with suppress(OSError):
            for number, path in enumerate([None, *filter(Path.is_file, others)]):
                entry[path] = Path(shutil.copyfile(path or output, folder / str(number)))
            self._entries[key] = entry

    def restore(self, key: object, output: Path) -> bool:
        """A module that is as it was keeps its date, as it does with a compiler."""
        for path, kept in self._entries.get(key, {}).items():
            if path is None or digest_of(path) != digest_of(kept):
                (path or output).unlink(missing_ok=True)
                shutil.copyfile(kept, path or output)
        return key in self._entries


class Calls:
    """Stands in for the compilers of one build, and lists in `made` what they were asked to do.

    Without `reuse`, the cache is only filled.
    """

    def __init__(self, changes: Changes, cache: Cache, directory: Path, *, reuse: bool) -> None:
        self.made: list[Call] = []
        self._changes = changes
        self._cache = cache
        self._directory = directory
        self._reuse = reuse

    def __call__(self, command: Sequence[str], folder: Path, run: Run) -> int:
        compiler, *words = command
        invocation = Invocation.of(words, folder)
        if re.search(r"strip[-.\d]*$", compiler):
            inputs = invocation.words(Role.INPUT)
            return run([shutil.which("cp") or "/bin/cp", *inputs, invocation.output]) if invocation.output else 0
        sources = invocation.having(Role.SOURCE)
        discarded = re.fullmatch(r"-|/dev/(?!shm/).*", invocation.output or "")
        if discarded or invocation.having(Role.QUESTION) or not (sources or invocation.having(Role.INPUT)):
            return run(command)
        if not invocation.having(Role.COMPILE_ONLY):
            return self._link(compiler, folder, invocation, run)
        if not sources or (invocation.output and len(invocation.having(Role.SOURCE, Role.INPUT)) > 1):
            return run(command)
        statuses = [
            self._compile(compiler, folder, invocation, each, invocation.output or f"{Path(each.words[0]).stem}.o", run)
            for each in sources
        ]
        if invocation.having(Role.INPUT):
            statuses.append(run([compiler, *invocation.words(*set(Role) - {Role.SOURCE})]))
        return max(statuses)

    def _compile(self, compiler: str, folder: Path, whole: Invocation, source: Argument, output: str, run: Run) -> int:
        invocation = Invocation((*whole.having(Role.FLAG, Role.DEPENDENCIES), source))
        path = Path(os.path.realpath(folder / source.words[0]))
        digest, made = digest_of(path), folder / output
        extra = self._changes.compiling(compiler, path, digest)
        own = list(_keeping_lines(invocation.words(Role.FLAG, Role.DEPENDENCIES)))
        used = map(digest_of, _used_modules(path, folder, own))
        key = (compiler, folder, *own, *source.language, path, digest, *used)
        if extra is None and self._reuse and made.parent.is_dir() and self._cache.restore(key, made):
            status = 0
        else:
            status = run([compiler, *own, "-g", *(extra or ()), "-c", *source.language, *source.words, "-o", output])
            if extra is None and status == 0 and made.is_file():
                rules = folder / (invocation.value("-MF") or os.path.splitext(output)[0] + ".d")
                self._cache.keep(key, made, [rules, *_defined_modules(path, folder, invocation)])
        self.made.append(Call(compiler, folder, invocation, path, digest, made, status, extra is not None, extra or ()))
        return status

    def _link(self, compiler: str, folder: Path, invocation: Invocation, run: Run) -> int:
        words, status = [], 0
        with tempfile.TemporaryDirectory(dir=self._directory, ignore_cleanup_errors=True) as objects:
            for number, each in enumerate(invocation.arguments):
                if each.role is Role.SOURCE:
                    words.append(output := f"{objects}/{number}-{Path(each.words[0]).stem}.o")
                    status = self._compile(compiler, folder, invocation, each, output, run) or status
                elif each.role is Role.INPUT and each.language:
                    words += [*each.language, *each.words, "-x", "none"]
                elif each.role not in (Role.LANGUAGE, Role.DEPENDENCIES):
                    words += _keeping_lines(each.words)
            # Headers alone are precompiled, not linked.
            objects_linked = invocation.having(Role.SOURCE) or not all(map(_is_header, invocation.having(Role.INPUT)))
            extra = self._changes.linking(compiler) if objects_linked and "-r" not in words else ()
            status = status or run([compiler, *words, *extra])
        if objects_linked:
            self.made.append(
                Call(compiler, folder, invocation, None, b"", folder / (invocation.output or "a.out"), status)
            )
        return status


def digest_of(path: Path) -> bytes:
    """Empty if there is no such plain file."""
    return hashlib.sha256(_contents(path)).digest() if os.path.isfile(path) else b""


def _contents(path: Path) -> bytes:
    return path.read_bytes() if os.path.isfile(path) and os.access(path, os.R_OK) else b""


def _is_header(argument: Argument) -> bool:
    return is_header(argument.words[0]) or "header" in "".join(argument.language)


def _keeping_lines(words: Sequence[str]) -> Iterator[str]:
    """Without what would remove the line information, or hide which file it is of."""
    if tuple(words[:1]) == ("-Xlinker",) and words[1] in _STRIPPING:
        return
    for word in words:
        if word.startswith("-Wl,"):
            if kept := [part for part in word.split(",")[1:] if part not in _STRIPPING]:
                yield ",".join(["-Wl", *kept])
        elif word not in ("-s", "-gsplit-dwarf") and not word.startswith("-fdebug-prefix-map="):
            yield word.replace("-ffile-prefix-map=", "-fmacro-prefix-map=")


def _module_names(pattern: re.Pattern[bytes], source: Path) -> list[str]:
    found = pattern.findall(_contents(source)) if language_of(source) is Language.FORTRAN else []
    return sorted({name.decode().lower() for name in found})


def _used_modules(source: Path, folder: Path, own: Sequence[str]) -> list[Path]:
    places = [".", *flags.values(own, INCLUDE_FOLDERS + MODULE_FOLDERS)]
    names = set(_module_names(_USED, source)) - set(_module_names(_DEFINED, source))
    found = (folder / place / f"{name}.mod" for name in sorted(names) for place in places)
    return list(filter(os.path.isfile, found))


def _defined_modules(source: Path, folder: Path, invocation: Invocation) -> Iterator[Path]:
    place = folder / (invocation.value(*MODULE_FOLDERS) or ".")
    for name in _module_names(_DEFINED, source):
        yield from (place / f"{name}.mod", place / f"{name}.smod", *place.glob(f"*[-@]{name}.*mod"))
