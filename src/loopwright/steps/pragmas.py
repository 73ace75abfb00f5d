"""The step that puts a pragma of the user's choice on a loop."""

from __future__ import annotations

import re
from dataclasses import replace

from loopwright.ir.errors import Refusal
from loopwright.ir.stmt import While
from loopwright.steps import queries
from loopwright.steps.attempts import proved
from loopwright.steps.concurrency import LANES, parallelize, vectorize
from loopwright.steps.naming import LoopRef, in_range, item_at, name_of
from loopwright.transform.directives import check_together
from loopwright.transform.marking import marked
from loopwright.transform.marks import Directive
from loopwright.transform.nest import Nest
from loopwright.transform.tree import Leaf

MAX_COUNT = 65534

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
_EACH_THREAD = re.compile(r"omp (target )?(parallel|teams)\b(?! (for|loop|distribute|master|masked)\b)")
_SIMD = re.compile(r"omp simd( (safelen|simdlen) ?\(\d+\))*")
_LENGTH = re.compile(r"(safelen|simdlen) ?\((\d+)\)")
_COUNT = re.compile(r"\b(?:unroll|unroll_and_jam|\w+_width|(?:unroll|interleave)_count|safelen|simdlen) ?\(?(\d+)")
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
    has_sum = bool(re.search(r"\breduction ?\(", text))
    # The variant has variables of its own, and which of them are private is worked out.
    text = _SHARING.sub("", text) if text.startswith("omp ") else text
    _check_form(nest, text)
    if _HARMLESS.fullmatch(text) and isinstance(leaf := item_at(nest, loop), Leaf):
        return _on_kept_loop(nest, leaf, text)
    name = name_of(nest, loop)
    if shared := _PARALLEL.fullmatch(text):
        nest = _parallel(nest, name, shared["clauses"])
        return _simd(nest, name, "omp simd", has_sum) if shared["simd"] else nest
    if _SIMD.fullmatch(text):
        return _simd(nest, name, text, has_sum)
    for inner in _collapsed(nest, name, text):
        proved(marked(nest, inner, Directive(text, harmless=False)), f"collapse({name}, {inner})")
    return _on_loop(nest, name, text)


def _check_form(nest: Nest, text: str) -> None:
    if _EACH_THREAD.match(text):
        raise Refusal(f"with '{text}', every thread runs the whole loop", nest.model.span, "use 'omp parallel for'")
    for count in _COUNT.findall(text):
        in_range(nest, "a pragma's count", int(count[:20]), 0 if text.startswith("GCC ") else 1, MAX_COUNT)
    lengths = {clause: int(length) for clause, length in _LENGTH.findall(text)}
    if lengths.get("simdlen", 1) > lengths.get("safelen", MAX_COUNT):
        raise nest.refusal(f"in '{text}', simdlen must not exceed safelen")


def _simd(nest: Nest, name: str, text: str, has_sum: bool) -> Nest:
    """Where a clause admits that iterations depend on each other, explicit vectors do what the pragma asks for."""
    lengths = {clause: int(length) for clause, length in _LENGTH.findall(text)}
    try:
        return _on_loop(nest, name, text)
    except Refusal:
        if not has_sum and lengths.get("safelen", 1) < LANES[0]:
            raise
    fitting = (lanes for lanes in LANES if lanes <= min(lengths.values(), default=0))
    return vectorize(nest, name, max(fitting, default=None))


def _collapsed(nest: Nest, name: str, clauses: str) -> list[str]:
    """The loops inside that a `collapse` clause covers too."""
    if not (collapse := _COLLAPSE.search(clauses)):
        return []
    band = queries.band(nest, name)
    return band[1 : in_range(nest, "the number of loops to collapse", int(collapse[1][:20]), 1, len(band))]


def _on_loop(nest: Nest, name: str, text: str) -> Nest:
    directive = Directive(text, harmless=bool(_HARMLESS.fullmatch(text)))
    if directive in nest.loop(name).marks:
        return nest
    if not directive.harmless and not _ONLY_INDEPENDENCE.fullmatch(text):
        nest = replace(nest, unproved=(*nest.unproved, f"an unknown pragma on the loop {name}"))
    return proved(marked(nest, name, directive), f"pragma({name}: {text.replace('*', ' ')})")


def _parallel(nest: Nest, name: str, clauses: str) -> Nest:
    schedule = _SCHEDULE.search(clauses)
    if rest := _COLLAPSE.sub("", _SCHEDULE.sub("", clauses)).strip(" ,"):
        reason = f"the clause '{rest}' is not supported"
        raise Refusal(
            reason, nest.model.span, "use schedule, collapse and the sharing clauses; --threads sets the count"
        )
    for inner in _collapsed(nest, name, clauses):
        parallelize(nest, inner)
    if not schedule:
        return parallelize(nest, name)
    return parallelize(nest, name, schedule[1], int(schedule[2]) if schedule[2] else None)


def _on_kept_loop(nest: Nest, leaf: Leaf, text: str) -> Nest:
    statement = leaf.statement
    match statement.body:
        case (While(prelude=()) as loop,):
            check_together((*loop.pragmas, text), statement.span)
            hinted = replace(statement, body=(replace(loop, pragmas=tuple(dict.fromkeys((*loop.pragmas, text)))),))
            statements = tuple(hinted if each is statement else each for each in nest.model.statements)
            return nest.remodelled(replace(nest.model, statements=statements)).noting(f"pragma({text})")
    raise Refusal("this loop is not modelled, and has no plain test for a pragma to stand before", statement.span)
