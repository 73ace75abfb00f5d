"""A region that is being tuned: where it lies, and the texts of the file that trying it takes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from loopwright.analysis.formula import limited_effort
from loopwright.deploy import Edit, language_of, splice
from loopwright.ir.errors import Refusal
from loopwright.ir.region import Passage, Region, SourceFile
from loopwright.measure.baseline import Version
from loopwright.measure.sources import Texts
from loopwright.outline import Function
from loopwright.search import Invalid, Point
from loopwright.transform.slices import sliced
from loopwright.tuning.given import Given, helpers_of
from loopwright.tuning.plan import Plan
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.setup import Settings


@dataclass(frozen=True, slots=True, eq=False)
class Site:
    """`probe` is the region's number among those that are probed. `opening` is where a user's recipe starts.

    Where the region is outlined, there is one of the `functions` for each of its nests. `given` is set where that is
    the only code to be tried.
    """

    source: SourceFile
    plan: Plan
    probe: int
    settings: Settings
    opening: Point[Rewrite] | None
    functions: tuple[Function, ...] = ()
    given: Given | None = None

    @property
    def region(self) -> Region:
        return self.plan.region

    @property
    def ordinal(self) -> int:
        return self.plan.ordinal

    @property
    def threaded(self) -> bool:
        return any(passage.threaded for passage in _all(self.region.passages))

    def original(self) -> Version:
        version = Version(probe_all([self]), lambda: {self.source.path: self.source.text})
        return self._in_libraries(version, self.plan.rewrite(self.plan.nests))

    def blank(self) -> Texts:
        """The file without the region, for when only the program's output can show what that does."""
        return self.with_code(self.nothing)

    @property
    def nothing(self) -> str:
        """An empty statement."""
        return "\n" if self.source.dialect.fortran else "{}\n"

    def with_code(self, code: str, helpers: Sequence[str] = ()) -> Texts:
        return {self.source.path: spliced(self.source, [edit_of(self.region, code)], helpers)}

    def version(self, rewrite: Rewrite) -> Version | None:
        """None stands for the original: the same text, built and run in the same way."""
        if isinstance(rewrite, Given):
            commands = rewrite.commands
        else:
            commands = self.settings.other_commands(rewrite.setup, rewrite.values)
        if not (rewrite.changed or commands):
            return None

        def texts(probe: int | None) -> Texts:
            code = rewrite.code(probe)
            return self.with_code(code, helpers_of(rewrite, code))

        unproved = bool(rewrite.unproved)
        regrouped = rewrite.regrouped or (self.plan.reassociate and (unproved or commands is not None))
        version = Version(texts(self.probe), lambda: texts(None), regrouped, unproved, rewrite.changed, commands)
        return self._in_libraries(version, rewrite)

    def helpers(self, code: str) -> tuple[str, ...]:
        is_given = self.given and code in (self.given.code(), self.given.code(self.probe))
        return helpers_of(self.given, code) if self.given and is_given else self.plan.helpers(code)

    def _in_libraries(self, version: Version, rewrite: Rewrite) -> Version:
        if version.commands or not self.functions:
            return version
        return replace(version, outlined=lambda: self._outlined(rewrite), sliced=lambda: self._sliced(rewrite))

    def _outlined(self, rewrite: Rewrite) -> Texts:
        codes = zip(self.functions, rewrite.nest_codes(self.probe), strict=True)
        return {each.name: each.file(code, self.plan.helpers(code), rehearsed=True) for each, code in codes}

    def _sliced(self, rewrite: Rewrite) -> Texts | None:
        with suppress(Refusal, Invalid):
            with limited_effort(self.region.span):
                nests = [sliced(nest) for nest in rewrite.nests]
            return self._outlined(self.plan.rewrite(nests))
        return None


def edit_of(region: Region, code: str) -> Edit:
    return Edit(region.span.start, region.span.end, code)


def spliced(source: SourceFile, edits: Sequence[Edit], helpers: Sequence[str]) -> str:
    return splice(source.text, edits, helpers, language=language_of(source.path))


def probe_all(sites: Sequence[Site]) -> Texts:
    """The original files, with probes around every one of the regions."""
    return texts_with({site: site.plan.original(site.probe) for site in sites})


def texts_with(codes: Mapping[Site, str]) -> Texts:
    """The files of these regions, with each one's code in its place."""
    texts = {}
    for path, source in {site.source.path: site.source for site in codes}.items():
        own = {site: code for site, code in codes.items() if site.source.path == path}
        edits = [edit_of(site.region, code) for site, code in own.items()]
        texts[path] = spliced(source, edits, [helper for site, code in own.items() for helper in site.helpers(code)])
    return texts


def _all(passages: Iterable[Passage]) -> Iterator[Passage]:
    for passage in passages:
        yield passage
        for run in passage.inner:
            yield from _all(run)
