import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.probed import LOOP, judge, processes_within, refereeing, started, version

from loopwright.measure import counters
from loopwright.measure.cores import Cores, Reading
from loopwright.measure.metric import TIME, Metric
from loopwright.measure.probe import Orders
from loopwright.measure.run import Limits
from loopwright.measure.timing import TimingOptions
from loopwright.measure.tradeoffs import TradeOff, pareto_front

TOUCH = "{ char *volatile p = malloc(PAGES * 4096L); for (i = 0; i < PAGES; i++) p[i * 4096L] = 1; }"
NO_HUGE_PAGES = "{ extern int prctl(int, ...); prctl(41, 1L, 0L, 0L, 0L); }"


@pytest.fixture(autouse=True)
def no_other_tuners(tmp_path, monkeypatch):
    """Tests that run side by side would take each other's cores."""
    for core in range(max(os.sched_getaffinity(0)) + 8):
        (tmp_path / "cpus" / f"cpu{core}").mkdir(parents=True)
    monkeypatch.setattr("loopwright.measure.cores._CPUS", tmp_path / "cpus")


def again(program, baseline, **options):
    return program.run(baseline.binary, {0: Orders()}, Limits(60), **options)


def test_a_serial_program_is_pinned_to_one_of_the_allowed_cores():
    allowed = os.sched_getaffinity(0)
    with started(version(), run="./a.out; grep Cpus_allowed_list /proc/self/status") as (program, baseline):
        assert int(again(program, baseline).output.split()[1]) in allowed
        assert program.circumstances.cores == 1
    assert os.sched_getaffinity(0) == allowed


@pytest.mark.parametrize(
    ("options", "variable", "reason"),
    [
        ({"timing": TimingOptions(pin=False)}, "NONE", "as asked"),
        ({}, "OMP_PLACES", "OMP_PLACES is set"),
        ({"run": "sleep 0.5 & sleep 0.5; ./a.out"}, "NONE", "its own threads or processes"),
    ],
)
def test_a_run_is_left_free_with_a_reason(options, variable, reason, monkeypatch):
    monkeypatch.setenv(variable, "cores")
    with started(version(), **options) as (program, baseline):
        again(program, baseline)
        assert not program.circumstances.cores and reason in program.circumstances.unpinned


def test_two_tuners_never_hold_the_same_core():
    one, other = Cores(), Cores()
    with one.claimed(len(one.allowed)) as cores, other.claimed(1) as none:
        assert (cores, none) == (one.allowed, [])
    with other.claimed(1) as cores:
        assert len(cores) == 1


def test_our_own_work_is_no_load_and_the_idlest_cores_are_taken():
    cores = Cores()
    cores.allowed = [0, 1, 2, 3]
    start = Reading(0, 0, 0, dict.fromkeys(range(4), 0))
    cores.observe(start, Reading(10, 0, 10, {0: 0, 1: 10, 2: 10, 3: 10}), [0])
    assert cores.load is None
    cores.observe(start, Reading(10, 0, 10, {0: 0, 1: 0, 2: 0, 3: 0}), [2])
    assert cores.load == pytest.approx(3 / 8)
    with cores.claimed(1) as chosen:
        assert chosen == [2]


def test_a_busy_neighbour_is_noticed():
    allowed, spin = os.sched_getaffinity(0), [sys.executable, "-S", "-c", "while True: pass"]
    os.sched_setaffinity(0, [min(allowed)])
    try:
        with subprocess.Popen(spin) as neighbour:
            try:
                with started(version(after="usleep(600000);")) as (program, _):
                    assert program.circumstances.load
            finally:
                neighbour.kill()
    finally:
        os.sched_setaffinity(0, allowed)


def test_cold_calls_are_few_and_stand_for_all():
    resident = 'printf("%ld", ({ long u[18]; extern int getrusage(); getrusage(0, u); u[4]; }));'
    original = version(LOOP + "usleep(20);", calls=256, after=resident)
    with started(original, flags=["-O2", "-std=gnu99"], timing=TimingOptions(cache="cold")) as (program, baseline):
        counts = baseline.run.counts[0]
        assert counts.calls == 256 and counts.seconds >= 256 * 20e-6
        assert len({mark.call for mark in counts.marks}) <= 32 + 3 * 16
        assert int(baseline.run.output) << 10 > 2 * max(program.toolchain.target.caches)


def test_copies_meet_in_every_call_and_have_folders_of_their_own(tmp_path, scratch):
    """The first copy to start is slow outside the region, so only waiting can keep the calls in order."""
    log, ticket = tmp_path / "log", tmp_path / "ticket"
    note = f'{{ FILE *f = fopen("{log}", "a"); fprintf(f, "%d %s\\n", call, getcwd(0, 0)); fclose(f); }} usleep(1000);'
    own = f'if (!fopen("own", "wx")) abort(); if (fopen("{ticket}", "wx")) usleep(200000);'
    Path("input").write_text("data")
    original = version(LOOP + note, before=own + 'if (!fopen("input", "r")) abort();', after="usleep(300000);")
    with started(original, timing=TimingOptions(copies=3)) as (program, baseline):
        calls, folders = zip(*(line.split(" ", 1) for line in log.read_text().splitlines()), strict=True)
        assert len(set(folders)) == 3 and list(calls) == sorted("1234" * 3)
        assert baseline.run.counts[0].calls == 4
        assert not again(program, baseline).failure
        log.unlink()
        again(program, baseline, timed=False)
        assert len(log.read_text().splitlines()) == 4
        assert not processes_within(scratch)


def test_a_copy_that_fails_fails_the_trial_and_nobody_waits_for_it():
    second = 'if (__builtin_strstr(getenv("OMPI_LOOPWRIGHT_RUN"), "copy-"))'
    with refereeing(version(), timing=TimingOptions(copies=2)) as referee:
        assert (
            "a copy of the program exited with status 3" in judge(referee, version(before=f"{second} exit(3);")).detail
        )


def test_every_copy_gets_all_of_a_piped_input(tmp_path):
    reader, writer = os.pipe()
    os.write(writer, b"42")
    os.close(writer)
    reading = version(before='if (scanf("%d", &i) != 1 || i != 42) abort();')
    with started(reading, stdin=reader, timing=TimingOptions(copies=2)) as (_, baseline):
        assert baseline.run.counts[0].calls == 4
    os.close(reader)


def touching(inside, outside=0, **options):
    before = NO_HUGE_PAGES + TOUCH.replace("PAGES", str(outside))
    return version(LOOP + TOUCH.replace("PAGES", str(inside)), before=before, **options)


def test_counters_cover_the_region_or_else_the_whole_program():
    with started(touching(100, 3000)) as (program, baseline):
        inside, whole = dict(baseline.run.counts[0].events), program.run(baseline.binary, {}, Limits()).figures()
        assert set(inside) <= set(program.circumstances.counters)
        assert (program.circumstances.no_counters is None) == ("cycles" in program.circumstances.counters)
        if counters.obstacle("page-faults"):
            assert not inside and not whole
        else:
            assert 400 <= inside["page-faults"] < 500 and inside["task-clock"] > 0
            assert 3400 < whole["page-faults"] < 4000


def test_many_short_calls_are_counted_only_for_a_metric():
    metric = None if counters.obstacle("page-faults") else Metric("page-faults")
    with started(version(calls=100000), metric=metric) as (_, baseline):
        assert [name for name, _ in baseline.run.counts[0].events] == ["page-faults"] * bool(metric)


def test_the_front_has_what_nothing_beats_in_every_metric():
    points = {"a": (1, 1), "b": (2, 5), "c": (2, 4), "d": (3, 5), "e": (4, 9), "same": (1, 1)}
    options = [TradeOff(name, None, {"time": time, "digits": digits}) for name, (time, digits) in points.items()]
    front = pareto_front([*options, TradeOff("lacking", None, {"time": 0})], [TIME, Metric("digits", maximize=True)])
    assert [each.recipe for each in front] == ["a", "b", "e"]
