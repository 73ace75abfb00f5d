import re
from dataclasses import replace
from pathlib import Path

import pytest
from support.programs import need

from loopwright.deploy import Language
from loopwright.deploy.machine import Machine
from loopwright.ir.errors import LoopwrightError
from loopwright.measure.families import families
from loopwright.measure.toolchain import find_toolchain


@pytest.fixture
def table(monkeypatch):
    monkeypatch.setenv("LOOPWRIGHT_COMPILERS", "mine.toml")
    return Path("mine.toml")


def family(name):
    return next(each for each in families() if each.name == name)


@pytest.mark.parametrize(
    ("name", "program", "language", "sibling"),
    [
        ("gcc", "/opt/bin/x86_64-linux-gnu-gcc-12", Language.FORTRAN, "/opt/bin/x86_64-linux-gnu-gfortran-12"),
        ("clang", "flang-22", Language.CPP, "clang++-22"),
        ("nvidia", "nvc++", Language.C, "nvc"),
        ("gcc", "clang++", Language.C, None),
    ],
)
def test_siblings(name, program, language, sibling):
    assert family(name).sibling(program, language) == sibling


@pytest.mark.parametrize(
    ("name", "flags", "cause"),
    [
        ("gcc", "-O3 -ffinite-math-only", ""),
        ("gfortran", "-Ofast -g", "-Ofast"),
        ("flang", "-ffast-math -fno-fast-math", ""),
        ("ifx", "-O2", "its default arithmetic"),
        ("ifx", "-fp-model precise", ""),
        ("ifort", "-fp-model fast=2 -fp-model source", "-fp-model fast=2"),
        ("nvidia", "-Mnovect -Mvect", "-Mvect"),
        ("cray", "-O2 -ffp-model=fast", "-ffp-model=fast"),
        ("crayftn", "-h fp1", "-h fp1"),
        ("crayftn", "-O2 -hfp0", ""),
    ],
)
def test_what_regroups_sums(name, flags, cause):
    assert family(name).regrouping_cause(flags.split()) == cause


def test_strict_flags_keep_the_order():
    assert {each.name for each in families() if each.regrouping_cause(["-Ofast", *each.strict])} == set()


def test_the_files_choose_the_compiler(monkeypatch):
    need("gfortran")
    monkeypatch.setenv("CXX", f"{need('g++')} -DMINE")
    toolchain = find_toolchain(None, ["-Ofast", "-mavx2"], 2, ["a.c", "b.F", "c.cpp", "d.h"])
    assert (toolchain.family.name, toolchain.target.vector_bytes) == ("gfortran", 32)
    assert toolchain.for_file("d.h").flags == ("-DMINE", "-Ofast", "-mavx2", "-fopenmp")
    assert toolchain.notes == ("-Ofast already lets gfortran regroup sums, in the original too",)
    assert find_toolchain("gcc", [], files=["b.f90"]).command == ("gfortran",)


def test_a_user_adds_a_compiler_and_changes_another(table):
    table.write_text('[mine]\nlike = "gcc"\nversion = ["MINE"]\n[gcc]\nopenmp = ["-fopenmp-simd"]\n')
    toolchain = find_toolchain("gcc -DMINE=7", [], 2)
    assert (toolchain.title, toolchain.flags[-1]) == ("mine 7", "-fopenmp-simd")
    assert "untested" in toolchain.notes[0]
    assert find_toolchain("gcc", []).notes == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[a", "mine.toml: Expected"),
        ("a = 1", "a must be a table"),
        ("[a]\nstrikt = []", "[a] has no field strikt"),
        ('[gcc]\nstrict = "-O0"', "strict in [gcc] must be a list of strings"),
        ('[gcc]\nhints = {simd = "!"}', "may name only vector, novector, ivdep, unroll"),
        ('[gcc]\nlike = "clang"', "leads back to it"),
        ("[a]\nlike = [3]", "is no entry"),
        ("[a]", "[a] needs languages"),
    ],
)
def test_a_faulty_table_is_named(table, text, message):
    table.write_text(text)
    with pytest.raises(LoopwrightError, match=re.escape(message)):
        families()


@pytest.mark.parametrize(
    ("flags", "extension", "is_told"), [([], "avx2", True), ([], "", False), (["-march=x86-64"], "avx2", False)]
)
def test_wide_vectors_that_the_flags_leave_out_are_named(flags, extension, is_told):
    toolchain = replace(find_toolchain("gcc", flags), machine=Machine("any", f"x86_64 {extension}".strip()))
    assert ("-march=native" in toolchain.unused_vectors) == is_told
