"""One C file from several of the same kernel, with a decision tree that calls one of their functions."""

from collections.abc import Sequence
from dataclasses import replace

from loopwright.algebra.naming import Spellings
from loopwright.algebra.signature import Signature
from loopwright.emit.c.statements import Statements, indented
from loopwright.ir.expr import Binary, Call, Cast, Expr, Symbol
from loopwright.ir.region import Dialect
from loopwright.ir.stmt import Body, Evaluate
from loopwright.ir.types import DOUBLE, INT, VOID
from loopwright.learn.tree import Tree
from loopwright.tuning.dispatch.code import as_code


def size_names(signature: Signature) -> dict[str, str]:
    """For each size that the caller chooses, its name in the loops and the first argument that gives it."""
    pairs = [(size, name) for argument in signature.arguments for name, size in argument.lengths.items()]
    return {str(signature.extent(size)): name for size, name in reversed(pairs) if not size.fixed}


def joined(signature: Signature, tree: Tree, texts: Sequence[str], titles: Sequence[str]) -> str:
    """Its tests speak of the `size_names`, or of a product of them."""
    prototype, spellings, arguments = (
        signature.prototype(restrict=True),
        Spellings(signature.taken),
        size_names(signature),
    )
    names = [spellings.new(f"{signature.name}_version{number}") for number in range(len(texts))]
    comment, paragraphs, functions = texts[0].partition("\n")[0], dict[str, None](), []
    for name, text, title in zip(names, texts, titles, strict=True):
        head, _, body = text.partition("\n")[2].partition(prototype)
        paragraphs |= dict.fromkeys(filter(None, map(str.strip, head.split("\n\n"))))
        own = replace(signature, name=name).prototype(restrict=True)
        functions.append(f"/* {title.replace('*/', '* /')} */\nstatic {own}{body}")
    passed = [name for each in signature.arguments for name in (*each.lengths, each.name)]

    def value(feature: str) -> Expr:
        first, *others = (Symbol(arguments[name], INT) for name in feature.split("*"))
        product: Expr = Cast(first, DOUBLE) if others else first
        for factor in others:
            product = Binary("*", product, factor, DOUBLE)
        return product

    def calling(number: int) -> Body:
        return (Evaluate(Call(names[number], tuple(Symbol(name, VOID) for name in passed), VOID)),)

    lines = indented(list(Statements(Dialect(prefix="")).body(as_code(tree, value, calling))))
    return "\n\n".join([comment, *paragraphs, *map(str.strip, functions), "\n".join([prototype, "{", *lines, "}\n"])])
