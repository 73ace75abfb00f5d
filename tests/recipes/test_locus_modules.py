import sys
from random import Random

import pytest
from support.locus import PRODUCT, SIDE_BY_SIDE, SWEEP, load, plans, program, rewritten

from loopwright import steps
from loopwright.ir.errors import Refusal
from loopwright.recipes import RecipeError
from loopwright.search import Invalid, first_guess, sample

LEANING = "[[8, 0], [-8, 8]]"


def region(body):
    return f"CodeReg k {{ {body} }}"


@pytest.mark.parametrize(
    ("kernel", "body", "loops", "step"),
    [
        (PRODUCT, "RoseLocus.Interchange(order=[2, 0, 1]);", "k i j", "permute"),
        (PRODUCT, 'RoseLore.Interchange(order="1, 0", loop=2);', "i k j", "permute"),
        (PRODUCT, 'Interchange("i", "k");', "k j i", "permute"),
        (PRODUCT, "RoseUiuc.StripMine(loop=2, factor=8);", "i j_tile j k", "j=8"),
        (PRODUCT, 'Loop.StripMine(["0", "0.0"], size=8);', "i_tile i j_tile j k", "j=8"),
        (PRODUCT, "RoseLoreRef.Tiling(loop=3, factor=8);", "k_tile i j k", "k=8"),
        (SWEEP, "RoseLocus.Tiling(loop=2, factor=8);", "i j_tile j", "j=8"),
        (PRODUCT, 'Pips.Tiling(loop="0.0", factor=[4, 8]);', "i j_tile k_tile j k", "j=4, k=8"),
        (SWEEP, f'Pips.GenericTiling(loop="0", factor={LEANING});', "i_tile j_tile i j", "tile"),
        (SWEEP, f'ParallelGenericTiling("0", {LEANING}, "TP", "LP"); OMPFor(2);', "j_tile i_tile i j", "parallelize"),
        (PRODUCT, 'ParallelGenericTiling(2, [[4, 0], [0, 4]], localdir="LP");', "i j_tile k_tile k j", "tile"),
        (PRODUCT, "Pips.Unroll(loop=ListInnerLoops(), factor=3);", "i j k", "unroll(k=3)"),
        (PRODUCT, "Pips.UnrollAndJam(loop=1, factor=2);", "i j k", "jam(i=2)"),
        (PRODUCT, "RoseLocus.ScalarRepl(); RoseLocus.LICM();", "i j k", "hoist"),
        (PRODUCT, "Pragma.Ivdep(loop=2); Pragma.Vector(loop=2);", "i j k", "ivdep), pragma(j: vector always)"),
        (PRODUCT, 'OpenMP.OMPFor(loop="0", clauses="private(i_t, j,k)");', "i j k", "parallelize(i"),
        (PRODUCT, 'Pragma.OMPFor(loop="0", schedule="dynamic", chunk=2);', "i j k", "parallelize(i"),
        (SIDE_BY_SIDE, 'Pips.Fusion(loop="0.0");', "i j", "fuse"),
        (SIDE_BY_SIDE, "Pips.Fusion(loop=ListInnerLoops());", "i j", "fuse"),
        (SIDE_BY_SIDE, "RoseLocus.Distribute(loop=1); Fusion();", None, "distribute"),
    ],
    ids=lambda value: "" if value in (PRODUCT, SWEEP, SIDE_BY_SIDE) else None,
)
def test_a_module_shapes_the_nest_and_keeps_the_answer(tmp_path, kernel, body, loops, step):
    built = program(tmp_path, region(body), kernel)
    rewrite, _ = first_guess(built.plan.space)
    assert step in rewrite.recipe
    assert loops in (None, " ".join(steps.loops(rewrite.nests[0])))
    assert built.agrees(rewrite, flags=["-fopenmp"]) == 1


def test_queries_see_the_steps_so_far(tmp_path, capsys):
    facts = """Query Facts() { return [BuiltIn.IsPerfectLoopNest(), Builtin.LoopNestDepth(), Query.LoopNestInfo(),
        Query.IsDepAvailable(), ListInnerLoops(), ListOuterLoops(), IsParallel("i")]; }"""
    rewritten(tmp_path, facts + region('print Facts(); Fuse("j", "k"); StripMine(1, 4); print Facts();'), SIDE_BY_SIDE)
    assert capsys.readouterr().err.splitlines() == [
        '[False, 2, 2, True, ["j", "k"], ["i"], True]',
        '[True, 3, 3, True, ["j"], ["i_tile"], True]',
    ]


def test_a_refusal_names_the_source_the_dependence_and_the_recipe(tmp_path):
    with pytest.raises(Invalid) as invalid:
        rewritten(tmp_path, 'CodeReg k {\n  Interchange(order="1,0");\n}', SWEEP)
    refusal = invalid.value.__cause__
    assert isinstance(refusal, Refusal) and refusal.span.path.endswith("program.c")
    assert "dependence" in refusal.reason and "r.locus:2:3" in refusal.reason


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("Interchange(order=[1, 2]);", Invalid, "each number from 0 to 1"),
        ("Tiling(loop=2, factor=[2, 2, 2]);", Invalid, "needs 3 nested loops"),
        ("Fusion();", Invalid, "no loop follows i"),
        ('Interchange(order="j,i");', RecipeError, "is not an order"),
        ("Unroll(loop=1, factor=2..8);", RecipeError, "choose from it"),
        ("Altdesc();", RecipeError, "exactly one of"),
        ('Altdesc(source="none.c");', RecipeError, "there is no file"),
        ('RegisterBlocks(depth="deep");', RecipeError, "depth cannot be"),
        ("while (True) { Reverse(1); }", RecipeError, "100 steps"),
        ("while (LoopNestDepth() > 0) { }", RecipeError, "1,000 queries"),
    ],
)
def test_faults_that_need_a_nest(tmp_path, body, kind, words):
    with pytest.raises(kind, match=rf"(?=.*r\.locus:1:\d+).*{words}"):
        rewritten(tmp_path, region(body))


def test_arguments_fix_a_rules_choices(tmp_path, capsys):
    body = 'Auto.RegisterBlocks(depth=enum(128, 256), choices=[["prefetch", False]], vector=1);'
    rewrite, trace = rewritten(tmp_path, region(body), wanted={"depth": 256})
    assert "k=256" in rewrite.recipe and "prefetch" not in rewrite.recipe
    assert trace.choices[0].offer.values == (128, 256)
    assert "rows" in trace.as_dict() and not {"prefetch", "depth#2"} & set(trace.as_dict())
    assert "no choice named vector (did you mean vectors?)" in capsys.readouterr().err


def assert_reproduced(folder, rewrite, kernel):
    again, trace = rewritten(folder, rewrite.direct, kernel, name="elsewhere/direct.locus")
    assert trace.choices == ()
    assert (again.code(), again.unproved, again.direct) == (rewrite.code(), rewrite.unproved, rewrite.direct)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "body",
    [
        "Interchange(order=permutation(seq(0, 3))); Tiling(1, [integer(2..9), 4]); *Unroll(ListInnerLoops(), 2);",
        "Auto.Automatic() OR Lib.Tiled(levels=2);",
    ],
)
def test_a_direct_program_makes_the_same_variant(tmp_path, body, seed):
    rewrite, _ = sample(program(tmp_path, region(body)).plan.space, Random(seed))
    assert_reproduced(tmp_path, rewrite, PRODUCT)


def test_a_forced_step_is_unproved_also_in_the_direct_program(tmp_path):
    rewrite, _ = rewritten(tmp_path, region('Interchange(order="1,0", force=True);'), SWEEP)
    assert "forced past" in rewrite.unproved[0]
    assert_reproduced(tmp_path, rewrite, SWEEP)


@pytest.mark.parametrize(
    "call",
    [
        'Altdesc(source="new.c", stmt="0.0.0.0");',
        'Altdesc(command="cat {}", stmt="0.0.0.0");',
        'ReplaceWithOutput("cat {}", "0.0.0.0");',
    ],
)
def test_a_direct_program_holds_the_replacement(tmp_path, call):
    file = tmp_path / "new.c"
    file.write_bytes(b'/* """ \\n caf\xe9 \xc3\xa9 */\r\n\tc[i][j] += b[k][j] * a[i][k]; // "')
    built = program(tmp_path, region(call.format(file)))
    rewrite, _ = first_guess(built.plan.space)
    assert "caf\xe9 \xc3\xa9" in rewrite.code() and rewrite.unproved
    built.agrees(rewrite)
    file.unlink()
    assert_reproduced(tmp_path, rewrite, PRODUCT)


def test_a_direct_program_is_for_one_region_and_tells_its_nests_apart(tmp_path):
    loop = "for (int i = 0; i < n; i++) a[i] += 1;"
    block = f"#pragma loopwright block=k\n{loop}\nother();\n{loop}\n#pragma loopwright endblock\n"
    (tmp_path / "k.c").write_text(f"void other(void);\nvoid f(int n, int *a) {{\n{block}{block}}}\n")
    recipe = load(tmp_path, region("Unroll(1, 2 + NestIndex() + 2 * RegionIndex());"))
    first, second = (first_guess(plan.space)[0] for plan in plans(tmp_path / "k.c", recipe))
    assert (first.recipe, second.recipe) == ("unroll(i=2); unroll(i=3)", "unroll(i=4); unroll(i=5)")
    direct = load(tmp_path, second.direct, "direct.ice")
    assert [first_guess(plan.space)[0].recipe for plan in plans(tmp_path / "k.c", direct)] == ["", second.recipe]


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    (tmp_path / "extra_steps.py").write_text(
        "from loopwright import Nest, steps\n"
        "def square(nest: Nest, side: int) -> Nest:\n"
        "    return steps.tile(nest, [1, 2], [side, 64 // (side - 1)])\n"
        "def count(nest) -> int:\n"
        "    return len(steps.loops(nest))\n"
    )
    info = tmp_path / "extra_steps-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: extra-steps\nVersion: 1.0\n")
    entries = "square_tiles = extra_steps:square\nloop_count = extra_steps:count\nbroken = extra_steps:gone\n"
    (info / "entry_points.txt").write_text(f"[loopwright.steps]\n{entries}")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("extra_steps", None)


def test_a_plugin_is_a_module(tmp_path, plugins):
    rewrite, _ = rewritten(tmp_path, region("Extra.SquareTiles(side=LoopCount());"))
    assert rewrite.recipe == "tile(i=3, j=32)"
    assert_reproduced(tmp_path, rewrite, PRODUCT)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("Broken();", r"r\.locus:1:13: the plug-in broken .* AttributeError.*reinstall extra-steps"),
        ('SquareTiles(side="x");', "side must be a whole number"),
        ("SquareTiles(1);", r"extra_steps\.py:3:\d+: ZeroDivisionError"),
    ],
)
def test_faults_around_a_plugin(tmp_path, plugins, body, words):
    with pytest.raises(RecipeError, match=words):
        rewritten(tmp_path, region(body))
