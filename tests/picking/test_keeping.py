"""Runners-up from `tune --keep` to the build. Every variant costs the same, so nothing depends on timing."""

import json
import shutil
from dataclasses import replace

import pytest
from support.checking import edit_code, loopwright, run
from support.programs import need, oldest_python
from support.project import PRODUCT, Project, scored

from loopwright import steps, tuning
from loopwright.deploy import retired
from loopwright.store.exporting import exported
from loopwright.tuning import examining, keeping
from loopwright.tuning.errors import UsageError
from loopwright.tuning.results import Note

STEPPING = PRODUCT.replace("    product(n,", "    for (int t = 0; t < 5; t++)\n        product(n,")
PURE = """\
program main
  real(8) :: a(9, 9) = 1
  call scale(9, a)
  print *, sum(a)
contains
  pure subroutine scale(n, a)
    integer, intent(in) :: n
    real(8), intent(inout) :: a(n, n)
    integer :: i, j
    !$loopwright loop=scale
    do i = 1, n
      do j = 1, n
        a(i, j) = 2 * a(i, j) + j
      end do
    end do
  end subroutine
end program
"""
ANY_WINS = "$(grep -q 'loopwright: ' main.* && echo 1 || echo 4)"


def tiles(nest, choose):
    return steps.tile(nest, ["j"], [choose.one_of("size", [3, 5, 7], first=3)])


def tune(file="main.c", cost=ANY_WINS, **changes):
    """Gives the region and the notes."""
    how, events = dict(zip(("build", "run", "metric"), scored(cost)[1::2], strict=True)), []
    how |= {"recipe": tiles, "trials": 3, "arguments": "20", "progress": events.append}
    (region,) = tuning.tune(file, **(how | changes)).regions
    return region, "\n".join(event.text for event in events if isinstance(event, Note))


def stored():
    (item,) = keeping.listing()
    return item


@pytest.fixture(scope="module")
def tuned_once(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("tuned"))
    project.write(STEPPING)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.folder)
        return project.folder, tune(keep=2)[0]


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    project = Project(tmp_path)
    project.write(STEPPING)
    monkeypatch.chdir(project.folder)
    return project


@pytest.fixture
def tuned(fresh, tuned_once):
    shutil.copytree(tuned_once[0] / ".loopwright", fresh.folder / ".loopwright")
    return fresh


def test_they_are_distinct_stored_and_shown(tuned, tuned_once):
    region, variant = tuned_once[1], stored().variant
    recipes = [each.recipe for each in (region.winner, *region.runners_up)]
    assert len(set(recipes)) == 3
    assert [each.recipe for each in (variant, *variant.runners_up)] == recipes
    shown = tuned.run("store", "show")[0]
    assert "usable, picks among 4" in shown
    assert f"version 3   {recipes[2]}" in shown


def test_each_way_of_deploying_gives_a_program_that_picks(tuned):
    expected, flags = tuned.answer("main.c", "20").decode(), ["-O1", "-ffp-contract=off", "-o", "app"]
    tuned.write(tuning.apply("main.c").text, "applied.c")
    tuned.write(exported(tuned.folder / ".loopwright").text, "deploy.py")
    builds = [
        lambda: run(tuned.folder, "gcc", "applied.c", *flags),
        lambda: loopwright(tuned.folder, "cc", "gcc", "main.c", *flags),
        lambda: run(tuned.folder, *oldest_python(), "deploy.py", "cc", "gcc", "main.c", *flags, XDG_CACHE_HOME="cache"),
    ]
    for build in builds:
        build()
        done = run(tuned.folder, "./app", "20", LOOPWRIGHT_PICK="3", LOOPWRIGHT_PICK_REPORT="1")
        assert (done.stdout, done.stderr) == (expected, "loopwright: fixed product=3 in call 1\n")


def test_turning_the_region_off_gives_the_original(tuned, monkeypatch):
    monkeypatch.setenv("LOOPWRIGHT_OFF", "product")
    assert tuning.apply("main.c").text == STEPPING


def test_a_wrong_runner_up_is_found_by_a_checking_build_and_by_verify(tuned):
    assert examining.verify()[0].verdict == "verified"
    edit_code(tuned.variants()[0], "/* version 2:", "c[0] = 5; /* version 2:")
    loopwright(tuned.folder, "cc", "--check", "gcc", "-O1", "-ffp-contract=off", "main.c", "-o", "app")
    verdicts = [run(tuned.folder, "./app", "20", LOOPWRIGHT_PICK=version).stderr for version in ("", "2", "3")]
    assert ["WRONG" in each for each in verdicts] == [False, True, False]
    assert "same results, bit for bit" in verdicts[0]
    assert examining.verify()[0].verdict == "failed"


def test_they_go_stale_and_are_refreshed_with_their_variant(tuned):
    before = stored().variant
    tuned.write(STEPPING.replace("+= a[i", "+= 2 * a[i"))
    assert stored().standing == "stale"
    assert examining.refresh(recipe=tiles)[0].verdict == "stored"
    assert stored().standing == "usable"
    assert stored().variant.code != before.code
    assert [each.recipe for each in stored().variant.runners_up] == [each.recipe for each in before.runners_up]


def test_a_fault_of_a_runner_up_retires_the_variant(tuned, monkeypatch):
    variant = stored().variant
    monkeypatch.setattr(retired, "FAULTS", (retired.Fault("99", "skew", "it was wrong"),))
    assert not retired.fault_in(variant)
    assert retired.fault_in(replace(variant, runners_up=(replace(variant.runners_up[0], recipe="skew(j)"),)))


def test_a_merge_brings_them_along(fresh, tuned_once):
    keeping.merge([tuned_once[0]])
    assert len(stored().variant.runners_up) == 2


def test_tuning_again_leaves_them_unless_told_otherwise(tuned):
    before = stored().variant
    assert tune()[0].status == "kept"
    assert stored().variant == before
    tune(keep=0)
    assert stored().variant.recipe == before.recipe
    assert "LOOPWRIGHT_PICK" not in tuned.variants()[0].read_text()
    assert "runners_up" not in json.loads(tuned.variants()[0].read_text())


def test_only_what_beats_the_original_is_kept(fresh):
    region, _ = tune(cost="$(grep -q 'loopwright: .*[35]' main.c && echo 1 || echo 4)", keep=6)
    assert {each.choices["size"] for each in (region.winner, *region.runners_up)} == {3, 5}


def test_the_winner_stays_alone_if_picking_costs_its_gain(fresh):
    region, notes = tune(cost=f"$(grep -q LOOPWRIGHT_PICK main.c && echo 4 || echo {ANY_WINS})", keep=1, trials=2)
    assert (region.status, region.runners_up, stored().variant.runners_up) == ("tuned", (), ())
    assert "with the cost of picking, this run is no faster" in notes


def test_a_pure_procedure_runs_the_winner(fresh):
    (fresh.folder / "main.c").unlink()
    fresh.write(PURE, "main.f90")
    region, notes = tune("main.f90", build=f"{need('gfortran')} -O1 main.f90 -o app", keep=1, trials=2)
    assert (region.status, region.runners_up) == ("tuned", ())
    assert "a pure procedure can neither read a clock" in notes


@pytest.mark.parametrize("count", [-1, 7])
def test_a_count_out_of_range_is_refused(fresh, count):
    with pytest.raises(UsageError, match="--keep takes 0 to 6"):
        tune(keep=count)
