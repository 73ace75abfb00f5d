import pytest

from loopwright.search.parameters import Parameter
from loopwright.search.requirements import Requirement


@pytest.mark.parametrize(
    ("items", "texts"),
    [
        ("16, 32 ,64", ["16", "32", "64"]),
        ("1..4", ["1", "2", "3", "4"]),
        ("3,1..4", ["3", "1", "2", "4"]),
        ("1..-1", ["1", "0", "-1"]),
        ("0..110:50", ["0", "50", "100"]),
        ("0.1..0.3:0.1", ["0.1", "0.2", "0.3"]),
        ("8..64*2", ["8", "16", "32", "64"]),
        ("100..1*10", ["100", "10", "1"]),
        ("007,1.50", ["007", "1.50"]),
        (",-O2 -g", ["", "-O2 -g"]),
        ("-g,", ["-g", ""]),
        (r"dynamic\,4,1\..2,../in,a=b", ["dynamic,4", "1..2", "../in", "a=b"]),
        ('it\'s,"$x",\\n,a\\', ["it's", '"$x"', "\\n", "a\\"]),
    ],
)
def test_values_are_read_as_written(items, texts):
    assert Parameter.parse(f"X={items}") == Parameter("X", tuple(texts))


def test_any_values_survive_being_written_and_read():
    parameter = Parameter.of("X", ["a,b", " ", " c ", "1..2", "1...", "\\", "\\,", "", "two\nlines\n", 2.5])
    assert Parameter.parse(str(parameter)) == parameter


@pytest.mark.parametrize(
    "spec",
    ["X", "X=", "=1", "a b=1", "1X=2", "X=1..", "X=..8", "X=1...8", "X=1..n", "X=1..8:0", "X=1..8:-1", "X=0..8*2",
     "X=1..8*1", "X=0.5..2", "X=1..999999999999", "X=a\0"],
)  # fmt: skip
def test_a_bad_declaration_is_refused(spec):
    with pytest.raises(ValueError):
        Parameter.parse(spec)


def test_only_distinct_numbers_are_ordered():
    assert list(Parameter.parse("X=08,1e1,0.50").choices.items()) == [(0.5, "0.50"), (8, "08"), (10, "1e1")]
    assert list(Parameter.parse("X=auto,2").choices) == ["auto", "2"]
    assert list(Parameter.parse("X=1,1.0").choices) == ["1", "1.0"]


DECLARED = list(map(Parameter.parse, ["B=16,32", "T=0..8", "lambda=0.1", "CC=gcc,clang", "M=auto,4"]))
POINT = {"B": "32", "T": "0", "lambda": "0.1", "CC": "gcc", "M": "auto"}


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        ("B*(T+8)<=256", True),
        ("16 < B < 32", False),
        ("B % 5 == 2 && B // 5 == 6 && B / 64 == 0.5", True),
        ("lambda * 3 == 0.3", True),
        ("CC == 'clang' || !T", True),
        ("CC in ('gcc', 'a && B') and B not in [16] and B == '32'", True),
        ("max(B, 40) - abs(-B) == 2**3", True),
        ("(B > 1) + (T > 1) == 1", True),
        ("B / T > 0", False),
        ("M == 'auto' or M < 2", True),
        ("M * 99999999999 != 0", False),
        ("B**B**B > 0", False),
    ],
)
def test_a_requirement_is_interpreted(text, holds):
    assert Requirement(text, DECLARED).holds(POINT) == holds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("B = 3", "cannot be read"),
        ("", "cannot be read"),
        ("print(B, T)", "cannot be read"),
        ("B.real", "cannot be read"),
        ("B ^ 2", "cannot be read"),
        ("B in T", "cannot be read"),
        ("-" * 990 + "B", "cannot be read"),
        ("BB < 3", "did you mean B"),
        ("CC == gcc", "write 'gcc'"),
        ("CC < 3", "no value of CC"),
        ("B < 'x'", "no number"),
        ("1 < 2", "names no parameter"),
    ],
)
def test_a_bad_requirement_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        Requirement(text, DECLARED)
