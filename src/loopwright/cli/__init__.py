"""The command line."""

import gc
import os
import signal
import sys

# Our data has few cycles, and with Python's own thresholds the search for them takes a fifth of the time.
GARBAGE_THRESHOLDS = (100_000, 20, 20)
# The commands that pass the words after `--` to the user's program.
_RUNNING = (
    ("tune",),
    ("profile",),
    ("advise",),
    ("capture",),
    ("online", "serve"),
    *(("store", each) for each in ("verify", "refresh", "add", "prefer")),
)


def main() -> None:
    # As exceptions, these signals also end the programs that we started and remove the scratch files.
    for ending in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        _run(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except RuntimeError as error:
        # Python 3.11 wraps what interrupts the making of a class.
        if isinstance(error.__cause__, KeyboardInterrupt):
            sys.exit(128 + signal.SIGINT)
        raise


def _launch(words: list[str]) -> None:
    """It runs for every compile, so it spends no time on collecting garbage, during its work or at its end."""
    gc.disable()
    from loopwright.deploy import launcher

    status = launcher.main(words)
    gc.freeze()
    sys.exit(status)


def _run(words: list[str]) -> None:
    if words[:1] == ["cc"]:
        _launch(words[1:])

    gc.set_threshold(*GARBAGE_THRESHOLDS)
    # Imported here, so that Ctrl-C while they load prints no traceback.
    from typer.main import get_command

    from loopwright.cli import project
    from loopwright.cli.commands import app
    from loopwright.deploy.errors import DeployError
    from loopwright.ir.errors import LoopwrightError
    from loopwright.tuning.errors import UsageError

    runs_program = any(tuple(words[: len(command)]) == command for command in _RUNNING)
    own = words.index("--") if runs_program and "--" in words else len(words)
    try:
        root = get_command(app)
        defaults, arguments = ({}, []) if "--help" in words[:own] else project.settings(root)
        # The store's commands take the arguments that a variant was tuned with.
        arguments = words[own + 1 :] if own < len(words) or words[:1] in (["store"], ["online"]) else arguments
        root(words[:own], prog_name="loopwright", obj=arguments, default_map=defaults)
    except (LoopwrightError, DeployError) as error:
        print(f"loopwright: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes | os.PathLike) else ""
        sys.exit(f"loopwright: {place}{error.strerror or error}")
