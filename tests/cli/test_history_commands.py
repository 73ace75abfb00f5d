import csv
import io
import json
import math
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.histories import search_of, trial_of
from typer.testing import CliRunner

from loopwright import History, LoopwrightError
from loopwright.cli.commands import app
from loopwright.profile.tau import read_tau
from loopwright.report.spreadsheet import csv_lines, number_or_text

MARKUP = "a<b> & \"c\"\n'd'"
PROFILE = """\
4 templated_functions_MULTI_TIME
# Name Calls Subrs Excl Incl ProfileCalls # \
<metadata><attribute><name>OS</name><value>A &amp; B</value></attribute></metadata>
"int main(void) C [{a.c} {30,1}-{44,1}]  " 1 4 200 9200 0 GROUP="TAU_DEFAULT"
"void blur(int) C [{a.c} {8,1}-{20,1}]  " 4 0 9E3 9000.5 0 GROUP="TAU_USER"
"void blur(int) C [{a.c} {8,1}-{20,1}]   [ <w> = <640> ]  " 3 0 8100 8100 0 GROUP="TAU_PARAM | TAU_USER"
"int main(void) C [{a.c} {30,1}-{44,1}]   => say("hi")  " 4 0 9000 9000 0 GROUP="TAU_CALLPATH"
0 aggregates
1 userevents
# eventname numevents max min mean sumsqr
"Rows per call" 4 480 120 390 705600
"""


@pytest.fixture(autouse=True)
def two_trials(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tags = {"n": "1536", "range": "1-2", "agent": "007", "=x": "=1+1", "note": MARKUP}
    search = search_of(tags=tags, sizes={"n": [200]}, counters={"calls": 3}, line=6, last_line=10)
    failed = {"outcome": "did not compile", "cause": "@SUM(A1)\x1b[2J\0\udce0", "cost": None, "difference": math.nan}
    History().add(search, [trial_of(search, 1, counters={"calls": 3}), trial_of(search, 2, **failed)])


def store(*words):
    return CliRunner().invoke(app, ["store", *words], catch_exceptions=False).stdout


def test_the_table_is_filtered_and_cannot_steer_the_terminal():
    table = store("history")
    assert "main.c:6  kernel" in table and "n = 200; original 2 s" in table and "500 ms      4x  tile(i=4)" in table
    assert "\x1b" not in table
    assert "500 ms" not in store("history", "./main.c", "--outcome", "did-not-compile") != ""
    assert (
        store("history", "other.c") == store("history", "--tag", "n=1") == store("history", "--since=2999-01-01") == ""
    )


def test_json_is_strict():
    first, second = json.loads(store("history", "--json"), parse_constant=pytest.fail)["trials"]
    assert [timing["value"] for timing in first["timings"]] == [0.5, 0.25]
    assert (second["difference"], second["cause"], second["sizes"]) == ("NaN", "@SUM(A1)\x1b[2J\0\udce0", {"n": [200]})


def test_csv_keeps_text_and_numbers_apart():
    store("history", "-o", "all.csv")
    first, second = csv.DictReader(io.StringIO(Path("all.csv").read_bytes().decode(), newline=""))
    cells = {"tag.n": "1536", "tag.range": "'1-2", "tag.agent": "'007", "tag.=x": "'=1+1", "tag.note": MARKUP}
    assert first.items() >= {**cells, "flags": "'-O3", "cost": "0.5", "size.n": "200", "counter.calls": "3"}.items()
    assert second["cause"].startswith("'@SUM")


def test_what_a_spreadsheet_would_change_is_marked_as_text():
    def cell(text):
        return next(csv.reader(list(csv_lines(["a"], [{"a": number_or_text(text)}]))[1:]))[0]

    for text in ["+1", " =1", "\t1", "1.10", "1e5", "1,5", "3/4", "12:30", "SEPT2", "5%", "true", "'a", "9" * 16, "-0"]:
        assert cell(text) == f"'{text}"
    for text in ["-3", "0.25", "0", "gcc 12.2", "x86_64", "tile(i=4)", "may", "[0.5]"]:
        assert cell(text) == text


def test_trials_go_out_as_tau_profiles():
    store("history", "--format", "tau", "-o", "out")
    (folder,) = Path("out").iterdir()
    assert read_tau(folder, ["main.c"]).seconds == 0.5
    head, comment, timer, *_ = (folder / "profile.0.0.0").read_text().splitlines()
    assert head == "1 templated_functions_MULTI_TIME"
    assert timer == '"Loop: kernel [{main.c} {6,1}-{10,1}]" 3 0 500000 500000 0 GROUP="TAU_USER"'
    metadata = {name.text: value.text for name, value in ElementTree.fromstring(comment[comment.index("<") :])}
    assert (metadata["tag.note"], metadata["choice.block"], metadata["size.n"]) == (MARKUP, "[6, 8]", "200")
    store("import", "out")
    assert next(History().profiles()).threads[0].metadata == metadata


def test_profiles_are_imported_once_and_exported_whole():
    for metric in ("TIME", "PAPI_L1_DCM"):
        Path(f"run/MULTI__{metric}").mkdir(parents=True)
        for thread in ("0.0.0", "1.0.2"):
            Path(f"run/MULTI__{metric}/profile.{thread}").write_text(PROFILE.replace("TIME", metric))
    assert "1 profile to" in store("import", "run", "--tag", "case=a")
    (profile,) = History().profiles(tags={"case": "a"})
    assert [(each.metric, each.node, each.thread) for each in profile.threads[1:3]] == [
        ("PAPI_L1_DCM", 1, 2),
        ("TIME", 0, 0),
    ]
    thread = profile.threads[0]
    _, plain, by_value, by_path = thread.timers
    assert (plain.file, plain.line, plain.last_line, plain.exclusive, plain.inclusive) == ("a.c", 8, 20, 9000, 9000.5)
    assert (by_value.parameters, by_value.groups) == ({"w": "640"}, ("TAU_PARAM", "TAU_USER"))
    assert (by_path.callers, by_path.file) == (("int main(void) C [{a.c} {30,1}-{44,1}]",), None)
    assert (thread.metadata, thread.events[0].sum_of_squares) == ({"OS": "A & B"}, 705600)

    store("history", "--profiles", "--format", "tau", "-o", "out")
    assert Path("out", profile.id, "MULTI__TIME/profile.1.0.2").read_text() == PROFILE.replace("9E3", "9000")
    assert json.loads(store("import", "run", "out", "--json")) == {"trials": 0, "profiles": 0, "known_profiles": 2}
    assert len(store("history", "--profiles", "--format", "csv").splitlines()) == 1 + 4 * 4
    assert len(json.loads(store("history", "--profiles", "--json"))["profiles"][0]["threads"]) == 4
    assert "PAPI_L1_DCM on 1.0.2" in store("history", "--profiles")


def test_one_bad_profile_stops_the_whole_import():
    Path("good").write_text(PROFILE)
    Path("cut").write_text(PROFILE.rpartition('"Rows')[0])
    with pytest.raises(LoopwrightError, match="cut:8:1: this line announces 1 user events, but 0 follow"):
        store("import", "good", "cut")
    assert not list(History().profiles())


def test_another_history_is_imported():
    assert store("import", ".loopwright/history.db", "--history", "team.db").startswith("added 2 trials")
    assert store("import", ".loopwright", "--history", "team.db").startswith("added 0 trials")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("history -o .loopwright/history.db", "never changed"),
        ("history --format tau", "-o DIR"),
        ("history --outcome fine", "choose from timed"),
        ("history --since yesterday", "takes a date"),
        ("import absent", "no such file"),
        ("import .", "neither a history"),
    ],
)
def test_wrong_use_is_explained(words, message):
    with pytest.raises(LoopwrightError, match=message):
        store(*words.split())


def test_the_nearest_store_is_used_from_a_folder_below(monkeypatch):
    Path("runs").mkdir()
    monkeypatch.chdir("runs")
    Path("profile.0.0.0").write_text(PROFILE)
    store("import", "profile.0.0.0")
    assert len(json.loads(store("history", "--json"))["trials"]) == 2
    assert (len(list(History("../.loopwright").profiles())), Path(".loopwright").exists()) == (1, False)
