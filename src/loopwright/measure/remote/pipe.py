"""A shell, talked to over its standard streams. Dask workers get this module by value, so it imports no other."""

import asyncio
import os
import select
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

_SILENT_SECONDS = 300.0
_CLOSING_SECONDS = 10.0
# Ctrl-C only ends the search, whose winner is still confirmed through this shell.
_DEAF = ("/bin/sh", "-c", 'trap "" INT; exec "$@"', "loopwright")
_SET_BY_DASK = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MALLOC_TRIM_THRESHOLD_",
    "PYTHONHASHSEED",
)


class Pipe:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [*_DEAF, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors, env=environment
        )

    def exchange(self, request: bytes, ending: bytes) -> bytes:
        """All that comes before the `ending`. Raises `ConnectionError`."""
        process, reply = self._process, bytearray()
        assert process.stdin and process.stdout
        with suppress(OSError, ValueError):
            process.stdin.write(request)
            process.stdin.flush()
            while select.select([process.stdout], [], [], _SILENT_SECONDS)[0]:
                if not (data := os.read(process.stdout.fileno(), 1 << 20)):
                    break
                reply += data
                if reply.endswith(ending):
                    return bytes(reply[: -len(ending)])
        self.close()
        self._errors.seek(0)
        said = self._errors.read().decode(errors="replace").strip().splitlines()[-4:]
        raise ConnectionError("; ".join(map(str.strip, said)) or "the connection ended")

    def close(self) -> None:
        """Waits while the other side cleans up."""
        try:
            with suppress(OSError, ValueError):
                self._process.communicate(timeout=_CLOSING_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
        self._process.wait()


async def relay(name: str, request: bytes | None, ending: bytes, dask_worker: Any) -> bytes:
    """On a worker: exchange with the shell of that name, or with no request, close it."""
    pipes: dict[str, Pipe] = vars(dask_worker).setdefault("loopwright_pipes", {})
    if request is None:
        if name in pipes:
            await asyncio.to_thread(pipes.pop(name).close)
        return b""
    if name not in pipes:
        pipes[name] = Pipe(["/bin/sh"], {key: value for key, value in os.environ.items() if key not in _SET_BY_DASK})
    return await asyncio.to_thread(pipes[name].exchange, request, ending)
