"""`make bench-gpu`, at a tiny size and on the shim."""

import subprocess
from pathlib import Path

from support.gpu import SHIM

from loopwright.deploy import cuda

ROOT = Path(__file__).parents[2]


def test_it_measures_what_it_can_and_names_what_it_cannot(tmp_path, monkeypatch):
    subprocess.run([cuda.nvcc(), "-c", ROOT / "bench/programs/gpu/yardstick.cu"], cwd=tmp_path, check=True)
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setenv("NVCC", str(SHIM / "nvcc"))
    from bench import gpu

    figures = {each.what: each for each in gpu.run(tmp_path, gpu.Scale(40, 110, 30, (8, 16, 40), (1.5, 1.5, 12)))}
    assert figures["product: trials that failed"].met and figures["stencil: trials that failed"].met
    assert 0 <= float(figures["stencil at n = 110, against copy"].measured) < gpu.GOAL
    assert not figures["product at n = 40, against cublas"].met and "dispatch: its tree" in figures
