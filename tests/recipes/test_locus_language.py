from pathlib import Path

import pytest
from lark import Lark
from support.locus import load, start

from loopwright.recipes import RecipeError, Setup, locus
from loopwright.search import Invalid, first_guess


def test_the_grammar_has_no_conflict():
    Lark.open(str(Path(locus.__file__).with_name("grammar.lark")), start="program", parser="lalr", strict=True)


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("print [1 + 2 * 3, 7 / 2, 7.0 / 2, -7 % 3, -2 ** 2, 2 ** 3 ** 2, 2 ** -1];", "[7, 3, 3.5, 2, -4, 512, 0.5]"),
        ("d = 4; print [1 .. d-1, 2...512, 0.5..1e1];", "[1 .. 3, 2 .. 512, 0.5 .. 10.0]"),
        ("print [!True, not 1 == 2, 1 < 2 && 2 < 1, False || 1 != 2];", "[False, True, False, True]"),
        ("print False && 1 / 0;", "False"),
        (r"""print "a\t#" + 'b"' + "\d" + str(len("xyz"));""", 'a\t#b"\\d3'),
        ("print [seq(1, 4), (1,), (), (1, 2)[-1], [0] * 2 + [1]];", "[[1, 2, 3], [1], [], 2, [0, 0, 1]]"),
        ("m = [[0, 0]] * 2; n = m; m[1][-1] = 5; m[0][0] += 2; print [m, n[1]];", "[[[2, 0], [0, 5]], [0, 0]]"),
        ('d = dict(a=1); def set() { d["b"] = 2; } set(); print d["a"] + d["b"] + len(d);', "5"),
        ("x = 1; def f() { x = 2; return x; } print [f(), x];", "[2, 1]"),
        ("def f(n) { if (n < 2) { return 1; } return n * f(n - 1); } print f(n=5);", "120"),
        ("s = 0; for (i = 0; i < 5; i = i + 1) { s += i; } while (s < 50) { s *= 2; } print s;", "80"),
        ("if (0) { x = 1; } elif (None) { x = 2; } else if ([1]) { x = 3; } else { x = 4; } print x;", "3"),
        ("{ x = 1; }\nOR\n\n{ x = 2; } None; *x += 1; x += 1 OR None; *{ x *= 2; } print x;", "6"),
        ('print [min(3, 2), max(1, 2, 3), int("12"), int(2.7)];', "[2, 3, 12, 2]"),
    ],
)
def test_what_a_program_prints(tmp_path, capsys, text, printed):
    start(tmp_path, text)
    assert capsys.readouterr() == ("", printed + "\n")


def test_a_text_is_printed_once_in_a_search(tmp_path, capsys):
    recipe = load(tmp_path, 'print "a"; print "b"; print "a";')
    first_guess(recipe.start), first_guess(recipe.start)
    assert capsys.readouterr().err == "a\nb\n"


@pytest.mark.parametrize(
    "saved",
    [
        b'\xef\xbb\xbfSearch {\r\n\truncmd = "./a"; # caf\xc3\xa9\r\n}\r\n',
        b'# caf\xe9 \x85 x\nSearch { runcmd = "./a"; } # no final newline',
        b'# old Mac\rSearch {\r\x0c runcmd\xc2\xa0= "./a";\r};',
    ],
)
def test_files_as_people_save_them(tmp_path, saved):
    assert start(tmp_path, saved)[0].setup == Setup(run="./a")


def offer(folder, construct):
    [choice] = start(folder, f"x = {construct};")[1]
    return choice.offer.values, choice.value


@pytest.mark.parametrize(
    ("construct", "values", "first"),
    [
        ('enum("a", "b", init="b")', ("a", "b"), "b"),
        ("enum(seq(2, 4))", (2, 3), 2),
        ("integer(-1..2, init=0)", (-1, 0, 1, 2), 0),
        ("integer(1..3, init=9)", (1, 2, 3), 3),
        ("poweroftwo(3...32)", (4, 8, 16, 32), 4),
        ("loginteger(1..4, init=3)", (1, 2, 3, 4), 3),
        ("permutation([0, 1], init=[1, 0])", ((1, 0), (0, 1)), (1, 0)),
    ],
)
def test_what_a_construct_offers(tmp_path, construct, values, first):
    assert offer(tmp_path, construct) == (values, first)


@pytest.mark.parametrize(
    ("kind", "middle"), [("integer", 5e14), ("float", 5e14), ("loginteger", 3e7), ("logfloat", 3e7)]
)
def test_a_wide_range_is_a_grid_with_its_ends_and_init(tmp_path, kind, middle):
    values, first = offer(tmp_path, f"{kind}(1..10**15, init=777)")
    assert (values[0], first, values[-1]) == (1, 777, 10**15)
    assert list(values) == sorted(values) and 100 < len(values) < 200
    assert any(middle / 1.2 < value < middle * 1.2 for value in values)


def test_a_long_permutation_is_one_choice_for_each_place(tmp_path, capsys):
    _, trace = start(tmp_path, "p = permutation(seq(0, 40)); print p;", {"p.0": 39})
    assert capsys.readouterr().err == f"{[39, *range(39)]}\n"
    assert len(trace.choices) == 39


def test_a_bound_follows_an_earlier_choice(tmp_path):
    text = "a = poweroftwo(2..64);\nb = poweroftwo(8..a, init=32);"
    assert start(tmp_path, text, {"a": 16})[1].as_dict() == {"a": 16, "b": 16}
    with pytest.raises(Invalid, match=r"r.locus:2:5: the range 8 \.\. 2 has no value"):
        start(tmp_path, text)


def test_choices_are_named_by_use_and_told_apart_by_place(tmp_path):
    text = (
        "{ x = enum(1, 2); } OR\n{ x = enum(3, 4); }\n*s = [enum(5, 6), 0];\ndef f() { return enum(7, 8); } f(); f();"
    )
    rest = {"optional@3": True, "s.0": 5, "enum": 7, "enum#2": 7}
    assert start(tmp_path, text)[1].as_dict() == {"or@1": "1", "x": 1, **rest}
    assert start(tmp_path, text, {"or@1": "2"})[1].as_dict() == {"or@1": "2", "x@2": 3, **rest}


def test_imports_start_at_the_importing_file_and_run_once(tmp_path, capsys):
    load(tmp_path, "extern n; n += 1;", "lib/count.locus")
    load(tmp_path, 'import "count.locus"; def twice(x) { return 2 * x; }', "lib/twice.locus")
    start(tmp_path, 'n = 4; import "lib/twice.locus"; import "lib/count.locus"; print twice(n);')
    assert capsys.readouterr().err == "10\n"


def test_the_search_block(tmp_path, monkeypatch):
    monkeypatch.setenv("SIZE", "70")
    text = """Search { prebuildcmd = ""; buildcmd = "make"; n = getenv("SIZE", 1) + 1; runcmd = "./a " + str(n);
        runorig = "./b"; cc = enum("gcc", "clang"); cflags = "-O2"; metric = "t (\\S+)"; maximize = True;
        measureorig = enum(True, False); }"""
    attempt, _ = start(tmp_path, text, {"cc": "clang"})
    wanted = Setup(
        cc="clang", cflags="-O2", build="make", run="./a 71", original_run="./b", metric=r"t (\S+)", maximize=True
    )
    assert attempt.setup == wanted
    assert start(tmp_path, text, {"measureorig": False})[0].setup.original_run is None
    assert load(tmp_path, text).labels is None
    assert '# getenv("SIZE") gave 70' in attempt.direct()
    monkeypatch.delenv("SIZE")
    again, trace = start(tmp_path, attempt.direct())
    assert (again.setup, trace.choices) == (wanted, ())


def test_a_metric_from_a_python_file_is_only_a_comment_in_the_direct_program(tmp_path):
    (tmp_path / "m.py").write_text("def cost(out, err):\n    return {'metric': float(out) + len(err), 'unit': 's'}\n")
    attempt, _ = start(tmp_path, 'Search { metric = "m.py:cost"; }')
    assert attempt.setup.metric("1.5", "ab") == 3.5
    assert attempt.direct() == '# chosen for the lowest value of the metric "m.py:cost"\n'
    with pytest.raises(RecipeError, match=r"m\.py:2:23: ValueError"):
        attempt.setup.metric("none", "")
    with pytest.raises(RecipeError, match=r"r\.locus:1:10: .* has no function cots \(did you mean cost"):
        start(tmp_path, 'Search { metric = "m.py:cots"; }')


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("x = 1\ny = 2;", "1:6", "expected ';'"),
        ("x = 1", "1:6", "expected ';'"),
        ("x = (1 + ;", "1:10", "expected a value"),
        ("x = f(1, 2;", "1:11", "')'"),
        ("CodeReg k {\n  if (1) { }\n", "2:13", "expected '}' for the block of line 1"),
        ("Codereg k { }", "1:1", "did you mean CodeReg?"),
        ("{ } or { }", "1:5", "did you mean OR?"),
        ("CodeReg { }", "1:9", "expected a name"),
        ("if 1 { }", "1:4", "expected '('"),
        ('x = "abc;\n', "1:5", "does not end"),
        ("x = 1 & 2;", "1:7", "did you mean &&?"),
        ("// note\n", "1:1", "a comment starts with #"),
        ("x = 1;".encode("utf-16"), "1:1", "UTF-8"),
        ('x = "\\u0000";', "1:5", "cannot hold"),
        ("x = 1 OR 2;", "1:1", "enum"),
        ("3 = 1;", "1:1", "only a variable"),
        ("return;", "1:1", "outside a function"),
        ("rows = 1; if (False) { x = rowz; }", "1:28", "did you mean rows?"),
        ("if (true) { }", "1:5", "did you mean True?"),
        ("if (False) { x = 1; } print x;", "1:29", "x has no value here"),
        ("x = powerof2(1..2);", "1:5", "did you mean poweroftwo?"),
        ("x = integer(1..2, int=1);", "1:5", "did you mean init?"),
        ("x = integer(8);", "1:5", "must be a range"),
        ("x = integer(0.5..2);", "1:5", "whole numbers"),
        ("x = logfloat(0..2);", "1:5", "above 0"),
        ('x = enum("ab", "cd", init="abc");', "1:5", 'did you mean "ab"?'),
        ("x = enum(dict(), 1);", "1:5", "a dict cannot be"),
        ("x = permutation([1, 2], init=[1, 1]);", "1:5", "no order of"),
        ("x = 2 + 1 / 0;", "1:9", "division by zero"),
        ('x = "a" + 1;', "1:5", "str()"),
        ("x = [1][1];", "1:5", "from 0 to 0"),
        ('x = dict(rows=1)["row"];', "1:5", 'did you mean "rows"?'),
        ("def f(a) { } f();", "1:14", "f needs a"),
        ("def f(a) { } f(1, a=2);", "1:14", "too many"),
        ("def f() { }\ndef f() { }", "2:1", "already defined"),
        ('Search { buildcommand = "make"; }', "1:10", "did you mean buildcmd?"),
        ('runcmd = "./a";', "1:1", "no effect outside a Search block"),
        ('CodeReg k { cflags = enum("-O1", "-O2"); }', "1:13", "no effect outside a Search block"),
        ("Search { runcmd = 1; }", "1:19", "must be a string"),
        ("Search { maximize = 1 + 1; }", "1:10", "True or False"),
        ('Search { metric = "time"; }', "1:10", "no group"),
        ('Search { metric = "m.py:f"; }', "1:10", "there is no file"),
        ('import "r.locus";', "1:1", "cycle: r.locus -> r.locus"),
        ('import "s.locus";', "1:1", "did you mean r.locus?"),
        ("CodeReg k { if (False) { Pips.Tilling(); } }", "1:26", "did you mean Tiling?"),
        ("CodeReg k { Unroll(loop=1, facter=2); }", "1:13", "did you mean factor?"),
        ("CodeReg k { StripMine(loop=1, size=2.5); }", "1:13", "size must be a whole number"),
        ('CodeReg k { Unroll(loop=1, factor="2"); }', "1:13", "leave out the quotes"),
        ("CodeReg k { Unroll(loop=[1, None], factor=2); }", "1:13", "loop must be a string or a whole number"),
        ("CodeReg k { Unroll(loop=1); }", "1:13", "Unroll(loop, factor)"),
        ('CodeReg k { Tile(loops=["i"], sizes=[True]); }', "1:13", "a list of whole numbers"),
        ('CodeReg k { ParallelGenericTiling(1, [[2]], tiledir="TX"); }', "1:13", '"TP" or "TI"'),
        ("CodeReg k { Automatic(choices=[1]); }", "1:13", "choices cannot be"),
        ("Reverse(1);", "1:1", "cannot be called from the top level"),
        ("def f() { return LoopNestDepth(); }", "1:18", "cannot be called from a def"),
        ("OptSeq s() { } Query q() { s(); }", "1:28", "cannot be called from a Query"),
        ("while (True) { }", "1:", "500,000 operations"),
        ("while (True) { *None; }", "1:16", "1,000 choices"),
        ("for (i = 0; True; i += 1) { print i; }", "1:29", "1,000 prints"),
        ("def f() { f(); } f();", "1:11", "nested too deeply"),
        ("x = 2**2**99;", "1:8", "too large"),
        ("x = 2; while (True) { x = x * x; }", "1:27", "too large"),
        ("x = 1e308 * 10;", "1:5", "too large"),
        ("x = " + "9" * 5000 + ";", "1:5", "too large"),
        ('s = "a"; while (True) { s = s + s; }', "1:29", "too large"),
        ("a = seq(0, 99); while (True) { a = [a, a]; }", "1:36", "too large"),
        ("a = []; while (True) { a = [a]; }", "1:28", "more than 20 deep"),
        ("a = seq(0, 10**15);", "1:5", "too large"),
        ("a = [0] * 10**15;", "1:5", "too large"),
        ("x = " + "[" * 3000 + "]" * 3000 + ";", "1:", "more than 100 deep"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_has_a_place_and_a_way_out(tmp_path, text, place, words):
    with pytest.raises(RecipeError) as fault:
        start(tmp_path, text)
    assert f"r.locus:{place}" in str(fault.value) and words in str(fault.value)
