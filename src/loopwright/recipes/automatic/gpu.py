"""The rule that makes kernels of a nest's independent loops."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from loopwright import steps
from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Element
from loopwright.ir.walk import names_in
from loopwright.recipes.automatic.parts import apart, useful_cuts
from loopwright.recipes.automatic.reuse import Stride, memory_accesses, stride, widest
from loopwright.recipes.automatic.shapes import is_perfect, loop_names
from loopwright.recipes.automatic.storage import with_free_storage
from loopwright.recipes.automatic.trips import is_brief
from loopwright.recipes.automatic.way import for_work_from
from loopwright.search import Chooser, first_guess
from loopwright.transform import reorder
from loopwright.transform.grid import is_on_gpu
from loopwright.transform.legality import is_legal
from loopwright.transform.lowering.device.offload import lowerable
from loopwright.transform.marking import marked
from loopwright.transform.marks import Parallel, Unroll
from loopwright.transform.nest import Nest
from loopwright.transform.rewrites.regroup import regroup
from loopwright.transform.tree import band

# Instances below which a launch and the transfers cost more than any gain.
WORK_FOR_A_GPU = 10_000
_PACKET_BYTES = 16


@lru_cache(maxsize=64)
def obstacle(nest: Nest) -> Refusal | None:
    """Why the nest, as it is written, must stay on the CPU."""
    try:
        first_guess(lambda choose: lowerable(on_gpu(with_free_storage(nest, choose), choose)))
    except Refusal as refusal:
        return Refusal(refusal.reason, refusal.span or nest.model.span, refusal.way_out)
    return None


def on_gpu(nest: Nest, choose: Chooser) -> Nest:
    for name in loop_names(nest.tree):
        nest = _mapped(nest, name, choose)
    if not is_on_gpu(nest):
        has_sum = any(regroup(nest.model, array) is not nest.model for array in nest.model.arrays)
        way_out = "a sum across threads needs --reassociate" if has_sum else None
        raise Refusal("no loop has iterations that could all run at once on a GPU", nest.model.span, way_out)
    return for_work_from(nest, WORK_FOR_A_GPU)


def _mapped(nest: Nest, name: str, choose: Chooser) -> Nest:
    inside = loop_names(band(nest.loop(name))[-1].body)
    if inside and useful_cuts(nest, name):
        nest, inside = apart(nest, name)
    elif free := _independent(nest, name):
        return _kernel(nest, name, free, choose.within(name))
    else:
        inside = loop_names(nest.loop(name).body)
    for each in inside:
        nest = _mapped(nest, each, choose)
    return nest


def _independent(nest: Nest, name: str) -> list[str]:
    """The loops of the band that can be outermost and run at once; the best for neighbouring threads first."""
    names, accesses = [loop.name for loop in band(nest.loop(name))], memory_accesses(nest, nest.leaves_in(name))

    def is_free(each: str) -> bool:
        outermost = reorder.permuted(nest, [each, *(other for other in names if other != each)])
        return is_legal(marked(_bare(outermost, each), each, Parallel("static")))

    def scatter(each: str) -> tuple[bool, int]:
        costs = (stride(element, each).value * (1 + written) for element, written in accesses)
        return is_brief(nest, each), sum(costs) - any(stride(e, each) is Stride.UNIT for e, w in accesses if w)

    return sorted(filter(is_free, names[::-1]), key=scatter)[:3]


def _bare(nest: Nest, name: str) -> Nest:
    """Without the kernels that are made already, beside which no mark for a CPU may stand."""
    node = nest.loop(name)
    for outer in reversed(nest.around(name)):
        node = replace(nest.loop(outer), body=(node,))
    return replace(nest, tree=(node,))


def _kernel(nest: Nest, name: str, free: Sequence[str], choose: Chooser) -> Nest:
    accesses = memory_accesses(nest, nest.leaves_in(name))
    summing = [loop.name for loop in band(nest.loop(name)) if loop.name not in free]
    results = [element for element, written in accesses if written]
    reused = [e for e, _ in accesses if e.array not in {each.array for each in results} and _is_reused(e, free[:2])]
    is_sum = summing and results and all(names_in(each).isdisjoint(summing) for each in results)
    is_product = is_sum and reused and free[1:] and is_perfect(nest.loop(name))
    if is_product and choose.flag("tiles", True, "the threads of a block read the same operands"):
        with suppress(Refusal):
            return lowerable(_in_tiles(nest, free, summing, results, reused, choose))
    return _by_elements(nest, free, choose)


def _is_reused(element: Element, mapped: Sequence[str]) -> bool:
    return bool(element.subscripts) and not names_in(element) >= {*mapped}


def _by_elements(nest: Nest, free: Sequence[str], choose: Chooser) -> Nest:
    """A thread for each element, or for a few rows of one column, whose loads are then under way together."""
    gpu = nest.context.target.gpu
    assert gpu
    widths = [gpu.warp << power for power in range(6) if gpu.warp << power <= gpu.threads]
    width = choose.one_of("width", widths, 64 if free[1:] else 256, "whole warps, along the rows")
    heights = [n for n in (1, 2, 4, 8, 16) if n * width <= gpu.threads and (free[1:] or n == 1)]
    height, rows = choose.one_of("height", heights, 256 // width), choose.one_of("rows", (1, 2, 4, 8), 2)
    story, along, own = nest.steps, free[:2][-1], None
    levels = {name: [size] for name, size in zip(free, (width, height, 1), strict=False)}
    levels[along] = [rows, *levels[along]] if along == free[0] else [*levels[along], rows]
    blocks, threads = list[str](), list[str]()
    for name, sizes in levels.items():
        nest, (block, *inner) = _split(nest, name, sizes)
        own = inner.pop(0 if along == free[0] else -1) if name == along else own
        blocks, threads = [*blocks, block], [*threads, *inner]
    assert own
    nest = steps.to_gpu(nest, blocks, threads)
    nest = marked(nest, own, Unroll())
    told = f"kernel({', '.join(f'{name}={size}' for name, size in zip(free, (width, height, 1), strict=False))})"
    nest = replace(nest, steps=(*story, *nest.steps[len(story) : -1], told, *([f"rows({rows})"] if rows > 1 else [])))
    for loop in steps.inner_loops(nest):
        if own in nest.around(loop):
            nest = steps.scalar_replace(nest, loop)
    return nest


def _in_tiles(
    nest: Nest,
    free: Sequence[str],
    summing: Sequence[str],
    results: Sequence[Element],
    reused: Sequence[Element],
    choose: Chooser,
) -> Nest:
    """Each thread keeps a few packets of results in registers, and each block a slab of the operands in shared memory.

    A thread's packets lie apart, so that a warp reads whole rows of that.
    """
    story, packet = nest.steps, _PACKET_BYTES // widest(nest.leaves_in(free[0]))
    blocks, threads, own, shape = (list[str]() for _ in range(4))
    for name, axis in zip(free, ("x", "y"), strict=False):
        side = choose.one_of(f"threads_{axis}", (8, 16, 32), 16)
        cells = choose.one_of(f"cells_{axis}", (1, 2, 4, 8), 2 * packet, "64 results fill half of a thread's registers")
        nest, (block, packets, thread, cell) = _split(nest, name, [max(cells // packet, 1), side, min(cells, packet)])
        blocks, threads, own = [*blocks, block], [*threads, thread], [packets, cell, *own]
        shape.append(f"{name}={side}x{cells}")
    *outer, inner = summing
    depth = choose.one_of("depth", (4, 8, 16, 32), 16 if not outer else 8)
    nest, (slabs, inner) = _split(nest, inner, [depth])
    order = [*free[2:], *reversed(blocks), *reversed(threads), *outer, slabs, inner, *own]
    resident = choose.one_of("resident", (1, 2), 2, "one block computes while another waits for its slab")
    nest = steps.to_gpu(steps.permute(nest, order), [*blocks, *free[2:]], threads, resident=resident)
    for name in (inner, *own):
        nest = marked(nest, name, Unroll())
    for array in dict.fromkeys(each.array for each in results):
        nest = steps.to_registers(nest, array, [*outer, slabs][0])
    vectors = choose.flag("vector_loads")
    for array in (shared := dict.fromkeys(each.array for each in reused)):
        nest = steps.to_shared(nest, array, inner, vectors)
    told = f"to_shared({', '.join(shared)}: {inner}={depth}{', vector loads' if vectors else ''})"
    return replace(
        nest, steps=(*story, f"kernel({', '.join(shape)})", told, *(["resident(2)"] if resident > 1 else []))
    )


def _split(nest: Nest, name: str, sizes: Sequence[int]) -> tuple[Nest, list[str]]:
    """One loop becomes one over blocks, and one of each size in it. All are named, from the outermost on."""
    names = [name]
    for level, size in reversed(list(enumerate(sizes))):
        nest, outer = reorder.strip_mined(nest, names[0], size)
        names.insert(0, nest.fresh(f"{name}_{'part' if level else 'block'}"))
        nest = nest.replacing(outer, reorder.renamed(nest.loop(outer), {outer: names[0]}))
    return nest, names
