"""Random recipes: points of the automatic space, and chains of single steps with small sizes."""

from contextlib import suppress
from dataclasses import replace

from support.nests import at_any_size

from loopwright import steps
from loopwright.ir.errors import Refusal
from loopwright.ir.target import Target
from loopwright.recipes.automatic import automatic
from loopwright.recipes.automatic.versions.strided import run_time_strides
from loopwright.search import first_guess, sample
from loopwright.steps.storage import with_private_scalars
from loopwright.transform import marking, reorder
from loopwright.transform.marks import EveryLength
from loopwright.transform.rewrites.privatize import keep_in_destination, privatize
from loopwright.transform.rewrites.regroup import regroup
from loopwright.transform.rewrites.stamp import stamp
from loopwright.transform.tree import loops


def random_nest(nest, random, suits_rules):
    if random.random() < (0.05 if suits_rules else 0.3 if run_time_strides(nest) else 0.7):
        return _chain(nest, random)
    target = Target(random.choice([16, 32, 64]), random.choice([16, 32]), (256, 2048), threads=random.choice([1, 1, 3]))

    def space(choose):
        return automatic(replace(nest, context=replace(nest.context, target=target)), choose)

    found, _ = first_guess(space) if random.random() < 0.4 else sample(space, random)
    return at_any_size(found) if found.versions else _chain(nest, random)


def _chain(nest, random):
    if random.random() < 0.03:
        nest = steps.replace_with_output(nest, "cat", random.choice([None, "0"]))
    nest = (with_private_scalars(nest) if random.random() < 0.6 else _rewritten(nest, random)).noting("as it is")
    chosen = [
        *random.choices(list(VERSIONS), k=random.random() < 0.2),
        *random.choices(list(REORDERINGS), k=random.randint(1, 3)),
        *random.choices(list(MARKS), k=random.randint(0, 3)),
    ]
    if random.random() < 0.25:
        random.shuffle(chosen)
    for name in chosen:
        # Most steps suit only some of the loops.
        for _ in range(3 if nest.tree else 0):
            with suppress(Refusal):
                nest = STEPS[name](nest, random.choice([loop.name for loop, _ in loops(nest.tree)]), random)
                break
    return steps.otherwise(nest).noting("as it is") if nest.general and random.random() < 0.5 else nest


def _rewritten(nest, random):
    model = nest.model
    for array, storage in list(model.arrays.items()):
        if random.random() < 0.8:
            model = privatize(regroup(model, array) if storage.type.kind.name != "REAL" else model, array)
            model = stamp(model, array)
    for array, storage in list(model.arrays.items()):
        if storage.temporary and random.random() < 0.5:
            model = keep_in_destination(model, array)
    return nest.restarted(model)


def _any(options, random):
    if not options:
        raise Refusal("nothing to choose from")
    return random.choice(list(options))


def _access(nest, name, random):
    statement = random.choice(nest.leaves_in(name))[0].statement
    return statement, _any(statement.elements, random)


def _array(nest, name, random):
    return _access(nest, name, random)[1].array


def _outer(nest, name, random):
    return _any(nest.around(name), random)


def _permute(nest, name, random):
    return steps.permute(nest, random.sample(steps.band(nest, name), len(steps.band(nest, name))))


def _tile(nest, name, random):
    names = steps.band(nest, name)[: random.randint(1, 3)]
    return steps.tile(nest, names, [random.randint(2, 5) for _ in names], skewed=random.random() < 0.5)


def _tile_by_matrix(nest, name, random):
    matrix = [[random.randint(2, 4), random.choice([0, 0, 1])], [random.randint(-4, 1), random.randint(2, 5)]]
    return steps.tile_by_matrix(nest, [_outer(nest, name, random), name], matrix)


def _distribute(nest, name, random):
    cuts = [k for k in range(1, len(nest.loop(name).body)) if random.random() < 0.7]
    return steps.distribute(nest, name, cuts or None)


def _fuse(nest, name, random):
    def beside(nest):
        return [loop.name for loop, around in loops(nest.tree) if around == nest.around(name) and loop.name != name]

    nest = nest if beside(nest) else steps.distribute(nest, name)
    other = _any(beside(nest), random)
    return steps.fuse(steps.shift(nest, other, random.randint(-1, 2)), name, other)


def _split(nest, name, random):
    size = _any([*nest.model.sizes, *nest.around(name)], random)
    return steps.split(nest, name, random.choice([3, f"{size}/2", f"{size} - 1"]))


def _unroll_fully(nest, name, random):
    return steps.unroll_fully(steps.strip_mine(nest, name, 3) if random.random() < 0.5 else nest, name)


def _pack(nest, name, random):
    layout = random.sample(steps.band(nest, name), random.randint(0, 1))
    return steps.pack(nest, _array(nest, name, random), name, layout)


def _specialize(nest, name, random):
    low = random.randint(0, 5)
    return steps.specialize(nest, _any(nest.model.sizes, random), low, random.choice([None, low + 2, low + 40]))


def _jam_every_length(nest, name, random):
    return marking.marked(marking.unroll_and_jam(nest, name, random.randint(2, 3)), name, EveryLength())


def _prefetch_along(nest, name, random):
    every = random.randint(1, 3)
    return marking.prefetch_along(nest, name, _array(nest, name, random), _outer(nest, name, random), 2, every)


def _threads(random):
    return random.choice(["static", "dynamic", "guided"]), random.choice([None, 2])


VERSIONS = {
    "specialize": _specialize,
    "align": lambda nest, name, random: steps.align(nest, _any(steps.arrays(nest), random), random.choice([8, 16])),
}
REORDERINGS = {
    "permute": _permute,
    "interchange": lambda nest, name, random: steps.interchange(nest, _outer(nest, name, random), name),
    "strip_mine": lambda nest, name, random: steps.strip_mine(nest, name, random.randint(1, 4)),
    "tile": _tile,
    "tile_by_matrix": _tile_by_matrix,
    "skew": lambda nest, name, random: steps.skew(nest, name, _outer(nest, name, random), random.randint(-2, 2)),
    "shift": lambda nest, name, random: steps.shift(nest, name, random.randint(-2, 2), random.choice([None, 0, 1])),
    "reverse": lambda nest, name, random: steps.reverse(nest, name),
    "scale": lambda nest, name, random: steps.scale(nest, name, random.randint(2, 3)),
    "fuse": _fuse,
    "distribute": _distribute,
    "split": _split,
    "peel": lambda nest, name, random: steps.peel(nest, name, random.randint(1, 2), random.random() < 0.5),
    "schedule": lambda nest, name, random: steps.schedule(nest, random.choice([None, 3]), random.random() < 0.7),
    "unroll_and_jam": lambda nest, name, random: steps.unroll_and_jam(nest, name, random.randint(2, 3)),
    "jam_every_length": _jam_every_length,
    "wavefront": lambda nest, name, random: steps.wavefront(nest, _outer(nest, name, random), name, *_threads(random)),
    "expand": lambda nest, name, random: steps.expand(nest, _array(nest, name, random)),
    "sink": lambda nest, name, random: reorder.sink(nest, name),
}
MARKS = {
    "unroll": lambda nest, name, random: steps.unroll(nest, name, random.randint(2, 3)),
    "unroll_fully": _unroll_fully,
    "vectorize": lambda nest, name, random: steps.vectorize(nest, name, random.choice([2, 4])),
    "parallelize": lambda nest, name, random: steps.parallelize(nest, name, *_threads(random)),
    "pack": _pack,
    "promote": lambda nest, name, random: marking.promote(nest, name, *_access(nest, name, random)),
    "scalar_replace": lambda nest, name, random: steps.scalar_replace(nest, random.choice([None, name])),
    "hoist_invariants": lambda nest, name, random: steps.hoist_invariants(nest, random.choice([None, name])),
    "hoist_branches": lambda nest, name, random: steps.hoist_branches(nest, random.choice([None, name])),
    "prefetch": lambda nest, name, random: steps.prefetch(nest, _array(nest, name, random), name, 16),
    "prefetch_along": _prefetch_along,
    "pragma": lambda nest, name, random: steps.pragma(nest, name, random.choice(["ivdep", "omp simd", "GCC unroll 2"])),
}
STEPS = VERSIONS | REORDERINGS | MARKS
