import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
from support.stores import TRACE, platform

from loopwright.deploy import Key
from loopwright.ir.errors import LoopwrightError
from loopwright.store import History, Record

KEY = Key("d\xe9j\udce0\\n.c", "it's; --", 0, platform(), {"n": "5"})


def test_trials_are_committed_as_they_are_added(tmp_path):
    store = tmp_path / "odd?name#%20"
    records = [Record(KEY, TRACE, "timed", seconds=(0.25, 0.5)), Record(KEY, TRACE, "crashed", "signal 11\n\0")]
    history = History(store)
    for record in [*records, Record(replace(KEY, tags={}), TRACE, "timed")]:
        history.add(record)
    assert History(store).records(KEY) == records
    assert sorted(path.name for path in store.iterdir()) == [".gitignore", "history.db"]


def test_several_writers_share_a_new_store(tmp_path):
    def write(number):
        history = History(tmp_path)
        for _ in range(5):
            history.add(Record(KEY, TRACE, "timed", seconds=(number,)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert sorted(record.seconds[0] for record in History(tmp_path).records(KEY)) == sorted([*range(4)] * 5)


def test_a_newer_format_is_refused(tmp_path):
    History(tmp_path)
    with closing(sqlite3.connect(tmp_path / "history.db")) as connection, connection:
        connection.execute("update format set version = 2")
    with pytest.raises(LoopwrightError, match="has format 2, which needs a newer loopwright"):
        History(tmp_path)


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "history.db").write_text("not a database" * 100)
    with pytest.raises(LoopwrightError, match=r"history\.db: file is not a database"):
        History(tmp_path)
