"""What a fragment uses and leaves to others to declare."""

import re
from collections.abc import Iterator

_NO_CODE = re.compile(r"/\*.*?\*/|//[^\n]*|\"(?:\\.|[^\"\\])*\"|^[ \t]*#(?:\\\n|[^\n])*", re.DOTALL | re.MULTILINE)
_TOKEN = re.compile(r"\.?\d[\w.]*|(?:\.|->)?\w+|\S")
_KEYWORDS = "break char const continue do double else float int long register return short static unsigned void"


def counters(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\bfor\s*\(\s*(\w+)\s*=", _NO_CODE.sub(" ", text))))


def bounding_macros(text: str) -> str:
    """Tiled code calls `min` and `max` as a matter of course."""
    missing = (
        f"#define {name}(a, b) ((a) {sign} (b) ? (a) : (b))\n"
        for name, sign in (("min", "<"), ("max", ">"))
        if re.search(rf"\b{name}\s*\(", _NO_CODE.sub(" ", text)) and not re.search(rf"#\s*define\s+{name}\b", text)
    )
    return "".join(missing)


def parameters(text: str) -> list[str]:
    """Declarations, with Orio's default for data, which is double. What stands in a bound or subscript is an int."""
    known = {*_KEYWORDS.split(), *counters(text), *re.findall(r"(?:#\s*define|\(int)\s+(\w+)", text)}
    uses = [use for use in _uses(_TOKEN.findall(_NO_CODE.sub(" ", text))) if use[0] not in known]
    whole = {name for name, _, is_whole in uses if is_whole}
    ranks = {name: rank for name, rank, _ in sorted(uses)}
    return [f"{'int' if name in whole else 'double'} {'*' * rank}{name}" for name, rank in ranks.items()]


def _uses(tokens: list[str]) -> Iterator[tuple[str, int, bool]]:
    """Each variable, with its number of subscripts and whether it must be a whole number."""
    around: list[tuple[bool, str, int]] = []
    closed = "", 0
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        is_whole = any(each for each, _, _ in around)
        if token in ("(", "["):
            name, rank = closed if before == "]" else (before, 0)
            around.append((token == "[" or before == "for", name if token == "[" else "", rank + 1))
        elif token in (")", "]") and around:
            closed = around.pop()[1:]
            if closed[0].isidentifier():
                yield *closed, any(each for each, _, _ in around)
        elif token.isidentifier() and after != "(":
            yield token, 0, is_whole
