import math
import resource
import signal
import sqlite3
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from threading import Barrier

import psycopg
import pytest
from support.histories import search_of, trial_of
from support.postgres import PASSWORD, running_server
from support.programs import need
from support.stores import platform

from loopwright import History, LoopwrightError
from loopwright.measure.timers import Event, Thread, Timer
from loopwright.store.project import project_name
from loopwright.store.records import ProfileRecord, Timing

ODD = "d\xe9j\udce0\\u0041 \0 it's; -- %s :a \U0001f600\\"
THREAD = Thread("TIME", 1, 0, 2, (Timer(ODD, 1, 0, 2.5, 3, ("A", "B"), ("main",)),), (Event(ODD, 1, 2, 3, 4, 5),))
PROFILE = ProfileRecord(id="abc", project="ours", name=ODD, tags={"n": "5"}, threads=(THREAD,))


@pytest.fixture(scope="module")
def server():
    with running_server() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def place(request, tmp_path):
    return tmp_path / "odd?name#%20" if request.param == "sqlite" else request.getfixturevalue("server").new_database()


def test_any_text_and_any_number_come_back(place):
    search = search_of(ODD, ODD, {ODD: ODD}, workload={"arguments": [ODD]}, timings=(Timing(1, "trial", 2.0),))
    trials = [trial_of(search, 1, cost=math.inf, relative=-math.inf), trial_of(search, 2, outcome="hung", cause=ODD)]
    undefined = trial_of(search, 3, cost=math.nan, difference=None, counters={"x": math.nan})
    assert History(place).add(search, [*trials, undefined]) == 3
    *found, last = History(place).trials(file=ODD, region=ODD, tags={ODD: ODD})
    assert found == trials
    assert math.isnan(last.cost) and math.isnan(last.counters["x"]) and last.difference is None


def test_trials_are_chosen_by_each_filter(place):
    history, old = History(place), datetime(2020, 1, 1, tzinfo=UTC)
    plain = search_of(time=old)
    others = {
        "project": (search_of(project="theirs", time=old), "theirs"),
        "file": (search_of("b.c", time=old), "b.c"),
        "region": (search_of(region="other", time=old), "other"),
        "tags": (search_of(tags={"n": "5", "m": "1"}, time=old), {"n": 5}),
        "platform": (search_of(on=platform(compiler="clang 22.1"), time=old), "clang"),
        "run": (search_of(run="second", time=old), "second"),
        "since": (search_of(), datetime(2021, 1, 1, tzinfo=UTC)),
    }
    history.add(plain, [trial_of(plain, 1), trial_of(plain, 2, outcome="crashed")])
    for search, _ in others.values():
        history.add(search, [trial_of(search, 1)])
    for name, (search, value) in others.items():
        assert [trial.search for trial in history.trials(**{name: value})] == [search]
    assert [(trial.search, trial.number) for trial in history.trials(outcome="crashed")] == [(plain, 2)]


def test_several_writers_create_it_at_once(place):
    start = Barrier(6)

    def write(writer):
        start.wait()
        history, search = History(place), search_of(run=str(writer))
        for number in (1, 2, 3):
            history.add(search, [trial_of(search, number)])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(6)))
    assert sorted(trial.search.run for trial in History(place).trials()) == sorted("012345" * 3)


def test_merging_adds_what_is_new_and_carries_a_rejection(place, tmp_path):
    mine, ours, search = History(tmp_path / "mine"), History(place), search_of()
    trials = [trial_of(search, number, identity=f"v{number}") for number in range(1, 602)]
    mine.add(search, trials)
    mine.add_profile(PROFILE)
    assert (ours.merge(mine), ours.merge(mine)) == (601, 0)
    trials[0] = replace(trials[0], outcome="wrong answer", cost=None)
    ours.add(search, trials[:1])
    assert (ours.merge(mine), mine.merge(ours)) == (0, 0)
    assert list(ours.trials()) == list(mine.trials()) == trials
    assert list(ours.profiles(tags={"n": 5})) == [PROFILE]
    assert not list(ours.profiles(tags={"n": 6}))


def test_merging_adds_a_search_that_has_no_trials(tmp_path):
    mine, ours, search = History(tmp_path / "mine"), History(tmp_path / "ours"), search_of()
    mine.add(search, [])
    assert (ours.merge(mine), list(ours.searches())) == (0, [search])


def test_the_last_trial_of_a_variant_stands_for_it(place):
    history, first, second = History(place), search_of(), search_of()
    history.add(first, [trial_of(first, n, identity=f"v{n}", space="s", relative=1 / n) for n in range(1, 9)])
    history.add(second, [trial_of(second, 1, identity="v8", space="s", outcome="crashed", relative=None)])
    count, told = history.tried("s", best=2, others=1)
    assert (count, {each.identity: each.outcome for each in told}) == (
        8,
        {"v1": "timed", "v7": "timed", "v8": "crashed"},
    )
    assert history.tried("another", 2, 1) == (0, [])


def test_reading_creates_nothing(place, tmp_path):
    history = History(place, create=False)
    assert not [*history.trials(), *history.profiles(), *tmp_path.iterdir()]


def test_a_newer_format_is_refused(place):
    History(place)
    is_shared = isinstance(place, str)
    with closing(psycopg.connect(place) if is_shared else sqlite3.connect(place / "history.db")) as connection:
        connection.execute(f"update {'loopwright.' * is_shared}format set version = 2")
        connection.commit()
    with pytest.raises(LoopwrightError, match="has format 2, which needs a newer loopwright"):
        History(place)


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "history.db").write_text("not a database" * 100)
    with pytest.raises(LoopwrightError, match=r"history\.db: file is not a database \(if it is damaged"):
        History(tmp_path)


def test_a_reader_that_pauses_keeps_no_writer_waiting(tmp_path, monkeypatch):
    monkeypatch.setattr("loopwright.store.database.file.LOCK_WAIT_SECONDS", 0.1)
    history, search = History(tmp_path), search_of()
    history.add(search, [trial_of(search, 1), trial_of(search, 2)])
    reader = history.trials()
    next(reader)
    assert history.add(search, [trial_of(search, 3)]) == 1


def test_a_killed_writer_leaves_neither_its_lock_nor_its_half(tmp_path, monkeypatch):
    monkeypatch.setattr("loopwright.store.database.file.LOCK_WAIT_SECONDS", 0.1)
    history, search = History(tmp_path), search_of()
    history.add(search, [first := trial_of(search, 1)])
    script = "import sqlite3; c = sqlite3.connect('history.db'); c.execute('delete from trials'); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", script], cwd=tmp_path, **pipes) as writer:
        writer.stdout.readline()
        with pytest.raises(LoopwrightError, match=r"database is locked \(another program"):
            history.add(search, [trial_of(search, 2)])
        writer.kill()
    history.add(search, [second := trial_of(search, 2)])
    assert list(history.trials()) == [first, second]


def test_a_file_that_cannot_grow_keeps_its_trials(tmp_path):
    history, search = History(tmp_path), search_of()
    history.add(search, [first := trial_of(search, 1)])
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((tmp_path / "history.db").stat().st_size, limits[1]))
    try:
        with pytest.raises(LoopwrightError, match=r"cannot use the history .*disk"):
            history.add(search, [trial_of(search, 2, cause="x" * 100_000)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert list(history.trials()) == [first]


def test_no_message_has_the_password(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    good = server.new_database()
    assert PASSWORD not in History(good).title
    failures = {
        server.address("absent"): "does not exist",
        server.address("postgres", f"{PASSWORD}x"): "password authentication failed",
        good.replace(f":{PASSWORD}", "") + f"&password={PASSWORD}x": "password authentication failed",
        good.replace("port=5432", "port=1"): "cannot use the history",
        **{server.address("postgres", f"a{mark}{PASSWORD}"): "cannot be read" for mark in "@/?%"},
        good.replace("postgresql", "mysql"): "cannot be read",
        f"dbname=x password={PASSWORD}": "cannot be read",
    }
    for address, message in failures.items():
        with pytest.raises(LoopwrightError, match=message) as error:
            History(address)
        assert PASSWORD not in "".join(traceback.format_exception(error.value))
    assert not list(tmp_path.iterdir())


def test_the_missing_driver_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(LoopwrightError, match=r"pip install 'loopwright\[postgres\]'"):
        History(f"postgresql:///team?host={tmp_path}")


def test_clones_share_a_name_and_other_projects_do_not(tmp_path, monkeypatch):
    monkeypatch.delenv("LOOPWRIGHT_PROJECT", raising=False)
    origins = ["https://me:token@example.org/lab/sim.git", "git@example.org:lab/sim", "ssh://git@example.org/lab/sim/"]
    for number, origin in enumerate(origins):
        (clone := tmp_path / str(number) / "solver").mkdir(parents=True)
        subprocess.run([need("git"), "init", "-q", clone.parent], check=True)
        subprocess.run(["git", "config", "remote.origin.url", origin], cwd=clone, check=True)
        assert project_name(clone / ".loopwright") == "example.org/lab/sim/solver"
    assert project_name(tmp_path / "a/src/.loopwright") != project_name(tmp_path / "b/src/.loopwright")
    monkeypatch.setenv("LOOPWRIGHT_PROJECT", "ocean")
    assert project_name(clone / ".loopwright") == "ocean"
