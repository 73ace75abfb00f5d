"""An order that keeps dependences short and loops tileable, from isl's variant of the Pluto algorithm."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from multiprocessing import Pipe, get_context
from typing import cast

import islpy as isl

from loopwright.analysis.dependences import dependences, later
from loopwright.analysis.formula import Constraint, Formula, every, some
from loopwright.analysis.model import Statement

MAX_COEFFICIENT = 8
MAX_SECONDS = 15


@dataclass(frozen=True, slots=True)
class Band:
    """Perfectly nested loops. If `permutable`, they can be tiled."""

    loops: tuple[str, ...]
    permutable: bool
    body: tuple[Band | Placement, ...]


@dataclass(frozen=True, slots=True)
class Placement:
    """`relation` ties the counters of the statement at that position to the loops around it."""

    statement: int
    pieces: tuple[tuple[Constraint, ...], ...]

    @property
    def relation(self) -> Formula:
        return some(every(constraint.formula for constraint in piece) for piece in self.pieces)


Order = tuple[Band | Placement, ...]


@lru_cache(maxsize=32)
def best_order(statements: tuple[Statement, ...], known: Formula, fuse: bool) -> Order | None:
    """None if isl finds none in time. Its solver can run on without counting operations, so it gets a process."""

    def solve() -> None:
        with suppress(isl.Error):
            sender.send(_solved(statements, known, fuse))

    receiver, sender = Pipe(duplex=False)
    solver = get_context("fork").Process(target=solve)
    solver.start()
    sender.close()
    try:
        return cast(Order, receiver.recv()) if receiver.poll(MAX_SECONDS) else None
    except EOFError:
        return None
    finally:
        solver.kill()
        solver.join()


def _solved(statements: tuple[Statement, ...], known: Formula, fuse: bool) -> Order:
    labels = {statement: f"S{position}" for position, statement in enumerate(statements)}
    instances, pairs = isl.UnionSet("{}"), isl.UnionMap("{}")
    for statement, label in labels.items():
        instances = instances.add_set((statement.domain & known).as_points(statement.counters).set_tuple_name(label))
    for dependence in dependences(statements):
        source, sink = dependence.source, dependence.sink
        points = (dependence.pairs & known).as_points([*source.counters, *map(later, sink.counters)])
        pair = isl.Map.from_range(points).move_dims(isl.dim_type.in_, 0, isl.dim_type.out, 0, len(source.counters))
        pair = pair.set_tuple_name(isl.dim_type.in_, labels[source]).set_tuple_name(isl.dim_type.out, labels[sink])
        pairs = pairs.add_map(pair)
    context = isl.DEFAULT_CONTEXT
    context.set_schedule_serialize_sccs(int(not fuse))
    context.set_schedule_whole_component(1)
    context.set_schedule_maximize_band_depth(1)
    context.set_schedule_max_coefficient(MAX_COEFFICIENT)
    wanted = isl.ScheduleConstraints.on_domain(instances).set_validity(pairs).set_proximity(pairs)
    root = wanted.set_coincidence(pairs).compute_schedule().get_root()
    return tuple(_read(root, (), {label: statement for statement, label in labels.items()}, count()))


def _read(
    node: isl.ScheduleNode, around: Sequence[str], labelled: dict[str, Statement], numbers: Iterator[int]
) -> Iterator[Band | Placement]:
    kind = isl.schedule_node_type(node.get_type())
    if kind == isl.schedule_node_type.band:
        loops = tuple(f"_loop{next(numbers)}" for _ in range(node.band_n_member()))
        body = tuple(_read(node.child(0), (*around, *loops), labelled, numbers))
        yield Band(loops, bool(node.band_get_permutable()), body)
    elif kind == isl.schedule_node_type.leaf:
        relations: list[isl.Map] = []
        node.get_prefix_schedule_union_map().intersect_domain(node.get_domain()).foreach_map(relations.append)
        placed = {str(relation.get_tuple_name(isl.dim_type.in_)): relation for relation in relations}
        for position, (label, statement) in enumerate(labelled.items()):
            if label in placed:
                points = placed[label].wrap().flatten()
                yield Placement(position, Formula.of_points(points, [*statement.counters, *around]).pieces)
    else:
        for position in range(node.n_children()):
            yield from _read(node.child(position), around, labelled, numbers)
