"""The range-based `for`, as a loop that counts the elements."""

from __future__ import annotations

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import AddressOf, Binary, Const, Expr, Var
from loopwright.ir.stmt import Assign, Body, Declare
from loopwright.ir.types import INDEX, INT, Array, Record
from loopwright.source.c import expressions, storage, stores
from loopwright.source.c.libclang import Node
from loopwright.source.c.scope import Effects, Frame
from loopwright.source.c.text import split
from loopwright.source.c.types import convert
from loopwright.source.cpp import library, references


def header(frame: Frame, loop: Node) -> tuple[Body, Expr, Body, Body]:
    """What runs before the loop, its test, and what runs before and after its body."""
    scope, span = frame.scope, frame.scope.span(loop)
    variable, source = loop.children[0], loop.children[-2]
    text = scope.unit.text_of.get(loop.spelled_at.file)
    if not text or len(split(text.phrase(loop.spelled_at.offset)[2:-1], ";")) > 1:
        raise Refusal("a range-based loop with an initialiser is not modelled", None, "put that before the loop")
    if variable.kind != "VAR_DECL":
        raise Refusal("a structured binding is not modelled", None, "name the element, and use its members")
    before, each = Effects(), Effects()
    whole = references.require_object(scope, expressions.value(frame, source, before))
    if isinstance(whole.type, Array) and source.type.canonical.length >= 0:
        start = expressions.decayed(whole)
        length: Expr = whole.type.length or storage.constant_lengths(scope, source.type)[0] or expressions.ZERO
    else:
        start, length = library.elements(scope, whole)
    first = references.held(frame, expressions.element(start, expressions.ZERO), loop, before)
    count = expressions.saved(frame, convert(length, INDEX), loop, before)
    counter = Var(variable.name, INDEX, scope.serial())
    before.now.extend([Declare(counter), Assign(counter, Const(0, INDEX), span)])

    element = expressions.element(AddressOf(first), counter)
    given = variable.initialiser
    if given and variable.type.is_reference and references.is_lvalue(given):
        references.bind_to_place(frame, variable, element, each)
    else:
        storage.require_plain_data(variable.type.referent)
        declared = storage.declare(frame, variable, each)
        copy = expressions.decayed(element)
        if Record in (type(declared.type), type(copy.type)) and (declared.type != copy.type or not _copies(given)):
            raise Refusal(f"'{variable.name}' is made by a call", None, "declare it with auto &")
        stores.store(frame, declared, convert(copy, declared.type), variable, each)
    step = Assign(counter, Binary("+", counter, Const(1, INDEX), INDEX), span)
    return tuple(before.now), Binary("<", counter, count, INT), tuple(each.now), (step,)


def _copies(initialiser: Node | None) -> bool:
    return bool(initialiser and initialiser.bare.kind == "CALL_EXPR" and initialiser.bare.referenced.copies_by_default)
