"""The real library and the real server, with costs that are made up."""

import os
import socket
import stat
from itertools import count
from pathlib import Path
from random import Random

import pytest
from support.online import BEST, DEFAULTS, bowl

from loopwright.online import endpoints
from loopwright.online.contest import Contest, Settings, Stage, Stop
from loopwright.online.parameters import Integer, Real
from loopwright.search import STRATEGIES

POINTS = 18
GREETING = b"loopwright 1 steps -\n"
DECLARATION = b"integer n %016x %016x %016x %016x\nstart\n" % (1, 1, 9, 1)


def tried(contest):
    return [trial.point.value for trial in contest.trials]


def connected(tuner):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(tuner.endpoint.address)
    return connection


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_starts_at_the_defaults_and_finds_the_best(strategy, tuner, process):
    program = process()
    contest = tuner(strategy=strategy).converge(program)
    assert program.used[:9] == [DEFAULTS] * 9
    assert (program.step(), contest.is_confirmed, contest.stop) == (BEST, True, Stop.SPACE)
    assert len(set(tried(contest))) == len(contest.trials) == POINTS
    for trial in contest.trials:
        assert bool(trial.failure) == ("broken" in trial.point.value)
        assert all((pair.old, pair.new) == (bowl(*DEFAULTS), bowl(*trial.point.value)) for pair in trial.pairs)


def test_steps_far_shorter_than_the_tuner_takes(tuner, process):
    assert tuner().converge(process(), steps_between=100).best == BEST


def test_warm_up_steps_do_not_count(tuner, process):
    program = process()

    def cost(*values):
        return bowl(*values) * (1 if program.used[-2:] == [values] * 2 or values == DEFAULTS else 9)

    assert tuner(steps=1).converge(program, cost=cost).best == BEST


def test_reals_and_costs_on_both_sides_of_zero(tuner, process):
    program = process(high=2, real=(1.0, -1.0, 1.0))
    contest = tuner(goal=-0.99).converge(program, cost=lambda size, way, share: 2 * abs(share + 0.5) - 1)
    assert (contest.stop, program.step()[2]) == (Stop.GOAL, -0.5)


@pytest.mark.parametrize(
    ("settings", "stop", "trials"), [({"trials": 5}, "trials", 5), ({"budget": 1e-9}, "budget", 0)]
)
def test_limits(settings, stop, trials, tuner, process):
    contest = tuner(**settings).converge(process())
    assert (contest.stop, len(contest.trials)) == (stop, trials)


def test_defaults_without_a_cost_end_the_search(tuner, process):
    contest = tuner().converge(process(), cost=lambda *_: 1.7e308)
    assert (contest.stop, contest.best) == (Stop.NO_COST, DEFAULTS)


def test_processes_share_the_points_and_one_that_comes_late_gets_the_best(tuner, process):
    server, programs = tuner(), [process() for _ in range(3)]
    contest = server.converge(*programs)
    assert len(contest.trials) == POINTS
    opening = [set(program.used[:24]) - {DEFAULTS} for program in programs]
    assert sum(map(len, opening)) == len(set().union(*opening)) >= 5
    late = process()
    server.converge(late)
    assert {program.step() for program in [*programs, late]} == {BEST}
    assert set(late.used) <= {DEFAULTS, BEST}


@pytest.mark.parametrize("leaves", [True, False], ids=["leaves", "stalls"])
def test_a_process_that_drops_out_loses_no_point(leaves, tuner, process):
    server, first = tuner(), process()
    for _ in range(70):
        first.step()
        server.catch_up()
    if leaves:
        first.leave()
    contest = server.converge(process())
    assert (contest.best, len(set(tried(contest)))) == (BEST, POINTS)


def test_a_point_that_kills_two_processes_is_given_up(tuner, process):
    server, runs = tuner(), 0
    while "steps" not in server.contests or server.contests["steps"].stage is not Stage.OVER:
        program = process()
        if not (child := os.fork()):
            try:
                while not program.converged():
                    program.step(lambda *values: os._exit(1) if values[:2] == (4, "fast") else bowl(*values))
            finally:
                os._exit(0)
        while not os.waitpid(child, os.WNOHANG)[0]:
            server.attend(0.01)
        server.catch_up()
        runs += 1
    contest = server.contests["steps"]
    crashed = [trial.point.value for trial in contest.trials if "crashed" in str(trial.failure)]
    assert (crashed, contest.best, runs) == ([(4, "fast", 0.5)], BEST, 3)
    assert server.notes == ["steps: a process ended abruptly during the trial of size=4 way=fast share=0.5"]


def test_other_parameters_under_the_same_name(tuner, process, capfd):
    server, first, odd, apart = tuner(), process(), process(high=10), process("apart", high=4)
    for _ in range(20):
        first.step(), odd.step()
        server.catch_up()
    assert set(odd.used) == {DEFAULTS}
    assert "not tuned: the search steps has other parameters" in capfd.readouterr().err
    server.converge(first, apart)
    assert (first.step(), apart.step()) == (BEST, (4, "fast", 0.5))


def test_garbage_harms_no_search(tuner, process):
    server, program, random = tuner(), process(), Random(1)
    good = GREETING.replace(b"steps", b"other") + DECLARATION + b"costs %016x" % 0 + b" c3ff0000000000000" * 4 + b"\n"
    texts = [b"GET / HTTP/1.1\r\n\r\n", b"\xff\0\n", b"x" * 20_000, GREETING + b"start\n", good + good, good + b"\n"]
    texts += [b"loopwright 2 a b c\n", GREETING + b"word w %016x a a\n" % 0, GREETING + b"word w %016x a\n" % 1]
    for text in texts:
        with connected(server) as connection:
            connection.sendall(text)
            server.catch_up()
            assert b"refused " in connection.recv(4096)
    for _ in range(200):
        damaged = bytearray(good)
        for _ in range(random.randint(1, 3)):
            damaged[random.randrange(len(good))] = random.choice(b"0f7 \n,ct-")
        with connected(server) as connection:
            connection.sendall(damaged)
            server.catch_up()
        program.step()
    assert server.converge(program).best == BEST


def test_tcp_needs_the_secret(tuner, process, monkeypatch, capfd):
    server = tuner(endpoints.tcp_port("127.0.0.1:0", may_invent_secret=True))
    invited, stranger, unaware = process(), process(), process()
    invited.fetch()
    monkeypatch.setenv(endpoints.SECRET, "not-the-right-secret")
    while stranger.searching():
        server.attend(0.01)
    monkeypatch.delenv(endpoints.SECRET)
    assert not unaware.searching()
    contest = server.converge(invited)
    assert (contest.best, contest.processes, stranger.step()) == (BEST, 1, DEFAULTS)
    errors = capfd.readouterr().err
    assert "the secret is wrong" in errors
    assert "TCP needs the tuner's secret" in errors


def test_the_socket_is_private_and_is_removed():
    with endpoints.private_socket() as endpoint:
        path = Path(endpoint.address)
        assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]
    assert not path.parent.exists()


def simulated(seed, cost):
    """`cost` takes the value and the number of the turn."""
    contest = Contest("noisy", (Integer("n", 0, 0, 11, 1),), Settings(strategy="random", seed=seed))
    turns = count()
    while heat := contest.assign(is_idle=True):
        values = [0, *heat.trial.point.value]
        order = 1 if heat.defaults_first else -1
        contest.finish(heat, *[cost(value, next(turns)) for value in values[::order]][::order])
    return contest


@pytest.mark.parametrize(
    "cost",
    [
        lambda random, turn: random.lognormvariate(0, 0.1),
        lambda random, turn: 0.95**turn,
        lambda random, turn: 1 + turn % 2,
        lambda random, turn: 1 + turn // 2 % 3 + (turn % 4 == 1),
    ],
    ids=["noise", "drift", "alternating", "periodic"],
)
def test_no_false_gain(cost):
    random = Random(0)
    contests = [simulated(seed, lambda value, turn: cost(random, turn)) for seed in range(100)]
    assert sum(contest.finalist is not None for contest in contests) > 50
    assert sum(contest.is_confirmed for contest in contests) <= 2
    assert all(contest.best == (0,) for contest in contests if not contest.is_confirmed)


def test_a_true_gain_is_found_through_noise_and_drift():
    random = Random(0)

    def cost(value, turn):
        return (0.85 if value == 7 else 1) * random.lognormvariate(0, 0.04) * 1.01**turn

    contests = [simulated(seed, cost) for seed in range(40)]
    assert sum(contest.best == (7,) for contest in contests) >= 36
    assert all(len(contest.finalist.pairs) >= 3 for contest in contests if contest.finalist)


@pytest.mark.parametrize(
    ("parameter", "among"),
    [
        (Integer("n", 3, -(1 << 31), (1 << 31) - 1, 1), {3, 1024}),
        (Integer("n", 0, 8, 100_003, 8), {0, 8, 16, 24, 4096, 100_000}),
        (Real("x", 0.3, 1e-9, 1.0), {0.3, 1e-9, 1.0}),
        (Real("x", 0.0, -1.7e308, 1.7e308), {0.0, 1.7e308}),
        (Real("x", 1.0, 1.0, 1.0 + 1e-15), {1.0}),
    ],
)
def test_large_ranges_are_thinned_to_declared_values(parameter, among):
    values = set(parameter.values())
    assert among <= values
    assert len(values) < 150
    for value in values - {parameter.default}:
        assert parameter.low <= value <= parameter.high
        assert isinstance(parameter, Real) or (value - parameter.low) % parameter.step == 0
