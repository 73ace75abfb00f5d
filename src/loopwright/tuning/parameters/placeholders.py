"""Filling `{NAME}` into commands, so that a value arrives as the text that it is."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches

from loopwright.tuning.errors import UsageError

Values = Mapping[str, str]

_PLACEHOLDER = re.compile(r"(?<!\$)(?:\{(?P<literal>\{[A-Za-z_]\w*\})\}|\{(?P<name>[A-Za-z_]\w*)\})", re.ASCII)
_SHELL_TOKEN = re.compile(rf"{_PLACEHOLDER.pattern}|\$\(\(|\$[({{']|<<|\bcase\b|\$\w+|.", re.ASCII | re.DOTALL)
_OPENING = {"$(": "(", "$((": "))", "${": "}"}
_LIKENESS = 0.75


def named_in(text: str) -> list[str]:
    return [found["name"] for found in _PLACEHOLDER.finditer(text) if found["name"]]


def likely_meant(name: str, declared: Collection[str]) -> str | None:
    """The parameter that an undeclared name is probably a misspelling of."""
    by_lower = {each.lower(): each for each in declared}
    near = get_close_matches(name.lower(), by_lower, 1, _LIKENESS)
    return by_lower[near[0]] if near else None


def filled(text: str, values: Values) -> str:
    """For a text that no shell reads."""
    return _PLACEHOLDER.sub(lambda found: values.get(found["name"], _unfilled(found, values)), text)


def filled_flags(words: Iterable[str], values: Values) -> list[str]:
    """A word that is one placeholder gives as many words as its value has."""
    return [part for word in words for part in _parts(word, values, splits=True)]


def filled_arguments(words: Iterable[str], values: Values) -> list[str]:
    """Each stays one word, unless it is one placeholder whose value is empty or starts an option."""
    return [part for word in words for part in _parts(word, values, splits=filled(word, values)[:1] in ("", "-"))]


def filled_command(command: str, values: Values) -> str:
    """Each value is quoted for the place where it stands. An unquoted placeholder by itself gives the value's words."""
    pieces, end = [], 0
    for found, quoting in _placeholders(command):
        before, after = command[: found.start()], command[found.end() :]
        is_known = found["name"] in values
        text = _quoted(found["name"], values, quoting, before, after) if is_known else _unfilled(found, values)
        # Else the value would lengthen the name of a variable.
        seam = {"": '""', '"': '""'}.get(quoting, "") if is_known and re.search(r"\$\w+\Z", before) else ""
        pieces += [before[end:], seam, text]
        end = found.end()
    return "".join(pieces) + command[end:]


def _parts(word: str, values: Values, *, splits: bool) -> list[str]:
    is_alone = word == f"{{{word[1:-1]}}}" and word[1:-1] in values
    return filled(word, values).split() if splits and is_alone else [filled(word, values)]


def _unfilled(found: re.Match[str], values: Values) -> str:
    """`{{NAME}}` gives `{NAME}`, where that would have been filled or refused."""
    name = (found["literal"] or "")[1:-1]
    return found["literal"] if name and (name.isupper() or likely_meant(name, values)) else found[0]


def _quoted(name: str, values: Values, quoting: str, before: str, after: str) -> str:
    value = values[name]
    if quoting == "'":
        return value.replace("'", "'\\''")
    if quoting == '"':
        return re.sub(r'[\\"$`]', r"\\\g<0>", value)
    if quoting:
        if value and shlex.quote(value) != value:
            reason = f"the value {value!r} of {name} needs quotes, and cannot get them where {{{name}}} stands"
            raise UsageError(reason, way_out=f'set a variable first, as in V={{{name}}}; ... "$V"')
        return value
    is_alone = re.search(r"(\A|[\s;&|(])\Z", before) and re.match(r"\Z|[\s;&|)<>]", after)
    if is_alone and not before.rstrip().endswith(("<", ">")):
        # A number next to `>` would name a descriptor.
        return shlex.join(value.split()) + (" " if after.startswith(("<", ">")) else "")
    return shlex.quote(value)


def _placeholders(command: str) -> Iterator[tuple[re.Match[str], str]]:
    """Each with the quote that it stands in: none, ' or ", or ? where the shell has rules of its own."""
    enclosing, is_lost, at = [""], False, 0
    while found := _SHELL_TOKEN.match(command, at):
        token, top, at = found[0], enclosing[-1], found.end()
        if found["name"] or found["literal"]:
            yield found, "?" if is_lost or {")", "}"} & {*enclosing} else top.strip("(")
        elif top == "'":
            enclosing = enclosing[:-1] if token.endswith("'") else enclosing
        elif token == "\\":
            at += 1
        elif token in _OPENING:
            enclosing += _OPENING[token]
        elif token == (")" if top == "(" else top):
            enclosing.pop()
        elif top == '"':
            is_lost |= token == "`"
        elif token in ("'", '"', "("):
            enclosing.append(token)
        elif token == "#" and command[: found.start()][-1:] in " \t\n;":
            at = (command + "\n").index("\n", at)
        else:
            is_lost |= token in ("`", "<<", "$'") or (token == "case" and top == "(")
