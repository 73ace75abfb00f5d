"""Every example gives its program's answer."""

import shutil
from pathlib import Path

import pytest
from support.project import Project

EXAMPLES = Path(__file__).parents[2] / "examples"
# A folder, its program and recipe, words that the first point's code holds, and arguments to run it with.
CASES = [
    (".", "matmul.c", "matmul.locus", "permute(i, k, j), tile(i=256, j=512, k=128), tile(", ["1", "37", "131"]),
    ("heat", "heat.c", "heat.locus", "strip_mine(y=16), permute(", ["2 1", "3 2", "37 3"]),
    ("blocks", "sort.c", "sort.locus", "seen[keys[i]]++", ["0 2", "1 2", "67 9"]),
    ("generic", "kernels.c", "generic.locus", "jam(row=4)", ["1", "3", "71"]),
    ("python", "blur.c", "blur.py", "jam(tap=4), vectorize(x)", ["1 1", "5 7", "67 5", "301 3"]),
]


def copied(folder, root):
    project = Project(root)
    shutil.copytree(EXAMPLES / folder, project.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    return project


def test_each_recipe_is_listed():
    found = {path.name for path in EXAMPLES.rglob("*") if path.suffix in (".locus", ".py")}
    assert found == {recipe for _, _, recipe, _, _ in CASES}
    assert all(f"--recipe {name}" in (EXAMPLES / "README.md").read_text() for name in found)


@pytest.mark.parametrize(("folder", "program", "recipe", "words", "runs"), CASES, ids=[case[2] for case in CASES])
def test_the_first_point_and_random_ones(folder, program, recipe, words, runs, tmp_path):
    project = copied(folder, tmp_path)
    wanted = [project.answer(program, *run.split()) for run in runs]
    texts = {project.run("transform", program, "--recipe", recipe, "-o", "-")[0]}
    assert words in next(iter(texts))
    for seed in "015":
        texts.add(project.run("transform", program, "--recipe", recipe, "--sample", seed, "-o", "-")[0])
    assert len(texts) > 1
    for text in texts:
        project.write(text, "variant.c")
        assert [project.answer("variant.c", *run.split()) for run in runs] == wanted


def test_tuning_tries_each_block(tmp_path):
    project = copied("blocks", tmp_path)
    [region] = project.regions("tune", "sort.c", "--recipe", "sort.locus", "--trials", "2", "--", "50", "2000")
    assert (region["trials"], region["outcomes"]) == (2, {"timed": 2})


def test_the_stencil_is_built_by_its_makefile(tmp_path, monkeypatch):
    monkeypatch.setenv("SIDE", "21")
    project = copied("heat", tmp_path)
    [region] = project.regions("tune", "heat.c", "--recipe", "heat.locus", "--trials", "1")
    assert region["outcomes"] == {"timed": 1}
    assert not (project.folder / "heat").exists()
