"""Running the compiler, and passing on what it says in the user's terms."""

from __future__ import annotations

import os
import subprocess
import sys
from hashlib import sha256
from typing import Mapping, NamedTuple, Sequence

from loopwright.deploy.launcher.call import Call
from loopwright.deploy.launcher.names import mend_dependencies, restored
from loopwright.deploy.launcher.settings import note


class Outcome(NamedTuple):
    status: int
    output: bytes
    messages: bytes
    notes: Sequence[str] = ()

    @property
    def complaint(self) -> str:
        lines = self.messages.decode(errors="replace").splitlines()
        return next((line for line in lines if "error" in line.lower()), lines[0] if lines else f"exit {self.status}")

    def shown(self) -> int:
        for text in self.notes:
            note(text)
        for stream, content in ((sys.stdout, self.output), (sys.stderr, self.messages)):
            stream.buffer.write(content)
            stream.flush()
        return self.status if self.status >= 0 else 128 - self.status


def run(
    given: Call, words: Sequence[str], stand_ins: Mapping[str, str], compiler: str, prerequisites: Sequence[str]
) -> Outcome:
    """Run `words` in the place of the `given` call. `compiler` is a family and a version."""
    done = subprocess.run([*words, *_colours(given, compiler)], capture_output=True, close_fds=False)
    mend_dependencies(given, stand_ins, () if done.returncode else prerequisites)
    return Outcome(done.returncode, restored(done.stdout, stand_ins), restored(done.stderr, stand_ins))


def repeatable_name(call: Call) -> str:
    """For the scratch folder: ccache hashes the source's path, and some compilers put it into the object."""
    return "cc-" + sha256(os.fsencode("\0".join([os.getcwd(), *call.outputs]))).hexdigest()[:16]


def _colours(call: Call, compiler: str) -> list[str]:
    """The compiler writes to a pipe here, and cannot see the terminal."""
    is_known = compiler.startswith(("gcc ", "gfortran ", "clang "))
    is_open = is_known and not any("color" in flag for flag in call.flags) and "NO_COLOR" not in os.environ
    return ["-fdiagnostics-color"] if is_open and os.isatty(2) and os.environ.get("TERM", "dumb") != "dumb" else []
