"""The command line."""

import os
import signal
import sys

from loopwright.cli.commands import app
from loopwright.ir.errors import LoopwrightError
from loopwright.tuning.errors import UsageError


def main() -> None:
    # As exceptions, these signals also end the programs that we started and remove the scratch files.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    words = sys.argv[1:]
    own = words.index("--") if words[:1] == ["tune"] and "--" in words else len(words)
    try:
        app(words[:own], prog_name="loopwright", obj=words[own + 1 :])
    except LoopwrightError as error:
        print(f"loopwright: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes | os.PathLike) else ""
        sys.exit(f"loopwright: {place}{error.strerror or error}")
