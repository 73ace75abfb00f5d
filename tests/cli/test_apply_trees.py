import json
import os
import subprocess

import pytest
from support.programs import need
from support.stores import store_variant

LOOP = "for (int i = 0; i < 9; i++) a[i] = 0;"
FILES = {
    "src/plain.c": f"void f(int *a) {{\n{LOOP}\n}}\n",
    'src/it\'s "\xe9" ok.c': f"/* caf\xe9 \x0c \x85 */\r\nvoid g(int *a) {{\r\n{LOOP} }}",
}


@pytest.fixture
def tuned(project):
    for name, text in FILES.items():
        project.write(text, name)
        store_variant(project.folder / ".loopwright", project.folder / name, LOOP, "fast();")
    return project


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and ".loopwright" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes().decode("latin-1") for path in paths}


def with_variants(files):
    return {name: text.replace(LOOP, "fast();") for name, text in files.items()}


@pytest.mark.parametrize("tool", [["patch", "-p1", "--binary"], ["git", "apply"]])
def test_the_patch_of_a_tree_applies(tuned, tool):
    before = contents(tuned.folder)
    patch = tuned.run("apply", "src")[0]
    assert contents(tuned.folder) == before
    subprocess.run([need(tool[0]), *tool[1:]], cwd=tuned.folder, input=patch.encode("latin-1"), check=True)
    assert contents(tuned.folder) == with_variants(before)


def test_a_copy_of_the_tree_leaves_the_files_behind_links_alone(tuned, tmp_path):
    (tuned.folder / "src/plain.c").rename(tmp_path / "shared.c")
    (tuned.folder / "src/plain.c").symlink_to(tmp_path / "shared.c")
    os.mkfifo(tuned.folder / "pipe")
    before = contents(tuned.folder)
    document = json.loads(tuned.run("apply", ".", "-o", "tuned", "--json")[0])
    assert sorted(region["file"] for region in document["regions"]) == sorted(FILES)
    assert contents(tuned.folder / "tuned") == with_variants(before)
    assert (tmp_path / "shared.c").read_text() == FILES["src/plain.c"]
    assert "not an empty folder" in tuned.run("apply", ".", "-o", "tuned", status=1)[1]
    assert "never changed" in tuned.run("apply", ".", "--patch", "-o", "main.c", status=2)[1]


def test_strict_wants_a_variant_for_each_file_that_had_one(tuned):
    tuned.write(FILES["src/plain.c"].replace("= 0", "= 1"), "src/plain.c")
    assert "plain.c: region kernel: the variant is stale" in tuned.run("apply", ".", "--strict", "-o", "t", status=1)[1]
    assert not (tuned.folder / "t").exists()


def test_the_compiler_that_is_named_decides(tuned):
    assert tuned.run("apply", "src/plain.c", "--cc", need("clang"))[0] == FILES["src/plain.c"]
    assert "+fast();" in tuned.run("apply", "src/plain.c", "--patch")[0]
    assert "cannot run the compiler 'gcx'" in tuned.run("apply", "src/plain.c", "--cc", "gcx", status=1)[1]
