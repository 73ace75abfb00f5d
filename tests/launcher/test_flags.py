"""Which of the tuning's flags a build gets."""

from dataclasses import replace

import pytest
from support.programs import need

from loopwright.deploy import Language
from loopwright.deploy.compilers import macros, native_flags
from loopwright.deploy.launcher.flags import added_flags
from loopwright.deploy.variant import read_variant

TUNED = "-O3 -march=native -funroll-loops -Iinc -DN=4 -std=c99 -m32 -fPIC -g"


@pytest.fixture
def variant(build):
    return read_variant(build.tuned(on={"flags": TUNED}))


def command(variant, own, elsewhere=False):
    added = added_flags([variant], own.split(), "gcc", elsewhere)
    kept = [flag for flag in own.split() if flag not in added.dropped]
    return " ".join([*added.before, *kept, *added.after]), " ".join(added.notes)


@pytest.mark.parametrize(
    ("own", "whole"),
    [
        ("", "-march=native -funroll-loops -O3"),
        ("-O2 -g -fno-unroll-loops", "-march=native -funroll-loops -O2 -g -fno-unroll-loops -O3"),
        ("-Ofast -march=native", "-funroll-loops -Ofast -march=native"),
        *((own, own) for own in ("-g", "-O2 -O0", "-Og -g", "-O1 -fsanitize=address", "-O2 --coverage")),
    ],
)
def test_only_flags_about_code_are_added_and_never_to_a_debug_build(variant, own, whole):
    assert command(variant, own) == (whole, "")


def test_the_builds_own_cpu_stays(variant):
    whole, notes = command(variant, "-O3 -march=x86-64")
    assert whole == "-funroll-loops -O3 -march=x86-64" and "-march=x86-64 stays" in notes


def test_loose_arithmetic_is_never_added(variant):
    whole, notes = command(replace(variant, build={"cflags": "-Ofast -ffast-math"}), "-O2")
    assert whole == "-O2 -O3" and "-Ofast -ffast-math was on for tuning" in notes


def test_for_another_machine_native_means_that_of_the_tuning(variant):
    whole, _ = command(replace(variant, native=("-march=znver3", "-mavx512f")), "-O3 -march=native", elsewhere=True)
    assert whole == "-march=znver3 -mavx512f -funroll-loops -O3"
    whole, notes = command(variant, "-O3", elsewhere=True)
    assert whole == "-funroll-loops -O3" and "does not record" in notes


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_native_flags_give_the_same_vectors(compiler):
    cc, names = [need(compiler)], ["__AVX__", "__AVX2__", "__FMA__", "__ARM_NEON"]
    spelt_out = native_flags(cc, ["-O3", "-march=native"], Language.C)
    assert spelt_out and "native" not in " ".join(spelt_out)
    assert macros(cc, spelt_out, Language.C, names) == macros(cc, ["-march=native"], Language.C, names)


@pytest.mark.parametrize("compiler", ["gfortran", "flang"])
def test_native_flags_of_fortran(compiler):
    assert native_flags([need(compiler)], ["-march=native"], Language.FORTRAN)[0].startswith("-march=")


def test_the_compiler_gets_the_flags_of_a_named_platform(build):
    code = "{\n#if defined __OPTIMIZE__\nsum = 103;\n#endif\n}"
    build.tuned(code=code, on={"instruction_set": "other", "flags": "-O2"})
    assert build.sum("loopwright cc gcc src/kernel.c main.c") == 3
    assert build.sum("loopwright cc --platform other gcc src/kernel.c main.c") == 103
    assert build.sum("loopwright cc --platform other gcc -g src/kernel.c main.c") == 0
