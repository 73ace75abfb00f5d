"""The report, as headless Chromium shows it."""

import json
import re
import subprocess
from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from random import Random
from xml.etree import ElementTree

import pytest
from support.histories import search_of, trial_of
from support.programs import need
from support.project import PRODUCT
from support.verdicts import every_race_is

from loopwright import minimize, tuning
from loopwright.learn.importance import influences
from loopwright.store.history import History

HOSTILE = "</pre><script>document.title='x'</script><img src=x onerror=alert(1)> {{7*7}} $\\frac{$ &amp;"


class Shown(HTMLParser):
    """The document as the browser has built it."""

    def __init__(self, project):
        super().__init__()
        self.tags, self.images, self.text = set(), {}, ""
        flags = ["--headless", "--no-sandbox", f"--user-data-dir={project.folder / 'browser'}"]
        offline = "--host-resolver-rules=MAP * ~NOTFOUND"
        address = (project.folder / "loopwright-report.html").as_uri()
        done = subprocess.run(
            [need("chromium"), *flags, offline, "--dump-dom", address], capture_output=True, text=True
        )
        self.feed(done.stdout)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        attributes = dict(attributes)
        assert not any(name.startswith("on") for name in attributes) and attributes.get("href", "#")[0] == "#"
        if "src" in attributes:
            drawing = ElementTree.fromstring(b64decode(attributes["src"].removeprefix("data:image/svg+xml;base64,")))
            self.images[attributes["alt"]] = " ".join(" ".join(drawing.itertext()).split())

    def handle_data(self, data):
        self.text += data

    def chart(self, words):
        return next(text for what, text in self.images.items() if words in what)


def trials_of(search, count, name="tile"):
    def space(choose):
        return choose.one_of(name, [8, 16, 32, 64]), choose.flag("pack"), choose.one_of("idle", range(999))

    chance = Random(0)
    costs = minimize(
        space, lambda p: (1 if p[0] == 32 else 4) * (1.2 - 0.2 * p[1]) * chance.uniform(0.1, 0.105), count, 0, "random"
    )
    return [
        trial_of(search, number, trace=each.trace, relative=each.cost, identity=str(number), timings=())
        for number, each in enumerate(costs.trials, start=1)
    ]


def test_the_choice_that_matters_and_its_best_value_are_found():
    first, second, *_ = influences(trials_of(search_of(), 300))
    assert (first.choice, second.choice, max(first.gains, key=first.gains.get)) == ("tile", "pack", 32)
    assert first.share > 0.9 and first.gains[32] / first.gains[8] == pytest.approx(4, 0.1)
    assert influences(trials_of(search_of(), 3)) == []


def test_it_shows_every_part_offline_and_text_stays_text(project, monkeypatch):
    every_race_is(True, monkeypatch)
    project.write(PRODUCT.replace("j++)\n", f"j++) /* {HOSTILE} \xc3\xa9 \xff */\n"))
    (region,) = tuning.tune("main.c", "200", trials=1, tags={"case": HOSTILE}, cflags="-O1").regions
    history, own = History(), next(History().searches())
    elsewhere = replace(own.key, platform=replace(own.key.platform, cpu=f"Other {HOSTILE}\x01\udcff"))
    other = search_of(key=elsewhere)
    failed = trial_of(other, 99, outcome="did not compile", cause=HOSTILE, cost=None, relative=None)
    history.add(other, [*trials_of(other, 40, HOSTILE[::-1] + "\x01"), failed])
    stored = json.loads(region.stored_at.read_text())
    assert (stored["figures"]["flops"], stored["figures"]["bytes"]) == (2 * 200**3, 3 * 8 * 200**2)
    versions = [{"recipe": HOSTILE}, {"recipe": "the original"}]
    stored["dispatch"] = {"tree": {"if": [["n", "<=", 9]], "then": 1, "else": 0}, "versions": versions}
    region.stored_at.write_text(json.dumps(stored))

    assert json.loads(project.run("report", "--json")[0]) == {
        "output": "loopwright-report.html",
        "regions": 2,
        "trials": 42,
    }
    shown = Shown(project)
    assert not shown.tags & {"script", "link", "iframe", "object"} and "49" not in re.findall(r"> (\d+) \$", shown.text)
    wanted = ["4x", "3.5 to 4.75", "n=200", "c and a are apart", region.winner.recipe, "did not compile"]
    wanted += [f"[case={HOSTILE}]", f"/* {HOSTILE} é", f"if n <= 9: the original\nelse: {HOSTILE}", "in its best trial"]
    assert [each for each in wanted if each not in shown.text] == []
    assert "product" in shown.chart("gain") and "best so far" in shown.chart("each trial")
    assert "double, from memory" in shown.chart("limits") and "product" in shown.chart("share of the original")
    assert "pack" in shown.chart("Each choice") and "32" in shown.chart("each value")


@pytest.mark.parametrize(
    ("body", "flops"),
    [
        ("if (n > 5) c[i * n + j] += a[k] * b[j]; else c[i * n + j] -= a[k] / b[j] / 3;", 2 * 200**3),
        ("if (k < 50) c[i * n + j] += a[k] * b[j];", 2 * 200**2 * 50),
        ("if (a[k] > 0.5) c[i * n + j] += a[k] * b[j];", None),
    ],
)
def test_only_operations_that_are_known_to_run_are_counted(body, flops, project, monkeypatch):
    every_race_is(True, monkeypatch)
    project.write(re.sub(r"c\[[^;]*\+=[^;]*;", body, PRODUCT, count=1))
    path = tuning.tune("main.c", "200", trials=1, cflags="-O1").regions[0].stored_at
    assert json.loads(path.read_text())["figures"].get("flops") == flops


def test_a_metric_is_shown_as_it_is_and_programs_stay_apart(project):
    for run, sign in (("one", 1), ("other", -1)):
        search = search_of(region="program", metric="score", maximize=True, original_cost=0.0, workload={"run": run})
        History().add(search, [trial_of(search, at, cost=sign * (at - 3.0), relative=None) for at in range(1, 9)])
    one, other = sorted(tuning.report().accounts, key=lambda each: -each.best_trial.cost)
    assert (one.best_so_far, other.best_so_far) == ([0, 0, 0, 1, 2, 3, 4, 5], [2] * 8)
    page = project.run("report", "-o", "-")[0]
    assert "5 in its best trial" in page and "No trial" not in page


def test_a_damaged_variant_and_odd_figures_do_not_stop_it(project, monkeypatch):
    every_race_is(True, monkeypatch)
    path = tuning.tune("main.c", "200", trials=1, cflags="-O1").regions[0].stored_at
    figures = {"speedup": "<b>", "interval": [1], "basis": 3, "tuned": [None, -1], "flops": 0}
    path.write_text(json.dumps(json.loads(path.read_text()) | {"figures": figures, "dispatch": {"tree": "?"}}))
    path.with_name("broken-0123456789ab.json").write_text("{")
    page = project.run("report", "-o", "-")[0]
    assert "Left out: " in page and "broken-0123456789ab.json is damaged" in page and "main.c: product" in page


def test_it_replaces_only_its_own_files_and_says_when_there_is_nothing(project):
    assert "no store" in project.run("report", status=1)[1]
    History().add(search := search_of(), trials_of(search, 2))
    assert "nothing to report" in project.run("report", "--region", "other", status=1)[1]
    assert (
        "would be replaced" in project.run("report", "-o", "main.c", status=2)[1] and project.read("main.c") == PRODUCT
    )
    assert [project.run("report")[0] for _ in range(2)] == ["Wrote loopwright-report.html: 1 region, 2 trials\n"] * 2
