"""No verdict here depends on a time: what is accepted is answered by the test."""

import json

import pytest
from support.programs import need

from loopwright import tuning

C = """\
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) void filter(int n, int taps, int step, float *out, const float *in, const float *w) {
    for (int i = 0; i < n; i++)
        for (int k = 0; k < taps; k++)
            out[i] += w[k] * in[step * i + k];
}
int main(int argc, char **argv) {
    static float out[2000], in[9000], w[9];
    for (int e = 0; e < 9000; e++) in[e] = w[e % 9] = 1.0f / (1 + e % 13);
    for (int r = 0; r < 4000; r++) filter(2000, atoi(argv[1]), atoi(argv[2]), out, in, w);
    printf("%a %a\\n", out[7], out[1999]);
}
"""
FORTRAN = """\
subroutine scale(n, m, a, b)
  real(8) :: a(m, n), b(m, n)
  do j = 1, n
    do i = 1, m
      a(i, j) = a(i, j) * 0.5d0 + b(i, j)
    end do
  end do
end subroutine
program main
  real(8) :: a(3000), b(3000)
  a = 1
  b = [(1d0 / k, k = 1, 3000)]
  do k = 1, 10000
    call scale(1000, 3 + command_argument_count(), a, b)
  end do
  print *, sum(a)
end program
"""
QUICK = ("--cflags", "-O2 -fno-inline -fno-ipa-cp")


def answered(project, answers, *words):
    project.write(answers, "answers")
    with (project.folder / "answers").open() as typed:
        output, errors = project.run("advise", "--interactive", "--json", *QUICK, *words, stdin=typed)
    return json.loads(output), errors


def test_the_answers_become_a_recipe_that_is_right_on_other_values(project):
    project.write(C)
    found, asked = answered(project, "n\ny\n", "main.c", "--", "3", "2")
    (advice,) = [nest["advice"] for nest in found["nests"] if nest["advice"]]
    assert "specialise for taps=3, step=2" in [each["title"] for each in advice]
    assert [each["accepted"] for each in advice[:3]] == [False, True, False] and advice[1]["title"] in asked
    assert all(each["speedup"] > 0 for each in advice) and found["advice"]["speedup"] > 0
    assert project.read("advice.py") == found["recipe"] and all(step in found["recipe"] for step in advice[1]["steps"])

    (region,) = [
        each
        for each in project.regions("transform", "main.c", "--recipe", "advice.py", "-o", "new.c")
        if each["recipe"]
    ]
    assert region["name"].startswith("filter")
    for arguments in (["3", "2"], ["5", "1"], ["3", "0"]):
        assert project.answer("new.c", *arguments) == project.answer("main.c", *arguments)
    assert "would replace" in project.run("advise", "--interactive", "main.c", status=2)[1]
    assert not project.variants()


def test_with_no_answer_nothing_is_saved_and_fortran_gets_short_vectors(project):
    project.write(FORTRAN, "main.f90")
    found, _ = answered(project, "", "main.f90")
    titles = [each["title"] for nest in found["nests"] for each in nest["advice"]]
    assert "specialise for m=3, then vectorise i with no peel or tail loop" in titles
    assert found["hints"]["speedup"] > 0 and found["recipe"] is None and not (project.folder / "advice.py").exists()


@pytest.mark.parametrize("how", ["gcc", "make", "clang-22"])
def test_a_profile_guided_build_is_timed_alone_and_with_the_advice(how, project, monkeypatch):
    project.write(C)
    project.write("app: main.o\n\tgcc main.o -o app\nmain.o: main.c\n\tgcc -O2 -Werror -c main.c\n", "Makefile")
    monkeypatch.chdir(project.folder)
    program = (
        {"build": "make", "run": "./app 3 2"}
        if how == "make"
        else {"files": "main.c", "arguments": "3 2", "cc": need(how)}
    )
    result = tuning.advise(**program, pgo=True, budget=1e-9, accept=lambda nest, title, gain: True)
    assert {each.gain for nest in result.nests for each in nest.advice} == {"the budget was spent"}
    assert result.hints_accepted and "steps.hint(" in result.recipe
    assert result.guided.gain > 0 and result.both.gain > 0


def test_the_second_build_reads_the_profile(project, monkeypatch):
    """The flag that hides a missing profile is overruled, so the build would fail without one."""
    project.write(C)
    project.write('[gcc]\nguided = ["-fprofile-use={}", "-Werror=missing-profile"]\n', "compilers.toml")
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("LOOPWRIGHT_COMPILERS", "compilers.toml")
    assert tuning.advise("main.c", "3 2", cc="gcc", pgo=True, budget=1e-9).guided.gain > 0


def test_the_recipe_cannot_replace_a_source(project):
    assert ".py" in project.run("advise", "main.c", "-o", "other.c", status=2)[1]
    assert not (project.folder / "other.c").exists()
