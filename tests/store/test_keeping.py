"""The `store` commands that build and run nothing."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support.project import Project
from support.stores import platform, store_variant

from loopwright import deploy
from loopwright.deploy.placing import Placer
from loopwright.ir.errors import LoopwrightError
from loopwright.store import save, save_direct
from loopwright.store.moving import located, portable
from loopwright.tuning import keeping
from loopwright.tuning.errors import UsageError

LOOP = "for (int i = 0; i < n; i++) a[i] *= 2;"
SOURCE = f'#include "real.h"\nvoid f(int n, real *a) {{ {LOOP} }}\n'
STORE = Path(".loopwright")


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path)
    for folder in ("", "sub/"):
        project.write(SOURCE, f"{folder}a.c")
        project.write("typedef double real;\n", f"{folder}real.h")
    monkeypatch.chdir(project.folder)
    return project


def put(code="fast(a);", file="a.c", store=STORE, marks=(), **options):
    variant, _ = store_variant(store, Path(file), LOOP, code, **options)
    variant = replace(variant, **dict.fromkeys(marks, True))
    return variant, save(store, variant)


def codes():
    return sorted(item.variant.code for item in keeping.listing())


def test_list_gives_each_standing_and_names_bad_files(project):
    pinned, _ = put(marks=["pinned", "by_hand"], tags={"note": "two\nlines"})
    put(on=platform(instruction_set="s390x", threads=4, processes=8))
    put(file="sub/a.c")
    project.write("typedef float real;\n", "sub/real.h")
    _, bad = put(name="other")
    bad.write_text("<<<<<<< ours\n")
    lines = [" ".join(line.split()) for line in project.run("store", "list")[0].splitlines()]
    assert len(lines) == 5
    name = pinned.key.platform.name
    assert f"{pinned.key.id} a.c kernel {name} 1 1 note=two\\nlines 2.5x usable, pinned, by hand" in lines
    assert any(line.endswith("s390x-gcc 4 8 - 2.5x another platform") for line in lines)
    assert lines[3].endswith("stale")
    assert lines[4].startswith(f"conflicted: {bad}")


def test_a_quick_listing_reads_no_tokens_of_untouched_files(project, monkeypatch):
    put()
    monkeypatch.setattr(Placer, "place", lambda *_: pytest.fail("it was judged by its tokens"))
    assert keeping.listing(quick=True)[0].standing == "usable"


def test_a_quick_listing_sees_a_changed_fortran_module(project):
    loop = "do i = 1, 9\na(i) = 0\nend do\n"
    project.write(f"subroutine s\nuse m\n{loop}end\n", "s.f90")
    project.write("module m\nreal :: a(9)\nend module\n", "m.f90")
    store_variant(STORE, Path("s.f90"), loop, "a = 0\n")
    assert keeping.listing(quick=True)[0].standing == "usable"
    project.write("module m\ninteger :: a(9)\nend module\n", "m.f90")
    assert keeping.listing(quick=True)[0].standing == "stale"


def test_check_judges_every_platform_and_gives_causes(project):
    put(on=platform(instruction_set="s390x"))
    project.write("/* a comment */\n" + SOURCE, "a.c")
    assert project.run("store", "check")[0] == "1 checked, none in need of attention\n"
    project.write("typedef float real;\n", "real.h")
    put(file="sub/a.c")
    Path("sub/a.c").unlink()
    for name, text in {"cut": "{", "future": '{"format": 99}'}.items():
        put(name=name)[1].write_text(text)
    problems = json.loads(project.run("store", "check", "--json", status=1)[0])["problems"]
    assert [each["standing"] for each in problems] == ["stale", "orphaned", "damaged", "newer format"]
    assert problems[0]["cause"] == "a definition of `real` changed"


def test_check_does_not_pass_for_want_of_a_store(project):
    with pytest.raises(LoopwrightError, match="no store at typo"):
        keeping.listing(store="typo")


def test_show_gives_what_it_relies_on_and_a_diff(project):
    variant, _ = put(helpers=["static void fast(void *a);"])
    text, _ = project.run("store", "show", variant.key.id[:6])
    for part in ("`real`", "block=[6, 8]", f"\n-{LOOP}\n", "\n+static void fast(void *a);\n", "\n+fast(a);\n"):
        assert part in text


def test_remove_takes_no_ambiguous_name(project):
    first, path = put("one;")
    save_direct(STORE, first.key, "direct")
    put("two;", tags={"n": "2"})
    put("three;", file="sub/a.c")
    for name, every in [("kernel", False), ("kernel", True), ("a.c:kernel", False), ("nothing", True), ("", True)]:
        with pytest.raises(UsageError):
            keeping.remove([name], every=every)
    assert len(codes()) == 3
    keeping.remove(first.key.id[:8])
    assert not list(path.parent.glob(f"{path.stem}.*"))
    keeping.remove("a.c", every=True)
    assert (codes(), path.parent.exists()) == (["three;"], False)


def test_removing_the_stale_spares_handwork_and_bad_files(project):
    put("old;")
    hand, _ = put("hand;", tags={"by": "me"}, marks=["by_hand"])
    put("good;", file="sub/a.c")
    put(name="bad")[1].write_text("{")
    project.write("typedef float real;\n", "real.h")
    removal = keeping.remove(stale=True)
    assert [[item.variant.code for item in part] for part in (removal.removed, removal.spared)] == [["old;"], ["hand;"]]
    keeping.remove([hand.key.id, keeping.listing()[-1].id])
    assert codes() == ["good;"]


def test_a_pin_decides_what_is_applied_and_moves(project):
    (plain, _), (tagged, _) = put("plain;"), put("tagged;", tags={"n": "9"})
    direct = save_direct(STORE, tagged.key, "direct")
    keeping.pin(tagged.key.id)
    assert "tagged;" in deploy.apply("a.c", STORE).text
    assert direct.exists()
    assert [item.variant.pinned for item in keeping.pin(plain.key.id)] == [False, True]
    assert project.run("store", "prefer", "--unpin", "a.c")[0] == f"unpinned {plain.key.id} a.c:kernel\n"
    with pytest.raises(UsageError, match="may mean"):
        keeping.pin("kernel")


def test_merge_says_what_it_did_and_can_be_repeated(project, tmp_path, monkeypatch):
    other = shutil.copytree(project.folder, tmp_path / "other")
    project.write("typedef float real;\n", "real.h")
    put("stale;", name="renewed")
    project.write("typedef double real;\n", "real.h")
    put("ours;", name="clash", marks=["pinned"])
    put("same;", name="same")
    with monkeypatch.context() as patch:
        patch.chdir(other)
        for name in ("renewed", "clash", "same"):
            put(f"{name};", name=name)
        save_direct(STORE, put("new;", name="clash", tags={"n": "1"}, marks=["pinned"])[0].key, "direct")

    def actions(**options):
        return [each.action for each in keeping.merge([other], **options)[0].variants]

    assert actions() == ["kept ours", "added", "replaced", "already here"]
    assert codes() == ["new;", "ours;", "renewed;", "same;"]
    assert [item.variant.code for item in keeping.listing() if item.variant.pinned] == ["ours;"]
    assert len(list(STORE.glob("variants/*/*.locus"))) == 1
    assert actions() == ["kept ours", *["already here"] * 3]
    assert actions(theirs=True)[0] == "replaced"


def test_merge_follows_a_store_that_lay_elsewhere_to_the_same_source(project, tmp_path):
    put(store=tmp_path / "jobs" / "1", dirs=["sub"])
    assert "1 added" in project.run("store", "merge", str(tmp_path / "jobs" / "1"))[0]
    assert "fast(a);" in deploy.apply("a.c", STORE).text


def test_recorded_commands_follow_the_project():
    command = "cc -I/home/me/p/inc -I/home/me/pq x=/home/me/p >/dev/null /opt/home/me/p"
    moved = located(portable(command, Path("/home/me/p")), Path("/srv/ci/p"))
    assert moved == "cc -I/srv/ci/p/inc -I/srv/ci/pq x=/srv/ci/p >/dev/null /opt/home/me/p"


def test_a_file_with_no_variant_does_not_stand_for_its_namesake(project, monkeypatch):
    put("below;", file="sub/a.c")
    for name in ("a.c", "a.c:kernel"):
        with pytest.raises(UsageError, match="nothing in"):
            keeping.remove(name)
    Path("a.c").unlink()
    assert [item.variant.code for item in keeping.remove("a.c").removed] == ["below;"]


def test_only_the_store_s_own_drafts_are_swept_from_its_folder(project):
    for name in ("results.tmp", f"{'0f' * 16}.tmp"):
        project.write("1", f"sub/{name}")
    put(store=Path("sub"))
    assert [path.name for path in Path("sub").glob("*.tmp")] == ["results.tmp"]


def test_a_copy_that_a_merge_tool_left_is_named_and_not_used(project):
    _, path = put("old;", marks=["pinned"])
    copy = path.rename(path.with_stem(f"{path.stem}_BACKUP_77"))
    put("new;")
    assert "new;" in deploy.apply("a.c", STORE).text
    assert f"{copy} is a stray copy" in keeping.listing()[1].cause
    assert [item.path for item in keeping.remove(str(copy)).removed] == [copy]
