"""`loopwright cc`: a compiler that builds with the stored variants.

Most calls concern no variant, so this module loads only what it takes to see that.
"""

from __future__ import annotations

import os
import signal
from typing import Sequence

from loopwright.deploy.errors import DeployError
from loopwright.deploy.holdings import LookUp, look_up_in
from loopwright.deploy.invocation import Role
from loopwright.deploy.launcher.call import Call
from loopwright.deploy.launcher.finding import concerns
from loopwright.deploy.launcher.linking import link_flags
from loopwright.deploy.launcher.settings import HELP, Settings, UsageError, note, settings_from


def main(words: Sequence[str], look_up: LookUp | None = None) -> int:
    """`words` are the options, the compiler and its arguments. Where it can, the compiler takes over the process."""
    if words and words[0] in ("-h", "--help"):
        print(HELP, end="")
        return 0
    try:
        settings, command = settings_from(words, os.environ)
        return _launch(
            Call.of(command), settings, look_up if look_up and not settings.store else look_up_in(settings.store)
        )
    except DeployError as error:
        note(str(error))
        return 2 if isinstance(error, UsageError) else 1
    except OSError as error:
        note(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 1


def _launch(call: Call, settings: Settings, look_up: LookUp) -> int:
    if call.only_preprocesses and _is_under_ccache():
        # It would keep the object under a key that no variant is part of. After this failure it keeps nothing.
        return 1
    added = link_flags(call, settings)
    is_uncheckable = settings.check and call.invocation.having(Role.QUESTION)
    if is_uncheckable or not (concerned := concerns(call, look_up)):
        return _become([*call.words, *added])

    from loopwright.deploy.launcher.compiling import compile_with_variants

    return compile_with_variants(call._replace(words=(*call.words, *added)), concerned, settings, added)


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
