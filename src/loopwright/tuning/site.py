"""A region that is being tuned: where it lies, and the texts of the file that trying it takes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from loopwright.deploy import Edit, splice
from loopwright.ir.region import Passage, Region, SourceFile
from loopwright.measure.baseline import Version
from loopwright.measure.build import Texts
from loopwright.tuning.plan import Plan, Rewrite


@dataclass(frozen=True, slots=True, eq=False)
class Site:
    """`probe` is the region's number among those that are probed."""

    source: SourceFile
    plan: Plan
    probe: int

    @property
    def region(self) -> Region:
        return self.plan.region

    @property
    def threaded(self) -> bool:
        return any(passage.threaded for passage in _all(self.region.passages))

    def original(self) -> Version:
        return Version(probe_all([self]), lambda: {self.source.path: self.source.text})

    def version(self, rewrite: Rewrite) -> Version:
        def texts(probe: int | None) -> Texts:
            code = rewrite.code(probe)
            return {self.source.path: splice(self.source.text, [edit_of(self.region, code)], self.plan.helpers(code))}

        return Version(texts(self.probe), lambda: texts(None), rewrite.regrouped)


def edit_of(region: Region, code: str) -> Edit:
    return Edit(region.span.start, region.span.end, code)


def probe_all(sites: Sequence[Site]) -> Texts:
    """The original files, with probes around every one of the regions."""
    texts = {}
    for path, text in {site.source.path: site.source.text for site in sites}.items():
        codes = {site: site.plan.original(site.probe) for site in sites if site.source.path == path}
        edits = [edit_of(site.region, code) for site, code in codes.items()]
        texts[path] = splice(
            text, edits, [helper for site, code in codes.items() for helper in site.plan.helpers(code)]
        )
    return texts


def _all(passages: Iterable[Passage]) -> Iterator[Passage]:
    for passage in passages:
        yield passage
        for run in passage.inner:
            yield from _all(run)
