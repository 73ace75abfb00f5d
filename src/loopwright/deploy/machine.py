"""What the operating system says about this machine."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

_CPUINFO = Path("/proc/cpuinfo")
_VECTOR_EXTENSIONS = ("avx512f", "avx2", "avx", "sve")


@dataclass(frozen=True)
class Machine:
    """`instruction_set` is the architecture and its widest optional vector extension, such as "x86_64 avx2"."""

    cpu: str
    instruction_set: str


def this_machine() -> Machine:
    return machine_of(_CPUINFO.read_text("latin-1") if _CPUINFO.exists() else "", os.uname().machine)


def machine_of(cpuinfo: str, architecture: str) -> Machine:
    first_core = cpuinfo.partition("\n\n")[0]
    lines = (line.partition(":") for line in first_core.splitlines())
    facts = {name.strip(): value.strip() for name, _, value in lines}
    features = facts.get("flags", facts.get("Features", "")).split()
    widest = [extension for extension in _VECTOR_EXTENSIONS if extension in features][:1]
    cpu = facts.get("model name") or facts.get("CPU part") or facts.get("cpu") or architecture
    return Machine(cpu, " ".join([architecture, *widest]))
