"""The code around a checked nest, in Fortran of either form."""

from __future__ import annotations

import re
from textwrap import wrap
from typing import Iterator

from loopwright.deploy.checking.labels import Labels
from loopwright.deploy.checking.pieces import Word
from loopwright.deploy.checking.watch import WatchedNest
from loopwright.deploy.fortran.form import Form
from loopwright.deploy.fortran.statements import statements

_FALLBACK = re.compile(r"^ +if \((lw\d*_done) == 0\) then\s*?$", re.MULTILINE)
_RETURN = re.compile(r"(?:if\(.*\))?return")
_MARGIN, _WIDTH = " " * 6, 64

# The runtime's procedures. They are declared pure so that pure procedures may call them.
_PROCEDURES = {
    "begin": {"id": "integer(8), value", "turn": "integer(4), intent(out)"},
    "writes": {"first": "integer(8), value", "last": "integer(8), value", "size": "integer(4), value"},
    "variable": {"copy": "type(c_ptr), value", "bytes": "integer(8), value", "size": "integer(4), value"},
    "listed": {},
    "turn": {"turn": "integer(4), intent(out)"},
    "guards": {"passed": "integer(4), value"},
    "end": {},
}


class Fortran:
    """It needs no module, so the build's order of files stays as it is. `text` is the whole file."""

    helpers: tuple[str, ...] = ()

    def __init__(self, form: Form, text: str) -> None:
        self._form = form
        self._labels = Labels(text, form)

    def scan(self, text: str) -> list[Word]:
        return [
            Word(each.spelling, each.start, each.end) for each in statements(text, self._form) if not each.is_marker
        ]

    def returns(self, text: str) -> int:
        return sum(bool(_RETURN.fullmatch(each.text)) for each in statements(text, self._form))

    def telling_guards(self, piece: str) -> str:
        return _FALLBACK.sub(rf"{_MARGIN}call loopwright_guards(\1)\n\g<0>", piece)

    def around(self, nest: WatchedNest, piece: str, number: int) -> str:
        copies = {f"loopwright_copy{position}": each for position, each in enumerate(nest.variables)}
        keep = [f"{copy} = {each.name}" for copy, each in copies.items()]
        opening = [
            "continue",
            "block",
            "use, intrinsic :: iso_c_binding, only: loopwright_at => c_loc",
            *_interfaces(),
            "integer(4) :: loopwright_next",
            *(f"{each.type}, target :: {copy}" for copy, each in copies.items()),
            f"call loopwright_begin({number}_8, loopwright_next)",
            "if (loopwright_next /= 0) then",
            *keep,
            *(
                f"call loopwright_variable(loopwright_at({copy}), {_bytes(each.type)}_8, {each.real_size}_4)"
                for copy, each in copies.items()
            ),
        ]
        turns = [
            "do",
            "call loopwright_turn(loopwright_next)",
            "if (loopwright_next /= 1 .and. loopwright_next /= 2) exit",
            *(f"{each.name} = {copy}" for copy, each in copies.items()),
            "if (loopwright_next == 2) exit",
        ]
        closing = ["if (loopwright_next /= 0) then", *keep, "call loopwright_end()", "end if", "end block"]
        parts = [
            self._laid_out(opening),
            nest.writes,
            self._laid_out(turns),
            self._labels.apart_from(nest.original, piece),
            self._laid_out([*keep, "end do", "end if"]),
            nest.original,
            self._laid_out(closing),
        ]
        return "\n".join(parts)

    def _laid_out(self, lines: list[str]) -> str:
        joint = "\n     &" if self._form.fixed else f"&\n{_MARGIN}&"
        return "\n".join(_MARGIN + joint.join(wrap(line, _WIDTH, drop_whitespace=False)) for line in lines)


def _interfaces() -> Iterator[str]:
    yield "interface"
    for name, arguments in _PROCEDURES.items():
        yield f"pure subroutine loopwright_{name}({', '.join(arguments)}) bind(c, name='loopwright_check_{name}')"
        yield "use, intrinsic :: iso_c_binding, only: c_ptr"
        yield from (f"{declared} :: {argument}" for argument, declared in arguments.items())
        yield "end subroutine"
    yield "end interface"


def _bytes(type_name: str) -> int:
    """Of a type such as `real(8)`."""
    family, _, kind = type_name.rstrip(")").partition("(")
    return int(kind) * (2 if family == "complex" else 1)
