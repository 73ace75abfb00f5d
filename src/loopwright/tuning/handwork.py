"""Reading a file that holds other code for a region: that code alone, or a copy of the source with it in place."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from loopwright.deploy.tokens import BOM
from loopwright.deploy.unit import is_remark, live_tokens, spelling
from loopwright.ir.errors import LoopwrightError
from loopwright.tuning.plan import Plan
from loopwright.tuning.reading import require_file

_MARKER = re.compile(
    r"^(?:[ \t]*#[ \t]*pragma[ \t]+|(?:[ \t]*!|[c*])[ \t]*\$[ \t]*)"
    r"(?:loopwright[ \t]+(?:loop|block|end)|@[ \t]*(?:locus|ice)\b|(?:end)?scop\b).*\n?",
    re.IGNORECASE | re.MULTILINE,
)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(<[^>\n]*>|"[^"\n]*").*\n?', re.MULTILINE)
_DEFINITION = re.compile(r"(?!else |do |if )(\w+ )(\w+ |\* |:: )*(?!for |while |if |switch )\w+ \( [^;{]*\) \{")
_LINE = re.compile(r"[^\r\n]+")


class Mismatch(LoopwrightError):
    """A copy of the source differs from it outside the region."""


@dataclass(frozen=True, slots=True)
class Handwork:
    """`code` stands for the region's statements, and `helpers` for what a copy adds at file scope.

    `is_change`: it came out of a copy of the source, in which the region differs.
    """

    code: str
    helpers: tuple[str, ...]
    is_change: bool


class _Word(NamedTuple):
    text: tuple[str, ...]
    start: int
    end: int


def read_handwork(path: str, plan: Plan, may_drop: bool = False) -> Handwork:
    """With `may_drop`, a copy may lack definitions that the source has."""
    require_file(path)
    raw = Path(path).read_bytes()
    if b"\0" in raw:
        raise LoopwrightError(f"{path} is not plain text", way_out="save it as UTF-8")
    text = _MARKER.sub("", re.sub(r"\r\n?", "\n", raw.decode("latin-1").removeprefix(BOM)))
    if not (found := _from_copy(path, text, plan, may_drop)):
        headers = () if plan.dialect.fortran else tuple(each[0].strip() for each in _INCLUDE.finditer(text))
        found = Handwork(_INCLUDE.sub("", text) if headers else text, headers, is_change=False)
    if not any(_words(found.code, plan)):
        raise LoopwrightError(f"{path} holds no code for region {plan.region.name}")
    if own := next((m[1] for m in _INCLUDE.finditer("\n".join([*found.helpers, found.code])) if m[1][0] == '"'), None):
        reason = f"{path} includes {own}, and a change to that would not make the variant stale"
        raise LoopwrightError(reason, way_out=f"include it in {plan.source.path}, or paste it in")
    return found


def _from_copy(path: str, text: str, plan: Plan, may_drop: bool) -> Handwork | None:
    """None if the text does not have the start of the function, or Fortran file, around the region."""
    span, theirs = plan.region.span, list(_parts(text, plan))
    parts = list(_parts(plan.source.text, plan))
    home = next(part for part in parts if part[-1].end > span.start)
    before, after = _spelt([w for w in home if w.end <= span.start]), _spelt([w for w in home if w.start >= span.end])
    header = before[: before.index(("{",)) + 1] if ("{",) in before else before[:1]
    if not (copy := next((part for part in theirs if header and _spelt(part[: len(header)]) == header), None)):
        if any(_DEFINITION.match(" ".join(word.text[0] for word in part)) for part in theirs):
            reason = f"{path} defines functions, but none that starts as the one around region {plan.region.name}"
            raise Mismatch(reason, way_out="keep its name and parameters, or give only the region's statements")
        return None

    def mismatch(word: _Word) -> Mismatch:
        line = plan.source.text.count("\n", 0, word.start) + 1
        reason = f"{path} differs from {plan.source.path} outside region {plan.region.name}, near line {line} of that"
        return Mismatch(reason, way_out="change only the region, and add only whole definitions")

    stop = len(copy) - len(after)
    ends = [*zip(home[: len(before)], copy, strict=False), *zip(home[::-1][: len(after)], copy[::-1], strict=False)]
    if wrong := next(
        (ours for ours, other in ends if ours.text != other.text), home[0] if stop < len(before) else None
    ):
        raise mismatch(wrong)
    old, new = ({tuple(_spelt(part)): part for part in each} for each in (parts, theirs))
    if not may_drop and (lost := [part for words, part in old.items() if words not in new and part is not home]):
        raise mismatch(lost[0][0])
    added = [text[part[0].start : part[-1].end] for part in _additions(theirs, parts) if part is not copy]
    code = text[copy[len(before) - 1].end : copy[stop].start if after else len(text)]
    return Handwork(code.strip("\n"), ("\n".join(added),) if added else (), is_change=_spelt(copy) != _spelt(home))


def _additions(theirs: Sequence[list[_Word]], ours: Sequence[list[_Word]]) -> Iterator[list[_Word]]:
    """Parts are counted, since an added `#endif` looks like any other."""
    known = [_spelt(part) for part in ours]
    for part in theirs:
        if _spelt(part) in known:
            known.remove(_spelt(part))
        else:
            yield part


def _spelt(words: Sequence[_Word]) -> list[tuple[str, ...]]:
    return [word.text for word in words]


def _words(text: str, plan: Plan) -> Iterator[_Word]:
    """Tokens, or in Fortran lines, without comments, layout and markers."""
    if not (form := plan.dialect.fortran):
        yield from (_Word(spelling(t), t.start, t.end) for t in live_tokens(text) if not is_remark(t))
        return
    for line in _LINE.finditer(text, len(BOM) * text.startswith(BOM)):
        packed = "".join(line[0].lower().split())
        is_comment = packed.startswith("!") or (form.fixed and line[0][0] in "cC*")
        if packed and (not is_comment or packed[1:].startswith("$omp")):
            yield _Word(
                (packed if "'" in packed or '"' in packed else packed.partition("!")[0] or packed,), *line.span()
            )


def _parts(text: str, plan: Plan) -> Iterator[list[_Word]]:
    """What stands at file scope: each directive, declaration and function. A Fortran file is one part."""
    part, depth, words = list[_Word](), 0, list(_words(text, plan))
    for word, following in zip(words, [*words[1:], None], strict=False):
        part.append(word)
        depth += (word.text == ("{",)) - (word.text == ("}",))
        ends_function = word.text == ("}",) and ("(",) in _spelt(part) and not (following and following.text == (";",))
        is_end = word.text == (";",) or ends_function or (word.text[0].startswith("#") and len(part) == 1)
        if not following or (is_end and not depth and not plan.dialect.fortran):
            yield part
            part = []
