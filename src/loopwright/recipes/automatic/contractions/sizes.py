"""The sizes of a contraction's register block and of its tiles, from a model of the registers and caches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod

from loopwright.ir.expr import Binary, Call, Select
from loopwright.ir.target import Target
from loopwright.ir.types import is_integer
from loopwright.ir.walk import names_in, walk
from loopwright.recipes.automatic.contractions.finding import Roles
from loopwright.search import Chooser
from loopwright.transform.tree import Leaf

ROWS = (2, 3, 4, 5, 6, 7, 8, 10, 12)
DEPTHS = (8, 16, 32, 64, 96, 128, 192, 256, 320, 384, 512, 768)
BLOCKS_IN_TILE = (1, 2, 4, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64)
BLOCKS_IN_PANEL = (1, 6, 24, 48, 120, 240, 480)
TINY = 64
# Iterations of a further loop over results, such as a tensor has, that go into one panel.
COMPANIONS_IN_PANEL = 20
# What a window, and the inner one of two sums, are taken to be where their lengths are known only at run time.
USUAL_WINDOW, USUAL_INNER_SUM = 3, 32

Trips = Mapping[str, int | None]


@dataclass(frozen=True, slots=True)
class Block:
    """`size` is the bytes of one lane."""

    rows: int
    vectors: int
    lanes: int
    size: int

    @property
    def columns(self) -> int:
        return self.vectors * self.lanes


@dataclass(frozen=True, slots=True)
class Tiles:
    """Iterations of the tiled sum, and blocks along the inner and the outer loop."""

    depth: int
    in_tile: int
    in_panel: int


def block_of(leaf: Leaf, roles: Roles, trips: Trips, size: int, target: Target, choose: Chooser) -> Block:
    lanes, width = max(2, target.vector_bytes // size), trips[roles.column]
    while width and lanes > max(width, 2):
        lanes //= 2
    across = width and -(-width // lanes)
    if not roles.row:
        offered = _up_to((1, 2, 4, 6, 8), across)
        why = "enough sums side by side to hide the time that each addition takes"
        return Block(1, choose.one_of("vectors", offered, first=4, why=why), lanes, size)
    streams = len(roles.operands_along(roles.column))
    usual = 2 if target.vector_registers <= 16 or streams > 1 or roles.windows else 3
    why = "the widest block that leaves registers for the operands, so that each load serves the most results"
    first = _dividing(across, range(2, 5), usual)
    vectors = choose.one_of("vectors", _up_to((1, 2, 3, 4), across), first=first, why=why)
    # What a short row has beyond whole vectors goes into narrower ones.
    in_row = width // lanes + (width % lanes).bit_count() if width and vectors == across else vectors
    spare = in_row * streams + len(roles.operands_along(roles.row)) + _intermediates(leaf, roles)
    most = max(2, (target.vector_registers - spare) // in_row)
    height = trips[roles.row]
    offered = _up_to([rows for rows in ROWS if rows <= most and (height or rows >= min(most // 2, 6))], height)
    first = _dividing(height, range(3, offered[-1] + 1), min(most, 8))
    why = "the results fill the registers that the operands leave free"
    return Block(choose.one_of("rows", offered, first=first, why=why), vectors, lanes, size)


def is_tiny(roles: Roles, trips: Trips) -> bool:
    """A few blocks make up the result, so a copy of an operand would serve few of them."""
    height, width = trips[roles.row] if roles.row else 1, trips[roles.column]
    return bool(height and width and max(height, width) <= TINY)


def tiles_of(
    roles: Roles,
    block: Block,
    loops: tuple[str, str, str],
    trips: Trips,
    is_temporary: bool,
    target: Target,
    choose: Chooser,
) -> Tiles:
    """A strip of the outer loop's operands stays in the nearest cache, while a tile of the others streams past."""
    outer, inner, deep = loops
    widths = {roles.row: block.rows, roles.column: block.columns}
    near, second = target.caches[0], target.caches[min(1, len(target.caches) - 1)]
    whole = roles.sums[roles.sums.index(deep) + 1 :]
    inside = prod(trips[loop] or (USUAL_WINDOW if loop in roles.windows else USUAL_INNER_SUM) for loop in whole)

    def bytes_per_step(loop: str | None) -> int:
        return widths[loop] * block.size * inside * len(roles.operands_along(loop))

    def blocks(loop: str) -> int | None:
        return (count := trips[loop]) and -(-count // widths[loop])

    first = min(near // (2 * bytes_per_step(roles.row)), 384)
    why = "a strip of one operand then takes half of the nearest cache"
    depth = choose.one_of("depth", _up_to(DEPTHS[:8] if inside > 1 else DEPTHS[2:], trips[deep]), first=first, why=why)
    first = second * 2 // 3 // (depth * bytes_per_step(inner))
    why = "a tile of the other operand then takes two thirds of the second cache"
    in_tile = choose.one_of("blocks_in_tile", _offered(BLOCKS_IN_TILE, 1, blocks(inner)), first=first, why=why)
    offered = _offered(BLOCKS_IN_PANEL, 2, blocks(outer))
    why = "each packed tile then serves many results" + (", and their temporary stays small" if is_temporary else "")
    first = BLOCKS_IN_PANEL[-3 if is_temporary else -1] // (
        COMPANIONS_IN_PANEL if roles.companions(outer, inner) else 1
    )
    return Tiles(depth, in_tile, choose.one_of("blocks_in_panel", offered, first=first, why=why))


def _intermediates(leaf: Leaf, roles: Roles) -> int:
    """Registers for what is computed on the way to one result. A real product goes straight into its sum."""
    nodes = {node for node in walk(leaf.here(leaf.statement.body)) if isinstance(node, Binary | Select | Call)}
    steps = [node for node in nodes if set(roles.block) <= names_in(node) and node.type == roles.result.type]
    is_fused = len(steps) == 2 and any(isinstance(node, Binary) and node.op == "*" for node in steps)
    return 0 if is_fused and not is_integer(roles.result.type) else 1


def _up_to(values: Sequence[int], enough: int | None) -> list[int]:
    """Nothing is gained past the first value that covers the whole loop."""
    return [value for k, value in enumerate(values) if not (enough and k and values[k - 1] >= enough)]


def _offered(values: Sequence[int], tiny: int, enough: int | None) -> list[int]:
    """The first `tiny` values are only for loops that are known to be that short."""
    covering = _up_to(values, enough)
    return covering[tiny:] or covering[-1:]


def _dividing(length: int | None, among: range, usual: int) -> int:
    """A size near the `usual` one that leaves no partial block of a short loop."""
    fitting = [size for size in among if length and length % size == 0 and length <= 8 * usual]
    return min(fitting, key=lambda size: (abs(size - usual), -size), default=usual)
