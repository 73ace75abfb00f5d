"""Each recipe in the manual is applied to the C function above it."""

import re
import subprocess
from pathlib import Path

import pytest
from support.locus import load, plans

from loopwright.deploy import Edit, splice
from loopwright.search import first_guess

DOCS = Path(__file__).parents[2] / "docs"
SUFFIXES = {"locus": "locus", "python": "py"}


def examples(page):
    text, function = (DOCS / page).read_text(), None
    for block in re.finditer(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        language, code = block.groups()
        if language == "c":
            function = code
        elif language == "locus" or (language == "python" and "def recipe(" in code):
            line = text.count("\n", 0, block.start()) + 1
            yield pytest.param(function, code, SUFFIXES[language], id=f"{page}:{line}")


@pytest.mark.parametrize(
    ("function", "code", "suffix"),
    [each for page in ("recipes.md", "steps.md", "rules.md", "extending.md") for each in examples(page)],
)
def test_a_recipe_changes_the_function_above_it(tmp_path, function, code, suffix):
    (tmp_path / "k.c").write_text(function)
    [plan] = plans(tmp_path / "k.c", load(tmp_path, code, f"r.{suffix}"))
    rewrite, _ = first_guess(plan.space)
    assert rewrite.changed
    edit = Edit(plan.region.span.start, plan.region.span.end, rewrite.code())
    (tmp_path / "out.c").write_text(splice(plan.source.text, [edit], rewrite.helpers), encoding="latin-1")
    built = subprocess.run(["gcc", "-fopenmp", "-c", "out.c"], cwd=tmp_path, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
