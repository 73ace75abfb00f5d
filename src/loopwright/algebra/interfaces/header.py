"""The header for C and C++."""

from loopwright.algebra.signature import Signature
from loopwright.algebra.templates import template


def header(signature: Signature) -> str:
    return template("header.h").substitute(
        name=signature.name,
        legend="\n".join(f"   {line}" for line in signature.legend()),
        guard=f"KERNEL_{signature.name}_INCLUDED",
        prototype=signature.prototype(),
    )
