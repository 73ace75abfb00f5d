"""This machine's GPU, the objects for variants that use it, and what those report."""

import hashlib
import subprocess
import threading
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

from loopwright.deploy import cuda
from loopwright.ir.errors import LoopwrightError
from loopwright.ir.target import Gpu
from loopwright.measure.build import step, unpack
from loopwright.measure.outcome import Failed
from loopwright.measure.process import GiveUp, never, scratch_folder

REPORT = "LOOPWRIGHT_CUDA_REPORT"
_ONLY_REWRITE = "`loopwright transform --target cuda` needs none"


def this_gpu() -> Gpu:
    """Raises `LoopwrightError` where there is none, or no nvcc."""
    if not (nvcc := cuda.find_nvcc()):
        way_out = f"install the CUDA toolkit, or set NVCC; {_ONLY_REWRITE}"
        raise LoopwrightError("--target cuda needs nvcc, which was not found", way_out=way_out)
    if isinstance(found := _asked(nvcc), str):
        raise LoopwrightError(f"--target cuda needs a GPU, and none can be used: {found}", way_out=_ONLY_REWRITE)
    return found


def gpu_or_any() -> Gpu:
    """Without one, the limits are those that every GPU meets."""
    found = _asked(nvcc) if cuda.has_device() and (nvcc := cuda.find_nvcc()) else None
    return found if isinstance(found, Gpu) else Gpu()


@cache
def _asked(nvcc: str) -> Gpu | str:
    with scratch_folder() as folder:
        unpack(files(__package__) / "device.cu", folder)
        if failed := step([nvcc, "device.cu", "-o", "device"], folder, folder, never):
            return f"{nvcc} fails: {failed.detail}"
        done = subprocess.run([folder / "device"], capture_output=True, text=True, errors="replace")
    if done.returncode:
        return done.stdout.strip() or f"asking for it ended with status {done.returncode}"
    *limits, name = done.stdout.strip().split(maxsplit=3)
    return Gpu(name, *map(int, limits))


class Objects:
    """Each source is compiled once for each kind of arithmetic."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._locks: dict[Path, threading.Lock] = {}

    def link_words(self, texts: Iterable[str], flags: Sequence[str], give_up: GiveUp) -> list[str] | Failed:
        """What a link needs for the CUDA code in these texts, whose compiler has the `flags`."""
        if not (source := cuda.cuda_source(texts)):
            return []
        command = [cuda.nvcc(), *cuda.compile_flags(this_gpu().name, flags), "-c", "variant.cu", "-o", "new.o"]
        folder = self._scratch / f"cuda-{hashlib.sha256(repr((command, source)).encode()).hexdigest()[:16]}"
        with self._locks.setdefault(folder, threading.Lock()):
            if not (folder / "variant.o").exists():
                folder.mkdir(exist_ok=True)
                (folder / "variant.cu").write_text(source)
                if failed := step(command, folder, folder, give_up):
                    return failed
                (folder / "new.o").rename(folder / "variant.o")
        return [str(folder / "variant.o"), *cuda.link_flags()]


def reported(path: Path) -> dict[str, float]:
    """The kernels' own seconds in all calls, the most registers that a thread had, and the least occupancy."""
    lines = path.read_text().splitlines() if path.is_file() else []
    if not (calls := [tuple(map(int, words)) for words in map(str.split, lines) if len(words) == 3]):
        return {}
    nanoseconds, registers, thousandths = zip(*calls, strict=True)
    return {"kernel_seconds": sum(nanoseconds) / 1e9, "registers": max(registers), "occupancy": min(thousandths) / 1000}
