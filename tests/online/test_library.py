"""The library, against a socket that the test speaks on."""

import os
import struct
import subprocess
import time
from ctypes import byref, c_double, c_int
from pathlib import Path

import pytest
from support.online import BEST, DEFAULTS, SOURCE
from support.programs import need

from loopwright.online import LIBRARY, endpoints


def digits(number):
    return struct.pack(">d" if isinstance(number, float) else ">q", number).hex()


def line(word, *numbers):
    return " ".join([word, *map(digits, numbers)]).encode() + b"\n"


@pytest.fixture
def talk(listening, process):
    """A process that has made its declarations, and the tuner's end of its connection."""
    listener, program = listening().listener, process()
    program.fetch()
    with listener.accept()[0] as connection:
        assert connection.recv(4096).endswith(b"start\n")
        yield program, connection


@pytest.mark.parametrize(
    ("compiler", "language"),
    [("gcc", "c99"), ("clang", "c99"), ("g++", "c++11"), ("clang++", "c++20")],
)
def test_it_draws_no_warning(compiler, language, tmp_path):
    flags = ["-x", language.rstrip("0123456789"), f"-std={language}", "-O2", "-Wall", "-Wextra", "-pedantic"]
    command = [need(compiler), *flags, "-Wconversion", "-Wshadow", "-Werror", "-c", SOURCE]
    subprocess.run(command, cwd=tmp_path, check=True)


def test_with_no_tuner_named_it_opens_nothing_and_says_nothing(process, capfd):
    before, program = os.listdir("/proc/self/fd"), process()
    assert {program.step() for _ in range(20)} == {DEFAULTS}
    assert (program.best(), program.converged(), program.searching()) == (0, 0, 0)
    assert os.listdir("/proc/self/fd") == before
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("address", ["tcp:", "tcp:localhost:1", "tcp:127.0.0.1", "tcp:127.0.0.1:70000", "x" * 200])
def test_a_bad_address_is_reported_once(address, process, monkeypatch, capfd):
    monkeypatch.setenv(endpoints.ADDRESS, address)
    program = process()
    assert {program.step() for _ in range(3)} == {DEFAULTS}
    assert capfd.readouterr().err.count("neither a socket's path") == 1


def test_a_tuner_that_starts_late_is_found(process, tuner, monkeypatch, capfd):
    with endpoints.private_socket() as first:
        path = Path(first.address).with_name("late")
        monkeypatch.setenv(endpoints.ADDRESS, str(path))
        program = process()
        assert {program.step() for _ in range(20)} == {DEFAULTS}
        assert capfd.readouterr().err.count("no tuner answers") == 1
        late = tuner(endpoints.socket_at(path))
        time.sleep(1.05)
        assert late.converge(program).best == BEST


def test_a_silent_tuner_leaves_the_best_values_known(talk):
    program, tuner = talk
    tuner.sendall(line("run", 0, 2, 8, 0, 0.5) + line("best", 6, 1, 0.5) + b"run 00")
    assert [program.step() for _ in range(1000)] == [(8, "slow", 0.5)] * 2 + [BEST] * 998
    assert program.searching()


def test_a_tuner_that_goes_leaves_its_last_words(talk, capfd):
    program, tuner = talk
    tuner.sendall(line("run", 0, 1, 8, 0, 0.5) + line("run", 1, 9, 0, 0, 0.5))
    program.fetch()
    tuner.sendall(line("best", 6, 1, 0.5))
    tuner.close()
    program.report(c_double(1))
    assert (program.step(), program.converged(), program.searching()) == (BEST, 0, 0)
    assert "the tuner has gone" in capfd.readouterr().err


@pytest.mark.parametrize(
    "bad",
    [
        *(line("best", size, 0, 0.5) for size in (10, -4, 3, 2 + (1 << 32))),
        *(line("run", 0, 1, 2, way, 0.5) for way in (3, -1)),
        *(line("run", 0, 1, 2, 0, share) for share in (0.51, float("nan"))),
        *(line("run", 0, steps, 2, 0, 0.5) for steps in (0, 257)),
        line("best", 2, 0),
        line("best", 2, 0, 0.5, 0),
        line("run", 0, 1, 2, 0, 0.5) * 17,
        b"refused \x1b[2J\n",
        b"\n",
        b"x" * 60_000,
    ],
    ids=range(16),
)
def test_what_was_not_declared_is_never_used(bad, talk, capfd):
    program, tuner = talk
    tuner.sendall(line("best", 6, 1, 0.5) + bad)
    assert {program.step() for _ in range(5)} == {BEST}
    assert "not declared" in capfd.readouterr().err


def test_a_cost_goes_to_the_values_that_it_was_measured_with(talk):
    program, tuner = talk
    tuner.sendall(line("run", 7, 2, 8, 1, 0.5) + line("run", 8, 2, 4, 1, 0.5))
    program.searching()
    program.report(c_double(91))  # The last fetch gave the defaults.
    assert (program.fetch(), program.fetch()) == (1, 0)
    program.report(c_double(1))
    program.report(c_double(92))
    program.fetch()
    program.best()
    program.report(c_double(93))
    program.step(lambda *_: 2)
    program.fetch()
    program.size.value = 0
    program.report(c_double(94))
    program.leave()
    assert tuner.recv(4096).decode().splitlines() == [
        f"costs {digits(7)} c{digits(1.0)} c{digits(2.0)}",
        f"costs {digits(8)} c{digits(float('nan'))}",
        " bye",
    ]


def test_bad_declarations_are_named_and_left_alone(process, capfd):
    program, number, real = process(), c_int(5), c_double(1)
    statuses = [
        program.integer(b"size", byref(number), 0, 9, 1),
        program.integer(b"again", byref(program.size), 0, 9, 1),
        program.integer(b"two words", byref(number), 0, 9, 1),
        program.integer(None, byref(number), 0, 9, 1),
        program.integer(b"none", None, 0, 9, 1),
        program.integer(b"backwards", byref(number), 9, 0, 1),
        program.integer(b"still", byref(number), 0, 9, 0),
        program.real(b"endless", byref(real), c_double(0), c_double(float("inf"))),
        program.word(b"few", byref(number), b"a, b"),
        program.word(b"empty", byref(number), b" , "),
        program.word(b"lines", byref(number), b"a b c d e f\nstart"),
        program.fetch() or program.integer(b"late", byref(number), 0, 9, 1),
    ]
    assert set(statuses) == {-1}
    assert len(capfd.readouterr().err.splitlines()) == len(statuses)
    assert number.value == 5


def test_a_bad_name_gives_a_search_that_does_nothing(process, listening):
    listening()
    program = process("")
    assert (program.step(), program.best(), program.converged(), program.searching()) == (DEFAULTS, 0, 0, 0)
    program.report_time()
    program.leave()


def test_the_header_and_the_module_offer_the_same():
    module = (LIBRARY / "loopwright_online_module.f90").read_text()
    header = (LIBRARY / "loopwright_online.h").read_text().partition("#ifndef")[2]
    names = {word.partition("(")[0].lstrip("*") for word in header.split() if word.count("(") and "loopwright_" in word}
    assert len(names) > 10
    assert {name for name in names if f'name="{name}"' not in module} == {"loopwright_word"}
