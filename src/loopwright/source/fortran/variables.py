"""The user's variables and their components, with what is known of their memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Binary, Call, Const, Expr, Member, Symbol, Var
from loopwright.ir.stmt import Exit, If
from loopwright.ir.types import INDEX, INT, Array, Bounds, Record, Scalar, Type
from loopwright.source.fortran.frame import Axis, Frame, Path, View
from loopwright.source.fortran.indices import ONE, subscripted
from loopwright.source.fortran.patterns import names_in, split
from loopwright.source.fortran.scopes import Entity
from loopwright.source.fortran.syntax import parse

_UNMODELLED = {
    "volatile": "is volatile, and every access to it must stay as it is",
    "asynchronous": "is asynchronous, and every access to it must stay as it is",
    "codimension": "is a coarray, which is not modelled",
    "cray": "belongs to a Cray pointer, which is not modelled",
    "selected": "gets its type or rank from a select construct, which is not modelled",
    **dict.fromkeys(("external", "procedure", "generic", "type"), "is not a variable"),
}


def require_plain(entity: Entity) -> None:
    if reason := next((reason for attribute, reason in _UNMODELLED.items() if entity.has(attribute)), None):
        raise Refusal(f"'{entity.name}' {reason}")
    if ".." in entity.bounds or (entity.bounds and entity.type.startswith("class")):
        raise Refusal(f"the rank or the type of the array '{entity.name}' is not known until it runs")


def is_visible(frame: Frame, entity: Entity, name: str) -> bool:
    """Whether generated code can reach the entity by this name."""
    return frame.lookup.variable(frame.home, name) is entity


def inquiry(frame: Frame, function: str, arguments: str) -> str:
    """The text of a call that the source leaves unsaid."""
    if frame.lookup.is_hidden(frame.home, function):
        reason = f"generated code needs the intrinsic '{function}', which is hidden here"
        raise Refusal(reason, frame.span, "rename yours")
    return f"{function}({arguments})"


def variable(frame: Frame, entity: Entity, name: str) -> View:
    require_plain(entity)
    if not is_visible(frame, entity, name):
        raise Refusal(f"'{name}' is used by a function or construct here, but is hidden or unknown where the loops are")
    is_outer = entity.scope.unit is not frame.home.unit
    if frame.callers and frame.threaded and not entity.has("parameter"):
        raise Refusal(f"a function uses '{name}', which OpenMP may make private here", way_out="pass it as an argument")
    if not entity.statements:
        frame.shared.undeclared[name] = None
    is_dummy = entity.has("dummy") and not entity.has("value")
    # Another scope may lay other names over the same common block.
    aliased = is_dummy or entity.has("pointer", "equivalence") or (entity.has("common") and is_outer)
    is_static = entity.has("save", "static", "common", "target", "bind") or entity.scope.saves_all
    root = Var(
        name,
        INT,
        frame.shared.serial(entity),
        exposed=aliased or is_outer or is_static,
        per_thread=entity.has("threadprivate"),
        aliased=aliased,
        exists_if=(inquiry(frame, "present", name),) if entity.has("optional") else (),
    )
    first_name = frame.shared.spellings.setdefault((entity, frame.home), name)
    return whole(frame, entity, Path(first_name, root, is_constant=entity.has("parameter")))


def whole(frame: Frame, entity: Entity, path: Path) -> View:
    """What a path leads to, as one variable of the IR. `entity` declares its last part."""
    of, root = frame.lookup.type(entity), path.root
    for attribute, test in (("allocatable", "allocated"), ("pointer", "associated")):
        if entity.has(attribute):
            root = replace(root, exists_if=(*root.exists_if, inquiry(frame, test, path.text)))
    aliased = root.aliased or entity.has("pointer")
    exposed = root.exposed or aliased or bool(entity.bounds) or entity.has("allocatable")
    root = replace(root, aliased=aliased, exposed=exposed and not path.is_constant)
    made = replace(
        root, name=path.text, type=_ir_type(frame, entity, of), serial=frame.shared.serial((root.serial, path.text))
    )
    frame.shared.named.add(made)
    if frame.callers:
        frame.shared.reached.add(made)
    return View(
        of,
        _axes(frame, entity, path.text),
        lambda subscripts: subscripted(made, subscripts),
        replace(path, root=root, is_element=False),
        entity.has("allocatable"),
    )


def _ir_type(frame: Frame, entity: Entity, element: Scalar | Entity) -> Type:
    of: Type = element if isinstance(element, Scalar) else Record(element.name)
    # Old code writes `a(1)` for `a(*)`.
    last = "".join(entity.bounds[-1:]).rpartition(":")[2].strip()
    is_open = entity.has("dummy") and (last == "*" or last.isdigit())
    for number, written in enumerate(entity.bounds, 1):
        *lower, upper = split(written, ":")
        ends = "".join(lower) or ("" if entity.has("allocatable", "pointer") else "1"), upper.strip("*")
        first, final = (frame.lookup.peek(entity.scope, end) if end else None for end in ends)
        bounds = Bounds.OPEN if is_open and number == len(entity.bounds) else Bounds.OWN
        of = Array(of, bounds=bounds, declared=(first, final))
    return of


def _axes(frame: Frame, entity: Entity, text: str | None) -> tuple[Axis, ...]:
    """Bounds are asked of the array, since the variables in its declaration may have changed."""

    def bound(written: str, function: str, dimension: int) -> Expr:
        if written.lstrip("+-").isdecimal():
            return Const(int(written), INDEX)
        if text is None:
            return Const(frame.lookup.integer(entity.scope, parse(written)), INDEX)
        frame.lookup.symbolic.update(names_in(written))
        return Call(inquiry(frame, function, f"{text}, {dimension}, {INDEX.size}"), (), INDEX)

    axes = []
    for dimension, written in enumerate(entity.bounds, 1):
        *first, last = split(written, ":")
        is_from_one = not "".join(first) and not entity.has("allocatable", "pointer")
        lower = ONE if is_from_one else bound("".join(first), "lbound", dimension)
        axes.append(Axis(lower, None if last == "*" else bound(last, "ubound", dimension)))
    return tuple(axes)


def component(frame: Frame, view: View, name: str) -> View:
    entity = _member(frame, view.of, name)
    require_plain(entity)
    is_apart = entity.has("pointer", "allocatable")
    path = view.path and replace(view.path, text=f"{view.path.text}%{name}")
    if path and not view.axes and (is_apart or not path.is_element):
        for read in path.reads:
            frame.shared.guards += [_unchanged(frame, read)] if read.exposed else []
        # With other subscripts, another path may lead to the same place.
        root = replace(path.root, aliased=path.root.aliased or ("(" in path.text and not path.is_constant))
        return whole(frame, entity, replace(path, root=root))
    if is_apart:
        way_out = "mark the loops in which it stays the same"
        raise Refusal(f"'%{name}' is a different pointer or allocatable from one iteration to the next", None, way_out)
    if view.axes and entity.bounds:
        raise Refusal(f"the array component '%{name}' of a whole array or section is not modelled")
    of = frame.lookup.type(entity)
    member_type, rank = _ir_type(frame, entity, of), len(view.axes)

    def element(subscripts: Sequence[Expr]) -> Expr:
        return subscripted(Member(view.element(subscripts[:rank]), name, member_type), subscripts[rank:])

    return View(of, view.axes or _axes(frame, entity, None), element, None if rank else path)


def _unchanged(frame: Frame, read: Var) -> If:
    """A test that makes analysis see a read which is hidden in a variable's name, and guard it against writes."""
    leave = Exit("a change of subscript", frame.span, f"{read.name} stays the same")
    return If(Binary("!=", read, Call(read.name, (), read.type), INT), (leave,))


def _member(frame: Frame, of: Scalar | Entity, name: str) -> Entity:
    seen = []
    derived: Scalar | Entity | None = of
    while isinstance(derived, Entity) and derived.inner and derived not in seen:
        members = derived.inner
        if members.doubt:
            raise members.doubt
        frame.lookup.names.add(name)
        if found := members.entities.get(name):
            if not members.exports(name) and derived.scope not in frame.home.outwards():
                raise Refusal(f"a function uses the component '%{name}', which is private to its module")
            frame.lookup.relied.update(dict.fromkeys(found.statements))
            return found
        seen.append(derived)
        derived = frame.lookup.find(derived.scope, derived.value) if derived.value else None
    raise Refusal(f"'%{name}' is not a plain component of its type")


def element_path(frame: Frame, view: View, subscripts: Sequence[Expr]) -> Path | None:
    """The path to an element whose subscripts are names or numbers that the passage leaves alone."""
    if not view.path or isinstance(view.of, Scalar):
        return None
    texts, tests, reads = [], [], []
    for dimension, (subscript, axis) in enumerate(zip(subscripts, view.axes, strict=True), 1):
        match subscript:
            case Const(value):
                text = str(value)
            case Symbol(text):
                pass
            case Var(name=text) if not subscript.exists_if and stays(frame, subscript):
                reads.append(subscript)
            case _:
                return None
        if axis.upper is None:
            return None
        texts.append(text)
        lower, upper = (inquiry(frame, name, f"{view.path.text}, {dimension}") for name in ("lbound", "ubound"))
        tests.append(f"{lower} <= {text} .and. {text} <= {upper}")
    root = replace(view.path.root, exists_if=(*view.path.root.exists_if, *tests))
    text = f"{view.path.text}({', '.join(texts)})"
    return replace(view.path, text=text, root=root, is_element=True, reads=(*view.path.reads, *reads))


def stays(frame: Frame, read: Var) -> bool:
    return read in frame.shared.named and read.name.rpartition("%")[2] not in frame.changing
