"""Small C programs around one marked nest: reading them, rewriting them, and comparing what they print."""

import subprocess
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from random import Random

from loopwright.deploy import Edit, splice
from loopwright.ir.target import Target
from loopwright.search import first_guess, sample
from loopwright.source import read
from loopwright.transform.nest import Nest
from loopwright.tuning.plan import plan

AVX2 = Target(vector_bytes=32, vector_registers=16)

# U, D and F are filled with irregular values, and all of them are hashed at the end.
FRAME = """\
#include <assert.h>
#include <complex.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
enum {{ SIDE = 80, CELLS = SIDE * SIDE }};
static unsigned U[4][CELLS];
static double D[4][CELLS];
static float F[4][CELLS];
{kernel}
static void hash(const void *start, size_t bytes) {{
    unsigned long h = 0;
    size_t k;
    for (k = 0; k < bytes; k++) h = h * 1000003 + ((const unsigned char *)start)[k];
    printf("%lu\\n", h);
}}
static void finish(void) {{ hash(U, sizeof U); hash(D, sizeof D); hash(F, sizeof F); }}
int main(void) {{
    unsigned k, seed = 1;
    for (k = 0; k < 4 * CELLS; k++) {{
        seed = seed * 1664525 + 1013904223;
        U[k / CELLS][k % CELLS] = seed >> 20;
        F[k / CELLS][k % CELLS] = (float)(D[k / CELLS][k % CELLS] = (seed >> 12) / 999983.0 - 0.5);
    }}
    atexit(finish);
    {{ {calls} }}
    return 0;
}}
"""


def at_any_size(nest):
    return replace(nest, least_work=0, earlier=tuple(map(at_any_size, nest.earlier)))


@dataclass(frozen=True)
class Run:
    output: str
    status: int
    variant_runs: int


class Program:
    def __init__(self, folder: Path, kernel, calls="", *, flags=(), target=AVX2, reassociate=False, recipe=None):
        self.folder, self.flags = folder, list(flags)
        path = folder / "program.c"
        path.write_text(FRAME.format(kernel=kernel, calls=calls))
        reread = partial(read, path, self.flags, "gcc")
        self.source = reread(None)
        [region] = self.source.regions
        self.plan = plan(self.source, region, target, reassociate=reassociate, recipe=recipe, reread=reread)

    @property
    def model(self):
        [excerpt] = self.plan.excerpts
        return excerpt.model

    @property
    def nest(self):
        return Nest.of(self.model)

    def first_guess(self):
        return self.at_any_size(first_guess(self.plan.space)[0])

    def sample(self, seed):
        return self.at_any_size(sample(self.plan.space, Random(seed))[0])

    def at_any_size(self, rewrite):
        return self.plan.rewrite(list(map(at_any_size, rewrite.nests)))

    def run(self, rewrite=None, *, flags=(), compiler="gcc"):
        """Any warning fails the build."""
        text = self.source.text
        if rewrite:
            done = f"{self.source.dialect.prefix}done = 1;"
            span, code = self.plan.region.span, rewrite.code().replace(done, f"{done} fputc('@', stderr);")
            text = splice(text, [Edit(span.start, span.end, code)], rewrite.helpers)
        (self.folder / "built.c").write_text(text, encoding="latin-1")
        strict = ["-ffp-contract=off", "-Wall", "-Werror", "-Wno-unknown-pragmas"]
        command = [compiler, "-O1", "-march=native", *strict, *self.flags, *flags, "built.c", "-o", "built", "-lm"]
        built = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        assert built.returncode == 0, built.stderr
        done = subprocess.run(
            ["./built"], cwd=self.folder, capture_output=True, text=True, env={"OMP_NUM_THREADS": "3"}
        )
        return Run(done.stdout, done.returncode, done.stderr.count("@"))

    def agrees(self, rewrite, **build):
        """Asserts that the answer is the original's, and returns how many calls ran the variant."""
        if isinstance(rewrite, Nest):
            rewrite = self.plan.rewrite([rewrite])
        wanted, got = self.run(**build), self.run(rewrite, **build)
        assert wanted.output
        assert (got.output, got.status) == (wanted.output, wanted.status)
        return got.variant_runs
