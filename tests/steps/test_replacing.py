import pytest
from support.kernels import PRODUCT, SIZES, I, J, K, Kernel

from loopwright import steps as s
from loopwright.ir.errors import Refusal
from loopwright.recipes import of_function
from loopwright.search import Invalid, first_guess

BY_ROWS = f"{I} {K} {{ double f = a[i*n + k]; {J} c[i*n + j] += f * b[k*n + j]; }} // é"


def test_a_nest_is_replaced_and_the_new_code_transformed(tmp_path):
    kernel = Kernel(tmp_path, PRODUCT)
    nest = s.replace(kernel.nest, BY_ROWS)
    assert s.loops(nest) == ["i", "k", "j"]
    rewrite = kernel.plan.rewrite([nest])
    assert (rewrite.changed, rewrite.unproved) == (True, ("replaced code",))
    assert BY_ROWS.encode() in rewrite.code().encode("latin-1")
    kernel.agrees(rewrite)
    assert kernel.agrees(s.vectorize(nest, "j")) == len(SIZES)


def test_one_statement_is_replaced(tmp_path):
    kernel = Kernel(tmp_path, f"{I} {{ int at = i; b[at] = a[i]; }}")
    nest = s.reverse(s.replace(kernel.nest, "int last = n - 1, at = last - i;", "0.0"), "i")
    assert "at = last - i" in kernel.code(nest)
    assert kernel.run(kernel.plan.rewrite([nest])).output != kernel.run().output


def test_several_statements_stay_the_body_of_a_loop_without_braces(tmp_path):
    kernel = Kernel(tmp_path, f"{I} b[i] = 2 * a[i];")
    kernel.agrees(s.replace(kernel.nest, "b[i] = a[i]; b[i] *= 2;", "0.0"))


def test_a_command_gets_the_old_text(tmp_path):
    kernel = Kernel(tmp_path, PRODUCT)
    nest = s.replace_with_output(kernel.nest, "sed 's/k++/++k/'")
    assert "++k" in kernel.code(nest)
    kernel.agrees(nest)


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (lambda n: s.replace(n, "nothing[0] = 1;"), "does not compile.*nothing"),
        (lambda n: s.replace(n, ";", "0.0.3"), 'no statement "0.0.3"; "0.0" holds 1'),
        (lambda n: s.replace(s.reverse(n, "i"), ";", "0.0"), "replace first"),
        (lambda n: s.replace_with_output(n, "echo sorry >&2; exit 3"), "status 3: sorry"),
        (lambda n: s.replace_with_output(n, "true"), "printed nothing"),
        (lambda n: s.reverse(s.replace(n, 'puts("");'), "i"), "can only be replaced"),
    ],
)
def test_a_replacement_that_fails_says_why(tmp_path, step, said):
    with pytest.raises(Refusal, match=said):
        step(Kernel(tmp_path, PRODUCT).nest)


def test_a_block_that_is_not_modelled_can_be_replaced(tmp_path):
    recipe = of_function(lambda nest, choose: s.replace(nest, 'int shown = printf("%d\\n", n + n);'))
    kernel = Kernel(tmp_path, 'int shown = printf("%d\\n", 2 * n);', "block=f", after="t += shown;", recipe=recipe)
    assert not kernel.plan.watched
    kernel.agrees(first_guess(kernel.plan.space)[0])


def test_the_nests_in_such_a_block_can_be_transformed(tmp_path):
    recipe = of_function(lambda nest, choose: s.interchange(nest, "j", "k"))
    kernel = Kernel(tmp_path, f'puts(""); {PRODUCT}', "block=f", recipe=recipe)
    assert kernel.agrees(first_guess(kernel.plan.space)[0]) == len(SIZES)
    with pytest.raises(Invalid, match="can only be replaced"):
        first_guess(Kernel(tmp_path, 'puts("");', "block=f", recipe=recipe).plan.space)
