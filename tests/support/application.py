"""Small unmarked applications, and the tuner's parts at work on them."""

import shutil
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from support.programs import need

from loopwright.measure.program import open_program
from loopwright.measure.workload import Workload
from loopwright.tuning.allowance import Allowance
from loopwright.tuning.reading import read_files
from loopwright.tuning.runners import Runners
from loopwright.tuning.setup import settle
from loopwright.tuning.site import Site

EXAMPLE = Path(__file__).parents[2] / "examples" / "application"
BUILD = "gcc -O2 -march=native -fopenmp main.c -o app -lpthread"
TEMPLATE = """\
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
HEAD
static double *a, *b, *c;

static void *product(void *size)
{
    int n = (long)size;
#pragma loopwright loop=product
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
    return 0;
}

int main(int argc, char **argv)
{
    long n = argc > 1 ? atoi(argv[1]) : 200;
    double sum = 0;
    a = calloc(n * n, 8), b = calloc(n * n, 8), c = calloc(n * n, 8);
    BEFORE
    for (int i = 0; i < n * n; i++)
        a[i] = rand() % 100 / 7.0, b[i] = rand() % 100 / 3.0;
    CALLS
    for (int i = 0; i < n * n; i++)
        sum += c[i] * (i % 3 + 1);
    printf("%a\\n", sum);
    AFTER
    return 0;
}
"""


def application(head="", before="", calls="product((void *)n); product((void *)n);", after=""):
    return TEMPLATE.replace("HEAD", head).replace("BEFORE", before).replace("CALLS", calls).replace("AFTER", after)


def copy_example(project):
    (project.folder / "main.c").unlink()
    shutil.copytree(EXAMPLE, project.folder, dirs_exist_ok=True)
    project.write("size 400\nmodes 48\nsteps 6\n", "input.txt")


def mpirun(monkeypatch, ranks=2):
    need("mpicc")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
    return f"{need('mpirun')} --oversubscribe --bind-to none --mca btl self,vader -np {ranks}"


@contextmanager
def in_place(build=BUILD, run="./app", threads=1):
    """Yield the referee for main.c's region, how it runs trials, the site, and the notes."""
    settings, events = settle(["main.c"], None, threads=threads, cc=None, cflags=None, build=build, run=run), []
    with open_program(Workload(("main.c",), build=build, run=run), settings.toolchain) as program:
        settings = replace(settings, toolchain=program.toolchain)
        (reading,) = read_files(["main.c"], settings, None, False)
        site = Site(reading.source, reading.plans[0], 0, settings, None)
        with closing(Runners.start(program, [site], events.append)) as runners:
            runners.set_up([0], Allowance(), lambda: False)
            yield *runners.referee(0), runners.sites[0], " ".join(event.text for event in events)


def altered(version, old, new):
    """The version with a mistake in its library."""
    texts = version.outlined()
    assert any(old in text for text in texts.values())
    return replace(version, outlined=lambda: {name: text.replace(old, new) for name, text in texts.items()})


def judged(referee, *versions, best=float("inf")):
    binaries = referee.build(versions)
    referee.prepare(binaries)
    return [referee.judge(version, binary, best) for version, binary in zip(versions, binaries, strict=True)]
