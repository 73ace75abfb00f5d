import re

import pytest

from loopwright.measure.metric import Metric
from loopwright.measure.output import STDOUT, Noise, Output, mismatch, noise

QUIET = Noise()


def printed(text, **files):
    return Output({STDOUT: text, **files}, "")


def agree(old, new, ignored=QUIET, metric=None, tolerance=0.0):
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
    assert "only one" in mismatch(reference, printed(""), Noise(), None, 0)
    assert mismatch(reference, printed("", data=b"other"), Noise(), None, 0) == "data differs"


def test_only_the_first_match_is_the_metric():
    assert not agree("t = 1\nenergy = 42", "t = 2\nenergy = 17", metric=Metric(re.compile(r"= (\S+)")))


def test_a_random_id_hides_only_itself():
    ignored = noise(printed("9e107d9d372bb682 sum 7"), printed("e4d909c290d0fb1c sum 7"))
    assert agree("9e107d9d372bb682 sum 7", "d41d8cd98f00b204 sum 7", ignored)
    assert not agree("9e107d9d372bb682 sum 7", "d41d8cd98f00b204 sum 8", ignored)


def test_lines_that_come_and_go_hide_no_others():
    ignored = noise(printed("at 5%\nt 1\nsum 7"), printed("at 3%\nat 9%\nt 2\nsum 7"))
    assert agree("at 5%\nt 1\nsum 7", "t 3\nsum 7", ignored) and not agree("at 5%\nt 1\nsum 7", "t 3\nsum 8", ignored)


def test_files_whose_names_vary_are_compared_and_hide_no_others():
    def verdict(ignored, **files):
        return mismatch(printed("", result="42", out1="x"), printed("", **files), ignored, None, 0)

    ignored = noise(printed("", result="42", out1="x"), printed("", result="42", out2="x"))
    assert verdict(ignored, result="42", out3="x") is None
    assert "writes result" in verdict(ignored, out3="x") and "name varies" in verdict(ignored, result="42", out3="y")
    ignored = noise(printed("", result="42", out1="x"), printed("", result="42"))
    assert verdict(ignored, result="42", a="", b="") is None and "writes result" in verdict(ignored, out3="x")


def test_what_could_not_be_compared_is_named():
    first = printed("sum 7", packed=b"one")
    coverage = noise(first, printed("sum 7", packed=b"two")).coverage(first)
    assert (coverage.compared, coverage.skipped) == ((STDOUT,), ("packed",))
