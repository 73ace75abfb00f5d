"""Trials for a history, with no tuning."""

from support.stores import TRACE, platform

from loopwright.deploy import Key
from loopwright.store.records import SearchRecord, Timing, TrialRecord


def search_of(file="main.c", region="kernel", tags=(), on=None, **changes):
    key = Key(file, region, 0, on or platform(), dict(tags))
    return SearchRecord(**{"run": "first", "project": "ours", "key": key, "original_cost": 2.0, **changes})


def trial_of(search, number, **changes):
    timings = (Timing(10 * number, "trial", 0.5, {"calls": 3}), Timing(10 * number + 1, "race", 0.25))
    usual = {"trace": TRACE, "recipe": "tile(i=4)", "cost": 0.5, "relative": 0.25, "timings": timings}
    return TrialRecord(search=search, number=number, **{**usual, **changes})
