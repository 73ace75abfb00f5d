"""Running a recipe's text on a small C file."""

from functools import partial

from support.nests import AVX2, Program

from loopwright import recipes
from loopwright.search import replay
from loopwright.source import read
from loopwright.tuning.plan import plan

PRODUCT = """
static void kernel(int n, unsigned (*a)[SIDE], unsigned (*b)[SIDE], unsigned (*c)[SIDE]) {
#pragma @ICE loop=k
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i][j] += a[i][k] * b[k][j];
}
"""
SWEEP = """
static void kernel(int n, unsigned (*a)[SIDE], unsigned (*b)[SIDE], unsigned (*c)[SIDE]) {
#pragma @ICE loop=k
    for (int i = 1; i < n; i++)
        for (int j = 1; j < n - 1; j++)
            c[i][j] = c[i - 1][j + 1] + c[i][j - 1] + a[i][j] * b[0][0];
}
"""
SIDE_BY_SIDE = """
static void kernel(int n, unsigned (*a)[SIDE], unsigned (*b)[SIDE], unsigned (*c)[SIDE]) {
#pragma @ICE loop=k
    for (int i = 0; i < n; i++) {
        for (int j = 0; j < n; j++) b[i][j] = a[i][j] + 1;
        for (int k = 0; k < n; k++) c[i][k] = b[i][k] * 3;
    }
}
"""
CALL = "kernel(37, (void *)U[0], (void *)U[1], (void *)U[2]);"


def load(folder, text, name="r.locus"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return recipes.load(folder / name)


def start(folder, text, wanted=None):
    """The attempt and the trace of a program's statements and Search block."""
    return replay(load(folder, text).start, wanted or {})


def program(folder, text, kernel=PRODUCT, name="r.locus"):
    return Program(folder, kernel, CALL, recipe=load(folder, text, name))


def rewritten(folder, text, kernel=PRODUCT, wanted=None, name="r.locus"):
    return replay(program(folder, text, kernel, name).plan.space, wanted or {})


def plans(path, recipe):
    reread = partial(read, path, [], "gcc")
    source = reread(None)
    return [plan(source, region, AVX2, recipe=recipe, reread=reread) for region in source.regions]
