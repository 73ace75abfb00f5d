"""Confirming all winners at once, on the whole application."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, replace

from loopwright.ir.errors import LoopwrightError
from loopwright.measure.baseline import Baseline, Version, first_run
from loopwright.measure.confirm import Comparison
from loopwright.measure.outcome import Failed, TrialFailed
from loopwright.measure.output import Coverage
from loopwright.measure.probe import Orders
from loopwright.measure.program import Program
from loopwright.measure.race import can_be_probed, racing
from loopwright.measure.referee import Confirmation, Referee
from loopwright.measure.sources import Mode
from loopwright.measure.strict import StrictCheck
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.results import Application, Note, Progress, Step
from loopwright.tuning.runners import Runners
from loopwright.tuning.site import Site, probe_all, texts_with
from loopwright.tuning.verdict import Confirmed, confirmed, first_right


@dataclass(frozen=True, slots=True, eq=False)
class Entry:
    """A region's `contenders`, best first. With a `confirmation`, the first has passed its checks alone already."""

    site: Site
    referee: Referee
    contenders: Sequence[Candidate]
    confirmation: Confirmation | None = None

    @property
    def leader(self) -> Candidate:
        return self.contenders[0]

    def raced(self, confirmation: Confirmation) -> None:
        self.referee.confirmations.append((self.site.original(), self.leader.version, confirmation))


class Together:
    """The last checks are run on the user's input for confirming, or else on that of the trials."""

    def __init__(self, runners: Runners, progress: Progress) -> None:
        """An input or a check that fails on the original is reported now, before any time is spent on a search."""
        self._runners = runners
        self._progress = progress
        self._program, self._baseline = self._last = runners.program, runners.baseline
        self._verdicts: dict[Entry, Confirmed | str] = {}
        if command := self._program.workload.confirm_run:
            progress(Step("running the original once on the input for confirming, on top of the budget"))
            self._last = _started(self._program.run_by(command), self._baseline)
        program, baseline = self._last
        if failed := program.check(baseline.binary, baseline.run):
            raise LoopwrightError(f"before any change, {failed.detail}")

    def decide(self, entries: Sequence[Entry]) -> tuple[dict[int, Confirmed | str], Application | None]:
        """For each region, by its probe's number, the winner or the reason why there is none."""
        application = None
        try:
            entries, check = self._right(entries)
            entries = self._faster(entries)
            while entries and not application:
                entries, comparison = self._raced(entries)
                application = self._application(entries, comparison, check) if comparison else None
        except TrialFailed as error:
            self._drop(entries, f"with all winners in the program: {error.failed}")
            entries = []
        for entry in entries:
            assert entry.confirmation
            self._verdicts[entry] = confirmed(entry.leader, entry.confirmation)
        return {entry.site.probe: verdict for entry, verdict in self._verdicts.items()}, application

    def _right(self, entries: Sequence[Entry]) -> tuple[Sequence[Entry], StrictCheck]:
        """If the winners fail together, each region's variants are checked alone, to find which is at fault."""
        self._progress(Step("checking the whole program with strict arithmetic"))
        try:
            return entries, self._checked(entries)
        except TrialFailed as error:
            if len(entries) == 1 and entries[0].confirmation:
                raise
            self._progress(Note(f"with all winners in the program: {error.failed}"))
        passed = []
        for entry in entries:
            found = entry.leader if entry.confirmation else first_right(entry.contenders, entry.referee, self._progress)
            if isinstance(found, str):
                self._drop([entry], found)
            else:
                passed.append(replace(entry, contenders=[found]))
        if [entry.leader for entry in passed] != [entry.leader for entry in entries]:
            with suppress(TrialFailed):
                return passed, self._checked(passed)
        return self._compatible(passed)

    def _compatible(self, entries: Sequence[Entry]) -> tuple[Sequence[Entry], StrictCheck]:
        """Those that save most come first. A winner may have the text of another's region in it, if it calls that."""
        kept, check = list[Entry](), self._checked([])
        for entry in sorted(entries, key=self._saving, reverse=True):
            try:
                check = self._checked([*kept, entry])
            except TrialFailed as error:
                others = ", ".join(each.site.region.name for each in kept)
                clash = f"its winner does not go with that of {others}, which saves more, as when one calls the other"
                self._drop([entry], clash if kept else f"in the whole program: {error.failed}")
            else:
                kept.append(entry)
        return kept, check

    def _saving(self, entry: Entry) -> float:
        run = self._baseline.run
        return run.cost(run.counts[entry.site.probe].seconds) - entry.leader.cost

    def _checked(self, entries: Sequence[Entry]) -> StrictCheck:
        """Winners that regroup no sum are seen to agree bit for bit without the others. Raises `TrialFailed`."""
        unseen = [entry for entry in entries if not entry.confirmation]
        exact = [entry for entry in unseen if not entry.leader.version.regrouped]
        elsewhere = self._last[0] is not self._program
        if exact and any(entry.leader.version.regrouped for entry in entries):
            self._check(exact, self._program, self._baseline, whole=False)
        if unseen and elsewhere:
            self._check(unseen, self._program, self._baseline, whole=False)
        return self._check(entries, *self._last, whole=True)

    def _check(self, entries: Sequence[Entry], program: Program, baseline: Baseline, whole: bool) -> StrictCheck:
        sites = [entry.site for entry in entries]
        serial = any(self._runners.is_threaded(site.probe) for site in sites)
        check = StrictCheck(program, baseline, _original(sites), [site.probe for site in sites], serial, whole=whole)
        known = program is self._program
        calls = [entry.leader.variant_call if known and not entry.confirmation else 0 for entry in entries]
        if entries and (failed := check(_tuned(entries), *calls)):
            raise TrialFailed(failed)
        return check

    def _faster(self, entries: Sequence[Entry]) -> list[Entry]:
        """One race with probes around all the regions tells each one's gain."""
        if not (unseen := [entry for entry in entries if not entry.confirmation]):
            return list(entries)
        self._progress(Step("confirming each region's gain in fresh builds"))
        sites = [entry.site for entry in unseen]
        builds = [(version.probed, None) for version in (_original(sites), _tuned(unseen))]
        kept = [entry for entry in entries if entry.confirmation]
        with racing(self._program, self._baseline, builds, {site.probe: Orders() for site in sites}) as race:
            for entry in unseen:
                confirmation = Confirmation(race.of_region(entry.site.probe), race.new_counts(entry.site.probe))
                entry.raced(confirmation)
                if isinstance(verdict := confirmed(entry.leader, confirmation), str):
                    self._drop([entry], verdict)
                else:
                    kept.append(replace(entry, confirmation=confirmation))
        return kept

    def _raced(self, entries: Sequence[Entry]) -> tuple[Sequence[Entry], Comparison | None]:
        """The entries that stay, with the application's times if that is all of them."""
        self._progress(Step("confirming the whole program's gain"))
        with racing(*self._last, [({}, None), (_tuned(entries).bare(), None)], {}) as race:
            comparison = race.of_program()
            for entry in entries:
                entry.raced(Confirmation(comparison, None))
            if comparison.faster:
                return entries, comparison
            if race.is_lost():
                self._drop(entries, f"with all winners, the whole program is worse ({comparison.gain:.2f}x)")
                return [], None
        doubtful = [entry for entry in entries if self._is_doubtful(entry)]
        self._drop(doubtful, "its calls are too short to time, and the whole program's gain is within the noise")
        return [entry for entry in entries if entry not in doubtful], None if doubtful else comparison

    def _is_doubtful(self, entry: Entry) -> bool:
        assert entry.confirmation
        return bool(entry.confirmation.counts) and not can_be_probed(self._baseline.run.counts[entry.site.probe])

    def _application(self, entries: Sequence[Entry], comparison: Comparison, check: StrictCheck) -> Application:
        workload = self._program.workload
        compared, masked, skipped = astuple(Coverage() if workload.check else check.coverage)
        maximize = bool(workload.metric and workload.metric.maximize)
        commands = workload.check, workload.confirm_run
        return Application(comparison, len(entries), compared, masked, *commands, maximize, skipped)

    def _drop(self, entries: Sequence[Entry], reason: str) -> None:
        decided = {entry.site for entry in self._verdicts}
        self._verdicts |= {entry: reason for entry in entries if entry.site not in decided}


def _started(program: Program, baseline: Baseline) -> tuple[Program, Baseline]:
    binary = program.first or program.build({}, Mode.BARE)
    if isinstance(binary, Failed):
        raise LoopwrightError(f"the program does not build:\n{binary.detail}")
    return program, first_run(program, binary, [], baseline.build_seconds)


def _original(sites: Sequence[Site]) -> Version:
    return Version(probe_all(sites), dict)


def _tuned(entries: Sequence[Entry]) -> Version:
    versions = [entry.leader.version for entry in entries]
    return Version(
        texts_with({entry.site: entry.leader.rewrite.code(entry.site.probe) for entry in entries}),
        lambda: texts_with({entry.site: entry.leader.rewrite.code() for entry in entries}),
        regrouped=any(version.regrouped for version in versions),
        unproved=any(version.unproved for version in versions),
    )
