"""Serving many connections from one thread. No program can make it wait."""

import selectors
import socket
import time
from collections.abc import Callable, Iterable

from loopwright.online import protocol
from loopwright.online.contest import Contest, Settings, Stage
from loopwright.online.conversation import Conversation
from loopwright.online.parameters import Parameter, spelt
from loopwright.online.protocol import Breach

_MOST_SEARCHES = 256
_MOST_STRANGERS = 256
_MOST_NOTES = 20
_READ_BYTES = 1 << 16


class Server:
    """`changed` is called with a search after any news of it."""

    def __init__(
        self,
        listener: socket.socket,
        secret: str | None,
        settings: Settings,
        changed: Callable[[Contest], None],
        note: Callable[[str], None],
    ) -> None:
        self.contests: dict[str, Contest] = {}
        self._listener, self._secret, self._settings = listener, secret, settings
        self._changed, self._note = changed, note
        self._noted: set[str] = set()
        self._conversations: dict[socket.socket, Conversation] = {}
        self._selector = selectors.DefaultSelector()
        listener.setblocking(False)
        self._selector.register(listener, selectors.EVENT_READ)

    def attend(self, patience: float) -> bool:
        """Deal with what arrives within so many seconds. Returns whether anything did."""
        ready = [key.data for key, _ in self._selector.select(patience)]
        for connection in ready:
            if connection is None:
                self._accept(patience)
            elif connection in self._conversations:
                self._read(connection)
        return bool(ready)

    def close(self) -> None:
        for connection in self._conversations:
            connection.close()
        self._selector.close()

    def _accept(self, patience: float) -> None:
        strangers = [connection for connection, each in self._conversations.items() if not each.contest]
        if len(strangers) >= _MOST_STRANGERS:
            self._drop(strangers[0])
        try:
            connection, _ = self._listener.accept()
            connection.setblocking(False)
            if connection.family != socket.AF_UNIX:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except (BlockingIOError, ConnectionError):
            return
        except OSError as error:
            self._note_once(f"cannot take another process: {error.strerror}")
            time.sleep(patience)
            return
        self._conversations[connection] = Conversation(self._join, self._secret)
        self._selector.register(connection, selectors.EVENT_READ, connection)

    def _read(self, connection: socket.socket) -> None:
        conversation = self._conversations[connection]
        try:
            data = connection.recv(_READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        try:
            conversation.hear(data)
        except Breach as breach:
            self._note_once(f"a process was sent away: {breach}")
            _send(connection, [protocol.refusal_line(breach)])
            self._drop(connection)
        else:
            if not (data and _send(connection, conversation.answer())):
                self._drop(connection, has_died=not data)
        if contest := conversation.contest:
            if contest.stage is Stage.OVER:
                for other, each in self._conversations.items():
                    if each.contest is contest:
                        _send(other, each.answer())
            self._changed(contest)

    def _drop(self, connection: socket.socket, has_died: bool = False) -> None:
        conversation = self._conversations.pop(connection)
        if has_died and (contest := conversation.contest) and (heat := conversation.on_trial):
            values = spelt(contest.parameters, heat.trial.point.value)
            self._note_once(f"{contest.name}: a process ended abruptly during the trial of {values}")
        conversation.end(has_died)
        self._selector.unregister(connection)
        connection.close()

    def _join(self, name: str, parameters: tuple[Parameter, ...]) -> Contest:
        if name not in self.contests:
            if len(self.contests) == _MOST_SEARCHES:
                raise Breach(f"the tuner has {_MOST_SEARCHES} searches already")
            self.contests[name] = Contest(name, parameters, self._settings)
        contest = self.contests[name]
        if contest.parameters != parameters:
            raise Breach(f"the search {name} has other parameters, ranges or defaults; give this one another name")
        contest.processes += 1
        return contest

    def _note_once(self, text: str) -> None:
        if text not in self._noted and len(self._noted) < _MOST_NOTES:
            self._noted.add(text)
            self._note(text)


def _send(connection: socket.socket, lines: Iterable[str]) -> bool:
    """False if the buffer is full, which it never is for a program that reads its turns before it runs them.

    A broken connection is left for the read that finds its end, after the program's last results.
    """
    data = "".join(f"{line}\n" for line in lines).encode()
    try:
        return not data or connection.send(data) == len(data)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
