import random

import pytest

from loopwright.deploy.tokens import BOM, tokenize


def texts(text):
    return [token.text for token in tokenize(text)]


def test_kinds_and_offsets():
    text = "x1 <<= .5e-3f+L\"a\\\"b\" /* c */ '\\'' // d\n->"
    tokens = tokenize(text)
    assert [(token.kind, token.text) for token in tokens] == [
        ("name", "x1"),
        ("punctuation", "<<="),
        ("number", ".5e-3f"),
        ("punctuation", "+"),
        ("string", 'L"a\\"b"'),
        ("string", "'\\''"),
        ("punctuation", "->"),
    ]
    assert all(text[token.start : token.end] == token.text for token in tokens)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_directive_is_one_logical_line(newline):
    text = (BOM + "/* a */ # pragma loop\\\nwright \\ \n loop=x /* b\n c */ y // d\nz # w").replace("\n", newline)
    directive, *rest = tokenize(text)
    assert directive.kind == "directive"
    assert directive.words == ("pragma", "loopwright", "loop", "=", "x", "y")
    assert text[directive.start] == "#"
    assert text[directive.end :] == newline + "z # w"
    assert [text[token.start : token.end] for token in rest] == ["z", "#", "w"]


def test_continuations_inside_and_beside_tokens():
    text = "\\\nfo\\\r\no\\\n+ // a \\\n b\nc"
    assert [(token.text, text[token.start : token.end]) for token in tokenize(text)] == [
        ("foo", "fo\\\r\no"),
        ("+", "+"),
        ("c", "c"),
    ]


def test_a_directive_may_end_the_file():
    assert [token.words for token in tokenize("#\n#endif")] == [(), ("endif",)]


def test_a_stray_quote_ends_with_its_line():
    assert texts("#if 0\nit's /* odd\n#endif\nx") == ["#if 0", "it", "'s /* odd", "#endif", "x"]


def test_rarer_spellings():
    assert texts('1\'000 caf\xc3\xa0 a<:0:> R"x(\n")x"') == ["1'000", "caf\xc3\xa0", "a", "[", "0", "]", 'R"x(\n")x"']


def test_any_text_gives_ordered_tokens():
    generator = random.Random(0)
    for _ in range(2000):
        text = "".join(generator.choices("\\\n\r\"'/*# aR(1.\xff\0", k=generator.randrange(30)))
        offsets = [offset for token in tokenize(text) for offset in (token.start, token.end)]
        assert offsets == sorted(offsets)
        assert all(0 <= offset <= len(text) for offset in offsets)
