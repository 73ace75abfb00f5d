import json
import math
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.recipes import COST, SCALE, python_recipe

import loopwright
from loopwright.measure import counters
from loopwright.measure.outcome import Timed
from loopwright.measure.probe import Counts
from loopwright.report.documents import tuning_document
from loopwright.report.summary import summary
from loopwright.tuning import laps
from loopwright.tuning.candidate import Candidate
from loopwright.tuning.errors import UsageError


def offering(project, program, *costs):
    project.write(program)
    setup = f"cflags='-DCOST=%d' % choose.one_of('cost', {costs})"
    project.write(python_recipe("return nest", setup=setup), "recipe.py")


def test_several_metrics_give_the_trade_offs_also_when_recalled(project):
    offering(project, SCALE.replace("return 0;", 'printf("digits %d\\n", cost % 5); return 0;'), 9, 1, 3, 7)
    for recalled in (0, 3):
        result = loopwright.tune("main.c", recipe="recipe.py", metric=[COST, r"+digits (\d)"])
        (region,) = json.loads(json.dumps(tuning_document(result, None, {})))["regions"]
        assert [list(each["values"].values()) for each in region["trade_offs"]] == [[1, 1], [3, 3], [9, 4]]
        assert [each["choices"] for each in region["trade_offs"]] == [{"cost": 1}, {"cost": 3}, None]
        assert region["recalled"] == recalled and region["winner"]["interval"] == pytest.approx([9, 9])
    text = summary(result, None, {})
    assert "9x to 9x with 98% confidence" in text and "the original" in text.partition("trade-offs")[2]


def test_a_counter_is_the_metric_or_is_refused_plainly(project):
    touch = "char *volatile p = malloc(COST * 4096); for (int i = 0; i < COST; i++) p[i * 4096] = 1; b[0][0] = 2;"
    block = f"#pragma loopwright block=touch\n{touch}\n#pragma loopwright endblock\n"
    headers = "#include <stdio.h>\n#include <stdlib.h>\n"
    offering(project, f'{headers}double b[1][1];\nint main(void) {{\n{block}printf("%g", b[0][0]); }}', 400, 100)
    for name in filter(counters.obstacle, ("cycles", "page-faults")):
        with pytest.raises(loopwright.LoopwrightError, match=f"{name} cannot be the metric: the kernel"):
            loopwright.tune("main.c", metric=name)
    if not counters.obstacle("page-faults"):
        (region,) = loopwright.tune("main.c", recipe="recipe.py", metric=["page-faults", "time"]).regions
        assert 100 <= region.winner.cost < 120 and 400 <= region.winner.original_cost < 420
        assert list(region.trade_offs[0].values) == ["page-faults", "time"]
        (trial,) = json.loads(project.run("store", "history", "--json")[0])["trials"]
        assert 100 <= trial["counters"]["page-faults"] < 120 and trial["counters"]["task-clock"] > 0


def test_the_options_are_recorded_and_part_of_the_conditions(project):
    offering(project, SCALE, 4, 1)
    flags = "--recipe", "recipe.py", "--metric", COST, "--copies", "2", "--cache", "cold", "--no-pin"
    assert (
        "Timed with cold caches, 2 copies at once, not pinned (as asked)." in project.run("tune", "main.c", *flags)[0]
    )
    tuned_with = json.loads(Path(project.variants()[0]).read_text())["tuned_with"]
    assert (tuned_with["copies"], tuned_with["cache"], tuned_with["pin"]) == (2, "cold", False)
    assert "--no-pin --cache cold --copies 2" in project.run("store", "verify")[1]
    assert not loopwright.tune("main.c", recipe="recipe.py", metric=COST).regions[0].recalled


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timing": loopwright.TimingOptions(cache="tepid")}, "warm or cold"),
        ({"timing": loopwright.TimingOptions(copies=0)}, "from 1 to"),
        ({"metric": [COST, COST]}, "two metrics"),
        ({"metric": "cycle"}, "one of time, cycles"),
        ({"metric": "time", "maximize": True}, "cannot be maximised"),
    ],
)
def test_wrong_options_are_usage_errors(project, options, message):
    with pytest.raises(UsageError, match=message):
        loopwright.tune("main.c", **options)


class Machine:
    """Replays times: a binary is its own cost, and everything takes `slowdown` times as long, and then `waits`."""

    batch, original_seconds, original_cost = None, 0.01, 1.0

    def __init__(self, monkeypatch, seconds=0.2):
        self.seconds = seconds
        self.slowdown, self.now, self.timed, self.waits = 1.0, 0.0, [], iter(())
        monkeypatch.setattr(laps, "time", SimpleNamespace(monotonic=lambda: self.now))
        self.laps = laps.Laps(self, self, lambda: False)

    def time(self, binary, best=math.inf, give_up=None):
        return Timed(binary * self.slowdown + next(self.waits, 0), Counts(0, 1), self.seconds)

    def time_original(self, give_up):
        return self.time(1.0)

    def note(self, candidate, stage, outcome):
        self.timed.append(candidate)

    def prepare(self, binaries, give_up):
        pass

    def trial(self, cost, leader=None):
        candidate = Candidate(None, None, None, binary=cost)
        candidate.outcome = self.laps.retimed(candidate, self.time(cost), leader)
        return candidate


def test_a_slow_spell_does_not_hide_a_gain(monkeypatch):
    machine = Machine(monkeypatch)
    machine.slowdown = 2.0
    machine.laps.follow_drift()
    assert not machine.timed
    machine.now += 2
    machine.laps.follow_drift()
    assert machine.laps.pace == 2 and machine.trial(0.9).cost == pytest.approx(0.9)


@pytest.mark.parametrize("waiting", ["1", "101", "0101", "01", "011111", "11110", "1111111111"])
@pytest.mark.parametrize("cost", [0.9, 1.0])
def test_a_neighbour_that_interrupts_quick_runs_neither_hides_nor_fakes_a_gain(waiting, cost, monkeypatch):
    machine = Machine(monkeypatch, seconds=0.01)
    leader = machine.trial(1.0)
    machine.waits = (1.1 * int(digit) for digit in waiting)
    assert cost - 1e-9 <= machine.trial(cost, leader).cost <= (cost + 1.1) / 2.1 + 1e-9


def test_a_steady_machine_gets_few_repetitions(monkeypatch):
    machine = Machine(monkeypatch)
    leader = machine.trial(0.5)
    for _ in range(10):
        machine.trial(0.6, leader)
    assert len(machine.timed) == 3
    second = machine.trial(0.51, leader)
    machine.timed.clear()
    assert machine.laps.race([second, leader], 0.5, lambda: False) == [leader, second]
    assert len(machine.timed) == 6


def test_a_variant_that_beats_the_original_side_by_side_is_worth_confirming(monkeypatch):
    machine = Machine(monkeypatch)
    machine.slowdown = 1.15
    unlucky = Candidate(None, None, None, machine.time(0.9), 0.9, 0.9 * 1.15)
    machine.laps.race([unlucky], 1.0, lambda: False)
    assert unlucky.cost == pytest.approx(0.9)
