"""`loopwright cc`: a compiler that builds with the stored variants.

Most calls concern no variant, so this module loads only what it takes to see that.
"""

from __future__ import annotations

import os
import signal
from typing import Sequence

from loopwright.deploy.errors import DeployError
from loopwright.deploy.holdings import LookUp, Stores
from loopwright.deploy.invocation import Role
from loopwright.deploy.launcher.call import Call, is_program
from loopwright.deploy.launcher.finding import concerns, names_of, sources_of
from loopwright.deploy.launcher.linking import link_flags
from loopwright.deploy.launcher.settings import HELP, Settings, UsageError, note, settings_from


def main(words: Sequence[str], look_up: LookUp | None = None) -> int:
    """`words` are the options, the compiler and its arguments. Where it can, the compiler takes over the process."""
    if words and words[0] in ("-h", "--help"):
        print(HELP, end="")
        return 0
    try:
        settings, command = settings_from(words, os.environ)
        return _launch(Call.of(command), settings, None if settings.store else look_up)
    except DeployError as error:
        note(str(error))
        return 2 if isinstance(error, UsageError) else 1
    except OSError as error:
        note(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 1


def _launch(call: Call, settings: Settings, look_up: LookUp | None) -> int:
    if not is_program(call.words[0]):
        return _become(call.words)
    if call.only_preprocesses and _is_under_ccache():
        # It would keep the object under a key that no variant is part of. After this failure it keeps nothing.
        return 1
    linking, stores, memo = link_flags(call, settings), Stores(settings.store), None
    call = call._replace(words=(*call.words, *linking))
    sources = [] if settings.check and call.invocation.having(Role.QUESTION) else sources_of(call)
    names = (name for source in sources for path in source.files for name in names_of(path))
    shelves = [] if look_up else [shelf for name in names for _, shelf in stores.shelves(name)]
    if shelves and not settings.check:
        from loopwright.deploy.launcher.repeating import Memo

        memo = Memo(call, settings, sources, shelves)
        if outcome := memo.repeat():
            return outcome.shown()
    if not ((look_up or shelves) and (concerned := concerns(sources, look_up or stores.held))):
        return _become(call.words)

    from loopwright.deploy.launcher.compiling import compile_with_variants

    return compile_with_variants(call, concerned, settings, linking, memo)


def _become(words: Sequence[str]) -> int:
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    try:
        os.execvp(words[0], list(words))
    except OSError as error:
        note(f"cannot run {words[0]}: {error.strerror}")
        return 127


def _is_under_ccache() -> bool:
    try:
        return os.path.basename(os.readlink(f"/proc/{os.getppid()}/exe")) == "ccache"
    except OSError:
        return False
