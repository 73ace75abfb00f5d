"""What the benchmarks share: running commands, and the rows of their tables."""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROGRAMS = Path(__file__).parent / "programs"
LOOPWRIGHT = (sys.executable, "-m", "loopwright.cli")


class BenchmarkError(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Figure:
    what: str
    measured: str
    goal: str = ""
    met: bool = True


@dataclass(frozen=True, slots=True)
class Tuned:
    """`region` is the first region of `tune --json`. `peak_bytes` is the tuner's own, without compilers or trials."""

    region: Mapping[str, Any]
    peak_bytes: int


def call(command: Sequence[str], folder: Path, environment: Mapping[str, str] | None = None) -> str:
    done = subprocess.run(
        command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise BenchmarkError(f"{shlex.join(command)} exited with {done.returncode}: {done.stderr.strip()}")
    return done.stdout


def tune(arguments: Sequence[str], folder: Path, compiler: str = "gcc") -> Tuned:
    command = [*LOOPWRIGHT, "tune", "--json", "--cc", compiler, *arguments]
    peak = 0
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output) as tuner:
            while tuner.poll() is None:
                if found := re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{tuner.pid}/status").read_text()):
                    peak = int(found[1]) << 10
                with suppress(subprocess.TimeoutExpired):
                    tuner.wait(0.5)
        if tuner.returncode:
            raise BenchmarkError(f"{shlex.join(command)} exited with {tuner.returncode}")
        output.seek(0)
        return Tuned(json.load(output)["regions"][0], peak)
