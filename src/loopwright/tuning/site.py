"""A region that is being tuned: where it lies, and the texts of the file that trying it takes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from loopwright.deploy import Edit, language_of, splice
from loopwright.ir.region import Passage, Region, SourceFile
from loopwright.measure.baseline import Version
from loopwright.measure.sources import Texts
from loopwright.search import Point
from loopwright.tuning.plan import Plan
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.setup import Settings


@dataclass(frozen=True, slots=True, eq=False)
class Site:
    """`probe` is the region's number among those that are probed. `opening` is where a user's recipe starts."""

    source: SourceFile
    plan: Plan
    probe: int
    settings: Settings
    opening: Point[Rewrite] | None

    @property
    def region(self) -> Region:
        return self.plan.region

    @property
    def threaded(self) -> bool:
        return any(passage.threaded for passage in _all(self.region.passages))

    def original(self) -> Version:
        return Version(probe_all([self]), lambda: {self.source.path: self.source.text})

    def blank(self) -> Texts | None:
        """The file without the region, if only the program's output can show what that does."""
        return None if self.plan.watched else self.with_code("\n" if self.source.dialect.fortran else "{}\n")

    def with_code(self, code: str, helpers: Sequence[str] = ()) -> Texts:
        return {self.source.path: spliced(self.source, [edit_of(self.region, code)], helpers)}

    def version(self, rewrite: Rewrite) -> Version | None:
        """None stands for the original: the same text, built and run in the same way."""
        commands = self.settings.other_commands(rewrite.setup)
        if not (rewrite.changed or commands):
            return None

        def texts(probe: int | None) -> Texts:
            code = rewrite.code(probe)
            return self.with_code(code, self.plan.helpers(code))

        unproved = bool(rewrite.unproved)
        regrouped = rewrite.regrouped or (self.plan.reassociate and (unproved or commands is not None))
        return Version(texts(self.probe), lambda: texts(None), regrouped, unproved, rewrite.changed, commands)


def edit_of(region: Region, code: str) -> Edit:
    return Edit(region.span.start, region.span.end, code)


def spliced(source: SourceFile, edits: Sequence[Edit], helpers: Sequence[str]) -> str:
    return splice(source.text, edits, helpers, language=language_of(source.path))


def probe_all(sites: Sequence[Site]) -> Texts:
    """The original files, with probes around every one of the regions."""
    texts = {}
    for path, source in {site.source.path: site.source for site in sites}.items():
        codes = {site: site.plan.original(site.probe) for site in sites if site.source.path == path}
        edits = [edit_of(site.region, code) for site, code in codes.items()]
        texts[path] = spliced(
            source, edits, [helper for site, code in codes.items() for helper in site.plan.helpers(code)]
        )
    return texts


def _all(passages: Iterable[Passage]) -> Iterator[Passage]:
    for passage in passages:
        yield passage
        for run in passage.inner:
            yield from _all(run)
