import re

import pytest

from loopwright.measure.metric import Metric
from loopwright.measure.output import STDOUT, Output, mismatch, noise


def printed(text, **files):
    return Output({STDOUT: text, **files}, "")


def agree(old, new, ignored=frozenset(), metric=None, tolerance=0.0):
    return mismatch(printed(old), printed(new), ignored, metric, tolerance) is None


def test_only_the_words_that_vary_are_ignored():
    ignored = noise(printed("t=  0.51,sum=7\n"), printed("t= 11.02,sum=7\n"))
    assert agree("t=  0.51,sum=7\n", "t=1e-05,sum=7\n", ignored)
    assert not agree("t=  0.51,sum=7\n", "t=  0.51,sum=8\n", ignored)
    assert not agree("t=  0.51,sum=7\n", "t=  0.51,sum=7\n\n", ignored)
    assert not agree("a b", "a  b")


@pytest.mark.parametrize(
    ("old", "new", "alike"),
    [
        ("1.0000000001", "1.0000000002", True),
        ("0x1.0000000000001p+3", "0x1p+3", True),
        ("12.345678", "12.345679", True),
        ("0.1", "0.2", False),
        ("1.001", "1.002", False),
        ("100000000001", "100000000002", False),
        ("1.5", "nan", False),
        ("1.5", "exp", False),
    ],
)
def test_reals_have_a_tolerance_only_when_given_one(old, new, alike):
    assert agree(old, new, tolerance=1e-9) is alike
    assert not agree(old, new)


@pytest.mark.parametrize("source", [re.compile(r"rate +(\S+)"), lambda out, err: float(out.split()[1])])
def test_the_metric_may_differ_and_nothing_else(source):
    assert agree("rate   5 sum 3", "rate 125 sum 3", metric=Metric(source))
    assert not agree("rate   5 sum 3", "rate 125 sum 4", metric=Metric(source))


def test_files_must_match_in_name_and_content():
    reference = printed("", data=b"digest")
    assert "only one" in mismatch(reference, printed(""), frozenset(), None, 0)
    assert mismatch(reference, printed("", data=b"other"), frozenset(), None, 0) == "data differs"
