import pytest
from fuzz.run import fuzz


@pytest.mark.parametrize("first", [0, 20, 40])
def test_random_nests_under_random_recipes_keep_every_bit(first):
    cases = list(fuzz(first, 20))
    assert [case for case in cases if case.outcome == "FAILED"] == []
    assert 2 * sum(case.outcome == "ran" for case in cases) >= len(cases)


@pytest.mark.parametrize("sabotage", ["dependences", "guards"])
def test_a_sabotaged_tuner_is_caught(sabotage):
    assert any("another answer" in case.detail for case in fuzz(0, 20, sabotage))
