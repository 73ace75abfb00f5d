"""Building with the user's command: once in full, and from then on only what a changed file needs."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from loopwright.deploy import Language, language_of
from loopwright.ir.errors import LoopwrightError
from loopwright.measure import database
from loopwright.measure.build import Binary, loose_flags, new_directory, step
from loopwright.measure.cuda import Objects
from loopwright.measure.families import Family
from loopwright.measure.folder import Folder, Selection
from loopwright.measure.outcome import Cause, Failed
from loopwright.measure.probe_object import fortran_probe
from loopwright.measure.process import GiveUp, never
from loopwright.measure.sources import Mode, Texts, Writer, write_header, write_interface
from loopwright.measure.toolchain import Toolchain, family_of
from loopwright.measure.watch.calls import Call, Changes, digest_of
from loopwright.measure.watch.survey import Survey, stem, survey
from loopwright.measure.watch.workshop import Workshop

_NO_COMPILER = (
    "it was not seen to compile any of the project's files; if it clears its environment, or its compiler is "
    f"linked statically, have it write {database.NAME}"
)


class CommandBuilder:
    """Builds take turns in the workshop, and each result gets a copy of its own to run in.

    `first` and `survey` are there once `start` has succeeded, and `toolchain` is then the build's own.
    """

    first: Binary
    survey: Survey

    def __init__(self, command: str, run: str, files: Sequence[str], given: Toolchain, selection: Selection) -> None:
        self.toolchain = given
        self.notes: list[str] = []
        self._run = run
        self._files = files
        self._workshop = Workshop(command, run, files, given, selection)
        self._lock = threading.RLock()
        self._started: Failed | bool = False
        self._afresh = False
        self._changed: set[str] = set()
        self._families: dict[tuple[str, Language | None], Family] = {}
        self._probes = self._workshop.directory / "probe"
        self._kernels = Objects(self._workshop.directory)

    def start(self, give_up: GiveUp) -> Failed | None:
        with self._lock:
            self._started = self._started or self._build_first(give_up) or True
            return self._started if isinstance(self._started, Failed) else None

    def build(
        self, texts: Texts, mode: Mode, give_up: GiveUp, link: Sequence[str], added: Sequence[str] = ()
    ) -> Binary | Failed:
        """The flags that are `added` go to the links, and to the compilations of the `texts`."""
        with self._lock:
            if failed := self.start(give_up):
                return failed
            # A file that is only there to be built strictly need not be part of this build.
            texts = {path: text for path, text in texts.items() if self._calls_for(path) or not _is_as(path, text)}
            if failed := self._obstacle(texts, mode, link):
                return failed
            flags = [*self.toolchain.flags, *mode.flags(self.toolchain.family)]
            if isinstance(kernels := self._kernels.link_words(texts.values(), flags, give_up), Failed):
                return kernels
            failed, doubtful = self._rebuild(texts, mode, link, kernels, added, give_up)
            if doubtful and not (self._afresh or self._workshop.listed):
                # Some builds go by files of their own, such as stamps, and only a fresh start moves them.
                self._afresh = True
                failed, _ = self._rebuild(texts, mode, link, kernels, added, give_up)
                self._afresh = not failed
            if failed:
                return failed
            binary = self._binary()
            return replace(binary, modules=tuple(map(binary.folder.place, self.survey.modules)))

    def users_path(self, path: Path) -> Path | None:
        """`path` may lie in any copy of the project, all of which have roots of one depth."""
        folder = self.first.folder
        if (real := Path(os.path.realpath(path))).is_relative_to(folder.selection.scratch):
            real = Path("/", *real.parts[len(folder.root.parts) :])
        return real if real not in self.survey.generated and folder.place(real).is_file() and real.is_file() else None

    def _build_first(self, give_up: GiveUp) -> Failed | None:
        if isinstance(calls := self._workshop.build_in_full(give_up), Failed):
            return calls
        self.first = self._binary()
        self.survey = survey(calls, self._workshop.folder, self.first.folder, self.toolchain.target.threads)
        if not self.survey.calls:
            return Failed(Cause.DID_NOT_COMPILE, _NO_COMPILER)
        self.toolchain = self.survey.units.toolchain(self.toolchain, self._files)
        self.notes = list(self._workshop.notes())
        self._probes.mkdir()
        write_header(self._probes)
        write_interface(self._probes)
        return None

    def _binary(self) -> Binary:
        directory = new_directory(self._workshop.folder.selection.scratch)
        folder = Folder(self._workshop.folder.frozen(directory / "frozen"), directory / "folder")
        return Binary(directory, folder, None, self._run)

    def _calls_for(self, path: str) -> list[Call]:
        """The compilations of the first build that the file has a part in."""
        paths = dict.fromkeys([path, *(unit.path for unit in self.survey.units.including(path))])
        return [call for each in paths for call in self.survey.calls.get(os.path.realpath(each), ())]

    def _obstacle(self, texts: Texts, mode: Mode, link: Sequence[str]) -> Failed | None:
        for path in texts:
            if not (self._calls_for(path) and self._workshop.holds(path)):
                return Failed(Cause.DID_NOT_COMPILE, f"the build does not compile {path}")
        if link and self._workshop.listed:
            return Failed(Cause.DID_NOT_COMPILE, "the build cannot be watched, so nothing can be added to its link")
        return loose_flags(mode, map(self.toolchain.for_file, texts))

    def _rebuild(
        self,
        texts: Texts,
        mode: Mode,
        link: Sequence[str],
        kernels: Sequence[str],
        added: Sequence[str],
        give_up: GiveUp,
    ) -> tuple[Failed | None, bool]:
        """Also says whether the build may have gone wrong for no fault of the texts."""
        workshop = self._workshop
        if self._afresh:
            workshop.reset()
        else:
            workshop.put_back(self._changed - texts.keys())
        self._changed |= texts.keys()
        # A Makefile that lacks a dependency would keep the old code in the program.
        for path in (*(call.output for each in self._changed for call in self._calls_for(each)), *self.survey.products):
            if path.parent.resolve().is_relative_to(workshop.folder.root):
                path.unlink(missing_ok=True)
        places = dict(zip(texts, workshop.write(texts, Writer(mode, in_place=True)), strict=True))
        calls, failed = workshop.build(self._changes(places, mode, link, kernels, added), give_up)
        broken = {call.source or call.output for call in calls if call.status}
        if broken - self.survey.failures:
            return failed or workshop.hidden_failure(), False
        missed = [path for path in texts if not self._was_compiled(path, calls)]
        if missed and not failed:
            failed = Failed(Cause.DID_NOT_COMPILE, f"the build did not pick up the change to {missed[0]}")
        if not failed:
            self._changed = set(texts)
        return failed, bool(failed) or not all(map(os.path.exists, self.survey.products))

    def _was_compiled(self, path: str, calls: Sequence[Call]) -> bool:
        expected = {stem(call.source) for call in self._calls_for(path) if call.source}
        return any(call.changed and not call.status and stem(call.source) in expected for call in calls if call.source)

    def _changes(
        self, places: Mapping[str, Path], mode: Mode, link: Sequence[str], kernels: Sequence[str], added: Sequence[str]
    ) -> Changes:
        """A changed file is known by its text, since the build may compile a copy of it or what it makes of it."""
        digests = set(map(digest_of, places.values()))
        including = {unit.path for path in places for unit in self.survey.units.including(path)}
        includers = {call.source for path in including for call in self.survey.calls[os.path.realpath(path)]}
        threaded, probed = bool(places) and self.toolchain.target.threads > 1, mode is not Mode.BARE
        if probed and not link and any(language_of(path) is Language.FORTRAN for path in places):
            link = [str(self._fortran_probe())]

        known = self.survey.digests - digests

        def asked(compiler: str, language: Language | None = None) -> list[str]:
            family = self._family(compiler, language)
            return [*mode.flags(family), *(family.openmp[:1] if threaded else ()), *added]

        def compiling(compiler: str, source: Path, digest: bytes) -> Sequence[str] | None:
            if not places or (digest in known and source not in includers):
                return None
            # Warnings about probes must not stop a build that has -Werror.
            harmless = [f"-I{self._probes}", "-w"] if probed and not self._workshop.listed else []
            return [*asked(compiler, language_of(source)), *harmless]

        return Changes(compiling, lambda compiler: [*link, *kernels, *asked(compiler)])

    def _fortran_probe(self) -> Path:
        kept = self._probes / "probe.o"
        return kept if kept.exists() else fortran_probe(self.toolchain, self._probes)

    def _family(self, compiler: str, language: Language | None) -> Family:
        if (key := (compiler, language)) not in self._families:
            self._families[key] = family_of(compiler, language) or self.toolchain.family
        return self._families[key]


def prepared(command: str, selection: Selection) -> Selection:
    """The files as a command leaves them that runs once, ahead of all builds."""
    directory = new_directory(selection.scratch)
    folder = Folder(selection, directory / "folder")
    if failed := step(
        ["/bin/sh", "-c", folder.relocated(command)], folder.home, directory, never, folder.environment()
    ):
        raise LoopwrightError(f"the command before the build, {command!r}, fails:\n{failed.detail}")
    return folder.as_selection()


def _is_as(path: str, text: str) -> bool:
    return os.path.isfile(path) and Path(path).read_bytes() == text.encode("latin-1")
