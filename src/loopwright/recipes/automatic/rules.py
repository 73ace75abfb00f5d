"""The automatic recipe and its single rules, as a recipe calls them. Each makes its own choices."""

from collections.abc import Callable, Mapping

from loopwright.ir.errors import Refusal
from loopwright.recipes.automatic.blocks import in_blocks
from loopwright.recipes.automatic.recipe import (
    apart,
    contraction,
    improve,
    marked_loop,
    useful_cuts,
    whole,
    with_threshold,
)
from loopwright.recipes.automatic.rows import in_rows
from loopwright.recipes.automatic.storage import is_as_written, with_free_storage
from loopwright.recipes.automatic.threads import on_threads
from loopwright.search import Chooser
from loopwright.steps import is_modelled, name_of
from loopwright.steps.naming import require_model
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import sink


def automatic(nest: Nest, choose: Chooser, loop: str | int | None = None) -> Nest:
    """Apply whichever rules fit: `free_storage`, `separate`, `register_blocks` or `along_rows`, and `share_out`.

    With `loop`, only that loop and those inside it are shaped, and storage and threads are left alone.
    Loops that earlier steps have unrolled, vectorised, packed or otherwise marked stay as they are, and the first guess
    keeps an order or tiles that they made. Code that is not modelled is refused, unless it is a replacement.

    for j: for i: a[i][j] = 0   ->   for i: for j: a[i][j] = 0
    """
    if nest.unproved and not is_modelled(nest):
        return nest
    require_model(nest)
    return whole(nest, choose) if loop is None else with_threshold(improve(nest, name_of(nest, loop), choose))


def free_storage(nest: Nest, choose: Chooser) -> Nest:
    """Remove the dependences that come only from reusing a variable: of sums, scalars, scratch arrays and maxima.

    Refuses a nest whose loops have already been changed.

    for i: {t = 0; for k: t += x; c[i] = t}   ->   for i: {c[i] = 0; for k: c[i] += x}
    """
    require_model(nest)
    if not is_as_written(nest):
        raise Refusal("cannot free storage: the loops have been changed", nest.model.span, "do it before other steps")
    return with_threshold(with_free_storage(nest, choose))


def separate(nest: Nest, choose: Chooser, loop: str | int = 1) -> Nest:
    """Distribute a loop between statements that lie in different loops, wherever no temporary has to grow for it.

    It makes no choices. Refuses if there is no such place.

    for i: for j: {S; T; for k: U}   ->   for i2: for j2: {S; T};  for i: for j: for k: U
    """
    name = name_of(nest, loop)
    if not useful_cuts(nest, name):
        raise nest.refusal(f"cannot separate {name}: it has no parts that dependences and temporaries let go")
    return apart(nest, name)[0]


def register_blocks(nest: Nest, choose: Chooser, loop: str | int = 1) -> Nest:
    """Tile a contraction for the caches, pack its operands, and keep a block of results in vector registers.

    Refuses unless the one deepest statement sums into an element, with an operand reused along each of two loops.

    for i: for j: for k: c[i][j] += a[i][k] * b[k][j]
    ->   for tiles: {pack a, b; for blocks: {load c; for k: unrolled i: vector j: c += a * b; store c}}
    """
    name = _unmarked(nest, loop, "register blocks")
    if not (main := contraction(nest, name)):
        reason = f"cannot make register blocks: {name} is no chain of long loops around one sum with reused operands"
        raise Refusal(reason, nest.model.span, "free its storage or separate it first, or use along_rows")
    return with_threshold(in_blocks(nest, name, main[0].statement, choose))


def along_rows(nest: Nest, choose: Chooser, loop: str | int = 1) -> Nest:
    """Put innermost the loop that walks along rows, tile what still crosses them, jam what is reused, and vectorise.

    Statements beside an inner loop are first sunk into it. Refuses if `loop`, or one in it, holds two loops.

    for j: for i: b[j][i] = a[i][j]   ->   for j_tile: for i_tile: for j: for i: b[j][i] = a[i][j]
    """
    name = _unmarked(nest, loop, "rows")
    return with_threshold(in_rows(sink(nest, name), name, choose))


def share_out(nest: Nest, choose: Chooser) -> Nest:
    """Share an outer loop of each part among the threads. Refuses if there is one thread, or no such loop.

    for i: for j: S   ->   parallel for i: for j: S
    """
    require_model(nest)
    if nest.context.target.threads == 1:
        way_out = "pass --threads; a nest inside your own OpenMP always has one"
        raise Refusal("cannot share the work out: there is one thread", nest.model.span, way_out)
    shared = on_threads(nest, choose)
    if shared is nest:
        raise nest.refusal("cannot share the work out: no further loop is independent and holds enough of it")
    return with_threshold(shared)


def _unmarked(nest: Nest, loop: str | int, rule: str) -> str:
    name = name_of(nest, loop)
    if marked := marked_loop(nest, name):
        reason = f"cannot arrange {name} in {rule}: an earlier step has said how {marked} is to run"
        raise Refusal(reason, nest.model.span, "call the rule before that step")
    return name


RULES: Mapping[str, Callable[..., Nest]] = {
    rule.__name__: rule for rule in (automatic, free_storage, separate, register_blocks, along_rows, share_out)
}
