import pytest
from support.locus import CALL, PRODUCT, SWEEP, load, program, rewritten
from support.nests import Program

from loopwright import recipes, steps
from loopwright.recipes import RecipeError, Setup
from loopwright.search import Invalid, first_guess

HEAD = "from loopwright import Setup, steps\ndef recipe(nest, choose):\n"
SAME = HEAD + "    return nest\n"


def run(folder, text, kernel=PRODUCT):
    return rewritten(folder, text, kernel, name="r.py")[0]


def test_a_file_with_labels_a_setup_and_a_neighbour(tmp_path, capsys):
    (tmp_path / "sizes_beside.py").write_text("SIZES = [4, 8]\n")
    text = HEAD + (
        "    print('trying')\n"
        "    return steps.tile(nest, ['i', 'j'], [choose.one_of('rows', SIZES, 8), 5])\n"
        "from sizes_beside import SIZES\n"
        "LABELS = ['k']\n"
        "def setup(choose):\n"
        "    return Setup(cflags=choose.one_of('flags', ['-O1', '-O2']))\n"
    )
    built = program(tmp_path, text, name="r.py")
    rewrite, trace = first_guess(built.plan.space)
    assert trace.as_dict() == {"flags": "-O1", "rows": 8}
    assert (rewrite.recipe, rewrite.setup, rewrite.direct) == ("tile(i=8, j=5)", Setup(cflags="-O1"), None)
    assert built.agrees(rewrite) == 1
    assert built.plan.recipe.labels["k"].line == 6
    assert capsys.readouterr() == ("", "trying\n")
    assert not (tmp_path / "__pycache__").exists()


def test_a_function_or_a_name_from_the_library(tmp_path):
    for recipe, step in [
        (recipes.of_function(lambda nest, choose: steps.reverse(nest, "i")), "reverse(i)"),
        (recipes.load("tiled"), "tile("),
    ]:
        assert step in first_guess(Program(tmp_path, PRODUCT, CALL, recipe=recipe).plan.space)[0].recipe


def test_what_is_no_recipe(tmp_path):
    with pytest.raises(RecipeError, match="did you mean tiled"):
        recipes.load("tyled")
    with pytest.raises(RecipeError, match="cannot tell the language"):
        load(tmp_path, "", "r.txt")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "    return 1 / 0\n", "3:12: ZeroDivisionError"),
        (HEAD + "    return steps.tyle(nest)\n", "3:12: AttributeError"),
        (HEAD + "    return steps.tile(nest, 1, 2)\n", "3:12: TypeError"),
        (HEAD + "    return recipe(nest, choose)\n", "3:12: RecursionError"),
        (HEAD + "    raise SystemExit(0)\n", "3:5: SystemExit"),
        (HEAD + "    return (nest\n", "3:12: SyntaxError"),
        (HEAD + "    steps.reverse(nest, 1)\n", "2:1: the recipe returned None"),
        ("import not_installed_anywhere\n", "1:1: ModuleNotFoundError"),
        ("x = 1\n", "1:1: there is no function named recipe"),
        ("\ndef recipe(nest): pass\n", "2:1: recipe cannot be called"),
        (SAME + "LABELS = 'k'\n", "4:1: LABELS must be a list"),
        (SAME + "setup = Setup()\n", "4:1: setup must be a function"),
        (SAME + "def setup(choose): return {}\n", "4:1: setup returned {}"),
        (SAME + "def setup(choose): return Setup(cflags=['-O2'])\n", "4:1: Setup's cflags must be a str"),
        (SAME + "def setup(choose): return Setup(metric='(')\n", "4:1: the metric is not a regular expression"),
    ],
)
def test_a_fault_has_a_place(tmp_path, text, message):
    with pytest.raises(RecipeError) as fault:
        run(tmp_path, text)
    assert f"r.py:{message}" in str(fault.value)


def test_a_refusal_gains_the_recipes_line(tmp_path):
    with pytest.raises(Invalid, match=r"program\.c:\d+:\d+: .*dependence.*r\.py:3:12"):
        run(tmp_path, HEAD + "    return steps.interchange(nest, 1, 2)\n", SWEEP)


@pytest.mark.parametrize("body", ["pass", "steps.is_perfect(nest)"])
def test_a_recipe_that_never_ends_is_stopped(tmp_path, body):
    with pytest.raises(RecipeError, match=r"r\.py:3:\d+: the recipe does not end"):
        run(tmp_path, HEAD + f"    while len('ever'): {body}\n")


def test_a_slow_step_is_not_cut_short(tmp_path):
    assert run(tmp_path, HEAD + "    return steps.replace_with_output(nest, 'sleep 6; cat')\n").unproved
