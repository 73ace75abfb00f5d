"""How soon each strategy starts in huge and sparse spaces, and the CPU time that it takes to choose a point."""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from math import cos
from pathlib import Path

from bench.harness import Figure, call
from loopwright.search import LIBRARIES, STRATEGIES, Chooser, Invalid, Search, Space, minimize

FIRST_POINTS = 5
GOAL_START_SECONDS = 1.0
TRIALS, LAST = 1100, 100
LIBRARY_TRIALS = 200
GOAL_POINT_SECONDS = 0.05

Point = Sequence[int]


def digits(choose: Chooser, count: int = 12) -> Point:
    return tuple(choose.one_of(f"x{number}", range(10)) for number in range(count))


def sparse(is_valid: Callable[[Point], bool], choose: Chooser) -> Point:
    if not is_valid(point := digits(choose)):
        raise Invalid
    return point


SPACES: dict[str, Space[Point]] = {
    "12 choices of 10": digits,
    "one range of 10^12": lambda choose: [choose.one_of("n", range(10**12))],
    "orders of 12": lambda choose: choose.permutation("order", range(12)),
    "1% valid, last": partial(sparse, lambda point: point[:2] == (9, 9)),
    "1% valid, strewn": partial(sparse, lambda point: hash(point) % 100 == 1),
}
LONG_RUNS = SPACES | {"40 choices of 10": partial(digits, count=40)}


def rugged(point: Point) -> float:
    return sum(2 + abs(value - place % 10) + cos(value * place) for place, value in enumerate(point))


def run(scratch: Path) -> list[Figure]:
    names = (*STRATEGIES, *LIBRARIES)
    return [*map(_start, names), *map(_choosing, names)]


def _start(strategy: str) -> Figure:
    """Each in a new process, so that loading the strategy's packages counts."""
    command = [sys.executable, "-m", "bench.searching", strategy]
    seconds = {name: float(call([*command, name], Path(__file__).parents[1])) for name in SPACES}
    return Figure(
        f"{strategy}: the first {FIRST_POINTS} points",
        "; ".join(f"{name}: {each:.2f} s" for name, each in seconds.items()),
        f"under {GOAL_START_SECONDS:.0f} s",
        max(seconds.values()) < GOAL_START_SECONDS,
    )


def _choosing(strategy: str) -> Figure:
    is_ours = strategy in STRATEGIES
    trials, spaces = (TRIALS, LONG_RUNS) if is_ours else (LIBRARY_TRIALS, {"12 choices of 10": digits})
    seconds = {name: _point_seconds(space, strategy, trials) for name, space in spaces.items()}
    return Figure(
        f"{strategy}: a point, mean of the first / last {LAST} of {trials:,}",
        "; ".join(f"{name}: {1000 * early:.1f} / {1000 * late:.1f} ms" for name, (early, late) in seconds.items()),
        f"under {1000 * GOAL_POINT_SECONDS:.0f} ms" if is_ours else "",
        not is_ours or max(map(max, seconds.values())) < GOAL_POINT_SECONDS,
    )


def _point_seconds(space: Space[Point], strategy: str, trials: int) -> tuple[float, float]:
    search, clock = Search(space, strategy, seed=0), [time.process_time()]
    for _ in range(trials):
        (point,) = search.ask()
        search.tell(point, rugged(point.value))
        clock.append(time.process_time())
    return (clock[LAST] - clock[0]) / LAST, (clock[-1] - clock[-1 - LAST]) / LAST


if __name__ == "__main__":
    started = time.perf_counter()
    result = minimize(SPACES[sys.argv[2]], rugged, trials=FIRST_POINTS, seed=0, strategy=sys.argv[1])
    assert len(result.trials) == FIRST_POINTS
    print(time.perf_counter() - started)
