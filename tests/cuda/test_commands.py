"""`--target cuda` as users meet it: the three languages, each kind of recipe, tuning and deploying."""

import subprocess
import sys

import pytest
from support.gpu import SHIM, real_object
from support.project import PRODUCT, Project
from support.verdicts import every_race_is

from loopwright import steps, tuning
from loopwright.deploy import cuda
from loopwright.store.history import History
from loopwright.tuning.results import Status

CPP = """\
#include <cmath>
#include <cstdio>
#include <vector>
struct Grid {
    int n;
    std::vector<double> old, next;
    template <class T> void smooth(T weight) {
#pragma loopwright loop=smooth
        for (int i = 1; i + 1 < n; i++)
            for (int j = 0; j < n; j++)
                next[i * n + j] = weight * std::sqrt(std::abs(old[(i - 1) * n + j] - old[(i + 1) * n + j]));
    }
};
int main() {
    Grid grid{120, std::vector<double>(14400), std::vector<double>(14400)};
    for (int k = 0; k < 14400; k++) grid.old[k] = k * k % 97 / 7.0;
    grid.smooth(0.3f);
    double sum = 0;
    for (int k = 0; k < 14400; k++) sum += grid.next[k] * (k % 5);
    std::printf("%a\\n", sum);
}
"""
FORTRAN = """\
module m
contains
  pure subroutine update(a, b, c, n, scale, on)
    integer, intent(in) :: n
    real(8), intent(in) :: a(0:, :), b(n, *), scale
    real(8), intent(inout) :: c(-1:n, n)
    logical, intent(in) :: on(n)
    integer :: i, j, k
    !$loopwright block=update
    do j = 1, n
      do k = 1, n
        do i = 1, n
          c(i - 1, j) = c(i - 1, j) + a(i - 1, k) * b(k, j)
        end do
      end do
    end do
    do j = 1, n
      do i = 1, n
        c(i, j) = merge(max(abs(scale), 0.5d0, dble(i))**2, sign(1d0, scale), on(i)) * (c(i, j) + 1)
      end do
    end do
    !$loopwright endblock
  end subroutine
end module
program main
  use m
  real(8) :: a(70, 70), b(30, 30), c(32, 30)
  a = reshape([(mod(i * i, 89) / 7d0, i = 1, 4900)], [70, 70])
  b = a(3:32, 5:34) / 3
  c = 1
  call update(a(2:40, 1:70:2), b, c, 30, -1.5d0, [(mod(i, 3) == 0, i = 1, 30)])
  call update(a(1:70:2, :), b, c, 30, 2d0, [(.true., i = 1, 30)])
  print '(z16)', sum(c * b(1, 1)), sum(c(1:7, :))
end program
"""
ALLOCATED = """\
module fields
  type box
    real, allocatable :: d(:, :)
  end type
  type(box) :: x
  real, allocatable :: w(:)
end module
program main
  use fields
  allocate(x%d(0:149, 90), w(90))
  x%d = 1.5
  w = [(1.0 / i, i = 1, 90)]
  !$loopwright loop=scale
  do j = 1, 90
    do i = 1, 149
      x%d(i, j) = x%d(i, j) * w(j) + i
    end do
  end do
  print '(z8)', sum(x%d)
end program
"""
SUM_IN_FIXED_FORM = """\
      program main
      integer u(20000), total
      do 10 i = 1, 20000
   10 u(i) = mod(i * 37, 1001) - 700
      total = 3
c$loopwright loop=sum
      do 20 i = 1, 20000
   20 total = total + u(i) * 3
      print *, total
      end
"""
COMPILERS = {".c": "gcc", ".cpp": "g++", ".f90": "gfortran", ".f": "gfortran"}
LOOPS = (
    "for (i = 0; i <= n-1; i++) for (j = 0; j <= n-1; j++) for (k = 0; k <= n-1; k++) c[i*n+j] += a[i*n+k] * b[k*n+j];"
)


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = Project(tmp_path)
    monkeypatch.chdir(project.folder)
    return project


@pytest.fixture
def shim(monkeypatch, tmp_path):
    """Returns how many kernels have been launched since it was last asked."""
    monkeypatch.setenv("NVCC", str(SHIM / "nvcc"))
    monkeypatch.setenv("SHIM_LOG", str(log := tmp_path / "log"))

    def launches():
        count = log.read_text().count("launch") if log.exists() else 0
        log.write_text("")
        return count

    return launches


def output_of(compiler, *words, arguments=()):
    subprocess.run([*compiler.split(), "-O2", "-ffp-contract=off", *words, "-lm", "-o", "app"], check=True)
    return subprocess.run(["./app", *arguments], check=True, capture_output=True).stdout


def transformed_output(project, name, *words, arguments=(), flags=()):
    suffix = name[name.rindex(".") :]
    assert "nvcc" in project.run("transform", name, "--target", "cuda", "-o", f"new{suffix}", *words)[1]
    subprocess.run([SHIM / "nvcc", "-std=c++17", "-c", "new.cuda.cu", "-o", "kernels.o"], check=True)
    return output_of(COMPILERS[suffix], f"new{suffix}", "kernels.o", *flags, arguments=arguments)


@pytest.mark.parametrize(
    ("name", "text", "launched", "flags"),
    [
        ("main.cpp", CPP, 1, ["-Wall", "-Wextra", "-Werror", "-Wno-unknown-pragmas"]),
        ("main.f90", FORTRAN, 2, ["-fcheck=all"]),
        ("main.f90", ALLOCATED, 1, ["-fcheck=all"]),
        ("main.f", SUM_IN_FIXED_FORM, 1, ["-w"]),
    ],
    ids=["C++", "Fortran", "allocatables", "fixed form"],
)
def test_each_language_calls_its_kernels(project, shim, monkeypatch, name, text, launched, flags):
    project.write(text, name)
    assert transformed_output(project, name, flags=flags) == output_of(COMPILERS[name[4:]], name, "-w")
    assert shim() == launched
    monkeypatch.delenv("NVCC")
    real_object(project.folder, project.read("new.cuda.cu"))


@pytest.mark.parametrize(
    ("name", "recipe"),
    [
        (
            "r.py",
            "from loopwright import steps\n"
            "def recipe(nest, choose):\n"
            "    nest = steps.strip_mine(steps.map_to_gpu(nest, ['j', 'i'], [8, 4]), 'k', 8)\n"
            "    return steps.to_registers(steps.to_shared(nest, 'b', 'k'), 'c', 'k_tile')\n",
        ),
        (
            "r.locus",
            'CodeReg product { MapToGpu(loops=["j", "i"], sizes=[8, 4]); StripMine(loop="k", factor=8);'
            ' ToShared(array="b", loop="k"); ToRegisters(array="c", loop="k_tile"); }',
        ),
        (
            "r.script",
            "tile_by_index(['i', 'j'], [8, 16], {'l1_control': 'ii', 'l2_control': 'jj'}, ['ii', 'jj', 'i', 'j'])\n"
            "tile_by_index(['k', 'j'], [8, 8], {'l1_control': 'kk', 'l2_control': 'jjj'}, ['kk', 'j', 'jjj', 'i'])\n"
            "cudaize(0, 'product', {'a': 2**20}, ['jj', 'ii'], ['j', 'i'], [])\n"
            "copy_to_shared('tx', 'b', -16)\ncopy_to_registers('kk', 'c')\nunroll_to_depth(1)\n",
        ),
    ],
    ids=["Python", "Locus", "CUDA-CHiLL"],
)
def test_each_kind_of_recipe_reaches_the_gpu(project, shim, name, recipe):
    project.write(recipe, name)
    assert "--target cuda" in project.run("transform", "main.c", "--recipe", name, status=1)[1]
    got = transformed_output(project, "main.c", "--recipe", name, arguments=["21"])
    assert got == output_of("gcc", "main.c", arguments=["21"]) and shim() == 1
    assert "__shared__ double lw_b_tile" in project.read("new.cuda.cu") and "lw_c_held" in project.read("new.cuda.cu")


@pytest.mark.parametrize(
    "transform",
    ["CUDA(threadCount=8, blockCount=2, cacheBlocks=True, unrollInner=2)", "Composite(cuda=(16, False, False, 1))"],
)
def test_orios_transform_reaches_the_gpu(project, shim, transform):
    start, end = PRODUCT.index("#pragma"), PRODUCT.index("}\n\nint main")
    project.write(
        f"{PRODUCT[:start]}int i, j, k;\n/*@ begin Loop(transform {transform}\n{LOOPS}) @*/ /*@ end @*/{PRODUCT[end:]}",
        "orio.c",
    )
    assert transformed_output(project, "orio.c", arguments=["21"]) == output_of("gcc", "main.c", arguments=["21"])
    assert shim() == 1


def test_what_is_missing_is_said_plainly_and_transform_still_works(project, monkeypatch):
    if not cuda.has_device():
        assert "needs a GPU, and none can be used" in project.run("tune", "main.c", "--target", "cuda", status=1)[1]
    monkeypatch.setenv("NVCC", "absent")
    assert "needs nvcc, which was not found" in project.run("tune", "main.c", "--target", "cuda", status=1)[1]
    assert "kernel(" in project.run("transform", "main.c", "--target", "cuda")[1]
    assert "cpu or cuda" in project.run("transform", "main.c", "--target", "metal", status=2)[1]


def on_gpu(nest, choose):
    return steps.map_to_gpu(nest, ["j", "i"], [8, choose.one_of("height", [2, 4])])


@pytest.mark.parametrize("own", [{}, {"build": "gcc -O1 -c main.c && gcc main.o -o app", "run": "./app"}], ids=str)
def test_a_tuned_kernel_is_recorded_and_deployed(project, shim, monkeypatch, own):
    every_race_is(True, monkeypatch)
    result = tuning.tune("main.c", ["30"], recipe=on_gpu, target="cuda", trials=1, **own)
    (search,), (region,) = History().searches(), result.regions
    assert region.status is Status.TUNED and search.key.platform.gpu == "Shim sm_90"
    (trial,) = History().trials_of(search)
    assert (trial.counters["registers"], trial.counters["occupancy"]) == (24, 0.5) and trial.counters[
        "kernel_seconds"
    ] > 0
    wanted, launcher = output_of("gcc", "main.c", arguments=["33"]), f"{sys.executable} -m loopwright.cli cc gcc"
    shim()
    assert output_of(launcher, "main.c", arguments=["33"]) == wanted and shim() == 1
    project.run("apply", "main.c", "-o", "new.c")
    assert "__global__" in project.read("new.cuda.cu")

    monkeypatch.delenv("NVCC")
    project.run("cc", "--strict", "gcc", "-O2", "-ffp-contract=off", "-c", "main.c")
    assert output_of(launcher, "main.o", arguments=["33"]) == wanted
    assert "with CUDA" in project.run("store", "which", "app")[0]
    monkeypatch.setenv("NVCC", "absent")
    assert "nvcc was not found" in project.run("cc", "gcc", "-O2", "-c", "main.c")[1]


def test_a_decision_tree_may_hold_both_kinds_of_version(project, shim):
    from loopwright.learn.tree import Branch
    from loopwright.search import replay
    from loopwright.tuning.dispatch.code import Fork, Leaf
    from loopwright.tuning.site import edit_of, spliced

    (plan,) = tuning.explain("main.c", target="cuda").plans
    points = ({"gpu": False}, {"gpu.i.tiles": False})
    leaves = [Leaf(replay(plan.space, each)[0].pieces[0]) for each in points]
    fork = Fork(plan, 0)
    rewrite = fork.rewrite(fork.unchanged, Branch((("n", "<=", 40),), 0, 1), leaves)
    project.write(spliced(plan.source, [edit_of(plan.region, rewrite.code())], rewrite.helpers), "new.c")
    project.write(cuda.cuda_source([rewrite.code()]), "new.cu")
    subprocess.run([SHIM / "nvcc", "-std=c++17", "-c", "new.cu", "-o", "kernels.o"], check=True)
    for size, launched in (("40", 0), ("41", 1)):
        assert output_of("gcc", "new.c", "kernels.o", arguments=[size]) == output_of("gcc", "main.c", arguments=[size])
        assert shim() == launched
