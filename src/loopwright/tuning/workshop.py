"""Building and running a program as a procedure says, to try single pieces of code in it with no search."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import chdir, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from loopwright.ir.errors import LoopwrightError
from loopwright.measure.outcome import Failed
from loopwright.measure.program import Program, open_program
from loopwright.measure.referee import Referee, vacuity
from loopwright.search import Trace
from loopwright.tuning.advice.offers import add_offers
from loopwright.tuning.allowance import Allowance
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.environment import variable
from loopwright.tuning.given import Given
from loopwright.tuning.journal import Journal, Stage
from loopwright.tuning.logbook import Logbook
from loopwright.tuning.plan import Plan
from loopwright.tuning.procedure import Procedure
from loopwright.tuning.reading import Reading, read_files
from loopwright.tuning.remodelling import start_runners
from loopwright.tuning.results import Note, Progress, Step
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.runners import Runners
from loopwright.tuning.session import together_for
from loopwright.tuning.setup import Settings
from loopwright.tuning.shelf import Shelf
from loopwright.tuning.site import Site
from loopwright.tuning.together import Entry
from loopwright.tuning.verdict import Confirmed, first_right


@dataclass(frozen=True, slots=True)
class Workshop:
    """`store` is an absolute path."""

    procedure: Procedure
    settings: Settings
    program: Program
    store: Path
    progress: Progress

    def read(self, file: Path, region: str | None) -> Reading:
        """A recipe with labels may name regions of other files too, so with one only that `region` is planned."""
        known = (path for path in (*self.procedure.files, *self.program.compiled) if os.path.exists(path))
        path = next((path for path in known if os.path.samefile(path, file)), os.path.relpath(file))
        only = region if self.settings.recipe and self.settings.recipe.labels is not None else None
        return read_files([path], self.settings, only, self.procedure.reassociate)[0]

    @contextmanager
    def stand(
        self, plan: Plan, tags: dict[str, str], given: Given | None = None, *, as_is: bool = True, advised: bool = False
    ) -> Iterator[Stand]:
        """Run the original. Unless the plan is to stay `as_is`, it follows what that run shows, as in `tune`.

        One that is `advised` also gets the offers of a profile.
        """
        start = Runners.start if as_is else start_runners
        site = Site(plan.source, plan, 0, self.settings, None, given=given)
        with closing(start(self.program, [site], self.progress)) as runners:
            if advised:
                add_offers(runners, Allowance())
            site, record = replace(runners.sites[0], functions=()), self.procedure.record(self.store, self.settings)
            referee, runner = runners.referee(0)
            watched = runners.is_watched(0)
            blind = None if watched else referee.strict.blindness()
            if reason := vacuity(runners.baseline, 0, watched) or (blind and blind.detail):
                raise LoopwrightError(f"{reason}, so nothing could be checked")
            shelf = Shelf(self.store, self.store, site, runners, tags, record)
            log = Logbook(self.store, self.store, None, False, self.progress)
            with closing(referee):
                journal = Journal(log, shelf.key, runners, site, referee, {"runner": runner})
                yield Stand(site, shelf, referee, runners, journal)


@dataclass(frozen=True, slots=True)
class Stand:
    """One region, ready for trials."""

    site: Site
    shelf: Shelf
    referee: Referee
    runners: Runners
    journal: Journal

    def validated(self, rewrite: Rewrite, trace: Trace) -> Candidate:
        """It has passed a trial and the strict check. Raises `LoopwrightError` with the cause if it does not."""
        if not (version := self.site.version(rewrite)):
            raise LoopwrightError("that comes to the original code")
        candidate, progress = Candidate(rewrite, trace, version), self.runners.progress
        progress(Step(f"trying {candidate.description}"))
        if isinstance(binary := self.referee.build([version])[0], Failed):
            candidate.outcome = binary
        else:
            candidate.outcome = self.referee.judge(version, binary, math.inf)
            self.journal.note(candidate, Stage.TRIAL, candidate.outcome)
            binary.discard()
        if not version.unproved:  # The trial of unproved code includes the strict check.
            first_right([candidate], self.referee, progress)
        self.journal.commit(candidate)
        if isinstance(candidate.outcome, Failed):
            raise LoopwrightError(str(candidate.outcome))
        return candidate

    def raced(self, candidate: Candidate) -> Confirmed:
        """Against the original, and if it wins, in the whole application as `tune` would. It need not win."""
        progress, trial = self.runners.progress, candidate.outcome
        assert trial and not isinstance(trial, Failed)
        progress(Step("timing it against the original"))
        if isinstance(result := self.referee.confirm(self.site.original(), candidate.version), Failed):
            raise LoopwrightError(str(result))
        self.journal.conclude([candidate])
        if result.comparison.faster and not candidate.version.commands:
            together = together_for(self.runners, progress)
            verdicts = together.decide([Entry(self.site, self.referee, [candidate], result)])[0] if together else {}
            if isinstance(reason := verdicts.get(0), str):
                raise LoopwrightError(reason)
        return Confirmed(candidate, trial, result)


@contextmanager
def open_workshop(
    procedure: Procedure, team: int | None, store: Path, stdin: int | None, progress: Progress
) -> Iterator[Workshop]:
    """Work in the procedure's folder. `team` is the number of threads that the program's own OpenMP had."""
    store, folder = store.absolute(), os.path.relpath(procedure.folder)
    if not os.path.isdir(folder):
        raise LoopwrightError(f"it was tuned in {folder}, which is gone")
    progress(Note(f"building and running in {folder} as for: loopwright tune {procedure}"))
    with chdir(folder), variable("OMP_NUM_THREADS", team):
        procedure = replace(procedure, folder=".")
        settings, workload = procedure.settled(stdin)
        with open_program(workload, settings.toolchain) as program:
            if workload.build:
                settings = settings.as_built(program)
            yield Workshop(procedure, settings, program, store, progress)
