"""A user's folder with a small program in it, and the command line run there."""

import json
import os
import signal
import subprocess
import sys

PRODUCT = """\
#include <stdio.h>
#include <stdlib.h>

void product(int n, const double *a, const double *b, double *c)
{
#pragma loopwright loop=product
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 150;
    double *a = calloc(n * n + 1, 8), *b = calloc(n * n + 1, 8), *c = calloc(n * n + 1, 8), sum = 0;
    for (int i = 0; i < n * n; i++)
        a[i] = rand() % 100 / 7.0, b[i] = rand() % 100 / 3.0;
    product(n, a, b, c);
    for (int i = 0; i < n * n; i++)
        sum += c[i] * (i % 3 + 1);
    printf("%a\\n", sum);
    return 0;
}
"""

REFUSED = PRODUCT.replace("c[i * n + j] +=", 'c[i * n + j] += puts("") *')


def scored(cost):
    """Flags that make a shell expression the cost, so that the winner does not depend on timing."""
    run = f"./app; echo cost $(( {cost} ))"
    return ["--build", "gcc -O1 -march=native main.c -o app -lm", "--run", run, "--metric", r"^cost (\d+)"]


ANY_VARIANT_WINS = scored("$(grep -q 'loopwright: ' main.c && echo 1 || echo 4)")
NO_VARIANT_WINS = scored("4")


class Project:
    def __init__(self, root):
        self.folder, self.scratch = root / "project", root / "scratch"
        self.folder.mkdir()
        self.scratch.mkdir()
        self.write(PRODUCT)

    def write(self, text, name="main.c"):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(text.encode("latin-1"))

    def read(self, name):
        return (self.folder / name).read_bytes().decode("latin-1")

    def start(self, *words, **streams):
        environment = {**os.environ, "TMPDIR": str(self.scratch), "CC": "gcc", "TERM": "xterm"}
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        command = [sys.executable, "-m", "loopwright.cli", *words]
        return subprocess.Popen(command, cwd=self.folder, env=environment, preexec_fn=_as_from_a_terminal, **streams)

    def run(self, *words, status=0, **streams):
        """Return standard output and standard error."""
        with self.start(*words, **streams) as process:
            output, errors = (data.decode("latin-1") for data in process.communicate(timeout=600))
        assert "Traceback" not in errors, errors
        assert process.returncode == status, errors
        return output, errors

    def regions(self, *words, **streams):
        return json.loads(self.run(words[0], "--json", *words[1:], **streams)[0])["regions"]

    def answer(self, name, *arguments):
        flags = ["-O2", "-march=native", "-ffp-contract=off", "-fopenmp"]
        subprocess.run(["gcc", *flags, f"./{name}", "-o", "answer", "-lm"], cwd=self.folder, check=True)
        return subprocess.run(["./answer", *arguments], cwd=self.folder, check=True, capture_output=True).stdout

    def variants(self):
        return sorted(self.folder.glob(".loopwright/variants/*/*.json"))


def _as_from_a_terminal():
    """A shell makes its background jobs ignore these, and their children would inherit that."""
    for ending in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(ending, signal.SIG_DFL)
