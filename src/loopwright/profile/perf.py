"""Sampling with Linux perf, on the processor's clock and in user space, which needs no root and no counters."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from loopwright.ir.errors import LoopwrightError
from loopwright.measure import process
from loopwright.profile.samples import PERIOD_NANOSECONDS, Address, Recording, Sample
from loopwright.profile.symbols import is_code

# Optimised code has no frame pointers, so each sample holds the top of the stack, compressed. Newer kernels
# refuse the kernel's part of a stack to an ordinary user, even for an event in user space.
_RECORD = (
    *("perf", "record", "--quiet", "--event=cpu-clock:u", "--call-graph=dwarf,8192"),
    *("--user-callchains", "--compression-level=1", "--no-buildid", "--no-buildid-cache", "--no-bpf-event"),
)
_SCRIPT = ("perf", "script", "--fields=comm,pid,tid,time,ip,dso", "--no-inline", "--show-task-events", "--max-stack=43")
_EVENT = re.compile(r"(?!\t)(?P<program>.*?) +(?P<process>\d+)/(?P<thread>\d+) +(?P<time>[\d.]+): *(?P<task>PERF_)?")
_FRAME = re.compile(r"\s+([0-9a-f]+) \((.*?)(?: \(deleted\))?\)")
_BUSY_SHELL = ("/bin/sh", "-c", "i=0; while [ $i -lt 30000 ]; do i=$((i + 1)); done")


@dataclass(frozen=True, slots=True)
class Perf:
    folder: Path
    period: int = PERIOD_NANOSECONDS
    title: str = "perf"

    @property
    def prefix(self) -> Sequence[str]:
        return (*_RECORD, f"--count={self.period}", f"--output={self.folder / 'perf.data'}", "--")

    @property
    def variables(self) -> Mapping[str, str]:
        return {}

    def recording(self) -> Recording:
        text = self._run([*_SCRIPT, f"--input={self.folder / 'perf.data'}"])
        times: list[float] = []
        with text.open(errors="surrogateescape") as lines:
            samples = list(_samples(lines, self.period / 1e9, times))
        return Recording(samples, max(times) - min(times) if times else None)

    def rehearse(self) -> None:
        """Raises unless perf may sample here, can unwind a stack, and prints offsets in files."""
        if not shutil.which("perf"):
            raise LoopwrightError("perf is not installed")
        self._run([*self.prefix, *_BUSY_SHELL])
        stacks = [sample.stack for sample in self.recording().samples if len(sample.stack) > 2]
        if not any(all(map(is_code, stack[:3])) for stack in stacks):
            raise LoopwrightError("perf gives no stacks here")
        (self.folder / "perf.data").unlink()

    def _run(self, command: Sequence[str]) -> Path:
        log, errors = self.folder / "perf.out", self.folder / "perf.errors"
        # perf would otherwise keep files in the user's home, and ask servers for symbols.
        environment = {**os.environ, "HOME": str(self.folder), "DEBUGINFOD_URLS": ""}
        ending = process.run(command, folder=self.folder, environment=environment, log=log, errors=errors)
        if ending.status != 0:
            raise LoopwrightError(f"perf {ending}:\n{process.tail(errors)}".removesuffix(":\n"))
        return log


def _samples(lines: Iterable[str], period: float, times: list[float]) -> Iterator[Sample]:
    """Adds the time of every event to `times`, which thus reach from the first exec to the last exit."""

    @cache
    def address(line: str) -> Address | None:
        frame = _FRAME.fullmatch(line.rstrip("\n"))
        return frame and Address(frame[2], int(frame[1], 16))

    head, stack = None, list[Address]()
    for line in lines:
        if event := _EVENT.match(line):
            head, stack = None if event["task"] else event, []
            times += filter(None, [float(event["time"])])
        elif frame := address(line):
            stack.append(frame)
        elif head:
            who = head["program"], int(head["process"]), int(head["thread"])
            yield Sample(*who, float(head["time"]), period, tuple(stack))
            head = None
