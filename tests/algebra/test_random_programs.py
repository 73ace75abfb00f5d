from functools import partial
from random import Random

import numpy as np
import pytest
from support.algebra import Program, assert_agrees, compiled, literal, printed_by_octave, work_of

from loopwright.algebra.function import c_file
from loopwright.algebra.fusion import schedule
from loopwright.algebra.sharing import with_partial_sums
from loopwright.search import first_guess, sample
from loopwright.tuning.kernels.space import first_schedule, site_of
from loopwright.tuning.setup import settle

LENGTHS = [(5, 7, 3), (1, 1, 1), (29, 18, 12), (0, 3, 2), (4, 0, 0)]
BATCH = 12


def made(folder, program, name, **options):
    return work_of(folder, program.text(name), program.types, **options)


@pytest.mark.parametrize("batch", range(6))
def test_every_schedule_agrees_with_numpy(batch, tmp_path):
    cases = []
    for seed in range(batch * BATCH, (batch + 1) * BATCH):
        for way in ("unfused", "first", "drawn", "shared"):
            kernel, work = made(tmp_path, program := Program.of(seed), f"{way}{seed}")
            drawn = sample(partial(schedule, work), Random(seed))[0]
            chosen = drawn if way == "drawn" else first_schedule(work, fusing=way != "unfused")
            chosen = first_guess(partial(with_partial_sums, chosen, 3))[0] if way == "shared" else chosen
            cases.append((program, (kernel, work, c_file(work, chosen))))
    functions = compiled(tmp_path, [each for _, each in cases], ["-O0", "-std=c99", "-pedantic", "-fopenmp"])
    for (program, _), function in zip(cases, functions, strict=True):
        for lengths in LENGTHS:
            assert_agrees(function, program, lengths)


@pytest.mark.parametrize("seed", range(1000, 1010))
def test_what_the_automatic_recipe_makes_of_them_agrees_with_numpy(seed, tmp_path):
    program, is_float, threads, cases = Program.of(seed), seed % 3 == 0, 1 + seed % 2, []
    for way, draw in (("first", first_guess), ("drawn", partial(sample, random=Random(seed)))):
        kernel, work = made(tmp_path, program, way, precision="float" if is_float else None)
        (original := tmp_path / way / "harness" / "kernel.c").parent.mkdir(parents=True)
        site = site_of(work, settle([str(original)], None, threads=threads, cc="gcc", cflags=None), original, {})
        cases.append((kernel, work, draw(site.plan.space)[0].code()))
    for function in compiled(tmp_path, cases, ["-O1", "-march=native", "-fopenmp"]):
        for lengths in [*LENGTHS, (67, 45, 53), (250, 241, 19)]:
            assert_agrees(function, program, lengths, 1e-3 if is_float else 1e-11)


def test_they_mean_the_same_to_octave(tmp_path):
    programs = {f"case{seed}": each for seed in range(2000, 2040) if (each := Program.of(seed)).is_plain}
    script, cases = [], []
    for name, program in programs.items():
        (tmp_path / f"{name}.m").write_text(program.text(name))
        kernel, work = made(tmp_path, program, name)
        cases.append((kernel, work, c_file(work, first_schedule(work))))
        arrays = (program.meaning(own, array) for own, array in program.data(LENGTHS[0]).items())
        script.append(f"[{', '.join(program.results)}] = {name}({', '.join(map(literal, arrays))});")
        script += [f"printf('%.17g ', full({result})'); printf('\\n');" for result in program.results]
    lines = iter(printed_by_octave(tmp_path, "\n".join(script)))
    assert len(programs) > 20
    for (name, program), function in zip(programs.items(), compiled(tmp_path, cases, ["-O0"]), strict=True):
        found = function(*program.data(LENGTHS[0]).values())
        for ours in found if len(program.results) > 1 else [found]:
            np.testing.assert_allclose(np.ravel(ours), next(lines), 1e-10, 1e-11, err_msg=program.text(name))
