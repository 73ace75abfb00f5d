"""The ways in which a batch of kernels is written and compiled."""

import os
import platform
import re
import shutil
import subprocess
from bisect import bisect_left
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

from fuzz.c import C
from fuzz.cpp import Cpp
from fuzz.fortran import FixedFortran, Fortran

HERE = Path(__file__).parent
BATCH = 10
# Checks that trap, and checks that are calls, compile nearly three times as fast.
SANITIZERS = (
    "-fsanitize=address,undefined",
    "-fno-sanitize-recover=all",
    "-fsanitize-undefined-trap-on-error",
    "--param=asan-instrumentation-with-call-threshold=0",
)
# As users build, since checks stop the vectoriser. gcc 12 fuses complex products even under -ffp-contract=off.
FAST = ("-O3", "-march=native", "-w", *(("-mno-fma", "-mno-avx512f") if platform.machine() == "x86_64" else ()))
GNU = ("-O0", "-march=native", "-fdiagnostics-plain-output", "-Wall", *SANITIZERS)
C_FAMILY = (*GNU, "-Wno-unknown-pragmas", "-Wno-psabi")


@dataclass(frozen=True)
class Build:
    """loopwright sees the flags in `reading`, and the compiler those in `checks` too."""

    writer: type
    suffix: str
    compiler: str
    reading: tuple
    checks: tuple

    @property
    def optimised(self):
        return self.checks == FAST

    def program(self, folder, harnesses, parts, kernels):
        """Builds `all` from the texts in `parts`. Gives the messages of a failed build, and those about each part."""
        source = f"all{self.suffix}"
        (folder / source).write_text("".join(parts.values()))
        (folder / "table.c").write_text(self._table(kernels))
        subprocess.run(["gcc", f"-I{HERE}", "-c", "table.c"], cwd=folder, check=True)
        flags = ["-ffp-contract=off", "-fopenmp", *self.reading, *self.checks]
        command = [self.compiler, *flags, source, "table.o", self._harness(harnesses), "-o", "all", "-lm"]
        built = subprocess.run(command, cwd=folder, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"})
        ends, said = list(accumulate(text.count("\n") for text in parts.values())), {part: [] for part in parts}
        for message in re.finditer(r"(?im)^\S*all\.\w+:(\d+):\d+: (?:warning|error|portability).*", built.stderr):
            said[list(parts)[bisect_left(ends, int(message[1]))]].append(message[0])
        return built.stderr if built.returncode else "", said

    def _harness(self, folder):
        path = folder / f"{self.compiler}-{self.optimised}-{os.getpid()}.o"
        if not path.exists():
            checks = [flag for flag in self.checks if flag in SANITIZERS]
            subprocess.run(["gcc", "-O1", "-fopenmp", *checks, "-c", HERE / "harness.c", "-o", path], check=True)
        return path

    def _table(self, kernels):
        lines, rows = ['#include "harness.h"'], []
        for written in kernels:
            seed, arrays = written.kernel.seed, ", ".join(written.descriptors())
            lines.append(f"void original_{seed}(struct call *), variant_{seed}(struct call *);")
            rows.append(f"{{{seed}, {written.kernel.most}, original_{seed}, variant_{seed}, {{{arrays}}}}}")
        # An optimiser may drop an operation that traps from the original, and takes Fortran's arguments to be apart.
        overlap = not (self.optimised and issubclass(self.writer, Fortran))
        facts = f"kernel_count = {len(rows)}, check_traps = {int(not self.optimised)}, may_overlap = {int(overlap)}"
        return "\n".join([*lines, f"const struct kernel kernels[] = {{{', '.join(rows)}}};", f"const int {facts};\n"])


GCC = Build(C, ".c", "gcc", (f"-I{HERE}",), C_FAMILY)
GXX = Build(Cpp, ".cpp", "g++", (f"-I{HERE}", "-std=c++20"), (*C_FAMILY, "-D_GLIBCXX_ASSERTIONS"))
# gfortran puts a loop's first value into its subscripts, and then warns that `i / 2` is truncated.
FREE = Build(Fortran, ".f90", "gfortran", (), (*GNU, "-std=f2008", "-fcheck=bounds,pointer", "-Wno-integer-division"))
FIXED = replace(FREE, writer=FixedFortran, suffix=".f")
# flang warns of `c_loc` on a logical, which the standard allows.
FLANG = Build(Fortran, ".f90", "flang-22", (), ("-Wno-interoperability",)) if shutil.which("flang-22") else FREE
BUILDS = {
    "c": [GCC] * 4 + [replace(GCC, checks=FAST)] + [GCC] * 3,
    "cpp": [GXX] * 4 + [replace(GXX, checks=FAST)] + [GXX] * 3,
    "fortran": [FREE, FIXED, FREE, FLANG, replace(FREE, checks=FAST), FIXED, FREE, FREE],
}


def build_for(language, seed):
    builds = BUILDS[language]
    return builds[seed // BATCH % len(builds)]
