"""The text of the function that holds a region, and of its call."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from loopwright.outline.c.parameters import Crossing
from loopwright.outline.c.pointers import Pointers
from loopwright.outline.c.region import Region
from loopwright.outline.c.spelling import Nameless, Speller, declarations_in, is_dependent
from loopwright.outline.c.text import INDENT, indented
from loopwright.source.c.libclang import CType
from loopwright.source.cpp.functions import is_local
from loopwright.source.cpp.names import library_class

_NAMING = ("__func__", "__FUNCTION__")


@dataclass(frozen=True, slots=True)
class Result:
    """What a `return` in the region gives. `kept` is the type of a variable that holds it, and `none` a spare value."""

    type: str
    kept: str
    none: str
    is_reference: bool


def result_of(region: Region) -> Result | None:
    if "return" not in region.exits:
        return None
    cpp = region.source.unit.cpp
    ctype = _result_type(region)
    if ctype.canonical.kind == "VOID":
        return None
    way_out = "keep the value in a variable, and return it after the region"
    is_simple = not cpp or ctype.is_reference or ctype.is_plain_data or library_class(ctype) or is_dependent(ctype)
    try:
        if not is_simple or any(map(is_local, declarations_in(ctype.canonical))):
            raise Nameless
        is_open = cpp and is_dependent(ctype)
        name = (
            ctype.referent.spelling if is_open else Speller(cpp).declare(ctype.referent, "", const=ctype.is_reference)
        )
        if re.search(r"\bauto\b", name) or ctype.canonical.kind == "RVALUEREFERENCE":
            raise Nameless
    except Nameless:
        raise region.refusal(
            f"the region returns a '{ctype.spelling}', which cannot be handed on", None, way_out
        ) from None
    name = f"__typeof__({name})" if "(" in name else name
    if ctype.is_reference:
        return Result(f"{name} &", f"{name} *", f"*({name} *){Names(region).status_at}", True)
    return Result(name, name, "{}" if cpp else f"__extension__ ({name}){{0}}" if ctype.has_class else "0", False)


def _result_type(region: Region) -> CType:
    if not region.lambdas:
        return region.stretch.function.type.result
    members = region.lambdas[-1].type.declaration.children
    return next((each for each in members if each.name == "operator()"), region.lambdas[-1]).type.result


class Names:
    def __init__(self, region: Region) -> None:
        self.status, self.status_at, self.result, self.result_at, self.object, self.done = (
            region.source.fresh(f"region_{word}")
            for word in ("status", "status_at", "result", "result_at", "object", "done")
        )


@dataclass(frozen=True, slots=True)
class Shell:
    """A function's body, as plain text around the region's. The lines `stored` write local copies back."""

    before: str
    original: str
    pointers: Pointers
    after: str
    stored: Sequence[str]
    ending: str

    def around(self, code: str | None, rehearsed: bool) -> str:
        stored = self.stored
        if rehearsed and stored:
            stored = ["if (!loopwright_rehearsing()) {", *(INDENT + line for line in stored), "}"]
        inside = self.pointers.around(self.original if code is None else code)
        return self.before + inside + self.after + indented(stored) + self.ending


@dataclass(frozen=True)
class Body:
    """The status is 0 where the region ends as usual. If it holds a `return`, which stays as it is, the function has
    the type of the original, and finds the status in its caller set to 1."""

    region: Region
    crossing: Crossing
    pointers: Pointers
    result: Result | None

    @cached_property
    def names(self) -> Names:
        return Names(self.region)

    @property
    def returns(self) -> bool:
        return "return" in self.region.exits

    @property
    def type(self) -> str:
        return self.result.type if self.result else "int" if self.region.exits and not self.returns else "void"

    @property
    def parameters(self) -> list[str]:
        declared = [each.declaration for each in self.crossing.parameters]
        return [*declared, f"int *{self.names.status_at}"] if self.returns else declared

    @property
    def shell(self) -> Shell:
        region, crossing, names = self.region, self.crossing, self.names
        jumps = {jump: status for status, jump in enumerate(region.exits, 1) if jump != "return"}
        opening, closing = self._catching(jumps)
        ending = [f"return {names.status};"] if jumps else []
        if self.returns:
            ending = [f"*{names.status_at} = {names.status if jumps else 0};"]
            ending += [f"return {self.result.none};"] if self.result else []
        head = [
            *region.arithmetic,
            *crossing.declared,
            *([f"int {names.status} = 0;"] if jumps else []),
            *crossing.loaded,
            *opening,
        ]
        own = "operator()" if region.lambdas else region.stretch.function.name
        naming = [word for word in _NAMING if word in region.words]
        before = "{\n" + indented(head) + "".join(f'#define {word} "{own}"\n' for word in naming)
        after = "\n" + "".join(f"#undef {word}\n" for word in naming) + indented(closing)
        return Shell(before, self._original(), self.pointers, after, crossing.stored, indented(ending) + "}\n")

    def _original(self) -> str:
        region, margin = self.region, self.region.margin
        text = margin + region.text.rstrip()
        if not re.search(r'\\\s*\n|R"', text):
            text = re.sub(rf"(?m)^{margin}(?=[ \t]*[^#\s])", 2 * INDENT, text)
        return region.source.line_mark(region.source.unit.main, region.start).lstrip() + text

    def _catching(self, jumps: dict[str, int]) -> tuple[list[str], list[str]]:
        """The lines around the region that give its jumps somewhere to go."""
        status, done = self.names.status, self.names.done
        opening, closing = ["{"], ["}"]
        if "continue" in jumps:
            first = jumps.get("break", 0)
            opening = [f"for ({status} = {first}; {status} == {first}; {status} = {jumps['continue']}) {{"]
            closing = [f"{INDENT}{status} = 0;", f"{INDENT}break;", "}"]
        elif "break" in jumps:
            opening, closing = [f"{status} = {jumps['break']};", "do {"], [f"{INDENT}{status} = 0;", "} while (0);"]
        labels = {jump.removeprefix("goto "): number for jump, number in jumps.items() if jump.startswith("goto ")}
        for label, number in labels.items():
            closing += [f"goto {done};", f"{label}:", f"{status} = {number};"]
        return opening, [*closing, f"{done}:;"] if labels else closing

    def invocation(self, call: str, result: str) -> list[str]:
        """Statements that leave the status in its variable. `call` lacks the arguments that a `return` adds."""
        names = self.names
        if not self.returns:
            return [f"int {names.status} = {call};" if self.region.exits else f"{call};"]
        call = f"{call[:-1]}{'' if call.endswith('()') else ', '}&{names.status})"
        if self.result:
            call = f"{result} = {f'__builtin_addressof({call})' if self.result.is_reference else call}"
        return [f"int {names.status} = 1;", f"{call};"]

    def call_site(self, invocation: Sequence[str], falls_through: bool) -> str:
        """One statement. It names the variables that only the region has used, which would draw warnings."""
        crossing, names, result = self.crossing, self.names, self.result
        lines = [
            *crossing.before,
            *([f"{result.kept} {names.result};"] if result else []),
            *invocation,
            *crossing.after,
        ]
        if crossing.unused:
            lines.append(", ".join(f"(void)sizeof({name})" for name in crossing.unused) + ";")
        for status, jump in enumerate(self.region.exits, 1):
            if result and jump == "return":
                jump += f" *{names.result}" if result.is_reference else f" {names.result}"
            is_sure = not falls_through and status == len(self.region.exits)
            lines.append(f"(void){names.status}; {jump};" if is_sure else f"if ({names.status} == {status}) {jump};")
        region, margin = self.region, self.region.margin
        content = region.source.unit.main.content
        lead = margin if content[region.start - 1] == "\n" else ""
        trail = "\n" if content[region.end - 1] == "\n" else ""
        if len(lines) == 1:
            return lead + lines[0].replace("\n" + margin + INDENT, "\n" + margin) + trail
        return f"{lead}{{\n" + "".join(f"{margin}{INDENT}{line}\n" for line in lines) + f"{margin}}}{trail}"
