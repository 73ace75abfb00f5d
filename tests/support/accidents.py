"""Killing the tuner at random moments, and looking at what is left. `make kills` does so 200 times."""

import argparse
import fcntl
import os
import random
import re
import signal
import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from support.project import PRODUCT, Project

from loopwright.deploy.variant import variants_of

GRACE_SECONDS = 5
# Each run leaves a child behind, which would outlast the grace unless it is killed.
LINGERING = "#include <unistd.h>\n" + PRODUCT.replace(
    "    product(n, a, b, c);", "    product(n, a, b, c);\n    if (!fork()) sleep(60), _exit(0);"
)
WAYS = {
    "direct": ["main.c", "--cflags", "-O1 -march=native"],
    "own build": ["main.c", "--build", "gcc -O1 -march=native main.c -o app", "--run", "./app"],
}


def trials_shown(errors):
    return len(re.findall(r"^product #\d+: ", errors, re.MULTILINE))


def trials_stored(store):
    if not (store / "history.db").exists():
        return 0
    with closing(sqlite3.connect(store / "history.db", timeout=0)) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
        database.execute("begin exclusive")
        has_trials = database.execute("select 1 from sqlite_master where name = 'trials'").fetchall()
        return database.execute("select count(*) from trials").fetchone()[0] if has_trials else 0


def assert_whole(store):
    assert variants_of(store)[1] == []
    if (store / "lock").exists():
        with (store / "lock").open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def descendants(project):
    """The live processes that have the project's own TMPDIR, or one inside it."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if b"\0TMPDIR=" + bytes(project.scratch) in b"\0" + (folder / "environ").read_bytes():
                found.append(int(folder.name))
    return found


def kill_job(project):
    """As a batch system does: nothing is left that could clean up."""
    stopped = set()
    while new := set(descendants(project)) - stopped:
        stopped |= new
        _signal_all(new, signal.SIGSTOP)
    _signal_all(stopped, signal.SIGKILL)


def _signal_all(processes, number):
    for process in processes:
        with suppress(ProcessLookupError):
            os.kill(process, number)


class Ordeal:
    def __init__(self, root, way):
        self.project, self.store = Project(root), root / "project/.loopwright"
        self.project.write(LINGERING)
        self._words = ["tune", *WAYS[way], "--trials", "3"]
        self._log = root / "errors"
        self.longest_survival, self.kills, self.trials = 0.0, 0, 0

    def finish(self, tag):
        """A run that is left alone. Returns its length."""
        started = time.monotonic()
        self.project.run(*self._words, f"--tag=round={tag}")
        assert [*self.project.scratch.iterdir(), *self.store.rglob("*.tmp")] == []
        assert_whole(self.store)
        return time.monotonic() - started

    def kill(self, tag, after_seconds=0.0, after_trials=0, whole_job=False):
        before = trials_stored(self.store)
        with self._log.open("wb") as log:
            tuner = self.project.start(*self._words, f"--tag=round={tag}", stdout=log, stderr=log)
        while trials_shown(self._log.read_text()) < after_trials and tuner.poll() is None:
            time.sleep(0.01)
        time.sleep(after_seconds)
        if whole_job:
            kill_job(self.project)
        tuner.kill()
        killed = time.monotonic()
        assert tuner.wait() in (0, -signal.SIGKILL), self._log.read_text()
        while left := descendants(self.project):
            assert time.monotonic() < killed + GRACE_SECONDS, f"processes {left} outlive the kill"
            time.sleep(0.02)
        self.longest_survival = max(self.longest_survival, time.monotonic() - killed)
        self.kills += tuner.returncode != 0
        self.trials += (shown := trials_shown(self._log.read_text()))
        assert trials_stored(self.store) >= before + shown
        assert_whole(self.store)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--way", choices=WAYS, action="append")
    options = parser.parse_args()
    chance, ways = random.Random(options.seed), options.way or list(WAYS)
    for way in ways:
        with tempfile.TemporaryDirectory() as root:
            ordeal = Ordeal(Path(root), way)
            seconds = ordeal.finish("first")
            while ordeal.kills < options.kills / len(ways):
                # Every other run resumes the one before.
                ordeal.kill(ordeal.kills // 2, chance.uniform(0, seconds), whole_job=chance.random() < 0.25)
            ordeal.finish(ordeal.kills // 2)
            print(
                f"{way}: {ordeal.kills} kills within {seconds:.1f} s of the start, none of {ordeal.trials} trials lost;"
                f" the last process ended {ordeal.longest_survival:.1f} s after its kill"
            )


if __name__ == "__main__":
    main()
