"""The rules and the library, alone and among a user's own steps."""

from dataclasses import replace
from random import Random

import pytest
from support.nests import AVX2, Program

from loopwright import rules, steps
from loopwright.ir.errors import Refusal
from loopwright.recipes import of_function
from loopwright.recipes.automatic import RULES
from loopwright.recipes.library import LIBRARY
from loopwright.search import Invalid, first_guess, replay, sample
from loopwright.tuning.plan import plan

IJ = "for (int i = 1; i < n; i++) for (int j = 1; j < n; j++)"
PRODUCT = f"{IJ} {{ double s = 0; for (int k = 0; k < n; k++) s += a[i][k] * b[k][j]; c[i][j] = s; }}"
COPY = f"{IJ} c[i][j] = a[i][j] + b[0][j];"
JACOBI = (
    f"for (int t = 0; t < 5; t++) {{ {IJ} c[i][j] = a[i-1][j] + a[i+1][j]; {IJ} a[i][j] = c[i][j-1] - c[i][j+1]; }}"
)
TRIANGLE = "for (int i = 0; i < n; i++) for (int j = 0; j <= i; j++) c[j][i] += a[j][i];"
CHAIN = "for (int i = 1; i < n; i++) c[0][i] += c[0][i - 1];"


def program(folder, body, threads=1):
    head = "static void f(int n, double (*a)[SIDE], double (*b)[SIDE], double (*c)[SIDE])"
    calls = "".join(f"f({n}, (void *)D[0], (void *)D[1], (void *)D[2]);" for n in (2, 43))
    kernel = f"{head} {{\n#pragma loopwright loop=f\n{body}\n}}"
    return Program(folder, kernel, calls, target=replace(AVX2, threads=threads), flags=["-fopenmp"])


def space(made, recipe):
    return plan(made.source, made.plan.region, made.plan.target, recipe=of_function(recipe)).space


def first(made, recipe):
    return first_guess(space(made, recipe))[0]


def test_the_public_names_are_the_rules_and_the_library():
    assert {name: getattr(rules, name) for name in rules.__all__} == {**RULES, **LIBRARY}
    assert all("->" in getattr(rules, name).__doc__ for name in rules.__all__)


@pytest.mark.parametrize("threads", [1, 3])
def test_the_single_rules_add_up_to_the_automatic_recipe(threads, tmp_path):
    def recipe(nest, choose):
        nest = rules.register_blocks(rules.free_storage(nest, choose), choose)
        return rules.share_out(nest, choose) if threads > 1 else nest

    made = program(tmp_path, PRODUCT, threads)
    assert first(made, recipe).code() == first(made, rules.automatic).code() == first_guess(made.plan.space)[0].code()


def test_a_fixed_choice_takes_effect_and_leaves_the_space(tmp_path):
    def recipe(nest, choose):
        return rules.register_blocks(rules.free_storage(nest, choose), choose.fixing({"depth": 30}), "0")

    made = program(tmp_path, PRODUCT)
    rewrite, trace = first_guess(space(made, recipe))
    assert "k=32)" in rewrite.recipe and "depth" not in trace.as_dict() and "rows" in trace.as_dict()
    assert made.agrees(rewrite) == 1


def test_the_first_guess_keeps_the_order_that_a_user_made(tmp_path):
    made = program(tmp_path, COPY)
    swapped = space(made, lambda nest, choose: rules.automatic(steps.interchange(nest, "i", "j"), choose))
    assert first_guess(swapped)[0].recipe.count("permute") == 1
    assert "permute(i, j)" in replay(swapped, {"j.order": "i,j"})[0].recipe


def test_storage_is_freed_in_a_specialised_version(tmp_path):
    made = program(tmp_path, PRODUCT)
    rewrite = first(made, lambda nest, choose: rules.automatic(steps.specialize(nest, "n", 43), choose))
    assert rewrite.recipe.startswith("specialize(n=43)") and "registers(" in rewrite.recipe
    assert made.agrees(rewrite) == 1


BEFORE = {
    "tile": lambda nest: steps.tile(nest, ["i", "j"], [5, 7]),
    "interchange": lambda nest: steps.interchange(nest, "i", "j"),
    "peel": lambda nest: steps.peel(nest, "j"),
    "unroll": lambda nest: steps.unroll_and_jam(nest, "i", 2),
    "vectorize": lambda nest: steps.vectorize(nest, "j"),
    "parallelize": lambda nest: steps.parallelize(nest, "i"),
    "pack": lambda nest: steps.pack(nest, "b", "i"),
}


@pytest.mark.parametrize("body", [PRODUCT, COPY], ids=["product", "copy"])
@pytest.mark.parametrize("step", BEFORE)
def test_the_automatic_recipe_goes_on_from_any_step(step, body, tmp_path):
    def recipe(nest, choose):
        nest = BEFORE[step](rules.free_storage(nest, choose))
        done = rules.automatic(nest, choose)
        assert done.steps[: len(nest.steps)] == nest.steps and done.context == nest.context
        return replace(done, least_work=0)

    made = program(tmp_path, body, threads=3)
    assert made.agrees(first(made, recipe))
    assert made.agrees(sample(space(made, recipe), Random(1))[0])


@pytest.mark.parametrize(
    ("body", "recipe", "reason"),
    [
        (COPY, rules.register_blocks, "cannot make register blocks"),
        (COPY, rules.separate, "cannot separate i"),
        (COPY, rules.share_out, "there is one thread"),
        (JACOBI, rules.along_rows, "t holds more than one loop"),
        (COPY, lambda n, c: rules.along_rows(n, c, "q"), "there is no loop 'q'"),
        (COPY, lambda n, c: rules.free_storage(steps.interchange(n, 1, 2), c), "the loops have been changed"),
        (COPY, lambda n, c: rules.along_rows(steps.vectorize(n, "j"), c), "has said how j is to run"),
        (COPY, lambda n, c: rules.tiled(n, c, levels=0), "levels of tiles, not 0"),
        (CHAIN, rules.threaded, "flow dependence"),
        (CHAIN, rules.tiled, "i holds no other loop"),
    ],
)
def test_a_rule_that_does_not_apply_says_why(body, recipe, reason, tmp_path):
    with pytest.raises(Invalid, match=reason):
        first(program(tmp_path, body), recipe)


@pytest.mark.parametrize("name", rules.__all__)
def test_code_that_is_not_modelled_is_refused(name, tmp_path):
    made = program(tmp_path, 'for (int i = 0; i < n; i++) printf("%g", a[i][0]);')
    with pytest.raises(Invalid, match="not modelled") as caught:
        first(made, getattr(rules, name))
    assert isinstance(caught.value.__cause__, Refusal)


@pytest.mark.parametrize(
    ("recipe", "body", "expected"),
    [
        (rules.tiled, PRODUCT, "tile(i=32, j=32, k=128)"),
        (rules.tiled, JACOBI, "tile(i=32, j=128), tile(i2=32, j2=128)"),
        (lambda n, c: rules.tiled(n, c, levels=2), TRIANGLE, "tile(i=128, j=512), tile(i=32, j=128)"),
        (lambda n, c: rules.permuted(n, c.fixing({"i.place1": "j"})), TRIANGLE, "permute(j, i)"),
        (rules.time_tiled, JACOBI, "schedule(), tile(t=32, i=32, j=32)"),
        (rules.jammed, JACOBI, "jam(i=4), vectorize(j), jam(i2=4), vectorize(j2)"),
        (rules.jammed, PRODUCT, "jam(j=4)"),
        (rules.threaded, JACOBI, "parallelize(i), parallelize(i2)"),
    ],
)
def test_the_library(recipe, body, expected, tmp_path):
    made = program(tmp_path, body, threads=3)
    rewrite = first(made, recipe)
    assert rewrite.recipe == expected
    assert made.agrees(rewrite)
    assert made.agrees(sample(space(made, recipe), Random(2))[0])
