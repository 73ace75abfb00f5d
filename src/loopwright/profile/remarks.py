"""What a compiler says of the loops that it did not vectorise."""

import os
import re
from dataclasses import dataclass

_REMARK = re.compile(
    r"^(?P<path>.+?):(?P<line>\d+):\d+: (?:missed|remark): +(?:loop )?not vectorized[:,] (?P<reason>.+?)(?: \[-R.*)?$",
    re.MULTILINE,
)
# gcc goes on to quote its own form of the statement.
_QUOTED = re.compile(r":? *(\S+ = .*|\*?_\d+.*|MEM.*|between data-refs.*|for stmt.*|for$|[.:]$)")


@dataclass(frozen=True, slots=True)
class Remark:
    line: int
    reason: str


def remarks_in(said: str, path: str) -> list[Remark]:
    """Those on the file at `path`, which may have been compiled in another folder."""
    own = (each for each in _REMARK.finditer(said) if os.path.basename(each["path"]) == os.path.basename(path))
    return sorted({Remark(int(each["line"]), _QUOTED.sub("", each["reason"])) for each in own}, key=repr)
