"""Places in the user's files, and the errors that point at them."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of a source file. Offsets count bytes; lines and columns count from 1."""

    path: str
    line: int
    column: int = 1
    start: int = 0
    end: int = 0

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}"


class LoopwrightError(Exception):
    """Something the user can act on. Any other exception is a bug and keeps its traceback."""

    def __init__(self, reason: str, span: Span | None = None, way_out: str | None = None) -> None:
        super().__init__(reason, span, way_out)
        self.reason = reason
        self.span = span
        self.way_out = way_out

    def __str__(self) -> str:
        place = f"{self.span}: " if self.span else ""
        return place + self.reason + (f" ({self.way_out})" if self.way_out else "")


class Refusal(LoopwrightError):
    """Code that cannot be modelled, or a step that cannot be proved to keep the answer."""
