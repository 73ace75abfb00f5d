"""Answering the commands that we start, through a socket in a scratch folder."""

import os
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def serving(
    folder: Path, kind: type[socketserver.UnixStreamServer], handler: type[socketserver.StreamRequestHandler]
) -> Iterator[None]:
    """At `folder`/socket. That is reached through a descriptor, since a socket's path must be short."""
    descriptor = os.open(folder, os.O_PATH)
    try:
        with kind(f"/proc/self/fd/{descriptor}/socket", handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()
    finally:
        os.close(descriptor)
        (folder / "socket").unlink(missing_ok=True)
