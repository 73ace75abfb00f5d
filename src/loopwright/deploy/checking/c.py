"""The code around a checked nest, in C and C++."""

from __future__ import annotations

import re

from loopwright.deploy.checking.pieces import Word
from loopwright.deploy.checking.watch import LISTED, WRITES, WatchedNest
from loopwright.deploy.tokens import tokenize

_FALLBACK = re.compile(r"if \(!(lw\d*_done)\)(?=\s*#endif)")
_MARKERS = [("pragma", word) for word in ("loopwright", "scop", "endscop", "@")]
_DECLARATIONS = """\
#ifdef __cplusplus
extern "C" {
#endif
void loopwright_check_begin(long, int *), loopwright_check_writes(unsigned long, unsigned long, int);
void loopwright_check_variable(const void *, long, int), loopwright_check_listed(void);
void loopwright_check_turn(int *), loopwright_check_guards(int), loopwright_check_end(void);
#ifdef __cplusplus
}
#endif"""


class C:
    helpers: tuple[str, ...] = (_DECLARATIONS,)

    def scan(self, text: str) -> list[Word]:
        """Markers are left out, since they may have become comments."""
        tokens = (each for each in tokenize(text) if each.words[:2] not in _MARKERS)
        return [Word(" ".join(each.words) or each.text, each.start, each.end) for each in tokens]

    def returns(self, text: str) -> int:
        return sum(token.text == "return" for token in tokenize(text))

    def telling_guards(self, piece: str) -> str:
        return _FALLBACK.sub(r"loopwright_check_guards(\1); \g<0>", piece)

    def around(self, nest: WatchedNest, piece: str, number: int) -> str:
        copies = {f"loopwright_copy{position}": each for position, each in enumerate(nest.variables)}
        keep = [f"{copy} = {each.name};" for copy, each in copies.items()]
        lines = [
            "{",
            "int loopwright_turn;",
            *(f"__typeof__({each.name}) {copy};" for copy, each in copies.items()),
            f"loopwright_check_begin({number}L, &loopwright_turn);",
            "if (loopwright_turn) {",
            *keep,
            *(f"loopwright_check_variable(&{copy}, sizeof {copy}, {each.real_size});" for copy, each in copies.items()),
            nest.writes.replace(WRITES, "loopwright_check_writes").replace(LISTED, "loopwright_check_listed"),
            "for (;;) {",
            "loopwright_check_turn(&loopwright_turn);",
            "if (loopwright_turn != 1 && loopwright_turn != 2) break;",
            *(f"{each.name} = {copy};" for copy, each in copies.items()),
            "if (loopwright_turn == 2) break;",
            "do {",
            _with_own_labels(piece, nest.original, f"_{number:x}"),
            "} while (0);",
            *keep,
            "}",
            "}",
            "{",
            nest.original,
            "}",
            "if (loopwright_turn) {",
            *keep,
            "loopwright_check_end();",
            "}",
            "}",
        ]
        return "\n".join(lines)


def _with_own_labels(piece: str, original: str, suffix: str) -> str:
    """A function cannot have a label twice."""
    labels = {word.text for word in _labels(original, defined=True)}
    uses = {*_labels(piece, defined=True), *_labels(piece, defined=False)}
    for end in sorted((word.end for word in uses if word.text in labels), reverse=True):
        piece = piece[:end] + suffix + piece[end:]
    return piece


def _labels(text: str, defined: bool) -> list[Word]:
    tokens = [token for token in tokenize(f"{text};") if token.kind != "directive"]
    texts = [";", *(token.text for token in tokens)]
    return [
        Word(token.text, token.start, token.end)
        for before, token, after in zip(texts, tokens, texts[2:])
        if token.kind == "name" and token.text != "default"
        if (after == ":" and before in (";", "{", "}", ")", "else") if defined else before == "goto")
    ]
