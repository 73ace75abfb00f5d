"""Where the tuner listens, and how a program is told of it."""

import errno
import os
import re
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from secrets import token_hex

from loopwright.ir.errors import LoopwrightError
from loopwright.tuning.errors import UsageError

ADDRESS, SECRET = "LOOPWRIGHT_ONLINE", "LOOPWRIGHT_ONLINE_SECRET"
_LONGEST_PATH = 107
_LONGEST_TEMPORARY_FOLDER = 70


@dataclass(frozen=True, slots=True)
class Endpoint:
    listener: socket.socket
    address: str
    secret: str | None = field(default=None, repr=False)

    @property
    def environment(self) -> dict[str, str]:
        return {ADDRESS: self.address} | ({SECRET: self.secret} if self.secret else {})


@contextmanager
def private_socket() -> Iterator[Endpoint]:
    fits = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TEMPORARY_FOLDER
    with (
        tempfile.TemporaryDirectory(prefix="loopwright-", dir=None if fits else "/tmp") as folder,
        socket_at(Path(folder, "tuner")) as endpoint,
    ):
        yield endpoint


@contextmanager
def socket_at(path: Path) -> Iterator[Endpoint]:
    """Only this user may connect. A socket that a killed tuner has left is replaced, and nothing else is."""
    path = path.absolute()
    if len(os.fsencode(path)) > _LONGEST_PATH:
        raise UsageError(f"{path} is too long for a socket", way_out=f"choose a path of at most {_LONGEST_PATH} bytes")
    if path.is_socket() and _is_abandoned(path):
        path.unlink()
    if os.path.lexists(path):
        raise UsageError(f"{path} is in use", way_out="choose another path for --socket")
    with socket.socket(socket.AF_UNIX) as listener:
        with _listening_at(path):
            listener.bind(os.fspath(path))
        try:
            # Nobody can connect before `listen`.
            path.chmod(0o600)
            listener.listen(socket.SOMAXCONN)
            yield Endpoint(listener, os.fspath(path))
        finally:
            path.unlink(missing_ok=True)


@contextmanager
def tcp_port(place: str, may_invent_secret: bool) -> Iterator[Endpoint]:
    """`place` is HOST:PORT, and port 0 is any free one."""
    found = re.fullmatch(r"\[?([\w.:-]+?)\]?:(\d{1,5})", place, re.ASCII)
    if not found or int(found[2]) > 65535:
        raise UsageError(f"--listen takes HOST:PORT, not {place!r}")
    secret = os.environ.get(SECRET) or (token_hex(16) if may_invent_secret else "")
    if not re.fullmatch("[!-~]{16,128}", secret):
        reason = f"--listen needs a secret in {SECRET}: 16 to 128 ASCII characters with no blank"
        raise UsageError(reason, way_out="give the programs the same one")
    with _listening_at(place):
        family, *_, address = socket.getaddrinfo(found[1], found[2], type=socket.SOCK_STREAM)[0]
        if ip_address(address[0]).is_unspecified:
            raise UsageError(f"--listen {place} names no address", way_out="name the one that the programs can reach")
        listener = socket.create_server(address[:2], family=family, backlog=socket.SOMAXCONN)
    with listener:
        host, port = listener.getsockname()[:2]
        yield Endpoint(listener, f"tcp:{host}:{port}", secret)


@contextmanager
def _listening_at(place: object) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        raise LoopwrightError(f"cannot listen at {place}: {getattr(error, 'strerror', None) or error}") from error


def _is_abandoned(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        return probe.connect_ex(os.fspath(path)) == errno.ECONNREFUSED
