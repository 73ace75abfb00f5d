"""Each folder in `formats` is a project as the release that began that format left it. None is ever written again."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from support.histories import search_of, trial_of
from support.programs import need

from loopwright import History
from loopwright.deploy import apply
from loopwright.deploy.variant import FORMAT, path_for, read_variant, to_json
from loopwright.tuning.keeping import listing

FORMATS = Path(__file__).with_name("formats")


@pytest.fixture(params=range(1, FORMAT + 1))
def project(request, tmp_path):
    return shutil.copytree(FORMATS / str(request.param), tmp_path / "project")


def test_every_variant_opens_whole_and_is_fresh(project):
    for path in project.glob("store/variants/*/*.json"):
        stored, variant = json.loads(path.read_text()), read_variant(path)
        again = json.loads(to_json(variant))
        assert all(again[field] == value for field, value in stored.items() if field != "format")
        assert path_for(project / "store", variant.key) == path
    standings = [str(item.standing) for item in listing(store=project / "store")]
    assert len(standings) == 4
    assert set(standings) <= {"usable", "another platform"}


@pytest.mark.parametrize(
    ("name", "compiler", "regions"), [("sums.c", "gcc", ["columns", "rows"]), ("shift.f90", "gfortran", ["shift"])]
)
def test_its_variants_still_build_and_give_the_same_answer(project, name, compiler, regions):
    def answer():
        subprocess.run([need(compiler), name], cwd=project, check=True)
        return subprocess.run("./a.out", cwd=project, check=True, capture_output=True).stdout

    original, tuned = answer(), apply(project / name, project / "store", platform="x86_64")
    assert [variant.key.region for variant in tuned.used] == regions
    (project / name).write_text(tuned.text, "latin-1")
    assert answer() == original


def test_its_history_opens_whole_and_takes_more(project):
    with closing(sqlite3.connect(project / "store/history.db")) as database:
        database.executescript((project / "history.sql").read_text())
        counts = {
            table: database.execute(f"select count(*) from {table}").fetchone()[0]
            for table in ("searches", "trials", "timings", "profiles")
        }
    history = History(project / "store", create=False)
    searches, trials = list(history.searches()), list(history.trials())
    assert counts == {
        "searches": len(searches),
        "trials": len(trials),
        "timings": sum(len(each.timings) for each in (*searches, *trials)),
        "profiles": len(list(history.profiles())),
    }
    first = next(history.trials(region="columns", tags={"n": 2048}, outcome="timed"))
    assert (first.recipe, first.search.key.file) == ("permute(i, j)", "sums.c")
    history.add(search := search_of(), [trial_of(search, 1)])
    assert len(list(history.trials())) == len(trials) + 1
