"""An order that keeps dependences short and loops tileable, from isl's variant of the Pluto algorithm."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import islpy as isl

from loopwright.analysis.dependences import dependences, later
from loopwright.analysis.formula import Formula
from loopwright.analysis.model import Statement

MAX_COEFFICIENT = 8


@dataclass(frozen=True, slots=True)
class Band:
    """Perfectly nested loops. If `permutable`, they can be tiled."""

    loops: tuple[str, ...]
    permutable: bool
    body: tuple[Band | Placement, ...]


@dataclass(frozen=True, slots=True)
class Placement:
    """`relation` ties the statement's counters to the loops around it."""

    statement: Statement
    relation: Formula


def best_order(statements: tuple[Statement, ...], known: Formula, fuse: bool) -> tuple[Band | Placement, ...]:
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
        for label, statement in labelled.items():
            if label in placed:
                points = placed[label].wrap().flatten()
                yield Placement(statement, Formula.of_points(points, [*statement.counters, *around]))
    else:
        for position in range(node.n_children()):
            yield from _read(node.child(position), around, labelled, numbers)
