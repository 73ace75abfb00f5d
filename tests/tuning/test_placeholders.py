import subprocess

import pytest

from loopwright.tuning.errors import UsageError
from loopwright.tuning.parameters.placeholders import filled_arguments, filled_command, filled_flags

SHOW = "show() { printf '[%s]' \"$@\"; }; "
AWKWARD = 'it\'s "a"  $HOME `b` $(c) \\ * ; {V}'


def printed(command, value):
    return subprocess.run(
        SHOW + filled_command(command, {"V": value}), shell=True, capture_output=True, text=True
    ).stdout


@pytest.mark.parametrize("value", [AWKWARD, "", "7"])
@pytest.mark.parametrize(
    "command",
    [
        "show x{V}",
        "show 'x{V}'",
        'show "x{V}"',
        'A={V}; show "x$A"',
        "A=x; show $A{V}",
        'A=x; show "$A{V}"',
        'show "$(printf %s x{V})"',
        "show \"$(printf %s 'x{V}')\"",
        ": \"'\" '\"' \\' $((1 + (2))) ${A:-b} # don't\nshow x{V}",
    ],
)
def test_a_value_arrives_as_it_is(command, value):
    assert printed(command, value) == f"[x{value}]"


def test_a_placeholder_by_itself_gives_the_words_of_its_value(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert printed("show a {V} b", "-O2  -DX=$y *") == "[a][-O2][-DX=$y][*][b]"
    assert printed("show a {V} b", "") == "[a][b]"
    assert printed("show {V}>out; cat out", "2") == "[2]"
    assert printed("show a > {V}; ls b*", "b c") == "b c\n"


def test_other_braces_stay():
    command = "echo ${V} ${HOME} {a,b} {{x}} | awk '{print} {n++}' | xargs -I{} echo {}"
    assert filled_command(command, {"V": "1"}) == command
    assert filled_command("echo {{V}} $(( {V} * 2 ))", {"V": "1"}) == "echo {V} $(( 1 * 2 ))"


@pytest.mark.parametrize("command", ["echo `echo {V}`", "cat <<E\n{V}\nE", "echo $(( {V} ))", "echo ${A:-{V}}"])
def test_a_value_that_cannot_be_quoted_is_refused(command):
    assert "4" in printed(command, "4")
    with pytest.raises(UsageError, match="needs quotes"):
        filled_command(command, {"V": "$(id)"})


def test_flags_split_and_arguments_split_only_into_options():
    values = {"A": "my file", "B": "-x -y", "C": ""}
    assert filled_flags(["{A}", "-D{A}", "{C}"], values) == ["my", "file", "-Dmy file"]
    assert filled_arguments(["{A}", "{B}", "{C}", "-{B}"], values) == ["my file", "-x", "-y", "--x -y"]
