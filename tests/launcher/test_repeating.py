"""A compile is repeated without a new judgement only while nothing has changed."""

import pytest
from support.launching import FORTRAN_KERNEL, KERNEL, STEP

COMMAND = "loopwright cc gcc -Ifirst -Isecond src/kernel.c main.c"
OTHER_STEP = STEP.replace("STEP 1", "STEP 2")


def loads(build, command, module):
    return module in build.run(f"export PYTHONPROFILEIMPORTTIME=1; {command}")[1]


def test_little_is_loaded_without_variants_or_for_a_repeat(build):
    build.tuned()
    assert not loads(build, "loopwright cc gcc -c main.c", "dataclasses")
    assert loads(build, COMMAND, "dataclasses")
    assert not loads(build, f"touch src/* && rm a.out && {COMMAND}", "dataclasses")
    assert build.sum("true") == 103
    assert build.sum(f"LOOPWRIGHT_OFF=kernel {COMMAND}") == 3


@pytest.mark.parametrize("changed", ["second/step.h", "first/step.h", "src/step.h"])
@pytest.mark.parametrize("include", ['#include "step.h"', '#define NAME "step.h"\n#include NAME'])
def test_a_changed_or_new_header_is_seen(build, changed, include):
    (build.folder / "src/step.h").unlink()
    build.write({"second/step.h": STEP, "src/kernel.c": KERNEL.replace('#include "step.h"', include)})
    build.tuned(include_dirs=[build.folder / "second"])
    assert build.sum(COMMAND) == 103
    build.write({changed: OTHER_STEP})
    assert build.sum(COMMAND) == 6


def test_a_changed_module_is_seen(build):
    module = "module steps\ninteger, parameter :: step = 1\nend module\n"
    text = FORTRAN_KERNEL.replace("      include 'step.inc'\n", "").replace("contains", "use steps\n      contains")
    build.write({"src/steps.f90": module})
    build.tuned_fortran("src/sums.f90", text=text)
    command = "gfortran -c src/steps.f90 && loopwright cc gfortran src/sums.f90 main.f90"
    assert build.sum(command) == 103
    build.write({"src/steps.f90": module.replace("integer", "integer(8)")})
    assert build.sum(command) == 3
