"""How much memory this process may still take."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


def available_memory() -> int:
    """In bytes, within the limits of the batch job or container too."""
    free = re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())
    return min([int(free[1]) << 10 if free else 0, *_room_in_groups()])


def _room_in_groups() -> Iterator[int]:
    for name in re.findall(r"^0::/(.*)$", Path("/proc/self/cgroup").read_text(), re.MULTILINE):
        for group in (Path(name), *Path(name).parents):
            with suppress(OSError, ValueError):
                folder = Path("/sys/fs/cgroup", group)
                usage = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                yield int((folder / "memory.max").read_text()) - int(usage["anon"])
