"""Intrinsic functions."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import reduce

from loopwright.ir.errors import Refusal
from loopwright.ir.expr import Binary, Call, Cast, Const, Expr, Select, Unary
from loopwright.ir.stmt import Assign, Declare, If, Stmt
from loopwright.ir.types import INT, Kind, Scalar
from loopwright.ir.walk import walk
from loopwright.source.fortran import designators, expressions
from loopwright.source.fortran.frame import Evaluation, Frame
from loopwright.source.fortran.indices import ONE, counters, extent, loops, not_negative, times
from loopwright.source.fortran.syntax import Operation, Part, Reference, Tree, bind
from loopwright.source.fortran.types import REAL_MODELS, common_type, convert, kind_of, scalar, type_of

MAX_REPEATED_NODES = 24
_LIKE_ARGUMENT = frozenset(
    """sqrt exp log log10 sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf erfc erfc_scaled gamma
    log_gamma hypot bessel_j0 bessel_j1 bessel_y0 bessel_y1 sign dim mod modulo min max conjg fraction spacing rrspacing
    nearest scale set_exponent ishft ishftc shiftl shiftr shifta ibset ibclr ibits iand ior ieor not
    dsqrt dexp dlog dlog10 dsin dcos dtan dasin dacos datan datan2 dsinh dcosh dtanh derf derfc dsign ddim dmod dmin1
    dmax1 dint dnint alog alog10 amod amin1 amax1 isign idim csqrt cexp clog csin ccos dconjg zsqrt zexp cdsqrt
    cdexp min0 max0 iabs""".split()  # noqa: SIM905
)
_REAL_PART = frozenset({"abs", "dabs", "cabs", "cdabs", "zabs", "aimag", "dimag", "imag"})
_RESULTS = {
    **dict.fromkeys(("nint", "idnint", "floor", "ceiling"), "integer"),
    **dict.fromkeys(("exponent", "popcnt", "poppar", "leadz", "trailz"), "integer"),
    **dict.fromkeys(("btest", "isnan", "bge", "bgt", "ble", "blt"), "logical"),
}
_CONVERSIONS = {
    **dict.fromkeys(("int", "ifix", "idint"), "integer"),
    **dict.fromkeys(("real", "float", "sngl", "dble", "dfloat", "dreal"), "real"),
    **dict.fromkeys(("cmplx", "dcmplx"), "complex"),
    "logical": "logical",
}
_WITH_KIND = frozenset({"nint", "floor", "ceiling", "aint", "anint"})
_INTEGER_OPERATORS = {"mod": "%", "iand": "&", "ior": "|", "ieor": "^"}
_REDUCTIONS = frozenset({"sum", "product", "maxval", "minval", "dot_product", "count", "any", "all"})


def is_elemental(name: str) -> bool:
    return any(name in names for names in (_LIKE_ARGUMENT, _REAL_PART, _RESULTS, _CONVERSIONS, _WITH_KIND, ["merge"]))


def call(at: Evaluation, part: Part) -> Expr:
    name = part.name
    if not _means_the_same(at.frame, name):
        reason = f"a function or construct here uses the intrinsic '{name}', which is hidden where the loops are"
        raise Refusal(reason, way_out="rename yours")
    if not part.arguments:
        pass
    elif name in _CONVERSIONS:
        return _conversion(at, part)
    elif name in _WITH_KIND:
        return _rounded(at, part)
    elif name == "merge":
        then, otherwise, mask = _all_of(part, ("tsource", "fsource", "mask"))
        sides = expressions.value(at, then), expressions.value(at, otherwise)
        return Select(expressions.condition(at, mask), sides[0], convert(sides[1], type_of(sides[0])))
    elif is_elemental(name):
        trees = _all_of(part, tuple(map(str, range(len(part.arguments)))))
        return _elemental(at, name, [expressions.value(at, tree) for tree in trees])
    elif name == "transpose" and len(at.position) == 2:
        return expressions.value(Evaluation(at.frame, at.out, at.once, at.position[::-1]), *_all_of(part, ("matrix",)))
    elif name in ("size", "lbound", "ubound"):
        return _bound(at, part)
    elif name in ("present", "allocated", "associated"):
        return _existence(at, part)
    elif name in ("kind", "huge", "tiny", "epsilon", "digits", "radix", "bit_size"):
        return _property(at, part)
    elif name in _REDUCTIONS:
        return _reduction(at, part)
    elif name == "matmul":
        raise Refusal("the compiler chooses the order of the sums in 'matmul'", way_out="write the loops out")
    way_out = "make it a function of a module, or move the call out of the loop"
    raise Refusal(
        f"'{name}' is neither a function with a visible body nor an intrinsic that is modelled", None, way_out
    )


def _means_the_same(frame: Frame, name: str) -> bool:
    """Whether generated code reaches the intrinsic by its name."""
    lookup, home = frame.lookup, frame.home
    entity = lookup.find(home, name)
    if frame.scope is home or (entity and entity is lookup.find(frame.scope, name)):
        return True
    return lookup.is_intrinsic(home, name) and not lookup.is_hidden(home, name)


def _all_of(part: Part, keywords: tuple[str, ...]) -> list[Tree]:
    given = bind(part, keywords)
    if len(given) != len(keywords):
        raise Refusal(f"'{part.name}' is not modelled with these arguments")
    return list(given.values())


def _with_kind(at: Evaluation, part: Part, keywords: tuple[str, ...]) -> tuple[list[Expr], int | None]:
    given = bind(part, (*keywords, "kind"))
    kind = at.frame.lookup.integer(at.frame.scope, given.pop("kind")) if "kind" in given else None
    if keywords[0] not in given:
        raise Refusal(f"'{part.name}' is not modelled with these arguments")
    return [expressions.value(at, tree) for tree in given.values()], kind


def _conversion(at: Evaluation, part: Part) -> Expr:
    base, lookup = _CONVERSIONS[part.name], at.frame.lookup
    values, kind = _with_kind(at, part, ("x", "y") if base == "complex" else ("a",))
    source = type_of(values[0])
    if part.name.startswith("d"):
        kind = lookup.options.double
    elif part.name == "real" and source.kind is Kind.COMPLEX:
        kind = kind or kind_of(source)
    of = scalar(base, kind) if kind else lookup.default(base)
    return convert(values[0], of) if len(values) == 1 else Call("cmplx", (*values, Const(kind_of(of), INT)), of)


def _rounded(at: Evaluation, part: Part) -> Expr:
    (value,), kind = _with_kind(at, part, ("a",))
    of = at.frame.lookup.default("integer") if part.name in _RESULTS else type_of(value)
    if kind is None:
        return Call(part.name, (value,), of)
    return Call(part.name, (value, Const(kind, INT)), scalar(_RESULTS.get(part.name, "real"), kind))


def _elemental(at: Evaluation, name: str, values: Sequence[Expr]) -> Expr:
    of = type_of(values[0])
    if name in _RESULTS:
        return Call(name, tuple(values), at.frame.lookup.default(_RESULTS[name]))
    generic = {"min0": "min", "max0": "max", "iabs": "abs"}.get(name, name)
    if generic in ("min", "max", "modulo", "dim", "amin1", "amax1", "dmin1", "dmax1", *_INTEGER_OPERATORS):
        of = reduce(common_type, map(type_of, values))
        values = [convert(value, of) for value in values]
    if of.kind is Kind.SIGNED:
        if generic in _INTEGER_OPERATORS and len(values) == 2:
            return Binary(_INTEGER_OPERATORS[generic], values[0], values[1], of)
        if generic == "not":
            return Unary("~", values[0], of)
        if generic == "abs":
            return _extreme(at, ">=", value := _repeatable(at, values[0]), Unary("-", value, of))
        if generic in ("min", "max"):
            return reduce(lambda left, right: _extreme(at, "<=" if generic == "min" else ">=", left, right), values)
    return Call(name, tuple(values), scalar("real", kind_of(of)) if name in _REAL_PART else of)


def _repeatable(at: Evaluation, value: Expr) -> Expr:
    return at.saved("operand", value) if sum(1 for _ in walk(value)) > MAX_REPEATED_NODES else value


def _extreme(at: Evaluation, op: str, left: Expr, right: Expr) -> Expr:
    left, right = _repeatable(at, left), _repeatable(at, right)
    return Select(Binary(op, left, right, INT), left, right)


def _bound(at: Evaluation, part: Part) -> Expr:
    lookup, scope = at.frame.lookup, at.frame.scope
    given = bind(part, ("array", "dim", "kind"))
    of = scalar("integer", lookup.integer(scope, given["kind"])) if "kind" in given else lookup.default("integer")
    array, chosen = given.get("array"), lookup.integer(scope, given["dim"]) if "dim" in given else None
    if not isinstance(array, Reference) or not designators.is_data(at.frame, array):
        raise Refusal(f"'{part.name}' of an expression is not modelled")
    view = designators.view(at, array)
    if not (part.name == "size" and view.axes if chosen is None else 1 <= chosen <= len(view.axes)):
        raise Refusal(f"'{part.name}' is not modelled with these arguments")
    if view.path and not view.path.is_element:
        dimension, kind = f", {chosen}" if chosen else "", f", kind={of.size}" if "kind" in given else ""
        return Call(f"{part.name}({view.path.text}{dimension}{kind})", (), of)
    axes = view.axes if chosen is None else view.axes[chosen - 1 : chosen]
    if part.name != "size" and axes[0].lower != ONE:
        raise Refusal(f"'{part.name}' of an array that is declared in the loops is not modelled")
    return convert(ONE if part.name == "lbound" else reduce(times, (not_negative(extent(axis)) for axis in axes)), of)


def _existence(at: Evaluation, part: Part) -> Expr:
    (tree,) = _all_of(part, ("a",))
    view = designators.view(at, tree) if isinstance(tree, Reference) and not at.frame.callers else None
    if not view or not view.path:
        raise Refusal(f"'{part.name}' is not modelled for this argument")
    return Call(f"{part.name}({view.path.text})", (), at.frame.lookup.default("logical"))


def _property(at: Evaluation, part: Part) -> Expr:
    (tree,) = _all_of(part, ("x",))
    apart = Evaluation.of(at.frame)
    position = (ONE,) * len(expressions.shape(apart, tree))
    of = type_of(expressions.value(Evaluation(at.frame, [], [], position), tree))
    integers = {"kind": kind_of(of), "radix": 2}
    own: dict[str, float] = {}
    if of.kind is Kind.SIGNED:
        integers["digits"], own = 8 * of.size - 1, {"huge": of.limits[1], "bit_size": 8 * of.size}
    elif of.kind is Kind.REAL:
        digits, least, greatest = REAL_MODELS[of.size]
        integers["digits"] = digits
        huge = min((2 - 2.0 ** (1 - digits)) * 2.0 ** (greatest - 1), sys.float_info.max)
        own = {"huge": huge, "tiny": 2.0 ** (least - 1), "epsilon": 2.0 ** (1 - digits)}
    if part.name in integers:
        return Const(integers[part.name], at.frame.lookup.default("integer"))
    if part.name not in own:
        raise Refusal(f"'{part.name}' is not modelled with these arguments")
    return Const(own[part.name], of)


def _reduction(at: Evaluation, part: Part) -> Expr:
    """Only those of integers and logicals, whose order does not matter."""
    name, frame = part.name, at.frame
    is_logical = name in ("count", "any", "all")
    trees = _all_of(part, ("vector_a", "vector_b") if name == "dot_product" else ("mask" if is_logical else "array",))
    tree = trees[0] if len(trees) == 1 else Operation("*", tuple(trees))
    extents = expressions.shape(at, tree)
    position = counters(frame, len(extents))
    each = Evaluation(frame, [], at.out, position)
    item = expressions.condition(each, tree) if is_logical else expressions.value(each, tree)
    of: Scalar = frame.lookup.default("integer" if name == "count" else "logical") if is_logical else type_of(item)
    if not is_logical and of.kind is not Kind.SIGNED:
        raise Refusal(f"the compiler chooses the order in which '{name}' takes real numbers", None, "write a loop")
    result = frame.fresh(name, of)
    step: Stmt
    if name in ("any", "all"):
        step = Assign(result, Cast(Binary("||" if name == "any" else "&&", result, item, INT), of), frame.span)
    elif name == "count":
        step = If(item, (Assign(result, Binary("+", result, Const(1, of), of), frame.span),), (), frame.span)
    elif name in ("maxval", "minval"):
        step = Assign(result, _extreme(each, ">=" if name == "maxval" else "<=", result, item), frame.span)
    else:
        step = Assign(result, Binary("*" if name == "product" else "+", result, item, of), frame.span)
    start = {"product": 1, "all": 1, "maxval": of.limits[0], "minval": of.limits[1]}.get(name, 0)
    at.out.extend((Declare(result), Assign(result, Const(start, of), frame.span)))
    at.out.extend(loops(position, extents, (*each.out, step), frame.span))
    return result
