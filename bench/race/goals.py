"""What a race comes to, against the project's goals."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import geometric_mean

import numpy as np

from bench.harness import Figure
from bench.race.results import BASELINE, FULL_BUDGET, OURS, PEERS, SHORT_BUDGET, Result

LEAD, POLYBENCH_SPEEDUP, SHORT_SHARE, BEHIND = 2.0, 5.6, 0.8, 1.1
# What the layout of the same code can change.
NOISE = 1.03


def figures(results: Sequence[Result], whole: bool, full: Mapping[str, Result]) -> Iterator[Figure]:
    """Means have goals only over the `whole` suite. `full` holds saved results of the same race at the full budget."""
    settings = results[0].settings
    judged = settings.budget == FULL_BUDGET and not settings.reassociate
    serial, complete = settings.threads == 1, whole and len(settings.peers) == len(PEERS)
    over = f"geometric mean of {len(results)}"

    speedup = geometric_mean(result.speedup() for result in results)
    has_goal = judged and whole and serial and settings.suite == "polybench"
    yield _at_least(f"times gcc, {over}", speedup, POLYBENCH_SPEEDUP, has_goal)
    lead = geometric_mean(result.lead for result in results)
    yield _at_least(f"times the best peer of each kernel, {over}", lead, LEAD, judged and complete and serial)
    if not serial and "Polly" in settings.peers:
        lead = geometric_mean(result.speedup(over="Polly") for result in results)
        yield _at_least(f"times Polly's parallel mode, {over}", lead, LEAD, judged and whole)
    if settings.budget != FULL_BUDGET and (both := [result for result in results if result.name in full]):
        share = geometric_mean(result.speedup() / full[result.name].speedup() for result in both)
        what = f"share of the saved {FULL_BUDGET} s speed-up, geometric mean of {len(both)}"
        yield _at_least(what, share, SHORT_SHARE, settings.budget == SHORT_BUDGET)

    yield from _behind("slower than gcc", [(result, BASELINE) for result in results], 1, judged)
    best = [(result, result.best_peer) for result in results]
    yield from _behind(f"over {BEHIND - 1:.0%} behind the best peer", best, BEHIND, judged)
    failed = [f"{result.name} ({entry.failure})" for result in results if (entry := result.entries[OURS]).failure]
    yield _none("loopwright failed", failed, True)
    absent = {name for result in results for name, entry in result.entries.items() if entry.failure == "not installed"}
    yield _none("compilers not installed", sorted(absent), True)


def _behind(what: str, pairs: Sequence[tuple[Result, str]], allowed: float, applies: bool) -> Iterator[Figure]:
    """Few rounds make the noise wide, so what it excuses is named too."""
    found: dict[bool, list[str]] = {True: [], False: []}
    for result, peer in pairs:
        if result.speedup(over=peer) * allowed < 1:
            found[_is_clear(result, peer, allowed)].append(f"{result.name} {result.speedup(over=peer):.2f}")
    yield _none(what, found[True], applies)
    yield _none(f"{what}, within the noise", found[False], applies=False)


def _is_clear(result: Result, peer: str, allowed: float) -> bool:
    """The middle halves of the two contenders' times are apart."""
    ours = result.entries[OURS].seconds or result.entries[BASELINE].seconds
    return bool(np.percentile(ours, 25) > allowed * NOISE * np.percentile(result.entries[peer].seconds, 75))


def _at_least(what: str, value: float, goal: float, applies: bool) -> Figure:
    return Figure(what, f"{value:.2f}", f"at least {goal}", value >= goal) if applies else Figure(what, f"{value:.2f}")


def _none(what: str, found: Sequence[str], applies: bool) -> Figure:
    return Figure(what, ", ".join(found) or "none", "none" * applies, not (applies and found))
