"""From a file to a kernel, in whichever notation it is."""

import re
from collections.abc import Iterator
from pathlib import Path

from loopwright.ir.errors import LoopwrightError
from loopwright.source.matlab.bto import read_bto
from loopwright.source.matlab.function import read_function
from loopwright.source.matlab.syntax import Kernel

MOST_BYTES = 1 << 20
_FIRST_WORDS = re.compile(r"(?:\s|[%#].*)*+(\w*)\s*(.?)")


def read_kernel(path: Path) -> Kernel:
    if path.stat().st_size > MOST_BYTES:
        raise LoopwrightError(f"{path} is longer than {MOST_BYTES >> 20} MB, which is too long for a kernel")
    text = "\n".join(_without_block_comments(path.read_text("utf-8-sig", errors="replace").split("\n")))
    if "\0" in text:
        raise LoopwrightError(f"{path} has zero bytes, as UTF-16 has", way_out="save it as plain text in UTF-8")
    start = _FIRST_WORDS.match(text)
    assert start
    if start[1] == "function":
        return read_function(text, str(path))
    if start[2] in ("", "=", "(", ";"):
        reason = f"{path} is neither a function file nor a Build to Order kernel"
        raise LoopwrightError(reason, way_out="start it with a line such as `function y = name(A, x)`")
    return read_bto(text, str(path))


def _without_block_comments(lines: list[str]) -> Iterator[str]:
    """They nest, and their marks stand alone on their lines."""
    depth = 0
    for line in lines:
        depth += line.strip() in ("%{", "#{")
        yield "" if depth else line
        depth -= depth > 0 and line.strip() in ("%}", "#}")
