import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest

from loopwright import minimize
from loopwright.search import LIBRARIES, Search

every_library = pytest.mark.parametrize("library", LIBRARIES)

TIDY = """\
import logging, random, sys, threading, warnings
import numpy
from loopwright import minimize

def state():
    return (logging.Formatter, logging.root.handlers[:], logging.root.level, threading.enumerate(), random.getstate(),
            repr(numpy.random.get_state()))

def space(choose):
    return [choose.one_of(name, range(10)) for name in "xy"] + [len(choose.one_of("z", ["a", "bb", "ccc"]))]

before = state()
for library in sys.argv[1:]:
    print([trial.value for trial in minimize(space, sum, trials=25, seed=1, strategy=library).trials])
    assert state() == before, library
"""


def space(choose):
    return [choose.one_of(name, range(10)) for name in "xy"] + [len(choose.one_of("z", ["a", "bb", "ccc"]))]


def test_libraries_leave_nothing_behind_and_repeat_in_another_process(tmp_path):
    done = subprocess.run([sys.executable, "-c", TIDY, *LIBRARIES], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (0, "", [])
    here = (minimize(space, sum, trials=25, seed=1, strategy=library) for library in LIBRARIES)
    assert done.stdout.splitlines() == [str([trial.value for trial in result.trials]) for result in here]


@every_library
def test_a_missing_package_says_what_to_install(library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"loopwright.search.libraries.{library}", raising=False)
    with pytest.raises(ValueError, match=rf"pip install 'loopwright\[{library}\]'"):
        Search(space, library)


@every_library
def test_the_points_are_the_library_s_own_and_it_is_closed_with_the_search(library, monkeypatch):
    module = import_module(f"loopwright.search.libraries.{library}")
    suggested, closed = [], []

    class Watched(module.Optimiser):
        def ask(self):
            suggested.append(super().ask())
            return suggested[-1]

        def close(self):
            closed.append(super().close())

    monkeypatch.setattr(module, "Optimiser", Watched)
    search, cells = Search(space, library, seed=0), []
    for _ in range(12):
        (point,) = search.ask()
        search.tell(point, sum(point.value))
        cells.append((*point.value[:2], point.value[2] - 1))
    assert set(cells[1:]) <= set(suggested)
    assert not closed
    gc.disable()
    try:
        del search
        assert len(closed) == 1
    finally:
        gc.enable()


@every_library
def test_a_search_can_move_between_threads(library):
    search = Search(space, library, seed=0)
    points = search.ask(3)
    with ThreadPoolExecutor(1) as pool:
        for point in points:
            search.tell(point, sum(point.value))
        points += pool.submit(search.ask, 3).result()
        points += search.ask(3)
        pool.submit(search.close).result()
    assert len({tuple(point.value) for point in points}) == 9
    assert search.ask() == []
