"""Kernels against cuBLAS and the copy bandwidth, the sanitizer's verdict, and the size from which a GPU wins."""

import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.harness import PROGRAMS, BenchmarkError, Figure, call, tune
from loopwright import LoopwrightError, minimize, tuning
from loopwright.deploy import cuda
from loopwright.measure.cuda import REPORT, this_gpu
from loopwright.tuning.rewrite import Rewrite
from loopwright.tuning.site import edit_of, spliced

GOAL = 0.7
_CALLS = "4"


@dataclass(frozen=True, slots=True)
class Scale:
    """The sizes, and the seconds for each search. In all it takes about eight minutes."""

    product: int = 4096
    stencil: int = 8192
    sanitized: int = 200
    mixed: tuple[int, ...] = (16, 32, 48, 64, 96, 128, 192, 256, 384, 512)
    seconds: tuple[float, float, float] = (130, 70, 130)


def run(scratch: Path, scale: Scale = Scale()) -> list[Figure]:
    try:
        gpu = this_gpu().name
    except LoopwrightError as error:
        raise BenchmarkError(error.reason) from error
    call([cuda.nvcc(), str(PROGRAMS / "gpu" / "yardstick.cu"), "-o", "yardstick", "-ldl"], scratch)
    return [
        Figure("device", gpu),
        *_kernel("product", "cublas", scale.product, scale.seconds[0], scale, scratch),
        *_kernel("stencil", "copy", scale.stencil, scale.seconds[1], scale, scratch),
        *_crossover(scale, scratch),
    ]


def _kernel(name: str, rival: str, size: int, seconds: float, scale: Scale, scratch: Path) -> Iterator[Figure]:
    """The search goes by kernel time, and never runs the original, which would take minutes."""
    (plan,) = tuning.explain(PROGRAMS / "gpu" / f"{name}.c", target="cuda").plans

    def build(rewrite: Rewrite) -> None:
        text = spliced(plan.source, [edit_of(plan.region, rewrite.code())], rewrite.helpers)
        (scratch / "main.c").write_text(text, "latin-1")
        (scratch / "kernels.cu").write_text(cuda.cuda_source([text]))
        call([cuda.nvcc(), *cuda.compile_flags(this_gpu().name, ()), "-c", "kernels.cu", "-o", "kernels.o"], scratch)
        call(["gcc", "-O2", "main.c", "kernels.o", *cuda.link_flags(), "-lm", "-o", name], scratch)

    def timed(rewrite: Rewrite) -> list[int]:
        """The best call's nanoseconds, with its registers and occupancy."""
        build(rewrite)
        (report := scratch / "report").write_text("")
        call([f"./{name}", _CALLS, str(size)], scratch, {**os.environ, REPORT: str(report)}, limit=30)
        if not (lines := report.read_text().splitlines()):
            raise BenchmarkError(f"{rewrite.recipe} fell back to the CPU")
        return min([*map(int, line.split())] for line in lines)

    def cost(rewrite: Rewrite) -> float | None:
        try:
            return timed(rewrite)[0]
        except BenchmarkError as error:
            failures.append(str(error))
            return None

    failures: list[str] = []
    result = minimize(lambda choose: plan.space(choose.fixing({"gpu": True})), cost, seed=1, budget=seconds)
    yield Figure(
        f"{name}: trials that failed", f"{len(failures)} of {len(result.trials)} {failures[:1]}", "0", not failures
    )
    if not (best := result.value):
        return
    nanoseconds, registers, thousandths = timed(best)
    yield Figure(
        f"{name}: {best.recipe}",
        f"{nanoseconds / 1e6:.3f} ms, {registers} registers, {thousandths / 10}% occupancy",
    )
    try:
        share = float(call(["./yardstick", rival, str(size)], scratch)) / (nanoseconds / 1e9)
        yield Figure(f"{name} at n = {size}, against {rival}", f"{share:.2f}", f"{GOAL}", share >= GOAL)
    except BenchmarkError as error:
        yield Figure(f"{name} at n = {size}, against {rival}", f"not measured: {error}", f"{GOAL}", met=False)
    yield from (_sanitized(name, tool, scale.sanitized, scratch) for tool in ("memcheck", "racecheck", "synccheck"))


def _sanitized(name: str, tool: str, size: int, scratch: Path) -> Figure:
    what, beside = f"{name}: compute-sanitizer, {tool}", os.path.dirname(os.path.realpath(cuda.nvcc()))
    if not (sanitizer := shutil.which("compute-sanitizer", path=os.pathsep.join([os.environ["PATH"], beside]))):
        return Figure(what, "not measured: it was not found", "clean", met=False)
    try:
        call([sanitizer, "--tool", tool, "--error-exitcode", "1", f"./{name}", "1", str(size)], scratch, limit=40)
    except BenchmarkError as error:
        return Figure(what, str(error), "clean", met=False)
    return Figure(what, "clean", "clean")


def _crossover(scale: Scale, scratch: Path) -> Iterator[Figure]:
    """Many calls of each size, so that starting CUDA counts for little."""
    shutil.copy(PROGRAMS / "gpu" / "product.c", scratch)
    options = ["--target", "cuda", "--dispatch", "--budget", f"{scale.seconds[2]}s"]
    found = tune(["product.c", *options, "--", "12", *map(str, scale.mixed)], scratch).region["dispatch"] or {}
    yield Figure("dispatch: its tree", json.dumps(found.get("tree")), "measured", found.get("tree") is not None)
    yield from (Figure(f"dispatch: version {at}", title) for at, title in enumerate(found.get("versions", ())))
    yield Figure("dispatch: against the best single variant", found.get("reason") or f"{found.get('speedup', 0):.2f}")
