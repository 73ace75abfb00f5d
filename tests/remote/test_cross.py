"""Rewrites for other processors give the original's answer there. LOOPWRIGHT_TEST_PROGRAMS names a folder of others."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.programs import need

PROGRAMS = Path(os.environ.get("LOOPWRIGHT_TEST_PROGRAMS", Path(__file__).parent / "programs"))
DRIVERS = {".c": "gcc", ".cpp": "g++", ".f90": "gfortran", ".f": "gfortran"}
SAMPLES = 3


def answers(source, compiler, emulator):
    program = source.with_suffix("")
    command = [compiler, "-O3", "-ffp-contract=off", "-fopenmp", source, "-o", program, "-lm"]
    subprocess.run(command, cwd=source.parent, check=True)
    variables = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    return [subprocess.check_output([*emulator, program, *words], env=variables) for words in ([], ["alt"])]


@pytest.mark.parametrize(("triplet", "qemu"), [("aarch64-linux-gnu", "aarch64"), ("powerpc64le-linux-gnu", "ppc64le")])
@pytest.mark.parametrize("name", sorted(each.name for each in PROGRAMS.iterdir() if each.suffix in DRIVERS))
def test_samples_of_the_automatic_space_keep_the_answer(name, triplet, qemu, project):
    source = Path(shutil.copy(PROGRAMS / name, project.folder))
    tools = need(f"{triplet}-{DRIVERS[source.suffix]}"), [need(f"qemu-{qemu}"), "-L", f"/usr/{triplet}"]
    expected, seen, new = answers(source, *tools), {source.read_text()}, source.with_stem("new")
    for seed in range(1, SAMPLES + 1):
        project.run("transform", name, f"--cc={tools[0]}", f"--sample={seed}", f"--threads={1 + seed % 2}", f"-o{new}")
        if new.read_text() not in seen:
            seen.add(new.read_text())
            assert answers(new, *tools) == expected
    if len(seen) == 1:
        assert "LOOPWRIGHT_TEST_PROGRAMS" in os.environ
        pytest.skip("it is left alone")
