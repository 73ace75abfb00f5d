"""Assignments and first values. Structures are copied member by member."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import islice

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import AddressOf, Binary, Const, Expr, Index, Member, Var
from loopwright.ir.stmt import Assign, Declare, Stmt, While
from loopwright.ir.types import INDEX, INT, Array, Record
from loopwright.source.c import expressions, storage
from loopwright.source.c.constants import fixed_count
from loopwright.source.c.libclang import CType, Node
from loopwright.source.c.ordering import loads, may_overlap, require_independent
from loopwright.source.c.scope import Effects, Frame
from loopwright.source.c.types import convert
from loopwright.source.cpp import library
from loopwright.source.cpp.names import library_class

MAX_ELEMENTS = 128

# A part of an object: where it is, and its type as Clang has it.
Part = tuple[Expr, CType]


def _fields(ctype: CType) -> list[Node]:
    record = ctype.canonical.declaration
    if any(child.kind in ("STRUCT_DECL", "UNION_DECL") and child.is_unnamed_member for child in record.children):
        raise Refusal("a structure with unnamed members is used as a whole", None, "assign its members one by one")
    if ctype.bases or library_class(ctype):
        raise Refusal(f"an object of the class '{ctype.spelling}' is used as a whole", None, "use its parts")
    return ctype.fields


def _parts(frame: Frame, place: Expr, ctype: CType) -> Iterator[Part]:
    """The elements of an array, or the members of a structure."""
    ctype = ctype.canonical
    if isinstance(place.type, Array):
        for number in range(fixed_count(frame.scope, place.type.length)):
            yield Index(place, Const(number, INT)), ctype.inner
    elif library_class(ctype) == "array":
        yield library.built_in_array(frame.scope, place, ctype), ctype.fields[0].type
    else:
        frame.scope.relied.declarations[ctype.declaration] = None
        for field in _fields(ctype):
            yield (
                storage.member_of(frame, place, field, storage.lengths_of(frame, field, field.type, Effects())),
                field.type,
            )


def _leaves(frame: Frame, place: Expr, ctype: CType) -> Iterator[Expr]:
    if isinstance(place.type, Array | Record):
        for part in _parts(frame, place, ctype):
            yield from _leaves(frame, *part)
    else:
        yield place


def _limited(leaves: Iterator[Expr]) -> list[Expr]:
    found = list(islice(leaves, MAX_ELEMENTS + 1))
    if len(found) > MAX_ELEMENTS:
        raise Refusal(f"more than {MAX_ELEMENTS} elements are set at once", None, "set them in a loop")
    return found


def store(frame: Frame, target: Expr, given: Expr, node: Node, out: Effects) -> None:
    """Assign a value of the type that `node` has."""
    span = frame.scope.span(node)
    if not isinstance(target.type, Record):
        out.now.append(Assign(target, given, span))
        return
    written = _limited(_leaves(frame, target, node.type))

    def pinned(place: Expr) -> Expr:
        """In `*p = *p->next`, the first stores must not move the later ones."""
        if any(may_overlap(read, leaf) for read in loads(AddressOf(place)) for leaf in written):
            return Index(expressions.saved(frame, AddressOf(place), node, out), expressions.ZERO)
        return place

    pairs = zip(_leaves(frame, pinned(target), node.type), _leaves(frame, pinned(given), node.type), strict=True)
    out.now.extend(Assign(leaf, source, span) for leaf, source in pairs)


def compound_literal(frame: Frame, node: Node, out: Effects) -> Var:
    of = storage.written_type(frame, node, out)
    if not isinstance(of, Record):
        raise Refusal("only compound literals of structures are modelled", None, "use a variable")
    return made_from(frame, of, node.type, node.children[-1], out)


def made_from(frame: Frame, of: Record, ctype: CType, braces: Node, out: Effects) -> Var:
    """A temporary structure with the values of a list."""
    temporary = frame.scope.temporary(of)
    out.now.append(Declare(temporary))
    initialise(frame, (temporary, ctype), braces, out)
    return temporary


def initialise(frame: Frame, part: Part, node: Node, out: Effects) -> None:
    place, ctype = part
    if node.kind != "INIT_LIST_EXPR" or (frame.scope.cpp and not isinstance(place.type, Array | Record)):
        given, source = expressions.assigned_value(frame, node, out)
        store(frame, place, expressions.fitted(given, source, place.type, ctype), node, out)
    elif isinstance(place.type, Array | Record) and _is_zero(node):
        _clear(frame, part, node, out)
    else:
        leaves = _limited(_leaves(frame, place, ctype))
        entries = list(_braced(frame, part, node))
        calls_before = frame.scope.inlined_calls
        effects = [Effects() for _ in entries]
        for (target, entry), own in zip(entries, effects, strict=True):
            initialise(frame, target, entry, own)
        if frame.scope.inlined_calls != calls_before:
            require_independent([(_apart_from(leaves, own), expressions.ZERO) for own in effects])
        given_leaves = {leaf for target, _ in entries for leaf in _leaves(frame, *target)}
        span = frame.scope.span(node)
        out.now.extend(Assign(leaf, _zero(leaf), span) for leaf in leaves if leaf not in given_leaves)
        out.now.extend(statement for own in effects for statement in own.now)


def _apart_from(leaves: Sequence[Expr], effects: Effects) -> list[Stmt]:
    """The effects with the stores into the new object redirected, since no other entry may depend on them."""
    sink = Var("", INT)
    kept = (Assign(sink, s.value) if isinstance(s, Assign) and s.target in leaves else s for s in effects.now)
    return [Declare(sink), *kept]


def _zero(leaf: Expr) -> Expr:
    return convert(expressions.ZERO, leaf.type)


def _is_zero(node: Node) -> bool:
    """Whether a list holds only zeros that were typed as such, and not as macros."""
    entries = (inner for inner in node.walk() if inner.kind != "INIT_LIST_EXPR" and not inner.is_conversion)
    return all(e.kind.endswith("_LITERAL") and e.evaluate() == 0 and e.spelled_at == e.start for e in entries)


def _clear(frame: Frame, part: Part, node: Node, out: Effects) -> None:
    """Set an object to zero. An array that is long, or whose length is symbolic, gets a loop."""
    place, ctype = part
    span = frame.scope.span(node)
    length = place.type.length if isinstance(place.type, Array) else None
    if length is not None and not (isinstance(length, Const) and ctype.size <= MAX_ELEMENTS * INT.size):
        counter, body = frame.scope.temporary(INDEX), Effects()
        _clear(frame, (Index(place, counter), ctype.canonical.inner), node, body)
        step = Assign(counter, Binary("+", counter, Const(1, INDEX), INDEX), span)
        loop = While((), Binary("<", counter, convert(length, INDEX), INT), (*body.now, step), span)
        out.now.extend([Declare(counter), Assign(counter, Const(0, INDEX), span), loop])
    elif isinstance(place.type, Array | Record):
        for inner in _parts(frame, place, ctype):
            _clear(frame, inner, node, out)
    else:
        out.now.append(Assign(place, _zero(place), span))


def _braced(frame: Frame, part: Part, braces: Node) -> Iterator[tuple[Part, Node]]:
    """Pair each expression in a list with the part that it initialises."""
    entries = deque(braces.children)
    parts = list(_parts(frame, *part)) if isinstance(part[0].type, Array | Record) else [part]
    at = 0
    while entries:
        if _is_designated(entries[0]):
            designator, *given = entries.popleft().children
            names = [place.name if isinstance(place, Member) else "" for place, _ in parts]
            if designator.kind != "MEMBER_REF" or len(given) != 1 or designator.name not in names:
                raise Refusal("only designators of the form .member are modelled", None, "use assignments")
            at = names.index(designator.name)
            entries.appendleft(given[0])
        if at >= len(parts):
            raise Refusal("the list has more values than the object has elements")
        yield from _unbraced(frame, parts[at], entries)
        at += 1


def _unbraced(frame: Frame, part: Part, entries: deque[Node]) -> Iterator[tuple[Part, Node]]:
    """Take as many entries as one part needs."""
    of = part[0].type
    is_whole = isinstance(of, Record) and entries[0].type.canonical.kind == "RECORD"
    if entries[0].kind == "INIT_LIST_EXPR":
        yield from _braced(frame, part, entries.popleft())
    elif not isinstance(of, Array | Record) or (
        is_whole and entries[0].type.canonical.declaration == part[1].canonical.declaration
    ):
        yield part, entries.popleft()
    else:
        for inner in _parts(frame, *part):
            if entries and not _is_designated(entries[0]):
                yield from _unbraced(frame, inner, entries)


def _is_designated(entry: Node) -> bool:
    return entry.kind == "UNEXPOSED_EXPR" and entry.type.kind == "VOID"
