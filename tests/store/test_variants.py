import json
from dataclasses import replace

import pytest
from support.stores import TRACE, platform, store_variant

from loopwright.deploy import apply
from loopwright.deploy.variant import path_for, variants_of
from loopwright.ir.errors import LoopwrightError
from loopwright.search import Trace
from loopwright.store import load, save, save_direct
from loopwright.store.renumbering import renumber

LOOP = "for (;;)\r\n    x++; /* \xe9\x85 */"


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "src/a.c"
    path.parent.mkdir()
    path.write_bytes(f"void f(int x) {{ {LOOP} }}".encode("latin-1"))
    return path


def test_a_variant_comes_back_as_saved_and_holds_no_absolute_path(tmp_path, source):
    on = platform(flags=f"-O3 -I{tmp_path}/inc -isystem {tmp_path}/sys -DX=1")
    variant, file = store_variant(tmp_path / "s", source, LOOP, "a;\nb;", on=on, dirs=[tmp_path / "inc"], helpers=["h"])
    assert load(tmp_path / "s", variant.key) == variant
    assert Trace.from_json(variant.trace) == TRACE
    document = json.loads(file.read_text())
    assert (document["format"], document["code"], document["include_dirs"]) == (1, ["a;", "b;"], ["inc"])
    assert (document["key"]["file"], document["key"]["platform"]["flags"]) == (
        "src/a.c",
        "-O3 -Iinc -isystem sys -DX=1",
    )
    assert str(tmp_path) not in file.read_text()


def test_only_the_same_key_is_replaced(tmp_path, source):
    store = tmp_path / "s"
    first, _ = store_variant(store, source, LOOP, "first;")
    store_variant(store, source, LOOP, "tagged;", tags={"n": "1"})
    store_variant(store, source, LOOP, "second;")
    assert load(store, first.key).code == "second;"
    assert load(store, replace(first.key, ordinal=1)) is None
    assert [path.suffix for path in store.glob("variants/*/*")] == [".json", ".json"]
    assert "history.db" in (store / ".gitignore").read_text()


def test_names_and_tags_are_only_data(tmp_path, source):
    names = ["../../up", "a/b", "a-b", "A-B", "", "x" * 1000, "\udcff\0\n*", "-rf"]
    files = {store_variant(tmp_path / "s", source, LOOP, ";", name=name, tags={name: name})[1] for name in names}
    assert len({file.name.lower() for file in files}) == len(names)
    assert files == set(tmp_path.glob("s/variants/*/[a-zA-Z]*.json"))


def test_a_damaged_file_is_replaced_but_not_a_newer_one(tmp_path, source):
    variant, file = store_variant(tmp_path / "s", source, LOOP, ";")
    file.write_text("{")
    assert load(tmp_path / "s", variant.key) is None
    save(tmp_path / "s", variant)
    assert load(tmp_path / "s", variant.key) == variant
    file.write_text('{"format": 2}')
    with pytest.raises(LoopwrightError, match="needs a newer loopwright"):
        save(tmp_path / "s", variant)
    assert file.read_text() == '{"format": 2}'


def test_a_store_that_cannot_be_written(source):
    with pytest.raises(LoopwrightError, match=r"cannot write to .*--store"):
        store_variant(source, source, LOOP, ";")


def test_a_system_folder_is_found_after_the_project_has_moved_to_another_depth(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "a.c").write_text("#include <stdint.h>\nvoid f(uint8_t x) { x++; }\n")
    variant, _ = store_variant(project / "store", project / "a.c", "x++;", "++x;", dirs=["/usr/include"])
    (tmp_path / "deeper").mkdir()
    project = project.rename(tmp_path / "deeper/project")
    assert apply(project / "a.c", project / "store").used == (variant,)


@pytest.mark.parametrize(
    ("fits", "expected"),
    [
        ({"a;": [1], "b;": [2]}, {1: "a;", 2: "b;"}),
        ({"a;": [1], "b;": [0]}, {0: "b;", 1: "a;"}),
        ({"a;": [], "b;": [0]}, {0: "b;"}),
        ({"a;": [0, 1], "b;": [0]}, {0: "a;", 1: "b;"}),
        ({"a;": [2], "b;": [2]}, {1: "b;", 2: "a;"}),
    ],
)
def test_variants_follow_regions_of_one_name(tmp_path, source, fits, expected):
    store = tmp_path / "store"
    for ordinal, code in enumerate(fits):
        variant, _ = store_variant(store, source, LOOP, code, ordinal=ordinal)
        save_direct(store, variant.key, code)
    renumber(store, variant.key, lambda variant: fits[variant.code])
    variants = variants_of(store)[0]
    assert sorted(each.code for each in variants) == sorted(expected.values())
    if fits["a;"] != fits["b;"]:
        assert {each.key.ordinal: each.code for each in variants} == expected
    assert all(path_for(store, each.key).with_suffix(".locus").read_text() == each.code for each in variants)
