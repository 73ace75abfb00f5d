"""A program that is tuned through its commands alone. It needs no compiler, and each build of it is made once."""

import math
import os
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from loopwright.deploy.languages import Language, is_source
from loopwright.ir.target import Target
from loopwright.measure.build import LOOSE_FLAGS, Binary, Builder, Commands
from loopwright.measure.families import Family, families
from loopwright.measure.folder import Selection
from loopwright.measure.images import Images
from loopwright.measure.outcome import Cause, Failed
from loopwright.measure.probe import Counts, Orders
from loopwright.measure.process import GiveUp, never
from loopwright.measure.program import Program
from loopwright.measure.run import Limits, Run
from loopwright.measure.sources import Mode, Texts
from loopwright.measure.toolchain import Toolchain
from loopwright.measure.whole.builder import Cleaning, ShellBuilder
from loopwright.measure.workload import Workload

_MOST_IDLE_BUILDS = 32
_CODE = re.compile(r"\.(py|pyx|sh|bash|awk|pl|rb|lua|js|ts|jl|[rR]|m|rs|go|java|kt|scala|cs|zig|cu|cl|hip|toml)")
_OTHER_ARITHMETIC = ("-ffinite-math-only", "-fno-signed-zeros", "-freciprocal-math", "-fapprox-func")


def no_compiler(threads: int) -> Toolchain:
    """For a program whose compiler, if it has one, is left to its build command."""
    return Toolchain(Language.C, (), (), Family("any", tested=True), "program", Target(threads=threads), False)


@dataclass(frozen=True, slots=True)
class _Lent(Binary):
    """A build that outlives its use, for the next point that differs only in how it is run."""

    give_back: Callable[[], None] = lambda: None

    def discard(self) -> None:
        self.give_back()


class AnyProgram(Program):
    """`own` are the commands of the default point. No text is replaced, and every run keeps its output."""

    def __init__(self, workload: Workload, toolchain: Toolchain, scratch: Path, own: Commands) -> None:
        self._own_commands = own
        self._cleaning = Cleaning()
        self._built: dict[Commands, Binary | Failed] = {}
        self._users = Counter[Commands]()
        self._turns = defaultdict[Commands, threading.Lock](threading.Lock)
        self._least_seconds: float | None = None
        super().__init__(workload, toolchain, scratch)
        if not own.cc:
            self.compiled = [str(path) for path in self.selection.files if _is_code(path)]

    def sources(self) -> Texts:
        return {}

    def build(
        self,
        texts: Texts,
        mode: Mode,
        give_up: GiveUp = never,
        limit: float = math.inf,
        commands: Commands | None = None,
        link: Sequence[str] = (),
    ) -> Binary | Failed:
        commands = commands or self._own_commands
        if mode is Mode.EXACT and is_loose(commands):
            return Failed(Cause.DID_NOT_COMPILE, LOOSE_FLAGS)
        key = replace(commands, run=None)
        with self._lock:
            turn = self._turns[key]
            self._users[key] += 1
        with turn:
            if key not in self._built:
                other = None if key == replace(self._own_commands, run=None) else commands
                self._built[key] = super().build({}, Mode.BARE, give_up, limit, other)
        if isinstance(built := self._built[key], Failed):
            return built
        once = cache(lambda: self._give_back(key))
        return _Lent(built.directory, built.folder, built.executable, commands.run, commands=commands, give_back=once)

    def run(self, binary: Binary, orders: Mapping[int, Orders], limits: Limits, **options: Any) -> Run:
        """There are no probes, so regions count nothing, and a delay holds up the whole program."""
        if delay := max((each.delay for each in orders.values()), default=0):
            options["pause"] = (self._least_seconds or 0) / 2, delay
        options["keep_output"] = True
        run = super().run(binary, {}, limits, **options)
        self._least_seconds = min(self._least_seconds or math.inf, run.ending.seconds)
        assert run.written
        streams = {name: text for name, text in run.written.streams.items() if "__pycache__/" not in name}
        counts, images = dict.fromkeys(orders, Counts(0.0, 0)), dict.fromkeys(orders, Images({}))
        return replace(run, counts=counts, images=images, written=replace(run.written, streams=streams))

    def _give_back(self, key: Commands) -> None:
        with self._lock:
            self._users[key] -= 1
            idle = [each for each in list(self._built) if not self._users[each]]
            for built in map(self._built.pop, idle[:-_MOST_IDLE_BUILDS]):
                if isinstance(built, Binary):
                    built.discard()

    def _new_builder(self, commands: Commands, toolchain: Toolchain) -> Builder:
        if self._own_commands.cc:
            return super()._new_builder(commands, toolchain)
        return ShellBuilder(commands.build, commands.run, self.selection, self._cleaning)

    def _selection(self, commands: Commands) -> Selection:
        """A script needs its whole project, as a build command does."""
        return super()._selection(commands if self._own_commands.cc else replace(commands, build=commands.build or ":"))

    def _environment(self, serial: bool) -> dict[str, str]:
        """Unless a number of threads is asked for, it runs as it would by hand."""
        environment = super()._environment(serial)
        if self.toolchain.target.threads == 1:
            del environment["OMP_NUM_THREADS"]
            environment |= os.environ
        return environment


def _is_code(path: Path) -> bool:
    return is_source(path) or bool(_CODE.fullmatch(path.suffix))


def is_loose(commands: Commands) -> bool:
    """Whether they or their response files name a flag with which gcc or Clang may change the arithmetic."""
    text = " ".join(filter(None, (commands.cc, commands.cflags, commands.build)))
    responses = (Path(name) for name in re.findall(r"""(?<![\w@])@([^\s;&|'"]+)""", text) if os.path.isfile(name))
    text = " ".join([text, *(path.read_text(errors="replace") for path in responses)])
    words = re.findall(r"""(?<![\w-])-[^\s;&|'"]+""", text)
    tested = (family for family in families() if family.tested)
    return any(word in _OTHER_ARITHMETIC for word in words) or any(each.regrouping_cause(words) for each in tested)
