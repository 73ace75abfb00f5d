"""Random recipes: points of the automatic space, and chains of single steps with small sizes."""

from contextlib import suppress
from dataclasses import replace

from loopwright.ir.errors import Refusal
from loopwright.ir.target import Target
from loopwright.recipes.automatic import automatic
from loopwright.search import first_guess, sample
from loopwright.transform import marks, reorder
from loopwright.transform.nest import Context, Nest, band, loops
from loopwright.transform.privatize import keep_in_destination, privatize
from loopwright.transform.regroup import regroup
from loopwright.transform.stamp import stamp


def random_nest(model, random):
    if random.random() < 0.55:
        return _chain(model, random)
    target = Target(random.choice([16, 32, 64]), random.choice([16, 32]), (256, 2048), threads=random.choice([1, 1, 3]))

    def space(choose):
        return automatic(replace(Nest.of(model), context=Context(target)), choose)

    nest, _ = first_guess(space) if random.random() < 0.4 else sample(space, random)
    return replace(nest, least_work=0) if nest.steps else _chain(model, random)


def _chain(model, random):
    for array, storage in list(model.arrays.items()):
        if random.random() < 0.8:
            model = privatize(regroup(model, array) if storage.type.kind.name != "REAL" else model, array)
            model = stamp(model, array)
    for array, storage in list(model.arrays.items()):
        if storage.temporary and random.random() < 0.5:
            model = keep_in_destination(model, array)
    nest = Nest.of(model, ("as it is",))
    for step in random.choices(REORDERINGS, k=random.randint(1, 4)) + random.choices(MARKS, k=random.randint(0, 4)):
        with suppress(Refusal):
            nest = step(nest, random.choice([loop.name for loop, _ in loops(nest.tree)]), random)
    return nest


def _band(nest, name):
    return [loop.name for loop in band(nest.loop(name))]


def _access(nest, name, random):
    statement = random.choice(nest.leaves_in(name))[0].statement
    if not statement.elements:
        raise Refusal("nothing to copy")
    return statement, random.choice(statement.elements)


def _permute(nest, name, random):
    return reorder.permute(nest, random.sample(_band(nest, name), len(_band(nest, name))))


def _tile(nest, name, random):
    return reorder.tile(nest, {loop: random.randint(2, 5) for loop in _band(nest, name)[: random.randint(1, 2)]})


def _distribute(nest, name, random):
    count = len(nest.leaves_in(name))
    return reorder.distribute(nest, name, [k for k in range(1, count) if random.random() < 0.7])


REORDERINGS = [
    _permute,
    _permute,
    _tile,
    _distribute,
    lambda nest, name, random: reorder.sink(nest, name),
    lambda nest, name, random: reorder.reverse(nest, name),
    lambda nest, name, random: marks.unroll_and_jam(nest, name, random.randint(2, 3)),
]
MARKS = [
    lambda nest, name, random: marks.unroll(nest, name, random.randint(2, 3)),
    lambda nest, name, random: marks.vectorize(nest, name, random.choice([2, 4])),
    lambda nest, name, random: marks.vectorize(nest, name, random.choice([2, 4])),
    lambda nest, name, random: marks.parallelize(nest, name, random.choice(["static", "dynamic"])),
    lambda nest, name, random: marks.pack(nest, name, *_access(nest, name, random)),
    lambda nest, name, random: marks.promote(nest, name, *_access(nest, name, random)),
    lambda nest, name, random: marks.prefetch(nest, name, _access(nest, name, random)[1].array, 16),
]
