"""Runs a command with pauses, so that the times which it prints differ from those of other runs.

It is run as a script: stutter.py WHEN LENGTH COMMAND... Besides many short pauses, it makes one of LENGTH seconds.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

_SLICE_SECONDS = 0.004


def main(when: float, length: float, command: list[str]) -> int:
    child = subprocess.Popen(command, process_group=0)
    due = time.monotonic() + when
    while child.poll() is None:
        time.sleep(_SLICE_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGSTOP)
            if time.monotonic() >= due:
                time.sleep(length)
                length = 0
            time.sleep(_SLICE_SECONDS)
            os.killpg(child.pid, signal.SIGCONT)
    return child.returncode


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]), float(sys.argv[2]), sys.argv[3:]))
