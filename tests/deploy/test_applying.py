import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.stores import platform, store_variant

import loopwright
from loopwright.deploy import DeployError, apply

REGION = "#pragma loopwright loop=kernel\n    for (int i = 0; i < N; i++) a[i] = 0;"
PROGRAM = f"#include <size.h>\nvoid clear(int *a) {{\n{REGION}\n}}\n"


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "it's a pr\xf6ject"
    (root / "include").mkdir(parents=True)
    (root / "include/size.h").write_text("#define N 8\n")
    (root / "a.c").write_text(PROGRAM)
    return root


def tuned(project, code="fast();", original=REGION, **options):
    return store_variant(project / "store", project / "a.c", original, code, dirs=[project / "include"], **options)


def applied(project, **options):
    return apply(project / "a.c", project / "store", **options)


def test_a_variant_follows_its_region_and_its_project(project, tmp_path, monkeypatch):
    variant, _ = tuned(project, helpers=["void fast(void);"], symbols=["N"])
    moved = Path(shutil.move(project, tmp_path / "elsewhere"))
    (moved / "include/size.h").write_text("#define N 9\n")
    edited = "// new\n" + PROGRAM.replace("a[i] = 0", "/* all */\n a [i]=0")
    (moved / "a.c").write_bytes(edited.replace("\n", "\r\n").encode())
    monkeypatch.chdir(moved / "include")
    result = apply("../a.c", "../store")
    assert result.text == ("// new\nvoid fast(void);\n\n" + PROGRAM.replace(REGION, "fast();")).replace("\n", "\r\n")
    assert (result.used, result.notes) == ((variant,), ())


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [("include/size.h", "8", "9", "a definition of `N` changed"), ("a.c", "= 0;\n", "= 1;\n", "the region changed")],
)
def test_a_stale_variant_is_not_used(project, file, old, new, cause):
    tuned(project)
    (project / file).write_text((project / file).read_text().replace(old, new))
    result = applied(project)
    assert (result.text, result.used) == ((project / "a.c").read_text(), ())
    assert f"region kernel: the variant is stale because {cause}" in result.notes[0]


def test_identical_regions_keep_their_own_variants(project):
    loop = "for (int i = 0; i < 9; i++) a[i]++;"
    text = f"void f(int *a) {{ {loop} {loop} {loop} }}\nvoid g(long *a) {{ {loop} }}\n"
    (project / "a.c").write_text(text)
    tuned(project, "second();", loop, after=20, ordinal=1)
    tuned(project, "last();", loop, after=text.index("void g"), name="other")
    new = f"void e(int *a) {{ {loop} }}\n"
    (project / "a.c").write_text(new + text)
    assert (
        applied(project).text == f"{new}void f(int *a) {{ {loop} second(); {loop} }}\nvoid g(long *a) {{ last(); }}\n"
    )
    assert [variant.code for variant in applied(project, region="other").used] == ["last();"]


def test_of_two_variants_for_one_stretch_the_newer_is_used(project):
    tuned(project, "old();", name="old")
    tuned(project, "new();", name="new")
    result = applied(project)
    assert result.text == PROGRAM.replace(REGION, "new();")
    assert "region old: its variant overlaps that of region new" in result.notes[0]


@pytest.mark.parametrize(
    ("tags", "code", "note"),
    [
        ({"n": "100", "mode": "a"}, "a100;", None),
        ({"n": "400", "mode": "a"}, "a1000;", "using the nearest, which has mode=a, n=1000"),
        ({"n": "1000", "mode": "b"}, "b10;", "using the nearest, which has mode=b, n=10"),
        ({"n": "90"}, "a100;", "using the nearest"),
        ({}, "b10;", "no usable variant has no tags"),
        ({"n": "100", "mode": "c"}, None, "not mode=c, n=100; the original stays"),
    ],
)
def test_the_nearest_tags_are_used(project, tags, code, note):
    for mode, n in [("a", "100"), ("a", "1000"), ("b", "10")]:
        tuned(project, f"{mode}{n};", tags={"mode": mode, "n": n})
    result = applied(project, tags=tags)
    assert [variant.code for variant in result.used] == ([code] if code else [])
    assert note in result.notes[0] if note else result.notes == ()


def test_platforms_this_cpu_then_the_newest(project):
    tuned(project, "foreign;", on=platform(instruction_set="pdp11"))
    assert applied(project).text == PROGRAM
    assert "made for pdp11" in applied(project).notes[0]
    for code, on, expected in [
        ("other;", platform(cpu="another"), "other;"),
        ("ours;", platform(), "ours;"),
        ("newer;", platform(flags="-O2"), "newer;"),
        ("newest;", platform(cpu="a third"), "newer;"),
    ]:
        tuned(project, code, on=on)
        assert [variant.code for variant in applied(project).used] == [expected]


@pytest.mark.parametrize(
    ("damage", "note"),
    [
        (lambda text: text[:50], "is damaged"),
        (lambda text: "<<<<<<< HEAD\n" + text, "holds a merge conflict"),
        (lambda text: "[]", "is damaged"),
        (lambda text: text.replace('"code"', '"kode"'), "it has no 'code'"),
        (lambda text: json.dumps({**json.loads(text), "code": "x"}), "expected list"),
        (lambda text: json.dumps({**json.loads(text), "code": ["\u20ac"]}), "no byte"),
        (lambda text: json.dumps({**json.loads(text), "twin": -4}), "expected a count"),
        (lambda text: '{"format": 2}', "needs a newer loopwright"),
    ],
)
def test_a_bad_file_is_named_and_skipped(project, damage, note):
    good, _ = tuned(project)
    _, file = tuned(project, "bad;", on=platform(threads=2))
    file.write_text(damage(file.read_text()))
    result = applied(project)
    assert result.used == (good,)
    assert str(file) in result.notes[0]
    assert note in result.notes[0]


def test_no_store_no_region_no_file(project):
    result = applied(project)
    assert result.text == PROGRAM
    assert "no variant in" in result.notes[0]
    tuned(project)
    assert "no variant of region typo" in applied(project, region="typo").notes[0]
    with pytest.raises(DeployError, match=r"cannot read .*b\.c"):
        apply(project / "b.c", project / "store")


def test_line_numbers_used_through_a_header_are_kept(project):
    (project / "include/size.h").write_text("#define N 8\n#define HERE __LINE__\n")
    (project / "a.c").write_text(PROGRAM + "int line = HERE;\n")
    tuned(project)
    assert "fast();\n#line 4\n" in applied(project).text


def test_applying_needs_only_the_standard_library(project):
    tuned(project)
    script = (
        "import sys; sys.path.insert(0, sys.argv[1]); from loopwright.deploy import apply;"
        "print(apply('a.c', 'store').text, end='');"
        "assert all(m.startswith('loopwright.deploy') for m in sys.modules if m.startswith('loopwright.'))"
    )
    command = [sys.executable, "-I", "-S", "-c", script, Path(loopwright.__file__).parent.parent]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=True)
    assert done.stdout == PROGRAM.replace(REGION, "fast();")
