"""C++ programs with many marked regions, rewritten all at once, since parsing the library's headers is slow."""

import subprocess
from collections import Counter
from dataclasses import replace
from random import Random

from support.nests import AVX2

from loopwright.deploy import Edit, splice
from loopwright.search import first_guess, sample
from loopwright.source import read
from loopwright.tuning.plan import plan

WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror", "-Wno-unknown-pragmas"]

# `fill` gives irregular values, and `show` prints a hash of a container's bytes.
PRELUDE = """\
#include <cstdio>
template <class C> void fill(C &c, unsigned seed) {
    for (auto &x : c) { seed = seed * 1664525u + 1013904223u; x = (seed >> 20) / 7.0f; }
}
template <class C> void show(const C &c) {
    unsigned long h = 0;
    for (const auto &x : c)
        for (unsigned k = 0; k < sizeof x; k++) h = h * 1000003 + reinterpret_cast<const unsigned char *>(&x)[k];
    std::printf("%lu\\n", h);
}
"""


class CppProgram:
    def __init__(self, folder, text, flags=(), name="program.cpp", target=AVX2):
        self.folder, self.flags = folder, list(flags)
        (folder / name).write_text(text)
        self.source = read(folder / name, self.flags, "g++")
        self.plans = {region.name: plan(self.source, region, target) for region in self.source.regions}

    def reasons(self, name):
        refused = [refusal for region, refusal in self.source.refused if region == name]
        return " | ".join(refusal.reason for refusal in refused or self.plans[name].refusals)

    def rewritten(self, seed=None):
        """Each variant that runs writes its region's name to standard error."""
        edits, helpers = [], []
        for name, each in self.plans.items():
            if each.excerpts:
                found = first_guess(each.space)[0] if seed is None else sample(each.space, Random(seed))[0]
                nests = [replace(nest, least_work=0, steps=nest.steps or ("copy",)) for nest in found.nests]
                rewrite = each.rewrite(nests)
                code = rewrite.code().replace("lw_done = 1;", f'lw_done = 1; std::fputs("{name} ", stderr);')
                edits.append(Edit(each.region.span.start, each.region.span.end, code))
                helpers += rewrite.helpers
        return splice(self.source.text, edits, helpers)

    def compile(self, text, *flags, compiler="g++"):
        (self.folder / "built.cpp").write_text(text, encoding="latin-1")
        command = [compiler, "-march=native", "-ffp-contract=off", *WARNINGS, *self.flags, *flags, "built.cpp"]
        built = subprocess.run([*command, "-o", "built"], cwd=self.folder, capture_output=True, text=True)
        assert built.returncode == 0, built.stderr[:4000]

    def run(self, text, *flags, compiler="g++"):
        self.compile(text, "-O1", *flags, compiler=compiler)
        environment = {"OMP_NUM_THREADS": "3"}
        done = subprocess.run(["./built"], cwd=self.folder, capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stderr[-2000:]
        return done.stdout, Counter(done.stderr.split())

    def agrees(self, text, *flags, original=None, compiler="g++"):
        """Asserts that the answer is the original's, and returns how often each region's variant ran."""
        wanted, _ = self.run(original or self.source.text, *flags, compiler=compiler)
        got, runs = self.run(text, *flags, compiler=compiler)
        assert wanted
        assert got == wanted
        return runs
