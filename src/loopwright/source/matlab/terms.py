"""Parsing, and the expressions and assignments that both notations share."""

from functools import cache
from importlib.resources import files

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from loopwright.ir.errors import LoopwrightError, Span
from loopwright.source.matlab.refusals import explained
from loopwright.source.matlab.syntax import Apply, Assignment, Name, Number, Term, Word

MOST_OPERATIONS = 200
_OPERATIONS = ("binary", "prefix", "postfix", "call", "norm", "column", "assignment", "update")


@cache
def _parser(notation: str, start: str) -> Lark:
    grammar = "\n".join(files(__package__).joinpath(f"{name}.lark").read_text() for name in ("expressions", notation))
    return Lark(grammar, start=start, parser="lalr")


def parse(text: str, path: str, notation: str, start: str = "start") -> Tree[Token]:
    reading, seen = _parser(notation, start).parse_interactive(text), list[Token]()
    try:
        seen.extend(reading.iter_parse())
        tree: Tree[Token] = reading.feed_token(Token("$END", ""))
    except (UnexpectedCharacters, UnexpectedToken) as error:
        raise explained(error, text, path, seen) from None
    if sum(each.data in _OPERATIONS for each in tree.iter_subtrees()) > MOST_OPERATIONS:
        raise LoopwrightError(f"{path} has more than {MOST_OPERATIONS} operations", way_out="split the kernel")
    return tree


def place(token: Token, path: str) -> Span:
    return Span(path, token.line or 1, token.column or 1)


def tokens(tree: Tree[Token]) -> list[Token]:
    return [child for child in tree.children if isinstance(child, Token)]


def subtrees(tree: Tree[Token], *kinds: str) -> list[Tree[Token]]:
    return [child for child in tree.children if isinstance(child, Tree) and (child.data in kinds or not kinds)]


def assignments(tree: Tree[Token], path: str) -> tuple[Assignment, ...]:
    def read(statement: Tree[Token]) -> Assignment:
        (name, *update), value = tokens(statement), _term(subtrees(statement)[0], path)
        span = place(name, path)
        for operator in update:
            value = Apply(operator[:-1], (Name(str(name), span), value), place(operator, path))
        return Assignment(str(name), value, span)

    return tuple(map(read, subtrees(tree, "assignment", "update")))


def _term(tree: Tree[Token], path: str) -> Term:
    text, span = str(tokens(tree)[0]), place(tokens(tree)[0], path)
    match tree.data:
        case "number":
            return Number(float(text.lower().replace("d", "e")), span)
        case "word":
            return Word("[]" if text[0] == "[" else text[1:-1], span)
        case "name":
            return Name(text, span)
        case "column":
            return Apply(":", (Name(text, span),), span)
    operands = [_term(child, path) for child in subtrees(tree)]
    return Apply("norm" if tree.data == "norm" else text, tuple(operands), span)
