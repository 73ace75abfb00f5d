"""Repeating a compile without judging its variants again, when nothing has changed that the judgement read."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

from loopwright.deploy import memory
from loopwright.deploy.compilers import identity_of
from loopwright.deploy.languages import Language, language_of
from loopwright.deploy.launcher.call import Call
from loopwright.deploy.launcher.finding import Source, content_of
from loopwright.deploy.launcher.overlay import Overlay
from loopwright.deploy.launcher.running import Outcome, repeatable_name, run
from loopwright.deploy.launcher.settings import Settings
from loopwright.deploy.scratch import scratch_folder, sweep

_INDIRECT_INCLUDE = re.compile(rb"""#[ \t]*(?:import|include(?![ \t]*["<]))""")
_CPU = re.compile(rb"^(?:model name|flags|Features|CPU part)\b.*", re.MULTILINE)
_CLOCK_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2_000_000_000


class Plan(NamedTuple):
    """A compile that has succeeded. `texts`, `entrances` and `reach` make its overlay, which lay in `scratch`."""

    words: Sequence[str]
    compiler: str
    scratch: str
    texts: Mapping[str, str]
    entrances: Sequence[str]
    reach: int
    stand_ins: Mapping[str, str]
    prerequisites: Sequence[str] = ()
    notes: Sequence[str] = ()


class Memo:
    """The plan of one call. Sources, headers and variants count by their content, and other inputs by their status."""

    def __init__(self, call: Call, settings: Settings, sources: Sequence[Source], shelves: Sequence[Path]) -> None:
        self._call, self._started = call, time.time_ns()
        variants = [str(path) for shelf in shelves for path in sorted(shelf.iterdir())]
        self._files = [*(path for source in sources for path in (source.path, *source.headers)), *variants]
        self._setting = repr(
            [call.words, call.invocation, settings, os.environ.get("LOOPWRIGHT_OFF"), identity_of(call.compiler)]
        )
        self._question = self._asked()

    def repeat(self) -> Outcome | None:
        """None unless it succeeds again."""
        with suppress(OSError, TypeError, ValueError):
            question, inputs, status, fields = memory.recall("compiles", repeatable_name(self._call))
            if self._question and (question, status) == (self._question, repr(_status(inputs))):
                return self._carry_out(Plan(*fields))
        return None

    def keep(self, plan: Plan, inputs: Sequence[str]) -> None:
        """`inputs` are the files that were read, and the folders where the sources of modules were sought."""
        others = sorted(set(inputs) - set(map(os.path.realpath, self._files)))
        with suppress(OSError):
            status = _status(others)
            is_settled = all(self._started - changed > _tick(changed) for *_, changed in status)
            if self._question and is_settled and self._question == self._asked():
                memory.keep("compiles", repeatable_name(self._call), [self._question, others, repr(status), plan])

    def _asked(self) -> str | None:
        """None if the name of a header is not in plain sight."""
        digest = sha256(ascii([self._setting, _own_code(), _cpu()]).encode())
        for path in self._files:
            content = content_of(path)
            if not path.endswith(".json") and _INDIRECT_INCLUDE.search(content):
                return None
            digest.update(b"%s\0%d\0%s" % (os.fsencode(path), len(content), content))
        return digest.hexdigest()

    def _carry_out(self, plan: Plan) -> Outcome | None:
        sweep()
        with scratch_folder(repeatable_name(self._call)) as scratch:
            if str(scratch) != plan.scratch:
                return None
            overlay = Overlay(scratch, plan.texts, plan.entrances, plan.reach)
            for folder in plan.stand_ins:
                overlay.folder(folder)
            outcome = run(self._call, plan.words, plan.stand_ins, plan.compiler, plan.prerequisites)
        return None if outcome.status else outcome._replace(notes=plan.notes)


def _status(inputs: Sequence[str]) -> list[tuple[str, int, int]]:
    files = [path for path in inputs if os.path.isfile(path)]
    for folder in filter(os.path.isdir, inputs):
        names = (name for name in sorted(os.listdir(folder)) if ".f" in name.lower())
        files += [os.path.join(folder, name) for name in names if language_of(name) is Language.FORTRAN]
    return [(path, status.st_size, status.st_ctime_ns) for path, status in zip(files, map(os.stat, files))]


def _tick(changed: int) -> int:
    """A second change within this time may leave a file's status as it was."""
    return _CLOCK_TICK_NS if changed % 1_000_000_000 else _COARSE_TICK_NS


def _own_code() -> list[tuple[str, int, int]]:
    """Another release may judge otherwise."""
    folders = os.walk(os.path.dirname(os.path.dirname(__file__)))
    return _status(sorted(f"{folder}/{name}" for folder, _, names in folders for name in names if name.endswith(".py")))


def _cpu() -> list[bytes]:
    with suppress(OSError), open("/proc/cpuinfo", "rb") as facts:
        return _CPU.findall(facts.read(8192).partition(b"\n\n")[0])
    return []
