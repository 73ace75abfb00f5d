"""The `store` commands that run the program. A comment in the code sets its cost, so nothing depends on timing."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support.programs import need
from support.project import PRODUCT, Project, scored

from loopwright import tuning
from loopwright.deploy import retired
from loopwright.ir.errors import LoopwrightError
from loopwright.store import save
from loopwright.tuning import adopting, examining, keeping
from loopwright.tuning.results import Note, Step

STORE = Path(".loopwright")
_SAID = r"sed -n 's/.*costs \([0-9]\).*/\1/p' main.c | head -1 | grep ."
_WORDS = scored(f"$({_SAID} || (grep -q 'loopwright: ' main.c && echo 3 || echo 6))")
HOW = dict(zip(("build", "run", "metric"), _WORDS[1::2], strict=True), arguments="40")
LOOPS = PRODUCT[PRODUCT.index("    for (int i") : PRODUCT.index("}\n")]
ROWS = """\
    for (int i = 0; i < n; i++) /* costs 2 */
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
"""


def tune(**changes):
    return tuning.tune("main.c", trials=1, **(HOW | changes)).regions[0]


def stored():
    (item,) = keeping.listing()
    return item


@pytest.fixture(scope="module")
def tuned_once(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("tuned"))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.folder)
        assert tune(arguments=["40", str(project.folder / "main.c")]).status == "tuned"
    return project.folder


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    project = Project(tmp_path)
    monkeypatch.chdir(project.folder)
    return project


@pytest.fixture
def tuned(fresh, tuned_once):
    shutil.copytree(tuned_once / STORE, fresh.folder / STORE, ignore=shutil.ignore_patterns("history.db*"))
    return fresh


def test_verify_needs_no_arguments_in_a_moved_project_and_says_what_it_runs(tuned, tuned_once):
    before = tuned.variants()[0].read_text()
    assert str(tuned_once.parent) not in before
    tuned.write("", "below/empty")
    tuned.folder /= "below"
    output, errors = tuned.run("store", "verify", "--json")
    (finding,) = json.loads(output)["variants"]
    assert (finding["verdict"], finding["speedup"]) == ("verified", 2)
    assert "--build 'gcc -O1" in errors.splitlines()[0]
    assert errors.splitlines()[0].endswith(f"-- 40 {tuned.folder.parent}/main.c")
    assert stored().path.read_text() == before


def test_verify_runs_the_stored_code_itself(tuned):
    variant = stored().variant
    save(STORE, replace(variant, code=variant.code + "\n{ c[7] *= 1 + 0x1p-52; }\n"))
    output, _ = tuned.run("store", "verify", status=1)
    assert "failed: wrong answer" in output
    save(STORE, replace(variant, code=variant.code + "\n/* costs 9 */\n"))
    assert [finding.verdict for finding in examining.verify()] == ["not faster"]


def test_refresh_replays_the_trace_keeps_the_pin_and_names_other_platforms(tuned):
    old = stored().variant
    foreign = replace(old.key, platform=replace(old.key.platform, instruction_set="s390x"))
    save(STORE, replace(old, key=foreign))
    keeping.pin(old.key.id)
    tuned.write(changed := PRODUCT.replace("+= a[", "-= a["))
    found = {finding.item.id: finding for finding in examining.refresh()}
    assert "s390x-gcc, and cannot be checked here" in found[foreign.id].reason
    new = found[old.key.id].stored.variant
    assert (new.key, new.trace, new.pinned) == (old.key, old.trace, True)
    tuned.write(applied := tuning.apply("main.c").text, "tuned.c")
    assert applied != changed
    assert tuned.answer("tuned.c", "37") == tuned.answer("main.c", "37")


def test_a_retired_variant_is_never_kept(tuned, monkeypatch):
    save(STORE, replace(stored().variant, generator="0.0.0"))
    monkeypatch.setattr(retired, "FAULTS", (retired.Fault("0.0.1", "", "edges were wrong"),))
    assert stored().standing == "retired"
    assert tune().status == "tuned"
    assert stored().standing == "usable"


def test_the_trace_follows_a_renamed_region_and_other_flags(tuned):
    old = stored()

    trace = [{**c, "value": min(c["offered"]) if type(c["value"]) is int else c["value"]} for c in old.variant.trace]
    assert trace != old.variant.trace
    key = replace(old.variant.key, region="product.0000", platform=replace(old.variant.key.platform, flags="-Og"))
    old.path.unlink()
    save(STORE, replace(old.variant, key=key, trace=trace))
    tuned.write(PRODUCT.replace("#pragma loopwright loop=product\n", ""))
    (name,) = (plan.region.name for plan in tuning.explain("main.c").plans if plan.region.function == "product")
    assert tune(region=name).trials[0].trace.as_dict() != {c["name"]: c["value"] for c in old.variant.trace}
    keeping.remove(name)
    (finding,) = examining.refresh()
    assert finding.stored.variant.key.region == stored().variant.key.region == name


def test_a_tie_does_not_replace_what_another_tuner_stored_meanwhile(tuned):
    variant = stored().variant
    stored().path.unlink()
    theirs, notes = replace(variant, code=variant.code + "\n/* theirs */\n"), []

    def meanwhile(event):
        notes.extend([event.text] if isinstance(event, Note) else [])
        if isinstance(event, Step) and event.text.startswith("confirming"):
            save(STORE, theirs)

    assert tune(progress=meanwhile).status == "kept"
    assert "the stored variant has changed in the meantime" in notes
    assert stored().variant == theirs


def test_a_race_that_the_machine_spoils_does_not_replace_the_stored_variant(tuned):
    old = replace(stored().variant, code=stored().variant.code + "\n/* costs 1, unlucky */\n")
    save(STORE, old)
    region = tune(run="grep -q unlucky main.c && echo Cannot allocate memory && exit 1; " + HOW["run"])
    assert (region.status, stored().variant) == ("kept", old)
    assert "could not be run" in region.reason


def test_each_program_gets_the_same_standard_input(tuned):
    old = stored().variant
    stored().path.unlink()
    for size in ("8", "9"):
        save(
            STORE,
            replace(old, key=replace(old.key, tags={"n": size}), tuned_with={**old.tuned_with, "arguments": [size]}),
        )
    reader, writer = os.pipe()
    os.write(writer, b"deck\n")
    os.close(writer)
    with open(reader) as pipe:
        findings = examining.verify(run="grep -q deck || exit 1; " + HOW["run"], stdin=pipe.fileno())
    assert [finding.verdict for finding in findings] == ["verified"] * 2


def test_a_variant_follows_its_region_past_a_new_one_of_the_same_name(tuned):
    first = "void clear(double *c)\n{\n#pragma loopwright loop=product\nfor (int i = 0; i < 9; i++) c[i] = 0;\n}\n"
    tuned.write(PRODUCT.replace("void product", first + "void product"))
    assert (stored().standing, examining.verify()[0].verdict) == ("usable", "verified")


def test_add_runs_the_program_as_the_variant_with_its_tags_did(tuned):
    old = stored().variant
    small = {**old.tuned_with, "arguments": ["9"]}
    save(STORE, replace(old, key=replace(old.key, tags={"n": "9"}), tuned_with=small, created="2000"))
    tuned.write(ROWS, "hand.c")
    assert adopting.add("main.c", "hand.c", tags={"n": 9}).item.variant.tuned_with["arguments"] == ["9"]


def test_tune_says_when_a_pinned_variant_is_stale(tuned):
    keeping.pin("main.c")
    tuned.write(PRODUCT.replace("+= a[", "-= a["))
    assert "no build uses it (`loopwright store refresh`)" in tune().reason


def test_add_takes_a_copy_with_helpers_and_tune_leaves_it(tuned):
    helper = "#include <stddef.h>\nstatic inline double times(double x, double y) { return x * y; }\n"
    loops = ROWS.replace("a[i * n + k] * b[k * n + j]", "times(a[i * n + k], b[k * n + j]) * ONE")
    tuned.write(source := "#define ONE 1\n" + PRODUCT)
    copy = source.replace(LOOPS, loops).replace("void product", helper + "void product")
    tuned.write("\xef\xbb\xbf" + copy.replace("\n", "\r\n"), "my copy.c")
    assert "stored" in tuned.run("store", "add", "main.c", "my copy.c")[0]
    variant = stored().variant
    assert (variant.by_hand, variant.unproved, variant.figures["speedup"]) == (True, ("tuned by hand",), 3)
    tuned.write(tuning.apply("main.c").text, "tuned.c")
    assert "times(" in tuned.read("tuned.c")
    assert tuned.answer("tuned.c", "37") == tuned.answer("main.c", "37")
    assert (tune().status, stored().variant) == ("kept", variant)
    tuned.write(source.replace("ONE 1", "ONE 2"))
    assert stored().cause == "a definition of `ONE` changed"
    assert examining.refresh()[0].verdict == "left alone"


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (ROWS.replace("k = 0", "k = 1"), "wrong answer"),
        (ROWS.replace("costs 2", "costs 6"), "not clearly faster than the original"),
        (ROWS.replace("costs 2", "costs 3"), "no variant beat the stored one"),
        (PRODUCT.replace(LOOPS, ROWS).replace("7.0", "8.0"), "differs from main.c outside region product"),
        ('#include "own.h"\n' + ROWS, "would not make the variant stale"),
        (PRODUCT.replace("void product", "void product_fast"), "keep its name and parameters"),
        ("/* nothing */\n", "holds no code"),
    ],
    ids=["wrong", "slow", "beaten", "elsewhere", "header", "renamed", "empty"],
)
def test_add_refuses(tuned, code, reason):
    before = stored()
    tuned.write(code, "hand.c")
    with pytest.raises(LoopwrightError, match=reason):
        adopting.add("main.c", "hand.c")
    assert stored() == before


def test_tune_starts_from_a_baseline_and_must_beat_the_source(fresh):
    hand = "    for (int x = 0; x < n * n; x++) /* costs 4 */ { int k = 0; again:\n"
    hand += "        c[x] += a[x / n * n + k] * b[k * n + x % n]; if (++k < n) goto again; }\n"
    fresh.write(source := PRODUCT.replace(LOOPS, hand))
    fresh.write(LOOPS.replace("k = 0", "k = 1"), "clean.c")
    with pytest.raises(LoopwrightError, match="wrong answer"):
        adopting.keep_baseline("main.c", "clean.c", **HOW)
    fresh.write(PRODUCT, "clean.c")
    adopting.keep_baseline("main.c", "clean.c", **HOW)
    assert (stored().is_baseline, tuning.apply("main.c").text) == (True, source)
    assert tune(run=HOW["run"].replace("echo 3", "echo 5")).status == "left alone"
    region = tune()
    assert (region.status, region.winner.original_cost, region.winner.cost) == ("tuned", 4, 3)
    assert "vectorize" in region.winner.recipe or "registers" in region.winner.recipe
    fresh.write(tuning.apply("main.c").text, "tuned.c")
    assert "again" not in fresh.read("tuned.c")
    assert fresh.answer("tuned.c", "37") == fresh.answer("main.c", "37")
    fresh.write(source.replace("+= a[", "-= a["))
    assert [item.standing for item in keeping.listing()] == ["stale", "stale"]


FORTRAN = """\
program walk
  implicit none
  integer, parameter :: n = 1024
  real(8), allocatable :: a(:, :)
  integer :: i, j, t
  allocate(a(n, n))
  a = 1.5d0
  do t = 1, 3
    !$loopwright loop=walk
    do i = 1, n
      do j = 1, n
        a(i, j) = a(i, j) * 1.25d0 + i
      end do
    end do
  end do
  print *, sum(a)
end program
"""


def test_fortran_by_hand_is_timed_by_probes(fresh):
    fresh.write(FORTRAN, "walk.f90")
    fresh.write(FORTRAN.replace("do i", "do @").replace("do j", "do i").replace("do @", "do j"), "hand.f90")
    finding = adopting.add("walk.f90", "hand.f90", cc=need("gfortran"), cflags="-O1")
    assert (finding.winner.basis, finding.item.variant.tuned_with["cc"]) == ("region", "gfortran")
    assert examining.verify()[0].verdict in ("verified", "not faster")


def test_the_key_has_the_team_and_the_ranks_that_ran(fresh, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    ranks = f"{need('mpirun')} --allow-run-as-root --oversubscribe --bind-to none -n 2 ./app 40 >/dev/null;"
    tune(build=HOW["build"] + " -fopenmp", run=HOW["run"].replace("./app;", ranks), arguments="")
    platform = stored().variant.key.platform
    assert (platform.threads, platform.processes) == (3, 2)


def test_a_variant_stays_with_its_region_when_a_namesake_is_put_before_it(tuned):
    old = stored().variant
    namesake = "void twice(int n, double *c)\n{\n#pragma loopwright loop=product\n    for (int i = 0; i < n; i++)\n"
    namesake += "        for (int j = 0; j < n; j++)\n            c[j * n + i] *= 2;\n}\n\n"
    text = PRODUCT.replace("void product", namesake + "void product")
    Path("main.c").write_text(text.replace("    product(n, a, b, c);", "    twice(n, a);\n    product(n, a, b, c);"))
    tune()
    assert [item.variant.key.ordinal for item in keeping.listing() if item.variant.created == old.created] == [1]
