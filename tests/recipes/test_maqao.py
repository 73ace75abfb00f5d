import subprocess

import pytest
from support.programs import need

from loopwright import LoopwrightError, tuning

C = """\
#include <stdio.h>
%s
void scale(int n, int m, int mode, int adding, double a[][16], double b[][16])
{
%s
    for (int i = 1; i < n; i++)
%s
        for (int j = 0; j < m; j++) {
            if (mode < 2) a[i][j] = a[i][j] * 0.5 + b[j][i];
            if (adding) a[i][j] += a[i - 1][%s];
        }
}
int main(void)
{
    static double a[16][16], b[16][16];
    for (int e = 0; e < 256; e++) a[e / 16][e %% 16] = e / 7.0, b[e / 16][e %% 16] = e %% 5;
    for (int r = 0; r < 1560; r++) scale(r %% 13, r / 13 %% 15, r / 195 %% 4, r / 780 * 5, a, b);
    for (int e = 0; e < 256; e++) printf("%%a ", a[e / 16][e %% 16]);
}
"""
FORTRAN = """\
!DIR$ MAQAO SPECIALIZE(nc=3, mode<2)
!DIR$ MAQAO SPECIALIZE(NC={5,7})
subroutine mix(nc, mode, px)
  integer :: nc, mode, c
  real :: px(nc)
  !DIR$ MAQAO IF_SPE_nce3_FULLUNROLL
  !DIR$ MAQAO IF_SPE_ncb5_SHORTVEC%4
  !DIR$ MAQAO UNROLL=2
  do c = 1, nc
    if (mode < 2) px(c) = 0.5 * px(c) + c
  end do
end subroutine
program main
  real :: px(9) = 1
  do k = 0, 39
    call mix(mod(k, 10), k / 10, px)
  end do
  print *, px
end program
"""


def c_with(function="", outer="", inner="", column="j"):
    def pragmas(text):
        return "\n".join(f"#pragma MAQAO {each}" for each in text.split("; ") if each)

    return C % (*map(pragmas, (function, outer, inner)), column)


def transformed(folder, text, name="main.c", compiler="gcc"):
    """The recipe, once the program is seen to print the same with it."""
    (folder / name).write_text(text)
    result = tuning.transform(folder / name, cc=need(compiler))
    (folder / f"new_{name}").write_text(result.text)
    outputs = set()
    for each in (name, f"new_{name}"):
        subprocess.run([need(compiler), "-O1", "-march=native", "-ffp-contract=off", each], cwd=folder, check=True)
        outputs.add(subprocess.check_output(["./a.out"], cwd=folder))
    assert len(outputs) == 1
    return result.regions[0].recipe


@pytest.mark.parametrize(
    ("places", "recipe"),
    [
        ({"outer": "UNROLL_AND_JAM=3", "inner": "UNROLL = 2 // twice"}, "jam(i=3), unroll(j=2)"),
        ({"outer": "TAG LOOP 4; INTERCHANGE=1,2", "inner": "STRIP_MINIG=4"}, "permute(j, i), strip_mine(j=4)"),
        ({"outer": "TILE"}, "tile(i=8, j=8)"),
        ({"outer": "TILE_INNER=4"}, "strip_mine(j=4), permute(j_tile, i)"),
        ({"inner": "FULLUNROLL=6"}, "unroll(j)"),
        ({"inner": "GENSHORTVEC%4"}, "vectorize_short(j)"),
        (
            {"inner": "SPECIALIZE(m=7, adding=0); IF_SPE_me7_SHORTVEC=AVX2"},
            "specialize(m=7, adding=0), vectorize_short(j)",
        ),
        (
            {"function": "SPECIALIZE(m=3,mode>1); SPECIALIZE(adding=5); DEADCODE", "inner": "IF_SPE_me3_FULLUNROLL"},
            "specialize(m=3, mode>1), unroll(j) else specialize(adding=5)",
        ),
    ],
)
def test_each_directive_keeps_the_answer(places, recipe, tmp_path):
    assert transformed(tmp_path, c_with(**places)) == recipe


def test_they_work_in_cpp(tmp_path):
    text = c_with(function="SPECIALIZE(m{2,4})", outer="TILE=4")
    assert transformed(tmp_path, text, "main.cpp", "g++") == "specialize(m{2,4}) else tile(i=4, j=4)"


def test_stacked_directives_on_a_fortran_subroutine(tmp_path):
    copies = "specialize(nc=3, mode<2), unroll(c) else specialize(nc={5,7}), vectorize_short(c) else unroll(c=2)"
    assert transformed(tmp_path, FORTRAN, "main.f90", "gfortran") == copies


@pytest.mark.parametrize(
    ("places", "message"),
    [
        ({"outer": "INTERCHANGE", "column": "j + 1"}, r"main.c:5:1: INTERCHANGE: .*dependence"),
        ({"outer": "SHORTVEC"}, "SHORTVEC: .*dependence"),
        ({"inner": "FULLUNROLL"}, "not known to have at most"),
        ({"inner": "INTERCHANGE"}, "no loop at depth 2"),
        ({"inner": "SPECIALIZE(q=1)"}, "there is no unchanging number 'q'"),
        ({"inner": "SPECIALIZE(m=1.5)"}, "no condition"),
        ({"inner": "UNROL=2"}, "did you mean UNROLL"),
        ({"inner": "UNROLL"}, "needs a value"),
        ({"function": "TILE"}, "directly above a loop"),
    ],
)
def test_illegal_and_mistaken_ones_are_refused(places, message, tmp_path):
    (tmp_path / "main.c").write_text(c_with(**places))
    with pytest.raises(LoopwrightError) as refused:
        tuning.transform(tmp_path / "main.c")
    refused.match(message)


def test_one_in_a_comment_is_none_and_one_that_cannot_apply_is_noted(tmp_path):
    text = c_with(inner="UNROLL=2").replace("if (mode < 2)", 'if (puts(""))') + "/*\n#pragma MAQAO WHAT\n*/\n"
    (tmp_path / "main.c").write_text(text)
    assert any("UNROLL is not applied" in note for note in tuning.transform(tmp_path / "main.c").notes)


COMPUTED = """\
#include <stdio.h>
void rows(int n, int m, const double *restrict x, double *restrict y)
{
#pragma MAQAO SPECIALIZE(width=3)
    for (int i = 0; i < n; i++) {
        int width = 0;
        while (width < m && x[i + width] > 1) width++;
        for (int j = 0; j < width; j++) y[i] += x[i + j];
    }
}
int main(void)
{
    double x[40], y[20] = {0};
    for (int e = 0; e < 40; e++) x[e] = e % 7 / 1.1;
    for (int m = 0; m < 6; m++) rows(20, m, x, y);
    for (int e = 0; e < 20; e++) printf("%a ", y[e]);
}
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_value_that_the_nest_computes_is_specialised_inside_it(line_end, tmp_path):
    assert transformed(tmp_path, COMPUTED.replace("\n", line_end)) == "specialize_inside(width=3)"
