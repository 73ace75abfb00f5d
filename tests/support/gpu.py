"""Programs whose variants call a GPU: compiled by the real nvcc, and run on the CPU through the shim."""

import subprocess
from dataclasses import replace
from pathlib import Path

from support.nests import AVX2, Program

from loopwright.deploy import cuda
from loopwright.ir.target import Gpu
from loopwright.steps.storage import with_private_scalars

SHIM = Path(__file__).with_name("shim")
GPU = replace(AVX2, gpu=Gpu())


def shim_object(folder, source, *flags):
    (folder / "kernels.cu").write_text(source)
    subprocess.run(
        [SHIM / "nvcc", "-std=c++17", "-g", *flags, "-c", "kernels.cu", "-o", "kernels.o"], cwd=folder, check=True
    )
    return folder / "kernels.o"


def real_object(folder, source):
    """Any warning fails the build. Returns what ptxas says of each kernel."""
    (folder / "real.cu").write_text(source)
    flags = [*cuda.compile_flags("sm_90", ["-ffp-contract=off"]), "-Werror", "all-warnings", "--resource-usage"]
    done = subprocess.run(
        [cuda.nvcc(), *flags, "-c", "real.cu", "-o", "real.o"], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


class GpuProgram(Program):
    def __init__(self, folder, kernel, calls="", **options):
        super().__init__(folder, kernel, calls, target=GPU, **options)

    @property
    def nest(self):
        return with_private_scalars(self.plan.nests[0])

    def on_shim(self, rewrite, sanitizer="thread"):
        """Asserts that the answer is the original's, and returns how many calls ran on the device."""
        rewrite = rewrite if hasattr(rewrite, "pieces") else self.plan.rewrite([rewrite])
        self.cuda = cuda.cuda_source([rewrite.code()])
        flag = f"-fsanitize={sanitizer}"
        wanted = self.run()
        got = self.run(rewrite, flags=[str(shim_object(self.folder, self.cuda, flag)), flag, "-pthread"])
        assert wanted.output and (got.output, got.status) == (wanted.output, wanted.status)
        return got.variant_runs

    def again(self, **variables):
        """The last build's output, and the lines that the shim has logged."""
        (log := self.folder / "log").write_text("")
        done = subprocess.run(
            ["./built"], cwd=self.folder, capture_output=True, text=True, env={"SHIM_LOG": log, **variables}
        )
        assert done.returncode == 0, done.stderr
        return done.stdout, done.stderr.count("@"), log.read_text().splitlines()
