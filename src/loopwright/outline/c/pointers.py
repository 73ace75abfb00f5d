"""C has no references, so code that names a variable of its caller is made to go through a pointer."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from loopwright.deploy.tokens import Token, tokenize
from loopwright.outline.c.region import Region
from loopwright.source.c.text import between

_BEFORE_OTHER_NAME = (".", "->", "struct", "union", "enum", "goto")
_OTHER_USES = ("MEMBER_REF_EXPR", "MEMBER_REF", "TYPE_REF", "LABEL_REF", "LABEL_STMT")


@dataclass(frozen=True, slots=True)
class Pointers:
    """A macro of the variable's name does that, unless the name also means something else, as in `box->size`.

    `ambiguous` names do so in the region, and `in_macros` are those that a macro's own text uses.
    """

    names: Mapping[str, str]
    ambiguous: frozenset[str]
    in_macros: frozenset[str]

    def around(self, code: str) -> str:
        tokens = tokenize(code)
        others = {token.text for before, token in pairwise(tokens) if _is_other(before)}
        written = (self.ambiguous | others) & self.names.keys() - self.in_macros
        pieces, done = [], 0
        for token, replacement in self._replacements(tokens, written):
            pieces += [code[done : token.start], replacement]
            done = token.end
        macros = [name for name in self.names if name not in written]
        opening = "".join(f"#define {name} (*{self.names[name]})\n" for name in macros)
        return opening + "".join(pieces) + code[done:] + "".join(f"\n#undef {name}" for name in macros)

    def _replacements(self, tokens: list[Token], written: Collection[str]) -> Iterator[tuple[Token, str]]:
        for at, token in enumerate(tokens):
            if token.words[:2] == ("pragma", "omp") and not self.names.keys().isdisjoint(token.words):
                yield token, "#" + self._clauses(token)
            elif token.kind == "name" and token.text in written and not (at and _is_other(tokens[at - 1])):
                yield token, f"(*{self.names[token.text]})"

    def _clauses(self, directive: Token) -> str:
        """It is the pointer that threads share."""
        words, clause, depth = list[str](), "", 0
        for word in directive.words:
            depth += (word == "(") - (word == ")")
            clause = clause if depth else word
            is_named = depth and word in self.names and words[-1] not in (".", "->")
            words.append(word if not is_named else self.names[word] if clause == "shared" else f"(*{self.names[word]})")
        return " ".join(words)


def _is_other(before: Token) -> bool:
    return before.text in _BEFORE_OTHER_NAME


def pointers_for(region: Region, names: Mapping[str, str]) -> Pointers:
    main = region.source.unit.main
    typed = {token.start for token in between(main.code, region.start, region.end)}
    ambiguous, in_macros = set(), set()
    for node in region.nodes:
        if node.kind in ("VAR_DECL", "TYPEDEF_DECL", "ENUM_CONSTANT_DECL", "FIELD_DECL") and node.name in names:
            raise region.refusal(f"this '{node.name}' hides one that the region also uses", node, "rename it")
        if node.kind in _OTHER_USES:
            ambiguous.add(node.name.rpartition(" ")[2])
        elif node.kind == "DECL_REF_EXPR" and (
            node.spelled_at.file != main.file or node.spelled_at.offset not in typed
        ):
            in_macros.add(node.name)
    for name in sorted(ambiguous & in_macros & names.keys()):
        raise region.refusal(f"a macro uses the variable '{name}', and a member has that name too", None, "rename one")
    return Pointers(names, frozenset(ambiguous), frozenset(in_macros))
