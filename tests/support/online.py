"""The online library, called from Python, and a tuner that takes turns with it in one thread."""

import ctypes
import subprocess
from ctypes import byref, c_char_p, c_double, c_int, c_void_p

from support.programs import need

from loopwright.online import LIBRARY
from loopwright.online.contest import Settings
from loopwright.online.server import Server

SOURCE = str(LIBRARY / "loopwright_online.c")
WORDS = "slow fast broken"


def shared_library(folder):
    subprocess.run([need("gcc"), "-shared", "-fPIC", SOURCE, "-o", folder / "online.so"], check=True)
    library = ctypes.CDLL(folder / "online.so")
    library.loopwright_join.restype, library.loopwright_join.argtypes = c_void_p, [c_char_p]
    return library


class Process:
    """Declares an integer, a word and a real. Its other methods are the library's functions."""

    def __init__(self, library, name="steps", high=8, real=(0.5, 0.5, 0.5)):
        self._library, self._search = library, c_void_p(library.loopwright_join(name.encode()))
        self.size, self.way, self.share = c_int(2), c_int(0), c_double(real[0])
        self.used = []
        self.integer(b"size", byref(self.size), -2, high, 2)
        self.word(b"way", byref(self.way), WORDS.encode())
        self.real(b"share", byref(self.share), *map(c_double, real[1:]))

    def __getattr__(self, name):
        return lambda *arguments: getattr(self._library, f"loopwright_{name}")(self._search, *arguments)

    @property
    def values(self):
        return self.size.value, WORDS.split()[self.way.value], self.share.value

    def step(self, cost=None):
        self.fetch()
        self.used.append(self.values)
        self.report(c_double((cost or bowl)(*self.values)))
        return self.values


DEFAULTS, BEST = (2, "slow", 0.5), (6, "fast", 0.5)


def bowl(size, way, share):
    return {"slow": 20, "fast": 10, "broken": float("nan")}[way] + abs(size - 6) + abs(share - 0.5)


class Tuner(Server):
    def __init__(self, endpoint, **settings):
        self.notes, self.endpoint = [], endpoint
        settings = Settings(**{"strategy": "exhaustive", "seed": 1, **settings})
        super().__init__(endpoint.listener, endpoint.secret, settings, lambda contest: None, self.notes.append)

    def catch_up(self):
        while self.attend(0):
            pass

    def converge(self, *processes, cost=None, steps_between=1):
        for _ in range(100_000):
            for process in processes * steps_between:
                process.step(cost)
            self.catch_up()
            if all(process.converged() for process in processes):
                return self.contests["steps"]
        raise AssertionError("the search does not end")
