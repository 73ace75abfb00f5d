"""The step that puts a pragma of the user's choice on a loop."""

from __future__ import annotations

import re
from dataclasses import replace

from loopwright.ir.errors import Refusal
from loopwright.ir.stmt import While
from loopwright.steps import queries
from loopwright.steps.attempts import proved
from loopwright.steps.concurrency import parallelize
from loopwright.steps.naming import LoopRef, item_at, name_of
from loopwright.transform.marks import marked
from loopwright.transform.nest import Directive, Leaf, Nest

# Hints that no compiler takes as leave to change the answer, as Clang does `vectorize(enable)`.
_HARMLESS = re.compile(
    r"GCC unroll \d+|(no)?unroll(_and_jam)?( ?\(\d+\)| \d+)?|vector always|(GCC )?novector|nofusion"
    r"|loop_count[ (][\w ,()=]+"
    r"|clang loop( (unroll(_count)?|distribute|pipeline) ?\(\w+\)| vectorize ?\(disable\))+"
)
_ONLY_INDEPENDENCE = re.compile(
    r"(GCC |_CRI )?ivdep|omp simd( (safelen|simdlen) ?\(\d+\))*|simd"
    r"|clang loop( (vectorize|interleave|unroll)(_width|_count)? ?\(\w+\))+"
)
_SHARING = re.compile(r",? ?\b(private|firstprivate|lastprivate|shared|default|reduction) ?\([^()]*\)")
_PARALLEL = re.compile(r"omp parallel for\b(?P<simd> simd\b)?(?P<clauses>.*)")
_SCHEDULE = re.compile(r"schedule ?\( ?(\w+) ?(?:, ?(\d+) ?)?\)")
_COLLAPSE = re.compile(r"collapse ?\( ?(\d+) ?\)")


def pragma(nest: Nest, loop: LoopRef, text: str) -> Nest:
    """Put `#pragma text` on a loop. Unless it is a known harmless hint, the iterations must be independent.

    for i: S   ->   #pragma ivdep  for i: S

    A pragma that may assert more than that leaves the variant to be checked by running only.
    """
    text = " ".join(text.split()).removeprefix("#").lstrip().removeprefix("pragma ")
    if not text or not text.isascii() or not text.isprintable() or re.search(r"\\|/[/*]|\?\?", text):
        raise nest.refusal(f"a pragma is one line of ASCII without comments or backslashes, which {text!r} is not")
    # The variant has variables of its own, and which of them are private is worked out.
    text = _SHARING.sub("", text) if text.startswith("omp ") else text
    directive = Directive(text, harmless=bool(_HARMLESS.fullmatch(text)))
    if directive.harmless and isinstance(leaf := item_at(nest, loop), Leaf):
        return _on_kept_loop(nest, leaf, text)
    name = name_of(nest, loop)
    if shared := _PARALLEL.fullmatch(text):
        nest = _parallel(nest, name, shared["clauses"])
        return pragma(nest, name, "omp simd") if shared["simd"] else nest
    others = [mark.text for mark in nest.loop(name).marks if isinstance(mark, Directive)]
    if text in others:
        return nest
    if others and any(each.startswith(("omp ", "acc ")) for each in (text, *others)):
        raise nest.refusal(f"'{text}' and '{others[0]}' cannot both stand on the loop {name}")
    if not directive.harmless and not _ONLY_INDEPENDENCE.fullmatch(text):
        nest = replace(nest, unproved=(*nest.unproved, f"an unknown pragma on the loop {name}"))
    return proved(marked(nest, name, directive), f"pragma({name}: {text.replace('*', ' ')})")


def _parallel(nest: Nest, name: str, clauses: str) -> Nest:
    schedule, collapse = _SCHEDULE.search(clauses), _COLLAPSE.search(clauses)
    if rest := _COLLAPSE.sub("", _SCHEDULE.sub("", clauses)).strip(" ,"):
        reason = f"the clause '{rest}' is not supported"
        raise Refusal(
            reason, nest.model.span, "use schedule, collapse and the sharing clauses; --threads sets the count"
        )
    for inner in queries.band(nest, name)[1 : int(collapse[1]) if collapse else 1]:
        parallelize(nest, inner)
    return parallelize(nest, name, *((schedule[1], int(schedule[2]) if schedule[2] else None) if schedule else ()))


def _on_kept_loop(nest: Nest, leaf: Leaf, text: str) -> Nest:
    statement = leaf.statement
    match statement.body:
        case (While(prelude=()) as loop,):
            hinted = replace(statement, body=(replace(loop, pragmas=tuple(dict.fromkeys((*loop.pragmas, text)))),))
            statements = tuple(hinted if each is statement else each for each in nest.model.statements)
            return nest.remodelled(replace(nest.model, statements=statements)).noting(f"pragma({text})")
    raise Refusal("this loop is not modelled, and has no plain test for a pragma to stand before", statement.span)
