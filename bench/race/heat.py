"""The race on one kernel: build every contender, check its answer, and time them all in turn."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from bench.harness import BenchmarkError, TooSlowError
from bench.race import answers, contenders, machine
from bench.race.contenders import Contender
from bench.race.kernels import Kernel
from bench.race.results import BASELINE, OURS, PEERS, Entry, Result, Settings
from bench.race.rewrites import Rewritten
from bench.race.track import Run, Track

STRICT = ("-ffp-contract=off",)
# A contender sits out the remaining rounds once its runs have taken this many seconds.
SHARE = 8


@dataclass(slots=True)
class _Runner:
    contender: Contender
    program: Path
    runs: list[Run] = field(default_factory=list)


class Heat:
    """`ours` are loopwright's versions, by settings that differ only in the budget. All run in the same rounds."""

    def __init__(self, kernel: Kernel, ours: Mapping[Settings, Rewritten], folder: Path) -> None:
        self.kernel, self.ours, self.settings = kernel, ours, next(iter(ours))
        self.track = Track(kernel, self.settings.threads, folder)
        self.runners: dict[str, _Runner] = {}
        self.failures: dict[str, Entry] = {}

    def race(self) -> list[Result]:
        for settings, rewritten in self.ours.items():
            with self._failing_as(settings.name, "did not build"):
                self._enter(settings.name, self._as_contender(rewritten, settings.name))
        for name in self.settings.peers:
            if contenders.takes_part(name, self.kernel):
                with self._failing_as(name, "did not build"):
                    self._enter(name, contenders.peer(name, self.kernel, self.settings, self.track.folder))
        self._run_rounds()
        for name, runner in list(self.runners.items()):
            with self._failing_as(name, "wrong answer"):
                self._check(name, runner)
        clock = self.settings.clock
        entries = {name: Entry([run.report[clock] for run in runner.runs]) for name, runner in self.runners.items()}
        entries |= self.failures
        peers = {name: entry for name, entry in entries.items() if name in PEERS}
        limit = machine.limit(self._first.report, self.settings.threads, self.track.folder)
        kernel = self.kernel.name, self.kernel.kind, self.kernel.language
        return [
            Result(*kernel, each, machine.description(), rewritten.recipe, peers | {OURS: entries[each.name]}, limit)
            for each, rewritten in self.ours.items()
        ]

    def _as_contender(self, rewritten: Rewritten, name: str) -> Contender:
        if rewritten.source is None:
            raise BenchmarkError(rewritten.recipe)
        source = name + rewritten.source.suffix
        shutil.copy(rewritten.source, self.track.folder / source)
        return replace(contenders.original(self.kernel, self.settings), source=source)

    def _enter(self, name: str, contender: Contender) -> None:
        self.runners[name] = _Runner(contender, self.track.build(contender))

    def _run_rounds(self) -> None:
        """gcc starts, which sets the time limit. Each later round starts one place further on."""
        order = sorted(self.runners, key=lambda name: name != BASELINE)
        for number in range(self.settings.rounds):
            start = number % len(order)
            for name in order[start:] + order[:start]:
                runner = self.runners.get(name)
                if runner and sum(run.elapsed for run in runner.runs) < SHARE:
                    with self._failing_as(name, "crashed"):
                        limit = None if name == BASELINE else self._time_limit
                        runner.runs.append(self.track.run(runner.program, limit, answer=not runner.runs))

    def _check(self, name: str, runner: _Runner) -> None:
        """Fused multiply-adds can flip a branch, so an answer that is not close is judged again without them."""
        exact = name not in PEERS and not self.settings.reassociate
        if not exact and answers.close(self._first.answer, runner.runs[0].answer):
            return
        found = self.track.run(self.track.build(runner.contender, STRICT), self._time_limit, answer=True).answer
        if not (answers.same_bits if exact else answers.close)(self._strict_answer, found):
            raise BenchmarkError(f"it differs from the original under {' '.join(STRICT)}")

    @property
    def _first(self) -> Run:
        return self.runners[BASELINE].runs[0]

    @property
    def _time_limit(self) -> float:
        return 10 + 3 * self._first.elapsed

    @cached_property
    def _strict_answer(self) -> answers.Answer:
        program = self.track.build(contenders.original(self.kernel, self.settings), STRICT)
        return self.track.run(program, None, answer=True).answer

    @contextmanager
    def _failing_as(self, name: str, failure: str) -> Iterator[None]:
        """An error takes the contender out of the race. Without gcc there is no race."""
        try:
            yield
        except (BenchmarkError, FileNotFoundError) as error:
            if name == BASELINE:
                raise BenchmarkError(f"{self.kernel.name}: {error}") from error
            words = {TooSlowError: "timed out", FileNotFoundError: "not installed"}.get(type(error), failure)
            self.failures[name] = Entry(failure=words, detail=str(error)[-2000:])
            self.runners.pop(name, None)
