"""The kernel's performance counters, through perf_event_open. Only what happens outside the kernel is counted."""

import ctypes
import errno
import os
import platform
import struct
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache

_HARDWARE, _SOFTWARE, _CACHE = 0, 1, 3
_READ_MISSES = 1 << 16
EVENTS = {
    "cycles": (_HARDWARE, 0),
    "instructions": (_HARDWARE, 1),
    "cache-references": (_HARDWARE, 2),
    "cache-misses": (_HARDWARE, 3),
    "branches": (_HARDWARE, 4),
    "branch-misses": (_HARDWARE, 5),
    "L1-dcache-load-misses": (_CACHE, 0 | _READ_MISSES),
    "LLC-load-misses": (_CACHE, 2 | _READ_MISSES),
    "dTLB-load-misses": (_CACHE, 3 | _READ_MISSES),
    "task-clock": (_SOFTWARE, 1),
    "page-faults": (_SOFTWARE, 2),
}
"""By the names that `perf` has for them."""
_RECORDED = ("cycles", "instructions", "cache-misses", "branch-misses", "task-clock", "page-faults")

_SYSTEM_CALLS = {"x86_64": 298, "aarch64": 241, "riscv64": 241, "ppc64le": 319}
SYSTEM_CALL = _SYSTEM_CALLS.get(platform.machine(), 0)
_ATTRIBUTES, _READING = struct.Struct("IIQ16xQQ16x"), struct.Struct("3Q")
_DISABLED, _INHERITED, _NOT_IN_KERNEL, _NOT_IN_HYPERVISOR, _ENABLED_BY_EXEC = (1 << bit for bit in (0, 1, 5, 6, 12))
_WITH_TIMES, _CLOSED_BY_EXEC = 3, 8
_FORBIDDEN = "the kernel forbids counting (kernel.perf_event_paranoid must be at most 2, and a container must allow it)"
_ABSENT = "the kernel offers no such counter here, as is usual in a virtual machine"


def attributes(name: str, flags: int = 0) -> bytes:
    """A `struct perf_event_attr` in its first version. Threads and processes that start later count too."""
    kind, number = EVENTS[name]
    flags |= _INHERITED | _NOT_IN_KERNEL | _NOT_IN_HYPERVISOR
    return _ATTRIBUTES.pack(kind, _ATTRIBUTES.size, number, _WITH_TIMES, flags)


@cache
def obstacle(name: str) -> str | None:
    """Why this cannot be counted here."""
    try:
        # It stays open, and idle, because the kernel patches its own code whenever the first one opens.
        _open(name, _DISABLED)
    except OSError as error:
        reasons = {errno.EACCES: _FORBIDDEN, errno.EPERM: _FORBIDDEN, errno.ENOENT: _ABSENT, errno.ENOSYS: _ABSENT}
        return reasons.get(error.errno or 0, f"the kernel refuses to count ({error.strerror})")
    return None


def recorded() -> tuple[str, ...]:
    """Those that go into the history unasked."""
    return tuple(name for name in _RECORDED if not obstacle(name))


def estimate(count: float, enabled: float, running: float) -> float | None:
    """Counters take turns where there are too few. One that never had a turn says nothing."""
    return count * enabled / running if running else None if enabled else count


@contextmanager
def counting(names: Sequence[str]) -> Iterator[dict[str, float]]:
    """Count the commands that this thread starts within the block. The result is filled in when that ends."""
    found: dict[str, float] = {}
    with ExitStack() as stack:
        opened = {}
        for name in names:
            opened[name] = _open(name, _DISABLED | _ENABLED_BY_EXEC)
            stack.callback(os.close, opened[name])
        yield found
        for name, descriptor in opened.items():
            if (value := estimate(*_READING.unpack(os.read(descriptor, _READING.size)))) is not None:
                found[name] = value


def _open(name: str, flags: int) -> int:
    if not SYSTEM_CALL:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    this_thread, any_core, no_group, closed = map(ctypes.c_long, (0, -1, -1, _CLOSED_BY_EXEC))
    words = ctypes.create_string_buffer(attributes(name, flags)), this_thread, any_core, no_group, closed
    descriptor: int = _library().syscall(ctypes.c_long(SYSTEM_CALL), *words)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


@cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)
