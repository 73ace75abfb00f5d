"""A Fortran module with an interface to the C function."""

from loopwright.algebra.naming import Spellings
from loopwright.algebra.signature import Signature
from loopwright.algebra.templates import template

_LONGEST_STEM = 40


def fortran_module(signature: Signature) -> str:
    """Fortran cannot tell `A` from `a`, so the second of those gets an underscore."""
    kind, module = f"c_{signature.real.name}", f"{signature.name}_interface"
    names = Spellings([signature.name, module, kind, "c_int"], lambda _: False, str.lower)
    dummies, declarations = [], []
    for argument in signature.arguments:
        lengths = [names.new(name[:_LONGEST_STEM]) for name in argument.lengths]
        name = names.new(argument.operand.name[:_LONGEST_STEM])
        dummies += [*lengths, name]
        declarations += [f"integer(c_int), value :: {each}" for each in lengths]
        passing = "value" if argument.is_by_value else f"intent({argument.operand.role})"
        axes = ", &\n        ".join(lengths[::-1] if argument.operand.by_rows else lengths)
        entity = f"{name}({axes})" if lengths else name
        declarations.append(f"real({kind}), {passing} :: {entity}")
    return template("interface.f90").substitute(
        name=signature.name,
        legend="\n".join(f"! {line}" for line in signature.legend()),
        module=module,
        kind=kind,
        dummies=", &\n".join(f"        {each}" for each in dummies),
        declarations="\n".join(f"      {line}" for line in declarations),
    )
