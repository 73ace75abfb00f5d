"""Compiling with variants, and without those that do not compile."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

from loopwright.deploy import cuda
from loopwright.deploy.choosing import Wanted
from loopwright.deploy.compilers import remembered_title
from loopwright.deploy.errors import DeployError
from loopwright.deploy.invocation import Role
from loopwright.deploy.launcher.call import Call, language_in
from loopwright.deploy.launcher.cmake import from_the_source, is_launched_by_cmake, manifests
from loopwright.deploy.launcher.finding import Concern
from loopwright.deploy.launcher.flags import added_flags
from loopwright.deploy.launcher.linking import openmp_flag
from loopwright.deploy.launcher.names import dependency_files
from loopwright.deploy.launcher.objects import kernel_objects, merge
from loopwright.deploy.launcher.repeating import Memo, Plan
from loopwright.deploy.launcher.running import Outcome, repeatable_name, run
from loopwright.deploy.launcher.selecting import Pick, Selection, select
from loopwright.deploy.launcher.settings import Settings, note
from loopwright.deploy.launcher.staging import Stage
from loopwright.deploy.platforms import family_in
from loopwright.deploy.scratch import scratch_folder, sweep
from loopwright.deploy.stamps import stamps_in


def compile_with_variants(
    given: Call, concerns: Sequence[Concern], settings: Settings, linking: Sequence[str], memo: Memo | None
) -> int:
    """`linking` holds the flags that the call's objects need, which its words end in."""
    call, compiler, sources = given, "", [concern.source for concern in concerns]
    try:
        for source in sources:
            if source.path != source.argument.words[0]:
                call = from_the_source(call, source.argument.words[0], source.path)
        compiler = remembered_title(call.compiler, language_in(sources[0].argument))
        wanted = Wanted(
            None, settings.tags, compiler, settings.threads, settings.processes, settings.platform, compiles=True
        )
        selection = select(call, concerns, wanted, settings.check)
    except (DeployError, OSError) as error:
        selection = Selection([], [f"{sources[0].path}: no variant is used: {error}"], False)
    for text in selection.notes:
        note(text)
    if settings.strict and not selection.complete:
        raise DeployError(f"{sources[0].path} is not compiled, because --strict asks for every variant")

    stage = Stage(call, compiler, [header for source in sources for header in source.headers], settings.check)
    compilation = _Compilation(given, stage, settings, linking, _prerequisites(concerns, selection.picks))
    outcome, plan = compilation.attempt(selection.picks) if selection.picks else (compilation.run(()), None)
    if outcome.status and selection.picks:
        return _recover(compilation, selection.picks, outcome)
    if memo and plan and selection.inputs is not None:
        inputs = [*selection.inputs, *map(str, manifests() if call is not given else ())]
        memo.keep(plan._replace(notes=[*selection.notes, *outcome.notes]), inputs)
    return outcome.shown()


class _Compilation(NamedTuple):
    given: Call
    stage: Stage
    settings: Settings
    linking: Sequence[str]
    prerequisites: Sequence[str]

    def run(self, picks: Sequence[Pick], *flags: str) -> Outcome:
        return self.attempt(picks, *flags)[0] if picks else self._run(self.given.words, {})

    def attempt(self, picks: Sequence[Pick], *flags: str) -> tuple[Outcome, Plan | None]:
        call, variants = self.stage.call, [pick.placed.variant for pick in picks]
        added = added_flags(variants, call.flags, family_in(self.stage.compiler), self.settings.platform is not None)
        notes = [f"{picks[0].path}: {text}" for text in added.notes]
        openmp = [flag for flag in self.linking if flag == openmp_flag(call)]
        if not (call.has_openmp or openmp or self.settings.threads == 1):
            threads = max(variant.key.platform.threads for variant in variants)
            # CMake links without the launcher, so there OpenMP must be asked for.
            if threads > 1 and (self.settings.threads or not is_launched_by_cmake(call)):
                openmp = [openmp_flag(call)]
            elif threads > 1:
                way_out = f"give --threads {threads}, and link with {openmp_flag(call)}"
                notes.append(f"{picks[0].path}: its variant for {threads} threads gets no OpenMP ({way_out})")
        sweep()
        try:
            with scratch_folder(repeatable_name(call)) as scratch:
                staged = self.stage.set(scratch, picks, added, call.has_openmp or bool(openmp))
                words = [*staged.words, *dict.fromkeys([*openmp, *self.linking]), *flags]
                kernels = kernel_objects(variants, Call.of(words).flags, scratch)
                outcome = self._run_with(kernels, words, staged.stand_ins, picks, scratch)
        except (DeployError, OSError) as error:
            return Outcome(1, b"", str(error).encode(errors="replace")), None
        if kernels and is_launched_by_cmake(call):
            notes.append(f"{picks[0].path}: its variant calls CUDA, so link with {' '.join(cuda.link_flags())}")
        plan = None if kernels else staged._replace(words=words, prerequisites=self.prerequisites)
        return outcome._replace(
            notes=() if outcome.status else [*notes, *_unread(call, picks), *_untracked(call, picks)]
        ), plan

    def _run(self, words: Sequence[str], stand_ins: Mapping[str, str]) -> Outcome:
        return run(self.given, words, stand_ins, self.stage.compiler, self.prerequisites)

    def _run_with(
        self,
        kernels: Sequence[Path],
        words: Sequence[str],
        stand_ins: Mapping[str, str],
        picks: Sequence[Pick],
        scratch: Path,
    ) -> Outcome:
        """The kernels and the checks' runtime go into the object, so that the link needs no further file."""
        call, own, objects = self.stage.call, Call.of(words).flags, list(kernels)
        last: Sequence[str] = ()
        if self.settings.check:
            from loopwright.deploy.checking.build import checking_flags, runtime_object

            last = checking_flags(own)
            objects.append(runtime_object([each.placed for each in picks], call.compiler[-1:], [*own, *last], scratch))
        if not objects:
            return self._run(words, stand_ins)
        linked = ["-x", "none"] if call.invocation.having(Role.LANGUAGE) else []
        linked += map(str, objects)
        linked += cuda.link_flags() if kernels else []
        outcome = self._run([*words, *(linked if call.links else ()), *last], stand_ins)
        for source, output in zip(call.sources, () if outcome.status or call.links else call.outputs):
            if any(pick.reader == source.words[0] for pick in picks):
                merge(Path(output), objects)
        return outcome


def _recover(compilation: _Compilation, picks: Sequence[Pick], failure: Outcome) -> int:
    """The user's own errors and warnings are shown once, from the compile of the user's own text."""
    original = compilation.run(())
    if original.status:
        return original.shown()
    # The original has passed, so what -Werror objects to is not the user's to mend.
    lenient = (
        ["-w"] if any(flag.startswith(("-Werror", "-pedantic-errors")) for flag in compilation.given.flags) else []
    )
    kept: list[Pick] = []
    for pick in picks:
        outcome = compilation.run([*kept, pick], *lenient) if lenient or picks[1:] else failure
        if not outcome.status:
            kept.append(pick)
        elif compilation.settings.strict:
            for output in filter(os.path.isfile, compilation.given.outputs):
                os.remove(output)
            outcome.shown()
            raise DeployError(f"error: {pick.label}: its variant does not compile")
        else:
            note(f"warning: {pick.label}: its variant does not compile, so the original stays: {outcome.complaint}")
    if outcome is failure:
        return original.shown()
    if outcome.status:  # The failed attempt may have removed the output.
        outcome = compilation.run(kept, *lenient)
    return (outcome if outcome.status else outcome._replace(messages=original.messages)).shown()


def _prerequisites(concerns: Sequence[Concern], picks: Sequence[Pick]) -> list[str]:
    """Those that the compiler does not know of. The folder of a file's variants changes when one is added."""
    files = [os.path.abspath(file) for each in concerns for holding in each.holdings.values() for file in holding.files]
    borrowed = (os.path.abspath(file) for pick in picks for each in pick.borrowed for file in (each.file, *each.more))
    return list(
        dict.fromkeys([*files, *(os.path.dirname(file) for file in files if file.endswith(".json")), *borrowed])
    )


def _untracked(call: Call, picks: Sequence[Pick]) -> list[str]:
    if call.links or dependency_files(call):
        return []
    return [
        f"{pick.label}: its variant holds a copy of `{function}`, so {pick.reader} must be compiled again "
        f"whenever {os.path.relpath(file)} changes (with -MD, its dependency file says so)"
        for pick in picks
        for function, file in dict.fromkeys((each.function, each.file) for each in pick.borrowed)
    ]


def _unread(call: Call, picks: Sequence[Pick]) -> list[str]:
    """A compiler may reach a header by a way that the overlay does not cover."""
    in_headers = [pick for pick in picks if pick.path != pick.reader]
    with suppress(DeployError):
        if in_headers and not any(flag.startswith("-flto") for flag in call.flags):
            held = {stamp.id for output in call.outputs for stamp in stamps_in(output)}
            lost = (pick for pick in in_headers if pick.placed.variant.key.id not in held)
            why = "it is under an #if that is false, or included through a link or an absolute path"
            return [f"{pick.label}: {pick.reader} does not get its variant: {why}" for pick in lost]
    return []
