"""One region's nests, and the space of texts that can replace it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from loopwright.analysis.formula import limited_effort
from loopwright.analysis.model import Model
from loopwright.analysis.nests import Excerpt, as_one_nest, find_nests
from loopwright.analysis.watching import can_be_watched
from loopwright.emit import Printer, printer_for
from loopwright.ir.errors import Refusal
from loopwright.ir.region import Dialect, Region, SourceFile
from loopwright.ir.target import Target
from loopwright.measure.values import Recorded
from loopwright.profile.values import seen_in
from loopwright.recipes.advice import CHOICE, Offers, automatic_or, place_of
from loopwright.recipes.automatic import gpu
from loopwright.recipes.recipe import Recipe
from loopwright.search import Chooser, Invalid, first_guess
from loopwright.steps.naming import NotModelled
from loopwright.steps.storage import with_private_scalars
from loopwright.steps.values import specialize_for
from loopwright.transform.nest import Context, Nest
from loopwright.tuning.parameters.space import Parameters
from loopwright.tuning.rewrite import Piece, Rewrite
from loopwright.tuning.text import NestText, Reread


@dataclass(frozen=True)
class Plan:
    """Without a `recipe`, the automatic one is used. The program's `parameters` are searched with it.

    `is_fused`: the loops were generated, and their fusion is no choice of the recipe's. `recorded` is what a
    run has shown of the nests, and `offers` are the steps that a profile suggests for them.
    They are specialised for the `given` values before all else. With `only`, the other nests stay as they are.
    """

    source: SourceFile
    region: Region
    target: Target
    reassociate: bool
    excerpts: tuple[Excerpt, ...]
    refusals: tuple[Refusal, ...]
    recipe: Recipe | None = None
    reread: Reread | None = None
    parameters: Parameters | None = None
    is_fused: bool = False
    recorded: Recorded | None = None
    offers: Offers = field(default_factory=dict)
    given: Mapping[str, int] = field(default_factory=dict)
    only: int | None = None

    @property
    def dialect(self) -> Dialect:
        return self.source.dialect

    @property
    def printer(self) -> Printer:
        return printer_for(self.dialect, self.target)

    @property
    def ordinal(self) -> int:
        """How many earlier regions of the file have the same name."""
        region = self.region
        return sum(each.name == region.name and each.span.start < region.span.start for each in self.source.regions)

    @property
    def tunable(self) -> bool:
        return bool(self.excerpts)

    @property
    def modelled(self) -> bool:
        return all(excerpt.model.statements for excerpt in self.excerpts)

    @property
    def watched(self) -> bool:
        """What the region writes is known, so that probes can compare it."""
        return self.modelled and all(can_be_watched(excerpt.model) for excerpt in self.excerpts)

    @property
    def notes(self) -> tuple[str, ...]:
        if self.target.gpu and not self.recipe:
            return tuple(f"{each}; so it stays on the CPU" for each in map(gpu.obstacle, self.nests) if each)
        if not (self.recipe and self.refusals and self.excerpts and self.modelled):
            return ()
        lines = ", ".join(str(excerpt.model.span.line) for excerpt in self.excerpts)
        return (f"{self.refusals[0]}; so the recipe runs on each nest that is modelled (line {lines})",)

    @cached_property
    def _texts(self) -> tuple[NestText, ...]:
        return tuple(
            NestText.of(self.source, self.region, excerpt, self.printer, self.reread) for excerpt in self.excerpts
        )

    @cached_property
    def nests(self) -> tuple[Nest, ...]:
        """In their original order, each with its context."""
        region, found = self.region, []
        for number, (excerpt, text) in enumerate(zip(self.excerpts, self._texts, strict=True)):
            target = replace(self.target, threads=1) if excerpt.threaded else self.target
            context = Context(
                target, self.reassociate, region.name, self.ordinal, number, region.short, excerpt.threaded, text
            )
            seen = seen_in(excerpt.model, self.recorded) if self.recorded else ()
            portable = bool(self.dialect.fortran)
            context = replace(context, portable=portable, is_fused=self.is_fused, seen=seen, line=region.span.line)
            found.append(replace(Nest.of(excerpt.model), context=context))
        return tuple(found)

    @property
    def suggestions(self) -> list[dict[str, str]]:
        """The choices that take each of the `offers`."""
        return [
            {f"nest{number}.{CHOICE}" if len(self.nests) > 1 else CHOICE: title}
            for number, nest in enumerate(self.nests, start=1)
            for title in self.offers.get(place_of(nest), ())
        ]

    def space(self, choose: Chooser) -> Rewrite:
        """The values of the parameters, and then the recipe on each nest."""
        values = self.parameters.choose(choose) if self.parameters else {}
        return replace(self._by_recipe(choose, values), values=values)

    def _by_recipe(self, choose: Chooser, values: Mapping[str, str]) -> Rewrite:
        if self.recipe is None:
            return self.rewrite(self._applied(partial(automatic_or, self.offers), choose))
        with _refusal_as_invalid():
            attempt = self.recipe.start(choose)

        def apply(nest: Nest, own: Chooser) -> Nest:
            told = replace(nest, context=replace(nest.context, parameters=values))
            return attempt.apply(with_private_scalars(told), own)

        nests = self._applied(apply, choose)
        return replace(self.rewrite(nests), setup=attempt.setup, direct=attempt.direct())

    def _applied(self, apply: Callable[[Nest, Chooser], Nest], choose: Chooser) -> list[Nest]:
        done = []
        for number, nest in enumerate(self.nests, start=1):
            with _refusal_as_invalid(), limited_effort(nest.model.span):
                own = choose.within(f"nest{number}") if len(self.nests) > 1 else choose
                done.append(apply(self._specialised(nest), own) if self.only in (None, number - 1) else nest)
        return done

    def _specialised(self, nest: Nest) -> Nest:
        labels = {each.label for each in nest.model.parameters}
        values = {name: value for name, value in self.given.items() if name in labels}
        return specialize_for(nest, values) if values else nest

    def rewrite(self, nests: Sequence[Nest]) -> Rewrite:
        """The region with one transformed nest for each excerpt."""
        with _refusal_as_invalid():
            parts = zip(self.excerpts, self._texts, nests, strict=True)
            pieces = tuple(Piece.of(excerpt.model, text, nest) for excerpt, text, nest in parts)
        return Rewrite(self.region, self.printer, pieces)

    def original(self, probe: int) -> str:
        """The region's text with probes, and nothing rewritten."""
        return self.rewrite(self.nests).code(probe)

    def helpers(self, code: str) -> tuple[str, ...]:
        """What a file needs for this code of the region."""
        return self.printer.helpers_for(code)


@contextmanager
def _refusal_as_invalid() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Invalid(str(refusal)) from refusal


def plan(
    source: SourceFile,
    region: Region,
    target: Target,
    *,
    reassociate: bool = False,
    recipe: Recipe | None = None,
    reread: Reread | None = None,
    modelled: Excerpt | None = None,
    parameters: Parameters | None = None,
) -> Plan:
    """`modelled` is the whole region as one nest, if that is at hand."""
    found = [modelled] if modelled else list(find_nests(region.passages, source.dialect, region.distinct))
    found = [_obstacle(part, printer_for(source.dialect, target)) or part for part in found]
    excerpts = tuple(part for part in found if isinstance(part, Excerpt))
    refusals = tuple(part for part in found if isinstance(part, Refusal))
    if not found:
        refusals = (Refusal("there is no loop in this region", region.span),)
    by_nests = Plan(source, region, target, reassociate, excerpts, refusals, recipe, reread, parameters)
    if recipe and region.passages and (region.is_block or not excerpts):
        whole = as_whole(by_nests)
        return by_nests if excerpts and not whole.modelled and _needs_loops(whole) else whole
    return by_nests


def _obstacle(part: Excerpt | Refusal, printer: Printer) -> Refusal | None:
    if isinstance(part, Refusal):
        return None
    return printer.obstacle(tuple(line for passage in part.passages for line in passage.code), part.model.span)


def as_whole(by_nests: Plan) -> Plan:
    """The region in one piece, so that it can be replaced."""
    region, passages = by_nests.region, by_nests.region.passages
    found = as_one_nest(passages, by_nests.dialect, region.distinct)
    found = _obstacle(found, by_nests.printer) or found
    if isinstance(found, Refusal):
        span = replace(passages[0].span, end=passages[-1].span.end)
        reason = by_nests.refusals[0] if by_nests.refusals and not region.is_block else found
        found = Excerpt(Model.of_nothing(span, reason), any(passage.threaded for passage in passages), passages)
    return replace(by_nests, excerpts=(found,), refusals=())


def _needs_loops(whole: Plan) -> bool:
    try:
        first_guess(whole.space)
    except Invalid as invalid:
        cause: BaseException | None = invalid
        while cause and not isinstance(cause, NotModelled):
            cause = cause.__cause__ or cause.__context__
        return cause is not None
    return False
