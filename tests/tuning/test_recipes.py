import json
import subprocess
import sys

import pytest
from support.recipes import COST, RIGHT, SCALE, SKEWED

import loopwright
from loopwright import steps, tuning

SECOND = """
void again(void)
{
#pragma loopwright loop=LABEL
    for (int i = 1; i < N; i++)
        for (int j = 0; j < N - 1; j++)
            b[i][j] = b[i - 1][j + 1] + a[i][j];
}
"""
SWAP = 'RoseLocus.Interchange(order="1,0");'
BY_TEXT = """
Search {
  buildcmd = "gcc -O1 main.c -o app";
  runcmd = "./app; echo score $(grep 'loopwright: ' main.c | tr -dc 0-9)0";
}
"""
"""The numbers in a variant's steps make up its score."""
SCORE = ["--metric", r"^score (\d+)", "--maximize"]


def with_second(label):
    return SCALE.replace("    scale();", "void again(void); scale(); again();") + SECOND.replace("LABEL", label)


def write(project, body, source=SCALE, label="scale", head=""):
    project.write(source)
    project.write(f"CodeReg {label} {{\n  {body}\n}}\n{head}", "r.locus")


def transformed(**options):
    return tuning.transform("main.c", recipe="r.locus", **options)


def test_a_direct_program_is_applied_to_the_regions_that_it_names(project):
    write(project, SWAP, with_second("other"))
    _, notes = project.run("transform", "main.c", "--recipe", "r.locus", "-o", "out.c")
    assert "other: left alone: the recipe does not name it" in notes
    assert project.read("out.c").count("loopwright: ") == 1
    assert project.answer("out.c") == project.answer("main.c")


@pytest.mark.parametrize("command", [["transform", "-o", "out.c"], ["tune", "--build", "false", "--run", "false"]])
def test_an_illegal_direct_step_names_the_dependence_and_its_place(project, command):
    write(project, SWAP, SKEWED)
    _, errors = project.run(*command, "main.c", "--recipe", "r.locus", status=1)
    assert "r.locus:2:" in errors and "b[i - 1][j + 1]" in errors and "dependence" in errors
    assert not (project.folder / "out.c").exists()


def test_a_search_program_gives_its_init_point_or_what_is_asked(project):
    write(project, "size = poweroftwo(2..16, init=8); RoseLocus.StripMine(loop=1, factor=size);")

    def size(**options):
        (choice,) = transformed(**options).regions[0].trace
        return choice.name, choice.value

    name, first = size()
    assert first == 8 and size(settings={name: "4"}) == (name, 4)
    assert len({size(sample=seed) for seed in range(8)}) > 1


def test_an_invalid_init_point_gives_way_with_a_note(project):
    write(project, f"{{ {SWAP} }} OR {{ RoseLocus.Unroll(loop=2, factor=2); }}", SKEWED)
    result = transformed()
    assert "unroll" in result.regions[0].recipe and "init point is refused" in result.notes[0]


@pytest.mark.parametrize("command", [loopwright.tune, tuning.transform, tuning.explain])
@pytest.mark.parametrize(
    ("label", "body", "message"),
    [
        ("scales", SWAP, "r.locus:1:.*scales matches no region.*nearest names: scale"),
        ("scale", f"a = enum(1, 2, 3); {SWAP}", "no valid point among the 3 tried.*dependence"),
        ("scale", "RoseLocus.Intercange(order=[1, 0]);", "r.locus:2:.*Interchange"),
    ],
    ids=["label", "empty", "fault"],
)
def test_a_hopeless_recipe_is_pointed_out_before_any_build(project, command, label, body, message):
    write(project, body, SKEWED, label, 'Search { buildcmd = "false"; runcmd = "false"; }')
    with pytest.raises(loopwright.LoopwrightError, match=message):
        command("main.c", recipe="r.locus")


def test_a_huge_space_with_no_valid_point_is_given_up(project):
    project.write(SKEWED)

    def recipe(nest, choose):
        for _ in range(9):
            choose.one_of("size", range(100))
        return steps.interchange(nest, "i", "j")

    with pytest.raises(loopwright.LoopwrightError, match=r"no valid point.*dependence"):
        loopwright.tune("main.c", recipe=recipe)


def test_the_recipes_flags_read_the_source_unless_they_are_overruled(project):
    write(project, SWAP, f'#include "size.h"\n{SCALE}', head='Search { cflags = "-O2 -Iinclude"; }')
    project.write("", "include/size.h")
    assert transformed().regions[0].recipe
    with pytest.raises(loopwright.LoopwrightError, match=r"size\.h"):
        transformed(cflags="-O2")


def test_no_output_replaces_an_input(project):
    write(project, SWAP)
    before = project.read("r.locus")
    project.run("transform", "main.c", "--recipe", "r.locus", "-o", "./r.locus", status=2)
    project.run("explain", "main.c", "--recipe", "r.locus", "--write-recipe", "r.locus", status=2)
    project.run("explain", "main.c", "--write-recipe", "main.c", status=2)
    assert (project.read("r.locus"), project.read("main.c")) == (before, SCALE)


def test_a_written_recipe_starts_at_the_first_guess(project):
    project.write(SCALE)
    project.run("explain", "main.c", "--write-recipe", "r.locus")
    assert transformed().regions[0].recipe == tuning.transform("main.c").regions[0].recipe


def test_the_search_starts_at_init(project):
    write(project, "RoseLocus.Unroll(loop=2, factor=integer(2..9, init=7));", head=BY_TEXT)
    (region,) = project.regions("tune", "main.c", "--recipe", "r.locus", "--trials", "1", *SCORE)
    assert [*region["winner"]["choices"].values()] == [7]


def test_each_region_of_a_label_has_its_winner_and_a_direct_program_that_makes_it(project):
    body = f"{{ RoseLocus.Unroll(loop=2, factor=3); }} OR {{ {SWAP} RoseLocus.Unroll(loop=2, factor=enum(4, 5)); }}"
    write(project, body, with_second("scale"), head=BY_TEXT)
    first, second = project.regions("tune", "main.c", "--recipe", "r.locus", *SCORE)
    assert "5" in first["winner"]["recipe"] and "3" in second["winner"]["recipe"]
    assert (first["refused_points"], second["refused_points"]) == (0, 1)
    assert "dependence" in second["commonest_refusal"]
    for region in (first, second):
        stored = json.loads((project.folder / region["stored_at"]).read_text())
        assert "\n".join(stored["code"]) in tuning.transform("main.c", recipe=region["direct_program"]).text


def test_the_summary_names_the_direct_program_and_counts_refused_points(project):
    write(project, f"*{SWAP} RoseLocus.Unroll(loop=2, factor=2);", SKEWED, head=BY_TEXT)
    summary, _ = project.run("tune", "main.c", "--recipe", "r.locus", *SCORE)
    assert str(project.variants()[0].with_suffix(".locus").relative_to(project.folder)) in summary
    assert "1 point refused; the commonest reason: main.c:" in summary


def test_a_better_stored_variant_outlasts_another_recipe(project):
    project.write(SCALE)

    def status(cost):
        def recipe(nest, _):
            return steps.replace(nest, f"{RIGHT} cost = {cost};")

        result = loopwright.tune(project.folder / "main.c", "a 'b c'", recipe=recipe, metric=COST, budget="5m")
        assert isinstance(result, loopwright.TuneResult)
        return result.regions[0].status

    assert [status(cost) for cost in (4, 6, 2)] == ["tuned", "kept", "tuned"]


def test_the_public_names_load_only_when_used():
    code = "import sys, loopwright as l; assert 'islpy' not in sys.modules; [getattr(l, name) for name in l.__all__]"
    subprocess.run([sys.executable, "-c", code], check=True)
