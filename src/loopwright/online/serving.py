"""`loopwright online serve`: listen, run the program if there is one, and record what was found."""

import shlex
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

from loopwright.online import endpoints, protocol
from loopwright.online.contest import Contest, Settings, Stage, Trial
from loopwright.online.lifetime import launched, until_signalled
from loopwright.online.recording import record
from loopwright.online.server import Server
from loopwright.tuning.errors import UsageError
from loopwright.tuning.logbook import Logbook
from loopwright.tuning.results import Note
from loopwright.tuning.searching import require_strategy

_TICK_SECONDS = 0.1
_LAST_WORDS_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class Served:
    """`status` is the launched program's, and negative for a signal."""

    searches: tuple[Contest, ...]
    status: int | None


def serve(
    command: Sequence[str],
    settings: Settings,
    *,
    socket: Path | None,
    listen: str | None,
    tags: Mapping[str, str],
    store: Path,
    history: str | None,
    stdout: int | None,
    progress: Callable[[Contest, Trial | None], None],
    note: Callable[[str], None],
) -> Served:
    """`stdout` is where the program's output goes. `progress` gets each trial, and None when a search is over."""
    _check(settings)
    if socket and listen:
        raise UsageError("--socket does not go with --listen")
    if listen:
        place = endpoints.tcp_port(listen, may_invent_secret=bool(command))
    else:
        place = endpoints.socket_at(socket) if socket else endpoints.private_socket()
    shown, recorded = Counter[Contest](), set[Contest]()

    def changed(contest: Contest) -> None:
        for trial in contest.trials[shown[contest] :]:
            progress(contest, trial)
        shown[contest] = len(contest.trials)
        if contest.stage is Stage.OVER and contest not in recorded:
            recorded.add(contest)
            progress(contest, None)
            record(log, contest, command, tags, is_local=not listen)

    with place as endpoint:
        log = Logbook(store, store, history, True, lambda event: note(event.text) if isinstance(event, Note) else None)
        server = Server(endpoint.listener, endpoint.secret, settings, changed, note)
        lifetime = launched(command, endpoint.environment, stdout) if command else until_signalled()
        with lifetime as ending, closing(server):
            if not command:
                note(f"serving until Ctrl-C; start programs with {endpoints.ADDRESS}={shlex.quote(endpoint.address)}")
            while (status := ending()) is None:
                server.attend(_TICK_SECONDS)
            deadline = monotonic() + _LAST_WORDS_SECONDS
            while command and monotonic() < deadline and server.attend(0):
                pass
    for contest in server.contests.values():
        if contest not in recorded:
            record(log, contest, command, tags, is_local=not listen)
    return Served(tuple(server.contests.values()), status if command else None)


def _check(settings: Settings) -> None:
    if settings.steps + settings.warmup > protocol.MOST_STEPS:
        raise UsageError(f"--steps and --warmup may come to {protocol.MOST_STEPS} at most")
    require_strategy(settings.strategy)
