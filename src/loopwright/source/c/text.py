"""One reading of one of the project's files: its tokens, and the `#if` groups that they lie in."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

from loopwright.deploy.tokens import Token, tokenize

# Orders all the text that the compiler reads: the offsets of the `#include` lines that lead to a file, then one in it.
Position = tuple[int, ...]

OPENING = ("if", "ifdef", "ifndef")
_CONTINUING = ("elif", "elifdef", "elifndef", "else")
CONDITIONAL = (*OPENING, *_CONTINUING, "endif")
INCLUDING = ("include", "include_next", "import")
BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_STATEMENT_WORDS = {"return", "else", "goto", "case", "do", "sizeof", "asm", "__asm__"}
_TYPE_WORDS = {"char", "short", "int", "long", "float", "double", "signed", "unsigned", "const", "static", "__typeof__"}


@dataclass(frozen=True, eq=False)
class Group:
    """From `#if` to `#endif`. `taken` is the branch that this build compiles, if any."""

    directives: tuple[Token, ...]
    taken: int | None
    position: Position

    @property
    def start(self) -> int:
        return self.directives[0].start

    @property
    def end(self) -> int:
        return self.directives[-1].end

    @property
    def branches(self) -> list[Branch]:
        return [Branch(self, number) for number in range(len(self.directives) - 1)]


class Branch(NamedTuple):
    group: Group
    number: int

    @property
    def taken(self) -> bool:
        return self.group.taken == self.number

    @property
    def directive(self) -> Token:
        return self.group.directives[self.number]

    @property
    def end(self) -> int:
        return self.group.directives[self.number + 1].start

    @property
    def is_dead(self) -> bool:
        """Whether no build compiles it, as under `#if 0`."""
        earlier = self.group.directives[: self.number]
        return self.directive.words[1:] in (("0",), ("(", "0", ")")) or any(d.words[1:] == ("1",) for d in earlier)


Chain = tuple[Branch, ...]


class Text:
    """`outer` holds the branches around the `#include` line; `code`, the tokens that are compiled."""

    def __init__(
        self, file: str, content: str, origin: Position, outer: Chain, skipped: Sequence[tuple[int, int]]
    ) -> None:
        self.file = file
        self.content = content
        self.origin = origin
        self.tokens = tokenize(content)
        self.directives = [token for token in self.tokens if token.kind == "directive" and token.words]
        self.groups = _groups(self.directives, origin, sorted(skipped))
        self._changes = [-1]
        self._chains = [outer]
        starts = sorted((d.start, n, group) for group in self.groups for n, d in enumerate(group.directives))
        for start, number, group in starts:
            chain = self._chains[-1][:-1] if number else self._chains[-1]
            self._changes.append(start)
            self._chains.append(chain if number == len(group.directives) - 1 else (*chain, Branch(group, number)))
        self._active = [all(branch.taken for branch in chain) for chain in self._chains]
        self.code = [token for token in self.tokens if token.kind != "directive" and self.is_active(token.start)]

    def position(self, offset: int) -> Position:
        return (*self.origin, offset)

    def chain(self, offset: int) -> Chain:
        """The branches around an offset, outermost first."""
        return self._chains[bisect_left(self._changes, offset) - 1]

    def is_active(self, offset: int) -> bool:
        return self._active[bisect_left(self._changes, offset) - 1]

    def is_dead(self, offset: int) -> bool:
        return any(branch.is_dead for branch in self.chain(offset))

    def skipped_code(self, start: int, end: int) -> list[Token]:
        """The tokens that only another build would compile."""
        found = between(self.tokens, start, end)
        return [t for t in found if t.kind != "directive" and not self.is_active(t.start) and not self.is_dead(t.start)]

    def includes(self, start: int, end: int) -> list[Token]:
        """The `#include` lines that this build follows."""
        return [d for d in between(self.directives, start, end) if d.words[0] in INCLUDING and self.is_active(d.start)]

    def balanced(self, start: int, end: int, depth: int | None = None) -> tuple[int, int]:
        """Widen a stretch until it cuts no group, or until only `depth` groups lie around it."""
        first, last = self.chain(start), self.chain(end)
        depth = shared_depth([first, last]) if depth is None else depth
        return (
            first[depth].group.start if len(first) > depth else start,
            self.after_line(last[depth].group.end) if len(last) > depth else end,
        )

    def after_line(self, directive_end: int) -> int:
        """Where the next line begins, so that whatever is put there is no part of the directive."""
        return min(directive_end + 1 + self.content.startswith("\r\n", directive_end), len(self.content))

    def end_of_use(self, start: int) -> int:
        """The end of the macro's name at `start`, with the arguments that follow it."""
        at = index_at(self.code, start)
        while at + 1 < len(self.code) and self.code[at + 1].text == "(":
            at = closing(self.code, at + 1)
        return self.code[at].end

    def directive_around(self, offset: int) -> Token | None:
        at = bisect_right(self.directives, offset, key=lambda token: token.start) - 1
        return self.directives[at] if at >= 0 and offset < self.directives[at].end else None

    def parts(self, directive: Token) -> list[Token]:
        """The tokens of a directive after the `#`, with their offsets in the file."""
        start = directive.start + (1 if self.content[directive.start] == "#" else 2)
        found = tokenize(self.content[start : directive.end])
        return [token._replace(start=token.start + start, end=token.end + start) for token in found]

    def phrase(self, offset: int) -> list[Token]:
        """The keyword typed at `offset`, in code or in a macro's definition, and the parentheses that follow it."""
        directive = self.directive_around(offset)
        tokens = self.parts(directive) if directive else self.code
        return with_arguments(tokens, index_at(tokens, offset))


def _groups(directives: Sequence[Token], origin: Position, skipped: Sequence[tuple[int, int]]) -> list[Group]:
    def is_skipped(opening: Token, following: Token) -> bool:
        at = bisect_right(skipped, opening.start, key=lambda stretch: stretch[0]) - 1
        return at >= 0 and skipped[at][1] > following.start

    groups = []
    unfinished: list[list[Token]] = []
    for directive in directives:
        if directive.words[0] in OPENING:
            unfinished.append([directive])
        elif directive.words[0] in CONDITIONAL and unfinished:
            unfinished[-1].append(directive)
            if directive.words[0] == "endif":
                own = unfinished.pop()
                taken = next((n for n, pair in enumerate(pairwise(own)) if not is_skipped(*pair)), None)
                groups.append(Group(tuple(own), taken, (*origin, own[0].start)))
    return sorted(groups, key=lambda group: group.start)


def shared_depth(chains: Iterable[Chain]) -> int:
    levels = list(zip(*chains, strict=False))
    return next((depth for depth, level in enumerate(levels) if len(set(level)) > 1), len(levels))


def index_at(tokens: Sequence[Token], offset: int) -> int:
    """The index of the first token that begins at `offset` or later."""
    return bisect_left(tokens, offset, key=lambda token: token.start)


def between(tokens: Sequence[Token], start: int, end: int) -> Sequence[Token]:
    return tokens[index_at(tokens, start) : index_at(tokens, end)]


def closing(tokens: Sequence[Token], opening: int) -> int:
    """The index of the parenthesis that closes the one at `opening`, or else of the last token."""
    depth = 0
    for at in range(opening, len(tokens)):
        depth += (tokens[at].text == "(") - (tokens[at].text == ")")
        if depth == 0:
            return at
    return len(tokens) - 1


def with_arguments(tokens: list[Token], at: int) -> list[Token]:
    """The token at an index, and the parentheses that follow it."""
    opens = at + 1 < len(tokens) and tokens[at + 1].text == "("
    return tokens[at : (closing(tokens, at + 1) if opens else at) + 1]


def with_qualifiers(text: Text, start: int) -> int:
    """Take in the words before a declaration that leave no trace in this build, such as an empty macro."""
    for at in reversed(range(index_at(text.tokens, start))):
        if text.tokens[at].kind == "name":
            start = text.tokens[at].start
        elif text.tokens[at].kind != "directive":
            break
    return start


def split(tokens: Sequence[Token], separator: str) -> list[list[Token]]:
    """Cut at each separator that no bracket encloses."""
    pieces: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += BRACKETS.get(token.text, 0)
        if token.text == separator and depth == 0:
            pieces.append([])
        else:
            pieces[-1].append(token)
    return pieces


def capture_list(tokens: Sequence[Token]) -> list[str]:
    """The items, without blanks, in the brackets with which a lambda's tokens start."""
    depths = accumulate(BRACKETS.get(token.text, 0) for token in tokens)
    end = next((at for at, depth in enumerate(depths) if not depth and tokens[at].text == "]"), None)
    return ["".join(token.text for token in item) for item in split(tokens[1:end], ",")]


def spell(tokens: Sequence[Token]) -> str:
    """The tokens on one line, with a space wherever they were apart."""
    gaps = ["", *(" " * (left.end < right.start) for left, right in pairwise(tokens))]
    return "".join(gap + token.text for gap, token in zip(gaps, tokens, strict=False))


def declares(tokens: Sequence[Token]) -> set[str]:
    """The names that unparsed statements may declare, outside any block of their own."""
    names: set[str] = set()
    for piece in split(tokens, ";"):
        after_block = max((at + 1 for at, token in enumerate(piece) if token.text == "}"), default=0)
        for statement in (piece, piece[after_block:]):
            if len(statement) > 1 and statement[0].kind == "name" and statement[0].text not in _STATEMENT_WORDS:
                is_typed = statement[1].kind == "name" or statement[1].text in "*{" or statement[0].text in _TYPE_WORDS
                declarators = (split(declarator, "=")[0] for declarator in split(statement, ",") if is_typed)
                names |= {token.text for declarator in declarators for token in declarator if token.kind == "name"}
    return names - _TYPE_WORDS
