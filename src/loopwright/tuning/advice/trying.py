"""Checking and timing advice, as `tune` does a winner."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from loopwright.measure.baseline import Version
from loopwright.measure.build import Binary
from loopwright.measure.guided import guided_build
from loopwright.measure.outcome import Failed, TrialFailed
from loopwright.measure.race import Race, racing
from loopwright.measure.referee import Referee, vacuity
from loopwright.measure.sources import Mode, Texts
from loopwright.measure.strict import StrictCheck
from loopwright.recipes.advice import Calls, Place, carried_out, place_of
from loopwright.recipes.python import PythonRecipe
from loopwright.search import Invalid, first_guess
from loopwright.tuning.advice.results import Gain
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.runners import Runners
from loopwright.tuning.site import Site, probe_all, texts_with


def rewrite_of(site: Site, advice: Mapping[Place, Calls]) -> Rewrite | None:
    """None if a step is refused, or nothing changes."""
    with suppress(Invalid):
        rewrite, _ = first_guess(replace(site.plan, recipe=PythonRecipe(partial(carried_out, advice))).space)
        return rewrite if rewrite.changed else None
    return None


def region_gain(runners: Runners, probe: int, referee: Referee, rewrite: Rewrite) -> Gain:
    site = runners.sites[probe]
    if reason := vacuity(runners.baseline, probe, runners.is_watched(probe)):
        return f"{reason}, so it could not be checked"
    version = site.version(rewrite)
    assert version
    if isinstance(binary := referee.build([version])[0], Failed):
        return str(binary)
    outcome = referee.judge(version, binary, math.inf)
    binary.discard()
    if isinstance(outcome, Failed):
        return str(outcome)
    found = referee.check_strictly(version, outcome.counts.first_variant_call) or referee.confirm(
        site.original(), version
    )
    return str(found) if isinstance(found, Failed) else found.comparison


@dataclass(frozen=True, slots=True)
class Advised:
    """The whole program with advice carried out."""

    runners: Runners
    rewrites: Mapping[Site, Rewrite]

    @staticmethod
    def of(runners: Runners, advice: Mapping[Place, Calls]) -> "Advised":
        sites = (site for site in runners.sites.values() if any(place_of(nest) in advice for nest in site.plan.nests))
        return Advised(runners, {site: rewrite for site in sites if (rewrite := rewrite_of(site, advice))})

    @property
    def texts(self) -> Texts:
        return texts_with({site: rewrite.code() for site, rewrite in self.rewrites.items()})

    def gain(self) -> Gain:
        program, baseline, sites = self.runners.program, self.runners.baseline, list(self.rewrites)
        probed = texts_with({site: rewrite.code(site.probe) for site, rewrite in self.rewrites.items()})
        version = Version(probed, lambda: self.texts, any(each.regrouped for each in self.rewrites.values()))
        probes = [site.probe for site in sites]
        original, serial = Version(probe_all(sites), dict), any(map(self.runners.is_threaded, probes))
        if failed := StrictCheck(program, baseline, original, probes, serial, whole=True)(version, *[0] * len(sites)):
            return str(failed)
        try:
            with racing(program, baseline, [({}, None), (self.texts, None)], {}) as race:
                return race.of_program()
        except TrialFailed as error:
            return str(error.failed)

    def guided_gain(self) -> Gain:
        program = self.runners.program
        original = program.first or program.build({}, Mode.BARE)
        if not isinstance(original, Binary):
            return str(original)
        try:
            with guided_build(program, self.texts) as guided:
                return Race(program, self.runners.baseline, [original, guided], {}, lambda *_: None).of_program()
        except TrialFailed as error:
            return str(error.failed)
