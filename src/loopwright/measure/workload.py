"""What the user asks to have built and run."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from loopwright.measure.folder import words_of
from loopwright.measure.metric import TIME, Metric
from loopwright.measure.timing import TimingOptions

_STRING = re.compile(rb"""(?="([^"\\\n\0]{1,255})")|(?='([^'\\\n\0]{1,255})')""")


@dataclass(frozen=True, slots=True)
class Workload:
    """What to build and how to run it. `stdin` is a descriptor, and the other strings are shell commands.

    `metric` steers the search, in place of the time. The `further` ones are only reported.
    """

    files: tuple[str, ...]
    arguments: tuple[str, ...] = ()
    stdin: int | None = None
    build: str | None = None
    run: str | None = None
    metric: Metric | None = None
    prebuild: str | None = None
    confirm_run: str | None = None
    check: str | None = None
    timing: TimingOptions = field(default_factory=TimingOptions)
    further: tuple[Metric, ...] = ()

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return self.metric or TIME, *self.further


def possible_paths(workload: Workload) -> Iterator[str]:
    """The files, the words of the command line, and the strings in the source."""
    commands = workload.prebuild, workload.build, workload.run, workload.confirm_run, workload.check
    for word in (*workload.arguments, *words_of(" ".join(filter(None, commands)))):
        yield from (word, word.partition("=")[2])
    for path in workload.files:
        yield os.path.relpath(path)
        yield from map(os.fsdecode, (double or single for double, single in _STRING.findall(Path(path).read_bytes())))
