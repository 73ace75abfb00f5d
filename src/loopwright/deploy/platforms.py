"""What a variant was tuned on."""

from __future__ import annotations

import re
from dataclasses import dataclass

_WITH = " with the GPU "


@dataclass(frozen=True)
class Platform:
    """`compiler` is a family and a version, such as "gcc 12.2.0". `processes` counts the MPI ranks.

    Where a GPU was the target, `cpu` names that too.
    """

    cpu: str
    instruction_set: str
    compiler: str
    flags: str
    threads: int
    processes: int = 1

    @property
    def processor(self) -> str:
        return self.cpu.partition(_WITH)[0]

    @property
    def gpu(self) -> str:
        return self.cpu.partition(_WITH)[2]

    @property
    def family(self) -> str:
        return family_in(self.compiler)

    @property
    def name(self) -> str:
        """Such as "x86_64-avx2-gcc": the things that a build must have in common with it."""
        return "-".join([*self.instruction_set.split(), self.family])

    def answers_to(self, name: str) -> bool:
        """Each word of `name` is one of its instruction set, its compiler or its CPU."""
        return set() < _words(name) <= _words(f"{self.instruction_set} {self.compiler} {self.cpu}")


def processors(cpu: str, gpu: str) -> str:
    return _WITH.join([cpu, gpu]) if gpu else cpu


def family_in(compiler: str) -> str:
    return compiler.rpartition(" ")[0] or compiler


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w.]+", text.lower()))
