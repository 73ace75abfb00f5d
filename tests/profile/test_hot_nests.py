from support.project import PRODUCT

from loopwright.measure.program import open_program
from loopwright.measure.workload import Workload
from loopwright.report.profile import brief
from loopwright.tuning.selecting import hot_nests
from loopwright.tuning.setup import settle

UNMARKED = PRODUCT.replace("#pragma loopwright loop=product", "/* no #pragma loopwright here */")


def search(project, monkeypatch, run, region=None):
    monkeypatch.chdir(project.folder)
    project.write("void clear(int n, int *a) { while (n--) a[n] = 0; }\n", "cold.c")
    settings = settle([], None, threads=1, cc="gcc", cflags=None)
    with open_program(Workload((), build="gcc -O1 main.c cold.c -o app", run=run), settings.toolchain) as program:
        return hot_nests(program, settings, (), region, False, lambda event: None)


def names(hot):
    return [plan.region.function for reading in hot.readings for plan in reading.plans]


def test_marks_need_no_run(project, monkeypatch):
    hot = search(project, monkeypatch, "false")
    assert (names(hot), hot.share(hot.readings[0].plans[0]), brief(hot)) == (["product"], None, [])


def test_without_marks_only_the_hot_nests_are_planned(project, monkeypatch):
    project.write(UNMARKED)
    hot = search(project, monkeypatch, "./app 500")
    (reading,) = hot.readings
    assert reading.plans[0].region.function == "product"
    assert hot.share(reading.plans[0]) == hot.nests[0].share
    assert "main.c:7" in brief(hot)[1]


def test_a_named_region_is_found_however_cold(project, monkeypatch):
    project.write(UNMARKED)
    project.write("void clear(int n, int *a) { while (n--) a[n] = 0; }\n", "cold.c")
    name = project.regions("explain", "cold.c")[0]["region"]
    assert names(search(project, monkeypatch, "false", name)) == ["clear"]
