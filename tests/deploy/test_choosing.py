from dataclasses import replace

import pytest
from support.programs import need
from support.stores import platform, store_variant

from loopwright.deploy import Language, apply, retired
from loopwright.deploy.compilers import FAMILIES, title_of
from loopwright.measure.families import families
from loopwright.measure.toolchain import toolchain_of
from loopwright.store import save

FIRST, SECOND = "for (int i = 0; i < 9; i++) a[i] = 0;", "for (int j = 0; j < 9; j++) a[j]++;"


class Tuned:
    def __init__(self, root):
        self.store, self.file = root / ".loopwright", root / "src/a.c"
        self.file.parent.mkdir()
        self.file.write_text(f"void f(int *a) {{\n{FIRST}\n{SECOND}\n}}\n")

    def add(self, code, original=FIRST, name="first", tags=(), fields=(), **on):
        variant, _ = store_variant(self.store, self.file, original, code, name=name, tags=tags, on=platform(**on))
        save(self.store, replace(variant, **dict(fields)))
        return variant

    def used(self, **wanted):
        result = apply(self.file, self.store, **wanted)
        return [variant.code for variant in result.used], "\n".join(result.notes)


@pytest.fixture
def tuned(tmp_path):
    return Tuned(tmp_path)


def test_another_family_keeps_the_original_and_an_update_gets_a_note(tuned):
    tuned.add("gnu;")
    assert tuned.used(compiler="gcc 12.2") == (["gnu;"], "")
    used, notes = tuned.used(compiler="gcc 14.1")
    assert used == ["gnu;"]
    assert "tuned with gcc 12.2, not gcc 14.1" in notes
    used, notes = tuned.used(compiler="clang 22.1")
    assert used == []
    assert "made for gcc 12.2, but this build uses clang 22.1" in notes
    assert tuned.used(compiler="clang 22.1", platform=platform().name)[0] == ["gnu;"]


def test_each_compiler_gets_its_own(tuned):
    tuned.add("twelve;")
    tuned.add("fourteen;", compiler="gcc 14.1")
    tuned.add("llvm;", compiler="clang 22.1")
    asked = ["gcc 12.2", "gcc 14.1", "clang 19", None]
    assert [tuned.used(compiler=each)[0] for each in asked] == [["twelve;"], ["fourteen;"], ["llvm;"], ["fourteen;"]]


@pytest.mark.parametrize(
    ("name", "used", "note"),
    [
        (None, [], "--platform aarch64-sve-gcc uses it anyway"),
        ("aarch64-sve-gcc", ["arm;"], ""),
        ("POWER9", ["power;"], ""),
        ("gcc", [], "may mean aarch64 sve or ppc64le"),
        ("sve clang", [], "not for sve clang"),
        ("-", [], "not for -"),
    ],
)
def test_a_login_node_names_the_platform(tuned, name, used, note):
    tuned.add("arm;", cpu="Neoverse V2", instruction_set="aarch64 sve")
    tuned.add("power;", cpu="POWER9, altivec supported", instruction_set="ppc64le")
    found, notes = tuned.used(platform=name)
    assert found == used
    assert note in notes if note else not notes


def test_the_nearest_counts_of_threads_and_processes(tuned):
    for threads, processes in [(1, 1), (8, 1), (1, 64)]:
        tuned.add(f"t{threads}p{processes};", threads=threads, processes=processes)
    assert tuned.used(threads=1, processes=1) == (["t1p1;"], "")
    assert tuned.used(processes=48)[0] == ["t1p64;"]
    used, notes = tuned.used(threads=4)
    assert used == ["t8p1;"]
    assert "a thread count of 8, not 4" in notes


def test_a_pin_goes_first_but_only_on_its_platform(tuned):
    tuned.add("foreign;", instruction_set="pdp11", fields={"pinned": True})
    tuned.add("pinned;", tags={"mode": "a"}, fields={"pinned": True})
    tuned.add("exact;", tags={"mode": "b"})
    used, notes = tuned.used(tags={"mode": "b"})
    assert used == ["pinned;"]
    assert "using the pinned variant, which has mode=a" in notes


@pytest.mark.parametrize(
    ("off", "used"),
    [
        ("", ["one;", "two;"]),
        ("all", []),
        ("first", ["two;"]),
        ("a.c", []),
        ("src/a.c:second", ["one;"]),
        ("b.c:second, fir*", ["two;"]),
        ("{id}", ["two;"]),
    ],
)
def test_one_setting_turns_variants_off(tuned, monkeypatch, off, used):
    tuned.add("runner_up;", cpu="another")
    first = tuned.add("one;")
    tuned.add("two;", SECOND, "second")
    monkeypatch.setenv("LOOPWRIGHT_OFF", off.format(id=first.key.id))
    found, notes = tuned.used()
    assert found == used
    assert notes.count("LOOPWRIGHT_OFF turns") == 2 - len(used)


@pytest.mark.parametrize(
    ("fields", "is_retired"),
    [
        ({"generator": "0.9.3"}, True),
        ({"generator": "0.9.3.dev4+abc"}, True),
        ({"generator": "0.10.0"}, False),
        ({"generator": "0.9.3", "recipe": "permute(j, i)"}, False),
        ({"generator": "0.9.3", "by_hand": True}, False),
    ],
)
def test_a_release_retires_the_variants_that_its_correction_concerns(tuned, monkeypatch, fields, is_retired):
    monkeypatch.setattr(retired, "FAULTS", (retired.Fault("0.10.0", r"\bregisters\(", "edges were lost"),))
    tuned.add("fast;", fields=fields)
    used, notes = tuned.used()
    assert (not used, "retired: before 0.10.0, edges were lost" in notes) == (is_retired, is_retired)


@pytest.mark.parametrize("language", Language)
def test_deploy_knows_the_families_that_the_tuner_knows(language):
    known = [(family.name, family.version) for family in families() if language.value in family.languages]
    assert list(FAMILIES[language].items()) == known


@pytest.mark.parametrize(
    ("program", "language"),
    [("gcc", Language.C), ("clang++", Language.CPP), ("gfortran", Language.FORTRAN), ("flang", Language.FORTRAN)],
)
def test_a_compiler_has_the_title_that_it_was_tuned_under(program, language):
    assert title_of([need(program)], language) == toolchain_of(language, [need(program)], [], 1).title
