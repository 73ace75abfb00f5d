"""Projects that are laid out as real ones are."""

from dataclasses import replace

import pytest
from support.launching import FORTRAN_KERNEL, KERNEL, STEP
from support.programs import need

from loopwright.deploy import Form
from loopwright.deploy.callees import Callee, callee_fingerprint
from loopwright.deploy.variant import read_variant
from loopwright.store import save

BOTH = "src/kernel.c main.c"
OTHER_STEP = STEP.replace("STEP 1", "STEP 2")
ONE = "#define ONE 1\n"


def inline_step(build, *folders):
    kernel = KERNEL.replace("int kernel", "int step(void);\nint kernel").replace("STEP", "step()")
    build.write({"src/kernel.c": kernel, "src/step.c": '#include "one.h"\nint step(void) { return 1 * ONE; }\n'})
    variant = read_variant(build.tuned(code="3 + 100", original="step()"))
    callee = Callee("step", "src/step.c", folders, ())
    callee = replace(callee, fingerprint=callee_fingerprint(build.folder, callee))
    save(build.store, replace(variant, callees=(callee,)))


def makefile(compile_step, link, *objects):
    rules = "".join(f"{name}.o: src/{name}.{suffix}\n\t{compile_step} -c $<\n" for name, suffix in objects)
    return f"a.out: {' '.join(f'{name}.o' for name, _ in objects)}\n\t{link} $^\n{rules}-include *.d\n"


@pytest.mark.parametrize("edited", ["src/step.c", "src/one.h"])
def test_an_edit_to_an_inlined_function_rebuilds_its_caller(build, edited):
    rules = makefile("loopwright cc gcc -MMD", "gcc main.c", ("step", "c"), ("kernel", "c"))
    build.write({"src/one.h": ONE, "Makefile": rules})
    inline_step(build)
    assert "compiled again whenever src/step.c changes" in build.run("loopwright cc gcc -c src/kernel.c && rm *.o")[1]
    assert build.sum("make") == 309
    build.write({edited: build.read(edited).replace("1", "2")})
    assert build.sum("make") == 6


def test_an_inlined_function_is_judged_on_the_headers_of_this_build(build):
    build.write({"tuning/one.h": ONE, "same/one.h": ONE, "other/one.h": ONE.replace("1", "2")})
    inline_step(build, "tuning")
    assert build.sum(f"loopwright cc gcc -Iother src/step.c {BOTH}") == 6
    assert build.sum(f"rm -r tuning && loopwright cc gcc -Isame src/step.c {BOTH}") == 309


def test_an_edit_to_a_function_of_a_module_rebuilds_its_caller(build):
    module = (
        "module steps\ncontains\npure integer function step(i)\ninteger, intent(in) :: i\nstep = 1\nend function\nend\n"
    )
    text = FORTRAN_KERNEL.replace("      include 'step.inc'\n", "").replace("contains", "use steps\n      contains")
    rules = makefile("loopwright cc gfortran -cpp -MMD", "gfortran main.f90", ("steps", "f90"), ("sums", "f90"))
    build.tuned_fortran("src/sums.f90").unlink()
    build.write({"src/steps.f90": module, "src/sums.f90": text.replace("+ step", "+ step(i)"), "Makefile": rules})
    line = "        total = total + step(i)"
    build.tuned("src/sums.f90", "        total = 103", line, on={"compiler": "gfortran 12"}, form=Form(False, 132))
    assert build.sum("make") == 103
    assert "holds a copy of `step`" in build.run("loopwright cc gfortran -c src/sums.f90 -o other.o")[1]
    build.write({"src/steps.f90": module.replace("= 1", "= 2")})
    assert build.sum("make") == 6


def test_a_link_to_a_source_gets_its_variants(build):
    build.tuned()
    build.run("mkdir farm && ln -s ../src/kernel.c ../src/step.h farm")
    assert build.sum("cd farm && loopwright cc gcc kernel.c ../main.c") == 103


def test_a_patch_names_the_file_behind_a_link(build):
    build.run("mv src/kernel.c src/real.c && ln -s real.c src/kernel.c")
    build.tuned()
    build.use_installed_bytecode()
    assert build.sum(f"loopwright apply . | {need('patch')} -p1 && gcc {BOTH}") == 103


@pytest.mark.parametrize("name", ["./../up/step.h", "sub/../../up/step.h", "conf.d/step.h"])
def test_the_copy_finds_the_header_that_the_source_finds(build, name):
    build.write({"src/sub/empty.h": "", "other/in/sub/empty.h": "", "src/kernel.c": KERNEL.replace("step.h", name)})
    build.write({f"src/{name}": STEP, f"other/in/{name}": OTHER_STEP})
    build.tuned()
    assert build.sum(f"loopwright cc gcc -Iother/in {BOTH}") == 103


@pytest.mark.parametrize(
    "command",
    ["CPATH=two loopwright cc gcc -isystem one", "loopwright cc gcc -Ione -Itwo -isystem one"],
)
def test_headers_are_sought_in_the_compilers_order(build, command):
    (build.folder / "src/step.h").unlink()
    build.write({"one/step.h": STEP, "two/step.h": OTHER_STEP})
    build.tuned(include_dirs=[build.folder / "one"])
    assert build.sum(f"{command} {BOTH}") == 6


def test_a_repeat_sees_that_a_folder_of_modules_is_another(build):
    module = "module steps\ninteger, parameter :: step = 1\nend module\n"
    text = FORTRAN_KERNEL.replace("      include 'step.inc'\n", "").replace("contains", "use steps\n      contains")
    build.write({"one/steps.f90": module, "two/steps.f90": module.replace("integer", "integer(8)")})
    build.tuned_fortran("src/sums.f90", text=text, include_dirs=[build.folder / "one"])
    command = "gfortran -c now/steps.f90 && loopwright cc gfortran -Inow src/sums.f90 main.f90"
    assert build.sum(f"ln -s one now && {command}") == 103
    assert build.sum(f"ln -sfn two now && {command}") == 3


def test_a_precompiled_header_of_clang_keeps_the_variant(build):
    clang = need("clang")
    build.tuned(on={"compiler": "clang 1", "flags": "-O3 -march=native"})
    build.write({"all.h": "#include <stdio.h>\n"})
    build.run(f"{clang} -O2 -x c-header all.h -o all.pch")
    assert build.sum(f"loopwright cc --strict {clang} -O2 -include-pch all.pch {BOTH}") == 103


def test_a_response_file_may_be_in_any_encoding(build):
    build.tuned()
    build.write({"words": f"-DWHERE=caf\xe9 -UWHERE {BOTH}".replace("=caf\xe9", "='\"caf\xe9\"'")})
    assert build.sum("loopwright cc gcc @words") == 103


def test_pedantic_errors_judge_only_the_users_code(build):
    build.tuned(code="sum = ({ 103; });")
    assert build.sum(f"loopwright cc --strict gcc -std=c99 -pedantic-errors {BOTH}") == 103


@pytest.mark.parametrize(
    ("off", "total"), [("./src/kernel.c", 3), ("$PWD/src/kernel.c:kernel", 3), ("b/kernel.c", 103)]
)
def test_a_file_is_turned_off_by_its_path_in_the_build(build, off, total):
    build.tuned()
    assert build.sum(f'LOOPWRIGHT_OFF="{off}" loopwright cc gcc {BOTH}') == total
