"""The C file around a kernel's loops."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain

from loopwright.algebra.fusion import Loop, Node, Schedule, leaves
from loopwright.algebra.loops import Loops, loops_of
from loopwright.algebra.naming import Spellings
from loopwright.algebra.sharing import share_of
from loopwright.algebra.signature import Signature
from loopwright.algebra.sizes import Size
from loopwright.algebra.tasks import Work
from loopwright.algebra.templates import template
from loopwright.emit.c.expressions import SUM
from loopwright.emit.c.statements import Statements, indented
from loopwright.ir.affine import Affine
from loopwright.ir.build import ONE, add, constant
from loopwright.ir.expr import Const, Expr
from loopwright.ir.region import Dialect
from loopwright.ir.stmt import For, Stmt
from loopwright.ir.types import Scalar
from loopwright.ir.walk import find
from loopwright.source.matlab.syntax import Role

_MOST_ON_THE_STACK = 1024
_LEAST_FOR_THREADS = 50_000
# Several pieces for each thread even out a triangle.
_PIECES_FOR_EACH = 4


def c_file(work: Work, schedule: Schedule, marked: bool = False) -> str:
    """`marked`: the loops are a region with the kernel's name."""
    signature, loops = work.signature, loops_of(work, schedule)
    names = Spellings([*signature.taken, *work.arrays, *(each.counter for each in find(loops.body, For))])
    real, fail, allocate = signature.real.name, names.new("fail"), names.new("allocate")
    writer = _Writer(loops, signature.real, allocate, names, Statements(Dialect(prefix="")))
    nests = list(map(writer.nest, schedule.tree, loops.body))
    if marked:
        first, last = _worth_tuning(schedule)
        nests[first].insert(0, f"#pragma loopwright block={signature.name}")
        nests[last].append("#pragma loopwright endblock")
    scalars = [each for each in signature.arguments if each.name != each.local and each.local in loops.lengths]
    room = {name: loops.lengths[name] for name, home in loops.room.items() if not (home and home.threads > 1)}
    lines = [
        *_size_checks(signature, fail),
        *(f"(void){each.name};" for each in signature.arguments if each.local not in loops.lengths),
        *(f"{real} {each.local} = {f'*{each.name}' if each.operand.role is Role.INOUT else 0};" for each in scalars),
        *writer.declared(room),
        "",
        *chain(*nests),
        "",
        *(f"*{each.name} = {each.local};" for each in scalars),
        *writer.freed(room),
    ]
    text = _text(lines).strip("\n")
    helpers = [name for name, call in (("fail.c", fail), ("allocate.c", allocate)) if f" {call}(" in text]
    if not all(math.isfinite(each.value) for each in find(loops.body, Const)):
        helpers.append("finite.c")
    words = {"name": signature.name, "real": real, "fail": fail, "allocate": allocate}
    return template("function.c").substitute(
        words,
        helpers="".join(template(name).substitute(words) + "\n" for name in helpers),
        prototype=signature.prototype(restrict=True),
        body=text,
    )


@dataclass(frozen=True, slots=True)
class _Writer:
    loops: Loops
    real: Scalar
    allocate: str
    names: Spellings
    printer: Statements

    def declared(self, room: Mapping[str, Expr | None]) -> Iterator[str]:
        for name, length in room.items():
            if length is None:
                yield f"{self.real.name} {name} = 0;"
            elif _is_small(length):
                yield f"{self.real.name} {name}[{self.printer.show(length)}];"
            else:
                yield f"{self.real.name} *restrict {name} = {self.allocate}({self.printer.show(length)});"

    def freed(self, room: Mapping[str, Expr | None]) -> Iterator[str]:
        return (f"free({name});" for name, length in room.items() if length and not _is_small(length))

    def nest(self, node: Node, code: Stmt) -> list[str]:
        if not (isinstance(node, Loop) and isinstance(code, For) and node.threads > 1):
            return list(self.printer.body((code,)))
        loops, show, printed = self.loops, self.printer.show, self.printer.body
        share = share_of(node, code, loops.lengths, self.real, self.names)
        room = {**share.copies, **{name: loops.lengths[name] for name, home in loops.room.items() if home is node}}
        own = {name: self.names.new(name) for name in ("share", "piece", "first", "last")}
        piece = replace(share.loop, first=Affine.of(own["first"]), last=Affine.of(own["last"]))
        text = template("shared.c").substitute(
            own,
            threads=node.threads,
            length=show(add(code.last, ONE), SUM),
            width=show(next(filter(None, share.copies.values()))),
            least=_LEAST_FOR_THREADS,
            pieces=8 * _PIECES_FOR_EACH * node.threads,
            start=_text([*self.declared(room), *printed(share.start)]),
            loop=_text(indented(printed((piece,)))),
            finish=_text(indented(printed(share.finish))),
            end=_text(self.freed(room)),
        )
        return list(filter(None, text.splitlines()))


def _text(lines: Iterable[str]) -> str:
    return "\n".join(line.rstrip() for line in indented(list(lines)))


def _is_small(length: Expr) -> bool:
    return 0 < (constant(length) or 0) <= _MOST_ON_THE_STACK


def _worth_tuning(schedule: Schedule) -> tuple[int, int]:
    """The first and last of its nests. Shallower ones at either end would only use up trials, unless they hold sums."""
    placed = [(number, leaf) for number, node in enumerate(schedule.tree) for leaf, _ in leaves([node])]
    depth = max(len(leaf.loops) for _, leaf in placed)
    numbers = [number for number, leaf in placed if len(leaf.loops) == depth or leaf.task.fold]
    return numbers[0], numbers[-1]


def _size_checks(signature: Signature, fail: str) -> Iterator[str]:
    first: dict[Size, str] = {}
    for name, size in (pair for argument in signature.arguments for pair in argument.lengths.items()):
        if wanted := size.fixed or first.get(size):
            yield f'if ({name} != {wanted}) {fail}("{name} must equal {wanted}");'
        else:
            first[size] = name
            yield f"const long {signature.extent(size)} = {name};"
            yield f'if ({signature.extent(size)} < 0) {fail}("{name} must not be negative");'
