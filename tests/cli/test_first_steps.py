"""What a new user meets: help, completion, `doctor`, and the project's settings."""

import json
import shlex
import tomllib

import pytest
from support.project import Project
from typer.main import get_command

from loopwright.cli.commands import app


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def commands(group=None, above=()):
    for name, each in (group or get_command(app)).commands.items():
        yield from commands(each, (*above, name)) if hasattr(each, "commands") else [((*above, name), each)]


def test_each_commands_example_is_one_that_it_takes():
    for names, command in commands():
        words = shlex.split(command.epilog.splitlines()[-1])
        assert words[: len(names) + 1] == ["loopwright", *names]
        own = words[len(names) + 1 : words.index("--") if "--" in words else None]
        assert names == ("cc",) or not command.make_context(names[-1], own).args


@pytest.mark.parametrize("words", [["tune"], ["store", "export"], ["cc"]])
def test_help_ends_in_an_example_and_has_no_colours_in_a_pipe(project, words):
    text = project.run(*words, "--help")[0]
    assert f"loopwright {' '.join(words)} " in text.split("Example")[1] and "\x1b" not in text


def test_a_shell_completes_commands_and_flags(project, monkeypatch):
    monkeypatch.setenv("_LOOPWRIGHT_COMPLETE", "complete_bash")
    for line, wanted in (("loopwright tra", "transform"), ("loopwright tune --reass", "--reassociate")):
        monkeypatch.setenv("COMP_WORDS", line)
        monkeypatch.setenv("COMP_CWORD", str(line.count(" ")))
        assert project.run()[0].split() == [wanted]


def test_doctor_names_what_is_missing_and_fails_only_for_what_is_needed(project, monkeypatch):
    monkeypatch.setenv("FC", "absent")
    monkeypatch.setenv("NVCC", "absent")
    found = {each["what"]: each for each in json.loads(project.run("doctor", "--json")[0])["findings"]}
    assert found["C"]["works"] and "libclang" in found["reading C and C++"]["detail"]
    assert not found["Fortran"]["works"] and "apt install gfortran" in found["Fortran"]["way_out"]
    monkeypatch.setenv("LOOPWRIGHT_LIBCLANG", "absent.so")
    assert "NO   cannot load absent.so" in project.run("doctor", status=1)[0]


def test_a_saved_job_is_repeated_by_a_bare_tune(project):
    words = [
        "main.c",
        "--trials",
        "1",
        "--cflags",
        "-O1 -DX='a b'",
        "--tag",
        "size=small",
        "--no-pin",
        "--store",
        "own",
    ]
    first = json.loads(project.run("tune", *words, "--save", "--json", "--", "40")[0])
    assert tomllib.loads(project.read("loopwright.toml")) == {
        **{"files": ["main.c"], "trials": 1, "cflags": "-O1 -DX='a b'", "tag": ["size=small"], "pin": False},
        **{"store": "own", "arguments": ["40"]},
    }
    again = json.loads(project.run("tune", "--json")[0])
    assert again["flags"] == first["flags"] and again["regions"][0]["recalled"] == 1
    assert "product" in project.run("store", "history")[0]
    assert "there already" in project.run("tune", "--save", status=2)[1]


def test_a_job_that_is_refused_is_not_saved(project):
    project.run("tune", "main.c", "--budget", "soon", "--save", status=2)
    assert not (project.folder / "loopwright.toml").exists()


def test_other_commands_share_the_settings_and_flags_overrule_them(project):
    project.write('\xef\xbb\xbfthreads = 2\r\nrun = "./a.out"\r\nbudget = 5\r\ntag = { a = 1 }\r\n', "loopwright.toml")
    assert "parallelize" in project.run("transform", "main.c")[1]
    assert "parallelize" not in project.run("transform", "main.c", "--threads", "1")[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("budgte = 1", "did you mean budget"),
        ("budget = ", "line 1"),
        ("cflags = ['-O1']", "cflags takes one"),
        ("files = [[1]]", "files takes texts"),
        ("threads = 'many'", "threads"),
        ("\xff", "loopwright.toml"),
    ],
)
def test_a_bad_setting_is_named(project, text, message):
    project.write(text + "\n", "loopwright.toml")
    assert message in project.run("tune", "main.c", status=2)[1]
    assert "Example" in project.run("tune", "--help")[0]
