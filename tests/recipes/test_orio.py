"""Files with Orio's annotations: the loops that they ask for, the original's answer, and the way to a tuned file."""

import subprocess

import pytest
from support.programs import need
from support.project import Project
from support.verdicts import every_race_is

from loopwright import tuning
from loopwright.ir.errors import LoopwrightError
from loopwright.recipes.orio import Annotated, as_python
from loopwright.tuning import request
from loopwright.tuning.results import Status

SPEC = """\
/*@ begin PerfTuning (
  def build { arg build_command = 'gcc -O1 -openmp @CFLAGS'; arg libs = '-lm'; }
  let BIG = 40;
  def performance_params {
    param TI[] = [8, 1, 16];   # a comment
    param UI[] = range(2, 5);
    param UK[] = [1, 3];
    param CFLAGS[] = ['-DFIRST'];
    constraint small = (TI * UI <= 32);
  }
  def input_params { param N[] = [BIG]; }
  def input_vars {
    decl static double a[N][N + 1] = random;
    decl dynamic double b[N][N] = random;
    decl static double c[N][N] = 0;
    decl double scale = random;
  }
  def search { arg algorithm = 'Randomsearch'; arg total_runs = 2; }
) @*/
"""
LOOPS = """\
for (i = 0; i <= N-1; i++)
  for (j = 0; j <= N-1; j++)
    for (k = 0; k <= N-1; k++)
      c[i][j] = c[i][j] + scale * a[i][k] / b[k][j];
"""
COMPOSITE = "transform Composite(tile = [('i', TI, 'ii')], unrolljam = (['i', 'k'], [UI, UK]))"
FRAGMENT = f"{SPEC}int i, j, k;\n/*@ begin Loop (\n{COMPOSITE}\n{LOOPS}) @*/\n/*@ end @*/\n/*@ end @*/\n"
MAIN = """
#include <stdio.h>
#include <stdlib.h>
int main(int count, char **words) {
  static double a[64][64], b[64][64], c[64][64], sum;
  for (int k = 0; k < 64 * 64; k++) a[k / 64][k % 64] = k % 13 / 7.0, b[k / 64][k % 64] = 1 + k % 5 / 3.0;
  kernel(atoi(words[1]), 0.3, a, b, c);
  for (int k = 0; k < 64 * 64; k++) sum += c[k / 64][k % 64] * (k % 7 + 1);
  printf("%a\\n", sum);
}
"""


def whole(code):
    head = "void kernel(int N, double scale, double a[][64], double b[][64], double c[][64]) {\nint i, j, k;\n"
    return f"{head}{code}\n}}{MAIN}"


def annotated(transform, loops=LOOPS):
    return whole(f"/*@ begin Loop (\n{transform}\n{loops}) @*/\n/*@ end @*/")


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path)
    monkeypatch.chdir(project.folder)
    return project


def rewritten(project, text, loops=LOOPS, **options):
    """The steps, once the result has given the answer of the plain loops."""
    project.write(text)
    done = tuning.transform("main.c", **options)
    project.write(done.text, "new.c")
    project.write(whole(loops), "plain.c")
    assert [project.answer("new.c", n) for n in ("1", "37")] == [project.answer("plain.c", n) for n in ("1", "37")]
    return done.regions[0].recipe


@pytest.mark.parametrize(
    ("transform", "steps"),
    [
        ("transform Unroll(ufactor=3)", "unroll(i=3)"),
        ("transform UnrollJam(ufactor=2 if 1 < 2 else 9, parallelize=True)", "jam(i=2)"),
        ("transform RegTile(loops=['i', 'j'], ufactors=[2, 3])", "jam(i=2), jam(j=3)"),
        ("transform Tile(tsize=8, tindex='ii')", "strip_mine(i=8)"),
        ("transform Permut(seq=[['kk'], 'i', 'k', 'j'])", "permute(i, k, j)"),
        ("transform ScalarReplace()", "promote(c)"),
        ("transform Pragma(pragma_str=['GCC unroll 2'])", "pragma(i: GCC unroll 2)"),
        ("transform Pack(prefetch='a', prefetch_distance=8)", "prefetch(a)"),
        ("transform Composite(unrolljam=[('j', 2), ('absent', 4)], boundreplace=(True,))", "jam(j=2)"),
        (
            "transform Composite(vector=(True, ['ivdep']), arrcopy=[(True, 'b[k][j]', [8, 8])],"
            " permut=[['kk', 'jj', 'i', 'k', 'j']], tile=[('j', 8, 'jj'), ('k', 8, 'kk'), (('kk', 'k'), 8, 'kkk')])",
            "strip_mine(j=8), strip_mine(k=8), permute(k_tile, j_tile, i, k, j), pack(b), pragma(j: ivdep)",
        ),
    ],
)
def test_each_transform_takes_its_steps_and_keeps_the_answer(project, transform, steps):
    assert rewritten(project, annotated(transform)) == steps


def test_inner_transforms_come_first_and_keep_to_their_statement(project):
    first = "for (j = 0; j <= N-1; j++) c[i][j] = j;\n"
    second = "for (j = 0; j <= N-1; j++) a[i][j] += c[i][j] * scale;\n"
    loops = f"for (i = 0; i <= N-1; i++) {{\n{first}{second}}}\n"
    text = annotated(
        "transform Tile(tsize=4, tindex='ii')", loops.replace(second, f"transform Unroll(ufactor=2)\n{second}")
    )
    assert rewritten(project, text, loops) == "unroll(j2=2), strip_mine(i=4)"


def test_the_other_modules_and_the_pragma_form(project):
    pluto = "/*@ begin PolySyn(tiles = [8, 8, 8]; unroll_factors = [2, 1]; profiling_code = 'x.c';) @*/\n"
    pluto += f"/* pluto start (N) */\n{LOOPS}/* pluto end */\n/*@ end @*/"
    assert "schedule" in rewritten(project, whole(pluto))
    inner = f"/*@ Loop(transform Unroll(ufactor=2)) @*/\n{LOOPS}/*@ @*/"
    assert rewritten(project, whole(f"/*@ begin Align(c[][]) @*/\n{inner}\n/*@ end @*/")).startswith("align(c=16)")
    pragmas = f"#pragma Orio Loop(transform Unroll(ufactor=5))\n{LOOPS}#pragma Oiro"
    assert rewritten(project, whole(pragmas)) == "unroll(i=5)"


def test_ortil_tiles_the_named_loops_on_each_level(project):
    text, sizes = whole(f"/*@ begin OrTil ((i, j):2) @*/\n{LOOPS}/*@ end @*/"), {"T2i": "32", "T1i": "16", "T1j": "16"}
    assert rewritten(project, text, settings=sizes) == "tile(i=32), tile(i=16, j=16)"
    project.write(text.replace("(i, j)", "(i, p)"))
    with pytest.raises(LoopwrightError, match="no loop counts with p"):
        tuning.transform("main.c")


def test_an_order_that_has_no_value_is_named(project):
    project.write(annotated("transform Composite(permut=[ORDER])"))
    with pytest.raises(LoopwrightError, match="ORDER has no value"):
        tuning.transform("main.c")


def test_an_illegal_step_is_refused_with_its_dependence_at_the_users_line(project):
    loops = "for (i = 1; i <= N-1; i++)\n for (j = 0; j <= N-2; j++)\n  c[i][j] = c[i-1][j+1];\n"
    project.write(annotated("transform UnrollJam(ufactor=2)", loops))
    with pytest.raises(LoopwrightError, match=r"main.c:7:3: cannot jam\(i=2\): flow dependence.*asked for at main.c:4"):
        tuning.transform("main.c")


@pytest.mark.parametrize("transform", ["Permut(seq=['k', 'j'])", "Composite(vector=(True, ['ivdep']))"])
def test_regrouping_a_sum_needs_leave(project, transform):
    project.write(annotated(f"transform {transform}", LOOPS.replace("c[i][j]", "c[i][0]")))
    with pytest.raises(LoopwrightError, match="--reassociate"):
        tuning.transform("main.c")
    assert "regroup(c)" in tuning.transform("main.c", reassociate=True).regions[0].recipe


def test_leave_to_regroup_excuses_no_other_dependence(project):
    project.write(
        annotated("transform Permut(seq=['k', 'j'])", LOOPS.replace("c[i][j] = c[i][j]", "c[i][0] = c[i][0] / 2"))
    )
    with pytest.raises(LoopwrightError, match="cannot permute"):
        tuning.transform("main.c", reassociate=True)


def test_a_fragment_is_tuned_in_a_program_of_its_own(project, monkeypatch):
    every_race_is(True, monkeypatch)
    project.write(FRAGMENT)
    (region,) = tuning.tune("main.c").regions
    assert (region.status, region.span.path, len(region.trials)) == (Status.TUNED, "main.c", 2)
    assert all(each.trace.as_dict()["TI"] * each.trace.as_dict()["UI"] <= 32 for each in region.trials)
    applied = tuning.apply("main.c", strict=True)
    assert region.winner.recipe in applied.text and project.read("main.c") == FRAGMENT
    project.write(FRAGMENT.replace("scale * a", "a"))
    with pytest.raises(LoopwrightError, match="has changed since it was tuned"):
        tuning.apply("main.c", strict=True)


def test_with_no_winner_loops_that_stand_only_in_a_comment_are_written_out(project):
    project.write(whole(FRAGMENT.replace("int i, j, k;\n", "")))
    project.write(tuning.apply("main.c").text, "new.c")
    project.write(whole(LOOPS), "plain.c")
    assert project.answer("new.c", "9") == project.answer("plain.c", "9")
    project.write(text := project.read("main.c").replace("/*@ end @*/", f"{LOOPS}/*@ end @*/", 1))
    assert tuning.apply("main.c").text == text


@pytest.mark.parametrize("recipe", [None, "automatic"])
def test_each_size_is_tuned_and_the_result_dispatches(project, monkeypatch, recipe):
    every_race_is(True, monkeypatch)
    project.write(whole(FRAGMENT.replace("[BIG]", "[BIG, 20]").replace("int i, j, k;\n", "")))
    result = tuning.tune("main.c", recipe=recipe, trials=1)
    assert [each.name for each in result.regions] == ["orio1 N=40", "orio1 N=20"]
    applied = tuning.apply("main.c", strict=True)
    assert len(applied.used) == 2 and "specialize(N=0..20)" in applied.text and " else " in applied.notes[-1]
    project.write(applied.text, "new.c")
    project.write(whole(LOOPS), "plain.c")
    assert all(project.answer("new.c", n) == project.answer("plain.c", n) for n in ("7", "20", "21", "64"))


def test_the_spec_may_be_imported_and_name_files_of_its_own(project):
    own = "def input_vars { arg decl_file = 'd.h'; arg init_file = 'i.c'; }"
    own += (
        " def validation { arg validation_file = 'v.c'; } def performance_test_code { arg skeleton_code_file = 's.c'; }"
    )
    inner = SPEC[SPEC.index("def build") : SPEC.index("def input_vars")]
    specs = f"spec other {{ let TOP = 0; }} spec mine {{ {inner.replace('40', 'TOP')} {own} }}"
    project.write(f"let TOP = 40; {specs}", "mine.spec")
    project.write(FRAGMENT.replace(SPEC, "/*@ begin PerfTuning ( import spec mine; ) @*/\n"))
    project.write("double a[N][N], b[N][N], c[N][N], scale;", "d.h")
    project.write("void init_input_vars(void) { for (int k = 0; k < N; k++) scale = a[0][k] = b[k][0] = 2; }", "i.c")
    project.write("int isValid(void) { return c[0][0] == 2 * N; }", "v.c")
    body = "/*@ prologue @*/ for (int r = 0; r < REPS; r++) { /*@ tested code @*/ } /*@ validation code @*/"
    project.write(f'#include <stdio.h>\n/*@ global @*/\nint main(void) {{ puts("mine"); {body} }}\n', "s.c")
    done = tuning.transform("main.c")
    project.write(done.text, "new.c")
    assert done.regions[0].recipe == "strip_mine(i=8), jam(i=2)" and project.answer("new.c") == b"mine\nvalid: 1\n"


def test_a_fragment_with_no_spec_becomes_a_function_and_its_free_names_are_tuned(project):
    project.write(f"/*@ begin Loop ( transform UnrollJam(ufactor=UF)\n{LOOPS}) @*/ /*@ end @*/")
    done = tuning.transform("main.c", settings={"UF": "4"})
    assert "void kernel_main(int N, double **a, double **b, double **c, double scale)" in done.text
    project.write(done.text, "new.c")
    assert done.regions[0].recipe == "jam(i=4)" and not subprocess.call(["gcc", "-c", "new.c"])


def test_a_sparse_product_gets_the_automatic_recipe(project):
    names = "out_vector = y; in_vector = x; in_matrix = v; row_inds = rows; col_inds = at; total_rows = n;"
    project.write(f"/*@ begin SpMV ({names}) @*/ /*@ end @*/")
    assert "y[orio_row] += v[orio_at] * x[at[orio_at]]" in tuning.transform("main.c").text
    assert tuning.transform("main.c", sample=1, reassociate=True).regions[0].recipe


def test_a_sparse_product_has_orios_default_names_and_no_other_arguments(project):
    project.write("/*@ begin SpMV (in_vector = z;) @*/ /*@ end @*/")
    assert "y[orio_row] += aa[orio_at] * z[aj[orio_at]]" in tuning.transform("main.c").text
    project.write("/*@ begin SpMV (num_rows = n;) @*/ /*@ end @*/")
    assert "main.c:1:1: SpMV has no argument num_rows" in project.run("transform", "main.c", status=1)[1]


def test_the_older_sparse_product_takes_one_inode_and_moves_past_it(project):
    project.write(
        """#include <stdio.h>
        int main(void) {
          double values[] = {1, 2, 3, 4, 5}, x[] = {10, 100, 1000}, out[3], *aa = values, *y = out;
          int columns[] = {0, 2, 0, 2, 1}, *aj = columns;
          for (int size = 2; size > 0; size--) {
            /*@ begin SpMV (option = INODE; num_rows = size; num_cols = size; out_unroll_factor = 2;) @*/ /*@ end @*/
          }
          printf("%g %g %g", out[0], out[1], out[2]);
        }"""
    )
    project.write(tuning.transform("main.c", sample=1).text, "new.c")
    assert project.answer("new.c") == b"2010 4030 500"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_line_ends_make_no_difference(project, line_end):
    (project.folder / "main.c").write_bytes(FRAGMENT.replace("\n", line_end).encode())
    assert tuning.transform("main.c").regions[0].recipe == "strip_mine(i=8), jam(i=2)"


def test_both_causes_are_named_if_neither_the_file_nor_its_program_can_be_read(project):
    project.write(whole(FRAGMENT.replace("decl double scale", "arg decl_file = 'gone.h'; decl double scale")))
    with pytest.raises(LoopwrightError, match=r"(?s)redefinition of 'i'.*gone.h: no such file"):
        tuning.transform("main.c")


def test_a_missing_compiler_is_overruled_by_cc(project):
    project.write(FRAGMENT.replace("gcc -O1", "absent-cc -fast"))
    assert "--cc" in project.run("tune", "main.c", status=1)[1]
    (region,) = project.regions("tune", "main.c", "--cc", "gcc", "--trials", "1")
    assert region["trials"] == 1 and not {"did not compile", "wrong answer"} & {*region["outcomes"]}


@pytest.mark.parametrize(("command", "queue"), [("sbatch -p short", "slurm"), ("absent-queue -p short", None)])
def test_a_batch_command_selects_the_cluster(project, monkeypatch, command, queue):
    def reaching(remote, *_):
        asked.append(remote)
        raise LoopwrightError("this far")

    need("sbatch")
    asked = []
    monkeypatch.setattr(request, "reaching", reaching)
    project.write(FRAGMENT.replace("arg libs", f"arg batch_command = '{command}'; arg libs"))
    with pytest.raises(LoopwrightError, match="this far"):
        tuning.tune("main.c")
    assert (asked[0].cluster, asked[0].job) == (queue, {"directive": "-p short"} if queue else {})


def test_converted_annotations_take_the_same_steps(project):
    project.write(FRAGMENT)
    project.write(as_python(Annotated(project.folder / "main.c")), "recipe.py")
    settings = {"TI": "8", "UI": "3", "UK": "3"}
    own, converted = (tuning.transform("main.c", recipe=each, settings=settings) for each in (None, "recipe.py"))
    assert own.text == converted.text and own.regions[0].recipe == "strip_mine(i=8), jam(i=3), unroll(k=3)"
    assert "orio1" in project.run("explain", "main.c")[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("range(2, 5)", "__import__('os').system('touch made')", "main.c:6.*cannot be worked out"),
        ("range(2, 5)", "[9**9**9]", "main.c:6.*too large"),
        ("range(2, 5)", "range(10**9)", "main.c:6.*100,000"),
        ("[UI, UK]", "[UI, UL]", "main.c:22.*UL has no value"),
        ("[UI, UK]", "[UI]", "main.c:22.*cannot take these values"),
        ("  for (j", "#if 0\n#endif\n  for (j", "main.c:24.*#if cannot stand in a Loop"),
        ("Composite", "Composit", "did you mean Composite"),
        ("tile =", "tiles =", "main.c:22.*tiles"),
        ("def search", "def serch", "did you mean search"),
        ("/*@ end @*/\n/*@ end @*/", "/*@ end @*/", "never ends"),
        ("Loop (", "Splingo (", "Splingo is not supported"),
        ("Loop (", "OrTil (", "OrTil takes counters"),
        ("decl double scale", "arg decl_file = 'gone.h'; decl double scale", "gone.h: no such file"),
    ],
)
def test_a_fault_is_named_with_its_place(project, old, new, message):
    project.write(FRAGMENT.replace(old, new))
    with pytest.raises(LoopwrightError, match=message):
        tuning.transform("main.c")
    assert not (project.folder / "made").exists()
