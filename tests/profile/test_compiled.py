import json
import platform

import pytest
from support.programs import need

from loopwright.profile.assembly import Instruction
from loopwright.profile.compiled import judged

C = """\
#include <stdio.h>
__attribute__((noinline)) void scale(int n, double *__restrict a, const double *__restrict b) {
    for (int i = 0; i < n; i++)
        a[i] = a[i] * 0.5 + b[i] / 3;
}
__attribute__((noinline)) void carry(int n, double *a) {
    for (int i = 1; i < n; i++)
        a[i] = a[i - 1] * a[i] * 0.25 + 1;
}
int main(int argc, char **argv) {
    static double a[2000], b[2000];
    for (int r = 0; r < 100000; r++) {
        scale(1999 + argc, a, b);
        carry(499 + argc, b);
    }
    printf("%g\\n", a[7]);
}
"""
FORTRAN = """\
module kernels
contains
subroutine carry(n, a)
  integer :: n, i
  real(8) :: a(n)
  do i = 2, n
    a(i) = a(i - 1) * a(i) * 0.25d0 + 1
  end do
end subroutine
end module
program main
  use kernels
  real(8) :: a(2000) = 0
  do k = 1, 30000
    call carry(2000 - command_argument_count(), a)
  end do
  print *, a(7)
end program
"""


def nests_of(project, name, compiler):
    words = ["--no-calls", "--no-values", "--cc", need(compiler), "--cflags", "-O3 -fno-inline", "--json"]
    nests = json.loads(project.run("profile", name, *words)[0])["nests"]
    return {nest["name"].partition(".")[0]: nest for nest in nests}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 is read")
@pytest.mark.parametrize(("name", "compiler"), [("main.c", "gcc"), ("main.cpp", "clang++"), ("main.f90", "gfortran")])
def test_vector_and_scalar_loops_are_told_apart_with_the_compilers_reason(name, compiler, project):
    need("llvm-mca")
    project.write(FORTRAN if compiler == "gfortran" else C, name)
    nests = nests_of(project, name, compiler)
    scalar = nests["carry"]["compiled"][0]
    assert (scalar["vector_share"], scalar["calls"]) == (0, 0) and scalar["cycles"] > 4 and scalar["vector_gain"] > 1
    assert {each["line"] for each in nests["carry"]["remarks"]} & {6, 7, 8}
    if "scale" in nests or compiler != "gfortran":
        vector = nests["scale"]["compiled"][0]
        assert (vector["vector_share"], vector["vector_bytes"], vector["vector_gain"]) == (1, 16, 1)
        assert not nests["scale"]["remarks"]


def test_spills_gathers_and_widths_are_counted(monkeypatch):
    monkeypatch.setenv("PATH", "")
    lines = """vgatherdpd %ymm2,(%rsi,%xmm1,8),%ymm0; vpmaxsd %xmm1,%xmm3,%xmm3; vaddsd (%rdi),%xmm4,%xmm4;
    vmovapd %ymm0,0x20(%rsp); vmovapd %ymm5,%ymm2; vxorpd %xmm6,%xmm6,%xmm6; lea 0x8(%rdi),%rdi; mov (%rdx),%eax"""
    code = [Instruction(0, *line.split(), "%rsp" in line) for line in lines.split(";")]
    loop = judged(code, 1.0, 64)
    assert (loop.vector_share, loop.vector_bytes, loop.spills, loop.gathers) == (0.5, 24, 1, 1)
    assert (loop.cycles, loop.vector_gain) == (None, 8)
