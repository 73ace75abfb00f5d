import pytest

FILES = {
    "r/main.locus": """import "lib.locus"; Search { metric = "judge.py:score"; }
        CodeReg product { Altdesc(source="first" + ".c") OR Altdesc(source="second.c"); }""",
    "r/lib.locus": "# nothing yet\n",
    "r/first.c": "c[0] = 1;\n",
    "r/second.c": "c[0] = 2;\n",
    "r/judge.py": "def score(out, err):\n    return 1\n",
    "r/main.py": "import beside\nBLOCK = 'first.c'\ndef recipe(nest, choose):\n    return nest\n",
    "r/beside.py": "SIDE = 8\n",
}


@pytest.mark.parametrize(
    ("command", "recipe", "output"),
    [
        *(("transform", "main.locus", name) for name in ("lib.locus", "first.c", "second.c", "judge.py")),
        ("transform", "main.py", "beside.py"),
        ("transform", "main.py", "first.c"),
        ("explain", "main.locus", "lib.locus"),
    ],
)
def test_a_file_that_the_recipe_uses_is_never_overwritten(project, command, recipe, output):
    for name, text in FILES.items():
        project.write(text, name)
    flag = "-o" if command == "transform" else "--write-recipe"
    _, errors = project.run(command, "main.c", "--recipe", f"r/{recipe}", flag, f"r/{output}", status=2)
    assert "never changed" in errors and project.read(f"r/{output}") == FILES[f"r/{output}"]
