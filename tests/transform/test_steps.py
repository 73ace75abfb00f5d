import pytest
from support.nests import Program

from loopwright.ir.errors import Refusal
from loopwright.steps import interchange
from loopwright.transform.legality import Violation
from loopwright.transform.marking import pack, parallelize, prefetch, promote, unroll, unroll_and_jam, vectorize
from loopwright.transform.nest import Nest
from loopwright.transform.reorder import cuts, distribute, permute, reverse, sink, tile
from loopwright.transform.rewrites.privatize import keep_in_destination, privatize
from loopwright.transform.rewrites.regroup import regroup
from loopwright.transform.tree import loops

SIZES = (0, 1, 2, 7, 8, 9, 33)
SQUARE = "for (int i = 1; i < n; i++) for (int j = 0; j < n - 1; j++)"
CUBE = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)"
PRODUCT = f"{CUBE} c[i*n + j] += a[i*n + k] * b[k*n + j];"


def program(folder, body, before="", after=""):
    kernel = (
        f"void f(int n, double *a, double *b, double *c) {{ {before}\n#pragma loopwright loop=f\n{body}\n{after} }}"
    )
    return Program(folder, kernel, "".join(f"f({n}, D[0], D[1], D[2]);" for n in SIZES))


def order(nest):
    return [loop.name for loop, _ in loops(nest.tree)]


def access(nest, array):
    [statement] = nest.model.statements
    return statement, next(element for element in statement.elements if element.array == array)


@pytest.mark.parametrize(
    ("step", "expected", "shown"),
    [
        (lambda n: interchange(n, "j", "k"), "i k j", ""),
        (lambda n: permute(n, ["k", "j", "i"]), "k j i", ""),
        (lambda n: reverse(n, "i"), "i j k", "-lw_i"),
        (lambda n: tile(n, {"i": 8, "k": 3}), "i_tile k_tile i j k", ""),
        (lambda n: tile(tile(n, {"i": 8, "j": 8}), {"i": 2, "j": 4}), "i_tile j_tile i_tile2 j_tile2 i j k", ""),
        (lambda n: unroll(n, "k", 4), "i j k_block k", "+ 3]"),
        (lambda n: unroll_and_jam(n, "j", 4), "i j_block k j", "+ 3]"),
        (lambda n: vectorize(interchange(n, "j", "k"), "j", 4), "i k j", "*(LW_double_x4 *)&c["),
        (lambda n: vectorize(n, "i", 2), "i j k", "(LW_double_x2){c["),
        (lambda n: pack(n, "i", *access(n, "b")), "i j k", "lw_b_packed"),
        (lambda n: pack(n, "j", *access(n, "c")), "i j k", "lw_c_packed"),
        (lambda n: promote(n, "k", *access(n, "c")), "i j k", "lw_c_held +="),
        (lambda n: prefetch(n, "k", "a", 16), "i j k", "LW_prefetch(&a["),
        (lambda n: pack(parallelize(n, "i"), "j", *access(n, "a")), "i j k", "LW_thread()"),
    ],
)
def test_each_step_keeps_a_product_at_every_size(tmp_path, step, expected, shown):
    found = program(tmp_path, PRODUCT)
    nest = step(found.nest)
    assert order(nest) == expected.split()
    assert shown in found.plan.rewrite([nest]).code()
    assert found.agrees(nest, flags=["-fopenmp", "-fsanitize=address,undefined"]) >= len(SIZES) - 1


@pytest.mark.parametrize(
    "step",
    [
        lambda n: interchange(n, "i", "j"),
        lambda n: tile(n, {"i": 4, "j": 4}),
        lambda n: unroll_and_jam(n, "i", 2),
        lambda n: reverse(n, "i"),
        lambda n: parallelize(n, "i"),
        lambda n: vectorize(n, "i", 4),
    ],
)
def test_an_illegal_step_names_the_dependence(tmp_path, step):
    nest = program(tmp_path, f"{SQUARE} a[i*n + j] = a[(i-1)*n + j+1];").nest
    with pytest.raises(Violation, match=r"flow dependence a\[i\]\[j\] -> a\[i - 1\]\[j \+ 1\]") as refused:
        step(nest)
    assert refused.value.dependence.distance() == (1, -1)


def test_two_jams_that_are_each_legal_are_checked_together(tmp_path):
    body = "for (int i = 1; i < n; i++) for (int j = 1; j < n; j++) for (int k = 0; k < n - 1; k++) "
    nest = program(tmp_path, body + "a[(i*n + j)*n + k] = a[((i-1)*n + j-1)*n + k+1];").nest
    unroll_and_jam(nest, "i", 2)
    unroll_and_jam(nest, "j", 2)
    with pytest.raises(Violation):
        unroll_and_jam(unroll_and_jam(nest, "i", 2), "j", 2)


def test_a_partial_block_of_a_sum_is_not_padded(tmp_path):
    found = program(tmp_path, PRODUCT)
    nest = unroll(found.nest, "k", 4)
    for step, array in ((pack, "a"), (pack, "b"), (promote, "c")):
        nest = step(nest, "k", *access(nest, array))
    assert found.agrees(nest) == len(SIZES)


def test_a_sum_is_not_vectorised_along_itself(tmp_path):
    with pytest.raises(Violation):
        vectorize(program(tmp_path, PRODUCT).nest, "k", 4)


def test_what_the_loop_overwrites_is_not_packed(tmp_path):
    nest = program(tmp_path, f"{SQUARE} a[i*n + j] = a[(i-1)*n + j];").nest
    with pytest.raises(Refusal, match="may be the same element"):
        pack(nest, "i", *access(nest, "a"))
    pack(nest, "j", *access(nest, "a"))


def test_what_is_written_only_sometimes_is_not_promoted(tmp_path):
    nest = program(tmp_path, f"{SQUARE} if (b[j] > 0) a[i] += b[j];").nest
    with pytest.raises(Refusal, match="only if the data says so"):
        promote(nest, "j", *access(nest, "a"))


def test_distribution_stops_at_a_cycle(tmp_path):
    body = "for (int i = 1; i < n; i++) { c[i] = 2; a[i] = b[i-1] + c[i]; b[i] = a[i]; c[i] += b[i]; }"
    found = program(tmp_path, body)
    assert cuts(found.nest, "i") == [1, 3]
    assert found.agrees(distribute(found.nest, "i", [1, 3])) == len(SIZES)
    with pytest.raises(Violation):
        distribute(found.nest, "i", [2])


def test_an_imperfect_triangle_is_interchanged_after_sinking(tmp_path):
    body = "for (int j = 0; j < n; j++) { b[j] /= 3; for (int i = j + 1; i < n; i++) b[i] -= a[i*n + j] * b[j]; }"
    found = program(tmp_path, body)
    assert found.agrees(interchange(sink(found.nest, "j"), "j", "i")) == len(SIZES)


def test_a_privatised_scalar_keeps_its_last_value(tmp_path):
    found = program(
        tmp_path, f"{SQUARE} {{ t = a[j*n + i]; b[j*n + i] = t * t; }}", "double t = 7;", 'printf("%a", t);'
    )
    with pytest.raises(Violation):
        reverse(found.nest, "i")
    nest = Nest.of(privatize(found.model, "t"))
    assert found.agrees(vectorize(reverse(interchange(nest, "i", "j"), "j"), "i", 4)) == len(SIZES)


def test_a_scalar_that_carries_a_value_is_not_privatised(tmp_path):
    model = program(tmp_path, f"{SQUARE} {{ b[j*n + i] = t; t = a[j*n + i]; }}", "double t = 7;").model
    assert privatize(model, "t") is model


def test_a_scratch_array_is_privatised_and_keeps_its_last_values(tmp_path):
    each = "for (int j = 0; j < n; j++)"
    found = program(
        tmp_path, f"for (int i = 0; i < n; i++) {{ {each} c[j] = a[i*n + j]; {each} b[i*n + j] = c[n-1-j]; }}"
    )
    with pytest.raises(Violation):
        parallelize(found.nest, "i")
    assert found.agrees(parallelize(Nest.of(privatize(found.model, "c")), "i"), flags=["-fopenmp"]) >= len(SIZES) - 1


@pytest.mark.parametrize(("store", "moves"), [("s", True), ("s + c[i*n + j]", False)])
def test_a_sum_lives_in_its_destination_unless_that_is_read(tmp_path, store, moves):
    inner = f"double s = 0; for (int k = 0; k < n; k++) s += a[i*n + k]; c[i*n + j] = {store};"
    found = program(tmp_path, f"{SQUARE} {{ {inner} }}")
    model = keep_in_destination(found.model, "s")
    assert (model is not found.model) == moves
    assert found.agrees(interchange(sink(Nest.of(model), "i"), "j", "k"))


def test_an_integer_sum_may_be_reordered_without_overflow(tmp_path):
    body = f"{SQUARE} total = total + (j % 2 ? -2000000000 : 2000000000) - (a[j*n + i] > 0);"
    found = program(tmp_path, body, "int total = 5; n -= n % 2 == 0;", 'printf("%d", total);')
    nest = parallelize(interchange(Nest.of(regroup(found.model, "total")), "i", "j"), "j")
    assert found.agrees(nest, flags=["-fopenmp", "-fsanitize=undefined", "-fno-sanitize-recover"])
