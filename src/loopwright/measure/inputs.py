"""Which of the user's files a run gets a copy of."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from loopwright.measure.folder import Selection, lies_in

MOST_BYTES = 256 << 20
MOST_ENTRIES = 5000


def select(home: Path, mentioned: Iterable[str], scratch: Path) -> Selection:
    """Take the mentioned files whatever their size, then the rest up to the limits, nearest to `home` first.

    `mentioned` holds any words that might be paths. Relative ones may lead out of `home`.
    Hidden folders such as .git are taken only when they are mentioned.
    """
    near = (word for word in mentioned if not os.path.isabs(word) or lies_in(home, word))
    paths = [Path(os.path.normpath(home / word)) for word in near]
    files = dict.fromkeys(path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK))
    folders = dict.fromkeys([home, *(path.parent for path in paths if os.path.isdir(path.parent))])
    roots = [home, *(path for path in paths if os.path.isdir(path) and path not in home.parents)]
    folders.update(dict.fromkeys(roots))
    room, left_out = MOST_BYTES, None
    for count, path in enumerate(_breadth_first(roots, scratch)):
        if count == MOST_ENTRIES:
            left_out = left_out or path
            break
        if path.is_dir():
            folders[path] = None
        elif path not in files:
            size = path.stat().st_size
            if size > room:
                left_out = left_out or path
            else:
                files[path] = None
                room -= size
    return Selection(home, scratch, tuple(folders), tuple(files), left_out)


def _breadth_first(roots: Iterable[Path], scratch: Path) -> Iterator[Path]:
    """Readable folders and plain files. Links are followed, so that writing through one cannot reach its target."""
    pending = deque((root, frozenset({scratch})) for root in dict.fromkeys(roots))
    while pending:
        folder, enclosing = pending.popleft()
        real = folder.resolve()
        if real in enclosing or not os.access(folder, os.R_OK | os.X_OK):
            continue
        for path in sorted(folder.iterdir()):
            if os.path.isdir(path) and not path.name.startswith("."):
                pending.append((path, enclosing | {real}))
                yield path
            elif os.path.isfile(path) and os.access(path, os.R_OK):
                yield path
