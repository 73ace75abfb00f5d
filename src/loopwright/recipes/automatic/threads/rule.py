"""The rule that shares the work among threads."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

from loopwright.recipes.automatic.shapes import loop_names
from loopwright.recipes.automatic.threads.sharing import (
    STEPS_TO_START,
    Sharing,
    collapsible,
    has_few_iterations,
    sharings,
)
from loopwright.recipes.automatic.threads.workload import Workload
from loopwright.search import Chooser
from loopwright.search.space import guessing
from loopwright.transform.legality import checked
from loopwright.transform.marking import marked
from loopwright.transform.marks import Collapsed, Parallel, Team
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Loop, loops

INSIDE, NONE = "inside", "none"
# A part with less of the nest's work is not worth the search's time.
MINOR_PART = 0.05
# The steps below which a loop that is one of several, or is entered often, stays on one thread.
LEAST_STEPS = 2 * STEPS_TO_START
STEPS_IN_CHUNK = 2_000


def on_threads(nest: Nest, choose: Chooser) -> Nest:
    planner = _Planner(nest)
    why = "some loops can be shared; one thread is quicker only where the work is small or waits for memory"
    if any(map(planner.can_share, loop_names(nest.tree))) and not choose.flag("threads", True, why):
        return nest
    for name in loop_names(nest.tree):
        known = nest.names
        nest = planner.shared(nest, name, choose)
        top = next((each for each in loop_names(nest.tree) if each not in known), name)
        if any(loop.has(Parallel) for loop, _ in loops(nest.loop(top).body)) and planner.is_major(name):
            why = "starting threads for each loop costs little more, and lets one thread run the small ones"
            if choose.flag(f"{name}.one_team", first=False, why=why):
                nest = marked(nest, top, Team()).noting(f"team({top})")
    return nest


class _Planner:
    """Knows the ways for each loop of the nest as it was before any was taken."""

    def __init__(self, nest: Nest) -> None:
        self._load = Workload(nest)
        self._all = sum(map(self._load.total, loop_names(nest.tree)))
        self._ways: dict[str, list[Sharing]] = {}

    def is_major(self, name: str) -> bool:
        return self._load.total(name) >= MINOR_PART * self._all

    def can_share(self, name: str) -> bool:
        return bool(self._sharings(name)) or any(map(self.can_share, self._parts(name)))

    def shared(self, nest: Nest, name: str, choose: Chooser) -> Nest:
        ways, parts = {way.title: way for way in self._sharings(name)}, self._parts(name)
        times = {title: way.time for title, way in ways.items()} | (
            {INSIDE: self._inside(name)} if parts else {NONE: 1}
        )
        first = min(times, key=times.__getitem__)
        own = choose if self.is_major(name) else guessing()
        title = own.one_of(f"{name}.parallel", times, first, _reason(ways.get(first), first)) if ways else first
        if title in ways:
            return self._taken(nest, ways[title], own.within(name))
        for part in parts:
            nest = self.shared(nest, part, choose)
        return nest

    def _chain(self, name: str) -> list[Loop]:
        return list(_chain(self._load.nest.loop(name)))

    def _parts(self, name: str) -> list[str]:
        chain = self._chain(name)
        return [] if any(loop.has(Parallel) for loop in chain) else loop_names(chain[-1].body)

    def _sharings(self, name: str) -> list[Sharing]:
        if name not in self._ways:
            is_taken = any(loop.has(Parallel) for loop, _ in loops([self._load.nest.loop(name)]))
            is_small = self._load.steps(name) < STEPS_TO_START * (1 / 16 if self.is_major(name) else 2)
            self._ways[name] = [] if is_taken or is_small else sharings(self._load, self._chain(name))
        return self._ways[name]

    def _inside(self, name: str) -> float:
        """The fraction of its time that is left when each of its parts is shared by itself."""
        saved = 0.0
        for part in self._parts(name):
            saved += self._load.total(part) * (1 - min([self._inside(part), *(w.time for w in self._sharings(part))]))
        return 1 - 0.95 * saved / max(self._load.total(name), 1)

    def _taken(self, nest: Nest, way: Sharing, choose: Chooser) -> Nest:
        load, moved = self._load, nest.statements_in(way.outer)
        if way.inner:
            why = "each thread gets several pieces, and each piece repays the wait for the others"
            way = replace(way, width=choose.one_of("share_width", _around(way.width), way.width, why))
            way = replace(
                way, height=way.height and choose.one_of("share_height", _around(way.height), way.height, why)
            )
        nest, name = way.arranged(nest)
        step, pieces = f"parallelize({way.title})", load.trips(way.outer)
        if not way.inner and (inner := collapsible(nest, name)):
            is_few = has_few_iterations(load, name)
            why = f"{name} alone has {'too few' if is_few else 'enough'} iterations to balance the threads"
            if choose.flag("collapse", is_few, why):
                nest, step, pieces = (
                    marked(nest, inner, Collapsed()),
                    f"parallelize({name}, {inner})",
                    pieces * load.trips(inner),
                )
        is_uneven = bool(way.height) or load.is_uneven(way.inner or name)
        why = "iterations differ in their work" if is_uneven else "iterations hold the same work, and keep to one cache"
        schedule = choose.one_of("schedule", ["static", "guided", "dynamic"], "dynamic" if is_uneven else "static", why)
        chunk = 1 if way.inner else ceil(STEPS_IN_CHUNK * pieces / max(load.steps(name), 1))
        is_whole_nest = not nest.around(name) and len(loop_names(nest.tree)) == 1
        mark = Parallel(
            schedule if schedule == "static" or chunk < 2 else f"{schedule}, {chunk}",
            0 if is_whole_nest else LEAST_STEPS * load.lanes(load.busiest(way.outer)),
        )
        return checked(marked(nest, name, mark), step, moved)


def _chain(loop: Loop) -> Iterator[Loop]:
    yield loop
    inner = [node for node in loop.body if isinstance(node, Loop)]
    if len(inner) == 1:
        yield from _chain(inner[0])


def _around(size: int) -> list[int]:
    return sorted({max(1, size // 4), max(1, size // 2), size, 2 * size, 4 * size})


def _reason(way: Sharing | None, title: str) -> str:
    if not way:
        return "the loops inside balance better" if title == INSIDE else "there is too little work to repay threads"
    if way.height:
        return "no loop this far out is independent, but the tiles on a diagonal are"
    if way.inner:
        return f"{way.inner} is independent, and threads that each take strips of it start only once"
    return "the outermost independent loop with enough iterations to balance the threads"
