"""Small C programs with the probes written by hand, standing in for generated variants."""

import os
import time
from contextlib import contextmanager
from pathlib import Path

from loopwright.measure.baseline import Version, run_original
from loopwright.measure.program import open_program
from loopwright.measure.referee import Referee
from loopwright.measure.toolchain import find_toolchain
from loopwright.measure.workload import Workload

TEMPLATE = """\
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
enum { N = 100 };
double x[N], y[N];
static void kernel(int call)
{
    int i;
    WATCH
    BODY
    END
    (void)i, (void)call;
}
int main(int argc, char **argv)
{
    int i;
    for (i = 0; i < N; i++)
        x[i] = 1.0 / (i + 3);
    BEFORE
    for (i = 1; i <= CALLS; i++)
        kernel(i);
    AFTER
    (void)argc, (void)argv;
    return 0;
}
"""
LOOP = "for (i = 0; i < N; i++) y[i] += x[i] * call;"
WATCH = "if (loopwright_watching(0)) { loopwright_watch(0, y, sizeof y, 8); }"


def version(body=LOOP, *, ran="1", before="", after="", calls=4, watch=WATCH, regrouped=False):
    text = TEMPLATE.replace("CALLS", str(calls)).replace("BEFORE", before).replace("AFTER", after)
    bare = text.replace("WATCH", "").replace("END", "").replace("BODY", body)
    text = text.replace("WATCH", f"{watch} loopwright_begin(0);").replace("END", f"loopwright_end(0, {ran}, 200);")
    return Version({"main.c": text.replace("BODY", body)}, lambda: {"main.c": bare}, regrouped)


@contextmanager
def started(original, flags=("-O2",), cc="gcc", threads=1, files=("main.c",), **workload):
    """Yield the program in the current folder, and its first run."""
    Path("main.c").write_text(original.bare()["main.c"])
    with open_program(Workload(files, **workload), find_toolchain(cc, flags, threads)) as program:
        yield program, run_original(program, original.probed, [0])


@contextmanager
def refereeing(original, threaded=False, **options):
    with started(original, **options) as (program, baseline):
        yield Referee(program, baseline, original, 0, threaded)


def judge(referee, variant, best=float("inf")):
    (binary,) = referee.build([variant])
    return referee.judge(variant, binary, best) if hasattr(binary, "executable") else binary


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def processes_within(folder):
    """The living processes whose working folder lies in `folder`."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        try:
            if os.readlink(link).startswith(str(folder)):
                found.append(int(link.parent.name))
        except OSError:
            continue
    return found
