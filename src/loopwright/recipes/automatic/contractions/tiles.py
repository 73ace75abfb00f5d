"""The loops around a contraction's register block, and the copies of its operands."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Binary, Element
from loopwright.ir.walk import children, find, names_in
from loopwright.recipes.automatic.contractions.finding import Roles
from loopwright.recipes.automatic.contractions.sizes import COMPANIONS_IN_PANEL, Block, Trips, tiles_of
from loopwright.recipes.automatic.reuse import Stride, stride
from loopwright.recipes.automatic.trips import is_short
from loopwright.search import Chooser
from loopwright.transform.lowering.vectors.functions import has_vector_form
from loopwright.transform.marking import pack
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import strip_mined
from loopwright.transform.tree import Leaf, Path

# A sum of no more terms than this stays whole inside the register block.
FEW_TERMS = 16


@dataclass(frozen=True, slots=True)
class Strips:
    """The loops of `nest` are to be ordered: those `outside` the block, the `sums` that it is held over, its own.

    `scopes` gives, for each loop of the block, the loop before which the operands that it moves are packed.
    """

    nest: Nest
    outside: Path
    sums: Path
    step: str
    scopes: Mapping[str, str] = field(default_factory=dict)


def for_caches(nest: Nest, roles: Roles, block: Block, lengths: Trips, choose: Chooser) -> Strips:
    assert roles.row
    long = [loop for loop in roles.sums if not is_short(nest, loop)]
    many = [loop for loop in long if loop not in roles.windows and (lengths[loop] or FEW_TERMS + 1) > FEW_TERMS]
    why = "the sums inside it are probably short, and stay whole, so the results are loaded less often"
    deep = choose.one_of("tiled_sum", long, first=many[-2:][0] if many else long[0], why=why)
    by_rows = choose.flag("rows_outermost", why="one block of results then follows another along their rows")
    outer, inner = (roles.row, roles.column) if by_rows else (roles.column, roles.row)
    is_temporary = nest.model.arrays[roles.result.array].temporary
    sizes = tiles_of(roles, block, (outer, inner, deep), lengths, is_temporary, nest.context.target, choose)
    widths = {roles.row: block.rows, roles.column: block.columns}
    panel, tile = sizes.in_panel * widths[outer], sizes.in_tile * widths[inner]
    nest, panels = strip_mined(nest, outer, panel, "panel")
    nest, tiles = strip_mined(nest, inner, tile)
    nest, depths = strip_mined(nest, deep, sizes.depth)
    nest, outer_blocks = strip_mined(nest, outer, widths[outer], "block")
    nest, inner_blocks = strip_mined(nest, inner, widths[inner], "block")
    with_outer, with_inner = roles.companions(outer, inner)[-1:], roles.companions(inner, outer)
    batch = [loop for loop in roles.others if loop not in (*with_outer, *with_inner)]
    for loop in with_outer:
        nest, strips = strip_mined(nest, loop, COMPANIONS_IN_PANEL)
        batch.append(strips)
    split = roles.sums.index(deep)
    across, down, in_tile = [*with_inner, tiles], [*roles.sums[:split], depths], [*with_outer, outer_blocks]
    # Sums in a temporary are finished tile by tile, so that it needs room for only one.
    middle = [*across, *down] if is_temporary else [*down, *across]
    return Strips(
        nest,
        (*batch, panels, *middle, *in_tile, inner_blocks),
        roles.sums[split:],
        f"tile({outer}={panel}, {inner}={tile}, {deep}={sizes.depth})",
        {outer: in_tile[0] if is_temporary else across[0], inner: in_tile[0]},
    )


def along_columns(nest: Nest, roles: Roles, block: Block) -> Strips:
    """A filter reuses little that caches could lose."""
    nest, blocks = strip_mined(nest, roles.column, block.columns, "block")
    return Strips(nest, (*roles.others, blocks), roles.sums, f"tile({roles.column}={block.columns})")


def packed(nest: Nest, leaf: Leaf, roles: Roles, scopes: Mapping[str, str], is_small: bool, choose: Chooser) -> Nest:
    """Where lanes cross the rows of an operand or of a large result, code without a copy is long and slow."""
    is_scattered = not is_small and stride(roles.result, roles.column) is not Stride.UNIT
    for element in leaf.statement.elements:
        along = [loop for loop in scopes if loop in names_in(leaf.here(element))]
        if len(along) != 1 or not has_vector_form(element.type):
            continue
        is_gathered = along[0] != roles.row and stride(leaf.here(element), roles.column) is not Stride.UNIT
        is_ready = is_small and not is_gathered
        why = (
            "it is probably so small that a copy would cost more"
            if is_ready
            else "the block then reads it in one stream"
        )
        if is_gathered or is_scattered or choose.flag(f"pack_{element.array}_{along[0]}", not is_ready, why):
            with suppress(Refusal):
                nest = pack(nest, scopes[along[0]], leaf.statement, element)
                # The copy then holds their product.
                for factor in _weights(leaf, element, roles):
                    nest = replace(pack(nest, scopes[along[0]], leaf.statement, factor), steps=nest.steps)
    return nest


def _weights(leaf: Leaf, operand: Element, roles: Roles) -> list[Element]:
    """The operands that are the same for the whole block, and are combined with this one first."""
    pairs = (children(node) for node in find(leaf.statement.body, Binary) if operand in children(node))
    others = (other for pair in pairs for other in pair if isinstance(other, Element))
    return [other for other in dict.fromkeys(others) if names_in(leaf.here(other)).isdisjoint(roles.block)]
