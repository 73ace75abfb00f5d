import pytest

from loopwright import minimize

MODULE = """\
from loopwright.search import following

def downhill(ledger, random):
    while True:
        (best,) = ledger.leaders(1)
        yield following({"x": best.as_dict()["x"] + 1})
"""


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    (tmp_path / "hill_walking.py").write_text(MODULE)
    info = tmp_path / "hill_walking-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: hill-walking\nVersion: 1.0\n")
    entries = "[loopwright.strategies]\ndownhill = hill_walking:downhill\nbroken = hill_walking:absent\n"
    (info / "entry_points.txt").write_text(entries)
    monkeypatch.syspath_prepend(tmp_path)


def space(choose):
    return choose.one_of("x", range(10))


def test_a_package_adds_a_strategy_which_ends_when_it_finds_nothing_new():
    result = minimize(space, lambda x: abs(x - 3), strategy="downhill")
    assert [trial.value for trial in result.trials] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("name", "message"), [("uphill", "optuna, broken, downhill"), ("broken", "be loaded")])
def test_a_strategy_that_is_not_there_is_named(name, message):
    with pytest.raises(ValueError, match=message):
        minimize(space, abs, strategy=name)
