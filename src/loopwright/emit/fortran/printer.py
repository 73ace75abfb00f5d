"""The text that replaces a nest: generated code first, and the user's own loops when it has not run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from zlib import crc32

from loopwright.emit.fortran.eager import Eager
from loopwright.emit.fortran.expressions import INTRINSICS, Expressions, kind_of, type_name
from loopwright.emit.fortran.lines import indented, laid_out
from loopwright.emit.fortran.statements import Statements, counters_in
from loopwright.ir.build import NO
from loopwright.ir.errors import Refusal, Span
from loopwright.ir.expr import Binary, Call, Expr, Index, Member, Select, Symbol, Var
from loopwright.ir.names import DONE
from loopwright.ir.region import Form, Region
from loopwright.ir.stmt import Body
from loopwright.ir.target import Target
from loopwright.ir.types import INT, Scalar, innermost
from loopwright.ir.walk import Node, find, rewrite, walk

_DEFAULT_LITERALS = ("0", "0.0", "0d0")
_WITH_OPENMP = "defined _OPENMP"
_MODULES = {
    "_logical": ("logical_address",),
    "_machine": ("machine",),
    "_picking": ("race", "picked", "shape", "now", "next_up", "clocked"),
}
"""The helpers that are not in the main module, by the suffix of theirs."""


@dataclass(frozen=True, slots=True)
class FortranPrinter:
    prefix: str
    form: Form
    target: Target

    def obstacle(self, code: Body, span: Span) -> Refusal | None:
        names = {
            node.name if isinstance(node, Var) else node.text for node in walk(code) if isinstance(node, Var | Symbol)
        }
        if hidden := sorted(INTRINSICS & {name.lower().partition("%")[0].partition("(")[0] for name in names}):
            return Refusal(f"the variable {hidden[0]} hides an intrinsic that generated code needs", span, "rename it")
        return None

    def build_tests(self, region: Region, symbols: Sequence[Symbol]) -> list[Expr]:
        """A named constant stays one, and `wrap` tests the kinds."""
        return []

    def wrap(self, original: str, margin: str, before: Body, after: Body, region: Region, comment: str = "") -> str:
        printer, eager = self._statements(original), Eager()
        before, after = eager.body(self._with_fast_blends(before)), eager.body(after)
        done = self.prefix + DONE
        opening, closing = (self._where_valid(printer, code, region, before) for code in (before, after))
        declarations = [f"integer(4) :: {done}", *printer.declarations(before + after, counters_in(before + after))]
        head = [
            *([f"! {comment}"] if comment else []),
            # Directly under an OpenMP directive, a block would be taken for all that the directive covers.
            "continue",
            "block",
            *indented([*self._imports(printer, before + after), *declarations, f"{done} = 0", *opening]),
            *indented([f"if ({done} == 0) then"]),
        ]
        return self._around(head, original, [*indented(["end if", *closing]), "end block"])

    def between(self, before: Body, text: str, after: Body, alone: bool) -> str:
        def calls(body: Body) -> list[str]:
            return ["continue", "block", "use loopwright_probe", *self._statements(text).body(body, {}), "end block"]

        return self._around(calls(before), text, calls(after))

    def fragment(self, code: Body, region: Region, tag: str) -> str:
        printer, code = self._statements(tag), Eager().body(code)
        lines = self._where_valid(printer, code, region, code)
        declarations = [f"integer(4) :: {self.prefix}{DONE}", *printer.declarations(code, counters_in(code))]
        block = ["block", *indented([*self._imports(printer, code), *declarations, *lines]), "end block"]
        return "\n".join(laid_out(block, self.form))

    def variable(self, place: Expr) -> tuple[str, str]:
        return Expressions(self.prefix)(place), type_name(place.type)

    def comment(self, words: str) -> str:
        return f"! {words}\n"

    def replacement(self, code: str, alone: bool) -> str:
        return code.strip("\r\n")

    def marked(self, text: str, label: str) -> str:
        return f"!$loopwright block={label}\n{text}\n!$loopwright endblock"

    def helpers_for(self, code: str) -> tuple[str, ...]:
        joined = "".join(part.strip(" &") for part in code.splitlines())
        text = _helpers().replace("lw_helpers", "\0").replace("lw_", self.prefix).replace("\0", self.form.module)
        modules = (paragraph.splitlines()[1:] for paragraph in text.split("\n\n"))
        used = (lines for lines in modules if f"{lines[0].removeprefix('module ')}," in joined)
        return tuple("\n".join(laid_out(lines, self.form)) for lines in used)

    def _with_fast_blends(self, code: Body) -> Body:
        """Blending bits takes `transfer`, for which compilers other than gfortran may call their library."""

        def as_choice(node: Node) -> Node | None:
            if not (isinstance(node, Call) and node.function == ".blend"):
                return None
            mask, then, otherwise = node.arguments
            return Select(Binary("<", mask, NO, INT), then, otherwise)

        return code if dict(self.target.hints).get("vector", "").startswith("!GCC") else rewrite(code, as_choice)

    def _statements(self, original: str) -> Statements:
        return Statements(self.prefix, f"{crc32(original.encode('latin-1')) & 0xFFFF:04x}", dict(self.target.hints))

    def _where_valid(self, printer: Statements, code: Body, region: Region, whole: Body) -> list[str]:
        """Flags and modules decide kinds, so a build in which they differ runs the original."""
        if not code:
            return []
        kinds = dict(zip(_DEFAULT_LITERALS, self.form.kinds, strict=True))
        for node in walk(whole):
            match node:
                case Symbol(text="") | Var(serial=0):
                    pass
                case Symbol() | Var() | Member() if isinstance(of := innermost(node.type), Scalar):
                    kinds[printer.show(self._anywhere(node))] = kind_of(of)
        test = " .and. ".join(f"{printer.show.intrinsic('kind', name)} == {kind}" for name, kind in kinds.items())
        lines = [f"if ({test}) then", *indented(printer.body(code, {})), "end if"]
        # In a block of its own, so that these names keep the user's meaning in the original loops.
        intrinsics = f"intrinsic :: {', '.join(sorted(printer.show.intrinsics))}"
        lines = ["block", *indented([intrinsics, *lines]), "end block"]
        if _WITH_OPENMP in region.conditions:
            # The file may not be preprocessed.
            lines = ["! Only with OpenMP.", "if (.false.) then", "!$ else", *indented(lines), "end if"]
        conditions = " && ".join(f"({condition})" for condition in region.conditions if condition != _WITH_OPENMP)
        return [f"#if {conditions}", *lines, "#endif"] if conditions else lines

    def _imports(self, printer: Statements, code: Body) -> Iterator[str]:
        helpers = printer.show.helpers
        apart = {suffix: helpers & {f"{self.prefix}_{name}" for name in own} for suffix, own in _MODULES.items()}
        for suffix, names in {"": helpers.difference(*apart.values()), **apart}.items():
            if names:
                yield f"use {self.form.module}{suffix}, only: {', '.join(sorted(names))}"
        if any(call.function.startswith("loopwright_") for call in find(code, Call)):
            yield "use loopwright_probe"

    def _anywhere(self, place: Expr) -> Expr:
        """With subscripts that are in scope at the start, for an inquiry that does not evaluate them."""
        match place:
            case Index():
                return Index(self._anywhere(place.base), Var(DONE, INT))
            case Member():
                return replace(place, base=self._anywhere(place.base))
        return place

    def _around(self, head: Sequence[str], text: str, tail: Sequence[str]) -> str:
        first = next((line for line in text.splitlines() if line.lstrip()[:1] not in "!#"), "")
        depth = len(first) - len(first.lstrip(" "))
        return "\n".join([*laid_out(head, self.form, depth), text, *laid_out(tail, self.form, depth)])


@cache
def _helpers() -> str:
    return "\n".join(files(__package__).joinpath(name).read_text() for name in ("helpers.f90", "picking.f90"))
