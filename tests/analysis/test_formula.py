import pytest

from loopwright.analysis import formula
from loopwright.analysis.formula import between, equal, less, limited_effort
from loopwright.ir.affine import Affine
from loopwright.ir.errors import Refusal, Span

i, j, n = map(Affine.of, "ijn")
TRIANGLE = between(0, i, n - 1) & between(0, j, i)


def test_the_last_point_is_given_case_by_case():
    [(where, last)] = TRIANGLE.last(["i", "j"])
    assert last == {"i": n - 1, "j": n - 1}
    assert where.implies(less(0, n)) and less(0, n).implies(where)


def test_substitution_is_simultaneous():
    assert less(i, j).substitute({"i": j, "j": i}).implies(less(j, i))


def test_keywords_of_isl_are_ordinary_names():
    assert (less("max", "mod") & less("mod", "floor")).implies(less("max", "floor"))


def test_limits_are_constants_or_none():
    assert (TRIANGLE.maximum(j - i), TRIANGLE.minimum(j), TRIANGLE.maximum(j)) == (0, 0, None)


def test_projection_keeps_parity():
    even = equal(i, j * 2).exists(["j"])
    assert not (even & equal(i, 3)).possible and (even & equal(i, -4)).possible


def test_too_much_effort_is_a_refusal_and_the_next_job_is_unharmed(monkeypatch):
    monkeypatch.setattr(formula, "MAX_OPERATIONS", 5)
    with pytest.raises(Refusal, match="limit of effort"), limited_effort(Span("a.c", 3)):
        (TRIANGLE - TRIANGLE.substitute({"i": i + 1})).last(["i", "j"])
    assert TRIANGLE.last(["i", "j"])
