"""A kernel's harness at some sizes, with the search and the races that run in it."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from loopwright.algebra.tasks import Work
from loopwright.measure.baseline import Version, run_original
from loopwright.measure.harness.program import Harness, HarnessReferee
from loopwright.tuning.kernels.cases import Case, caller
from loopwright.tuning.kernels.space import site_of
from loopwright.tuning.results import Progress, Step
from loopwright.tuning.runners import Runners
from loopwright.tuning.setup import Settings
from loopwright.tuning.site import Site


@dataclass(frozen=True, slots=True)
class Bench:
    runners: Runners
    site: Site
    harness: Harness
    referee: HarnessReferee

    @staticmethod
    def of(
        work: Work,
        settings: Settings,
        cases: Sequence[Case],
        scratch: Path,
        progress: Progress,
        weights: Sequence[float] = (1.0,),
        given: Mapping[str, int] | None = None,
    ) -> Bench:
        """The cost of a variant is the weighted sum of its times. It is specialised for the `given` sizes."""
        own, signature = Path(tempfile.mkdtemp(dir=scratch)), work.signature
        (original := own / "harness" / f"{signature.name}.c").parent.mkdir()
        site = site_of(work, replace(settings, compiled=()), original, given or {})
        progress(Step("running the unfused loops, on top of the budget"))
        harness = Harness(original, caller(signature, cases, weights), signature.real.name, settings.toolchain, own)
        harness.record()
        baseline = run_original(harness, {}, [site.probe])
        referee = HarnessReferee(harness, baseline, site.original(), site.probe)
        return Bench(Runners(harness, baseline, {site.probe: site}, progress), site, harness, referee)

    @property
    def unfused(self) -> str:
        return Path(self.site.source.path).read_text()

    def version(self, text: str) -> Version:
        texts = self.site.with_code(text)
        return Version(texts, lambda: texts, regrouped=True)
