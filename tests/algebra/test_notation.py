import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.algebra import compiled, literal, printed_by_octave, work_of

from loopwright import LoopwrightError
from loopwright.algebra import formats, operations
from loopwright.algebra.arithmetic import library, negated
from loopwright.algebra.forms import Form
from loopwright.algebra.function import c_file
from loopwright.algebra.naming import is_taken_by_c
from loopwright.tuning.kernels.declaring import declared
from loopwright.tuning.kernels.space import first_schedule

EXAMPLES = Path(__file__).parents[2] / "examples" / "algebra"
SHAPES = {"A,B": "matrix", "x,y": "vector", "a": "scalar"}
RESID = """RESID
in  M : matrix(row), g : vector(column), f : vector(column)
out e : vector(column), len : scalar
{
  e = f - M * g
  len = squareroot(e' * e)
}
"""


def plain(folder, text, **options):
    kernel, work = work_of(folder, text, **options)
    return kernel, work, c_file(work, first_schedule(work))


def function_of(folder, text, **options):
    return compiled(folder, [plain(folder, text, **options)])[0]


def matlab(body, name="f"):
    return f"function r = {name}(A, B, x, y, a)\n{body}\nend\n"


EXPRESSIONS = """
-a^2; 2^-a; 2^a^2; -x'; x'*y*a; a/2*x; 2./x; 2.*x; 2.^x; x.^2'; x.^0.5 + 1; x.'; A''; 1e-3*x + .5 - 1D1
+x; a - -a; 1 - x - y; norm(A - B, "fro")
A*B*x; x/a/a; x./y.*x; transpose(A)*x; x(:)'*y; pi*a; fix(9*x - 4); round(9*x - 4); floor(9*x) + ceil(9*y); sign(x - y)
sqrt(x) + exp(x) + expm1(x) + log(x) + log1p(x) + log2(x) + log10(x); sin(x) + cos(x) + tan(x) + erf(x) + erfc(y)
asin(x) + acos(y) + atan(x) + sinh(x) + cosh(x) + tanh(x); atan2(x, y); hypot(x, a); max(x, 0.5); min(a, A); abs(x - y)
sum(x); sum(x'); sum(A); sum(A, 2); sum(x, 2); sum(x', 1); sum(sum(A)); prod(x); prod(A, 2); prod(triu(A)); sum(a)
max(x); min(A); max(A, [], 2); min(triu(A), [], 1); max(-triu(A)); mean(x); mean(x'); mean(A); mean(A, 2); mean(x, 2)
dot(x, y); dot(x', y); dot(A, B); norm(x); norm(x', 2); norm(x - y, 1); norm(x - y, Inf); norm(x, 'inf')
norm(a); triu(a); eps; numel(A); length(x'); size(A, 1) / size(x, 2); trace(A * B); diag(A)
diag(x) * A; A * diag(x'); diag(diag(A))
triu(A, 1); tril(A, -1) * x; triu(x * y')'; tril(A) * triu(B); exp(triu(A)); triu(A) + tril(A, -1)' - 1; triu(A) / a
"""


def test_each_operation_means_what_it_means_to_octave(tmp_path):
    expressions, random = re.split(r"; |\n", EXPRESSIONS.strip()), np.random.default_rng(0)
    data = [random.uniform(0.1, 0.9, shape) for shape in [(5, 5), (5, 5), 5, 5, ()]]
    made = [plain(tmp_path, matlab(f"r = {e};", f"f{n}"), shapes=SHAPES) for n, e in enumerate(expressions)]
    script = [f"{name} = {literal(value)};" for name, value in zip("ABxya", data, strict=True)]
    script += [f"printf('%.17g ', full({each})'); printf('\\n');" for each in expressions]
    wanted = printed_by_octave(tmp_path, "\n".join(script))
    for expression, function, theirs in zip(expressions, compiled(tmp_path, made, ["-O0"]), wanted, strict=True):
        np.testing.assert_allclose(np.ravel(function(*data)), theirs, 1e-12, 1e-14, err_msg=expression)


@pytest.mark.parametrize("name", ["gemver", "descent"])
def test_the_examples_agree_with_octave(name, tmp_path):
    kernel, work, _ = made = plain(tmp_path, text := (EXAMPLES / f"{name}.m").read_text())
    (tmp_path / f"{name}.m").write_text(text)
    random, lengths = np.random.default_rng(1), dict(zip(work.signature.extents, (6, 9), strict=True))
    inputs = [each for each in work.signature.arguments if each.operand.role != "out"]
    data = [random.uniform(-1, 1, [lengths[size] for size in each.lengths.values()]) for each in inputs]
    script = [f"[{', '.join(kernel.results)}] = {name}({', '.join(map(literal, data))});"]
    script += [f"printf('%.17g ', {each}'); printf('\\n');" for each in kernel.results]
    found = compiled(tmp_path, [made])[0](*data)
    for ours, theirs in zip(found, printed_by_octave(tmp_path, "\n".join(script)), strict=True):
        np.testing.assert_allclose(np.ravel(ours), theirs, 1e-12)


def test_build_to_order_has_its_order_of_arguments(tmp_path):
    prototype = re.sub(r"\s+|const", "", work_of(tmp_path, RESID)[1].signature.prototype())
    wanted = "void RESID(int M_nrows, int M_ncols, double *M, int f_nrows, double *f, int g_nrows, double *g, "
    assert prototype == (wanted + "int e_nrows, double *e, double *len_ptr)").replace(" ", "")
    mixed = "K in x : row vector, a : scalar inout z : scalar out Y : vector(row) { Y = a * x z = z + |x| }"
    prototype = re.sub(r"\s+|const", "", work_of(tmp_path, mixed)[1].signature.prototype())
    assert prototype == "voidK(doublea,intx_ncols,double*x,intY_ncols,double*Y,double*z_ptr)"


def test_what_build_to_orders_parser_trips_over_is_accepted(tmp_path):
    text = """% first
    my_kernel // second
    in row : row matrix, z : vector(orientation=column), half : scalar /* third */
    inout z : column vector out o_1 : scalar { z = row * z / 2.5 * half; o_1 = | |z| * z | # last
    }"""
    matrix, z = np.arange(9.0).reshape(3, 3), np.array([1.0, -2, 4])
    found = function_of(tmp_path, text)(0.5, matrix, z)
    np.testing.assert_allclose(found[0], matrix @ z / 5)
    np.testing.assert_allclose(found[1], np.sum((matrix @ z / 5) ** 2))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_a_function_file_as_people_save_it(newline, encoding, tmp_path):
    clean = "function [y, s] = f(A, x)\narguments\nA (:,:)\nx (:,1)\nend\ny = A * x + x;\ns = sum(y);\ns = s * 2;\n"
    messy = """% Größe
    function [y s] = f(A, ... the matrix
                       x)
    %{
    y = 0;
    %{
    %}
    x = 0;
    %}
    \targuments (Input)
        A (:,:) double {mustBeReal, mustBeMember(A, {0, 1})}
        x (:,1) double = [1; 2]  % élan
    end

    y = A * x ...
        + x, s = sum(y)
    s *= 2;;
    endfunction  # done ..."""
    (path := tmp_path / "f.m").write_text(messy, encoding, newline=newline)
    work = declared(str(path), {}, "column", None, None)[1]
    assert c_file(work, first_schedule(work)) == plain(tmp_path, clean)[2]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("r = x + A;", r"2:7: \+ cannot take a column vector \(x_nrows x 1\) and a matrix \(A_nrows x A_ncols\)"),
        ("r = 2 * (x * y);", r"2:12: \* cannot take a column vector .* and a column vector"),
        ("r = A .* x';", r"\.\* cannot take .* diag\(x\)"),
        ("r = A / B;", "divides only by a scalar"),
        ("r = A ^ 2;", "raises only scalars"),
        ("r = norm(A);", "'fro'"),
        ("r = norm(x, -Inf);", r"norm\(x, -inf\) is not"),
        ("r = dot(A, B, 2);", r"there are dot\(x, y\)\)"),
        ("r = triu(x);", "triu cannot take a column vector"),
        ("r = tril(sum(A), -1);", "tril cannot take a row vector"),
        ("r = 2 x;", "where an operator or the end"),
        ("r = A \\ x;", r"2:7: `\\` \(solving a system\)"),
        ("r = inv(A);", "2:5: the function inv is not"),
        ("r = sum(A, 3);", r"sum\(x, 3\) is not supported .*sum\(x, 2\)"),
        ("r = x(1);", "an index"),
        ("r = A(:, 1);", "a range or an index"),
        ("r = A(:);", "only a vector"),
        ("r = x; r(1) = 0;", r"`r\(...\)` is not supported"),
        ("disp(x); r = x;", r"`disp\(...\)` is not supported"),
        ("r = [x; y];", "in brackets"),
        ("r = x > 0;", "a comparison"),
        ("r = 2i * x;", "a complex number"),
        ("r = a.b;", "a field"),
        ("r = x;\nfor k = 1:3\nr = A * r;\nend", r"3:1: `for` \(a loop\)"),
        ("if (a) r = x; end", r"`if` \(a branch\)"),
        ("r = x;\nreturn", "an early return"),
        ("r = x;\nend\nfunction s = g(x)\ns = x;", "a second function"),
        ("r = z;", "z has no value"),
        ("r = r + x;", "r has no value"),
        ("s = x;", "the result r is never assigned"),
        ("r = (x + y;", r"there is ';' after 'y', where \) should be"),
        ("r = x +", "the line ends after '[+]', where an operand should be"),
        ("r = 'text';", "not supported as an operand"),
        ("r = " + "-" * 300 + "x;", "more than 200 operations"),
        ("arguments\nx (:,1) int32\nend\nr = x;", "the class int32"),
        ("arguments\nx (:,:,:)\nend\nr = x;", "3 dimensions"),
        ("arguments\nx (3,1)\ny (4,1)\nend\nr = x - y;", r"6:7: - cannot take .*\(3 x 1\) and .*\(4 x 1\)"),
        ("arguments\nx (3,1)\ny (4,1)\nend\nr = A * x + A * y;", r"\* cannot take a matrix \(A_nrows x 3\)"),
        ("arguments\nx single\ny double\nend\nr = x;", "one precision"),
    ],
)
def test_the_rest_of_matlab_is_refused_by_name(body, message, tmp_path):
    with pytest.raises(LoopwrightError, match=r".") as refused:
        work_of(tmp_path, matlab(body), SHAPES)
    assert re.search(message, str(refused.value))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("K in x : vector out a : scalar { a squareroot(x' * x) }", "there is 'squareroot' after 'a', where = should"),
        ("K in T : tensor(container=CCR) out a : scalar { a = 1 }", "1:10: the type tensor is not supported"),
        ("K in x : vector out y : vector(row) { y = x }", "= cannot put a column vector .* into y, which is a row"),
        ("K in x : vector, a : scalar out y : vector { y = x + a }", r"\+ cannot take a column vector .* and a scalar"),
        ("K in x : vector, x : vector out a : scalar { a = 1 }", "x is declared twice"),
        ("K in A : matrix(triangular) out a : scalar { a = 1 }", "`triangular` is not a whole format"),
        ("K in x : vector(upper) out a : scalar { a = 1 }", "a vector cannot be upper"),
        ("K in x : vector { y = x }", "assigns no result"),
        ("K in x : vector out y : vector { y = x", "the text ends"),
        ("exp in a : scalar out b : scalar { b = a }", "already uses the name exp .*--name"),
        ("function y = f(x)\ny = x;", "the shape of x is not known .*--shape x="),
        ("signbit in a : scalar out b : scalar { b = a }", "already uses the name"),
        ("y = A * x;", "neither a function file nor"),
        ("", "neither a function file nor"),
        (RESID.encode("utf-16-le").decode(), "UTF-16"),
    ],
)
def test_other_faults_have_their_reasons(text, message, tmp_path):
    with pytest.raises(LoopwrightError) as refused:
        work_of(tmp_path, text)
    assert re.search(message, str(refused.value))


def test_later_statements_see_all_of_a_result_whose_format_stores_a_part(tmp_path):
    shapes = {"A": "matrix", "x": "vector", "L": "matrix(triangular, lower)"}
    function = function_of(tmp_path, "function [L, y] = f(A, x), L = A; y = L * x; end", shapes=shapes)
    assert [each.tolist() for each in function(np.ones((2, 2)), np.ones(2))] == [[[1, 0], [1, 1]], [2, 2]]


def test_a_kernel_that_relies_on_nan_does_not_compile_without_it(tmp_path):
    compiled(tmp_path, [plain(tmp_path, matlab("r = sum(x);"), shapes=SHAPES)], ["-ffinite-math-only"])
    with pytest.raises(AssertionError, match="relies on NaN"):
        compiled(tmp_path, [plain(tmp_path, matlab("r = max(x);"), shapes=SHAPES)], ["-ffinite-math-only"])


def test_parentheses_are_kept(tmp_path):
    text = "function [p, q, r] = f(A, x, y)\np = x + (y - y);\nq = (x + y) - y;\nr = y + (A * x);"
    function = function_of(tmp_path, text, shapes={"A": "matrix", "x,y": "vector"})
    p, q, r = function(np.ones((4, 4)), np.ones(4), np.full(4, 2.0**54))
    assert (p.tolist(), q.tolist(), r.tolist()) == ([1] * 4, [0] * 4, [2.0**54 + 4] * 4)


@pytest.mark.parametrize(("precision", "scales"), [("double", (1e300, 1e-300, 1, 0)), ("float", (1e36, 1e-36, 1, 0))])
def test_a_norm_neither_overflows_nor_underflows(precision, scales, tmp_path):
    norm = function_of(tmp_path, "K in x : vector out a : scalar { a = |x| }", precision=precision)
    for scale in scales:
        np.testing.assert_allclose(norm([3 * scale, -4 * scale]), 5 * scale, 1e-6)
    assert np.isnan(norm([np.inf, np.nan])) and norm([1, -np.inf]) == np.inf


def test_operands_may_have_names_that_c_and_python_use(tmp_path):
    names = [
        "int",
        "sqrt",
        "i",
        "j",
        "m",
        "n",
        "t",
        "fail",
        "free",
        "lambda",
        "EOF",
        "M_PI",
        "x_nrows",
        "x",
        "new",
        "size_t",
        "K",
        "s_ptr",
    ]
    declared_ones = ", ".join(f"{name} : vector" for name in names)
    text = f"K in {declared_ones} out s : scalar {{ done = {' + '.join(names)} s = |done| + squareroot(done' * done) }}"
    assert function_of(tmp_path, text)(*[np.array([3.0, 4])] * len(names)) == 10 * len(names)


def test_only_the_macros_of_the_included_headers_are_kept_from_the_user():
    includes = "#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
    defined = subprocess.run(["gcc", "-dM", "-E", "-"], input=includes, capture_output=True, text=True).stdout
    macros = re.findall(r"#define ([A-Za-z]\w*) ", defined)
    assert len(macros) > 40 and [name for name in macros if not is_taken_by_c(name)] == []
    assert not any(map(is_taken_by_c, ["WAXPBY", "L_solve", "M_inv", "P_t", "update_t", "ROW_MAX", "norm"]))


def test_long_and_deep_expressions_make_short_c(tmp_path):
    for body in ("r = " + " + ".join("x" * 190), "r = " + "sign(" * 190 + "x" + ")" * 190, "r = x" + ".^2" * 190):
        assert len(plain(tmp_path, matlab(body), shapes=SHAPES)[2]) < 50_000


def test_a_new_operation_and_a_new_format_need_only_their_tables(tmp_path, monkeypatch):
    monkeypatch.setitem(operations.OPERATIONS, "gaps", [Form("i.,j.->ij", library("fdim"))])
    skew = formats.Format("skew", (lambda *at: negated(formats.mirrored(*at)), formats.absent, formats.stored))
    monkeypatch.setattr(formats, "FORMATS", [*formats.FORMATS, skew])
    text = "K in S : matrix(skew), x : vector out y : vector { y = (S + gaps(x, x)) * x }"
    matrix, x = np.arange(16.0).reshape(4, 4), np.array([1.0, 4, 2, 3])
    meant = np.triu(matrix, 1) - np.triu(matrix, 1).T + np.maximum(x[:, None] - x, 0)
    np.testing.assert_allclose(function_of(tmp_path, text)(matrix, x), meant @ x)
