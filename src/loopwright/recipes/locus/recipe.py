"""A Locus program as a recipe."""

from __future__ import annotations

import os
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from loopwright.ir.errors import Span
from loopwright.recipes.blame import at
from loopwright.recipes.locus.checks import check
from loopwright.recipes.locus.direct import Course, direct_program
from loopwright.recipes.locus.interpreter import Run, Script
from loopwright.recipes.locus.naming import choice_names
from loopwright.recipes.locus.operations import Catalogue
from loopwright.recipes.locus.program import read_program
from loopwright.recipes.locus.settings import KEYS, Metrics, settled, setup_of
from loopwright.recipes.locus.values import Value
from loopwright.recipes.recipe import Setup
from loopwright.search import Chooser
from loopwright.transform.nest import Nest


@dataclass(frozen=True, slots=True)
class LocusAttempt:
    script: Script
    shared: Mapping[str, Value]
    environment: dict[str, Value]
    keys: Mapping[str, Value]
    setup: Setup
    _courses: list[Course] = field(default_factory=list)

    def apply(self, nest: Nest, choose: Chooser) -> Nest:
        if not (region := self.script.program.regions.get(nest.context.label)):
            return nest
        run = Run(self.script, choose, dict(self.shared), self.environment, nest)
        run.enter(region.parts[1], {})
        self._courses.append((nest.context, run.done))
        assert run.nest
        return run.nest

    def direct(self) -> str:
        return direct_program(self.keys, self.environment, self._courses)


@dataclass(frozen=True, slots=True)
class LocusRecipe:
    script: Script
    _metrics: Metrics = field(default_factory=Metrics)

    @property
    def labels(self) -> Mapping[str, Span] | None:
        return {label: node.span for label, node in self.script.program.regions.items()} or None

    @property
    def inputs(self) -> list[str]:
        """Any string that names a file counts, since Altdesc may read it at a point that has not been tried."""
        program = self.script.program
        texts = (node for node in program.nodes if node.kind == "constant" and isinstance(node.parts[0], str))
        named = (Path(node.span.path).parent / node.parts[0] for node in texts)
        return [*map(str, (*program.files, *self.script.sources, *filter(os.path.isfile, named))), *self._metrics.files]

    def start(self, choose: Chooser) -> LocusAttempt:
        run = Run(self.script, choose, {}, {})
        for statement in self.script.program.statements:
            run.evaluate(statement, ChainMap(run.shared))
        variables: dict[str, Value] = {}
        for search in self.script.program.searches:
            run.enter(search.parts[0], variables)
        keys = {key: settled(key, value, run.assigned[key]) for key, value in variables.items() if key in KEYS}
        metric = None
        if keys.get("metric"):
            with at(run.assigned["metric"]):
                metric = self._metrics[keys["metric"]]
        return LocusAttempt(self.script, run.shared, run.environment, keys, setup_of(keys, metric))


def read(path: Path) -> LocusRecipe:
    program, catalogue = read_program(path), Catalogue()
    check(program, catalogue)
    return LocusRecipe(Script(program, catalogue, choice_names(program)))
