"""Small programs whose printed cost tells which variant or build ran, so that no winner depends on timing."""

SCALE = """\
#include <stdio.h>
#include <time.h>
#ifndef COST
#define COST 8
#endif
enum { N = 40 };
double a[N][N], b[N][N], extra;
int cost = COST;

static void fill(void)
{
    for (int i = 0; i < N * N; i++)
        a[i / N][i % N] = 1.0 / (i + 3);
}

static void scale(void)
{
#pragma loopwright loop=scale
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            b[i][j] = 3 * a[i][j];
}

int main(void)
{
    double sum = 0;
    fill();
    scale();
    for (int i = 0; i < N * N; i++)
        sum += b[i / N][i % N];
    printf("sum %.17g %g\\ncost %d\\n", sum, extra, cost);
    return 0;
}
"""
COST = r"^cost (\S+)"
RIGHT = "for (int k = 0; k < N * N; k++) b[k / N][k % N] = 3 * a[k / N][k % N];"

SKEWED = SCALE.replace("int i = 0; i < N; i++", "int i = 1; i < N; i++").replace(
    "j < N; j++)\n            b[i][j] = 3 * a[i][j]", "j < N - 1; j++)\n            b[i][j] = b[i - 1][j + 1] + a[i][j]"
)
"""Its loops cannot be interchanged."""

BLOCK = """\
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
int keys[50], cost = 8;

static int rising(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

int main(void)
{
    clock_t started = clock();
    for (int i = 0; i < 50; i++)
        keys[i] = i * 37 % 50;
#pragma loopwright block=sort
    qsort(keys, 50, sizeof *keys, rising);
#pragma loopwright endblock
    printf("middle %d after %.6f s\\n", keys[20], (double)(clock() - started) / CLOCKS_PER_SEC);
    printf("cost %d\\n", cost);
    return 0;
}
"""


def python_recipe(*lines, setup=None):
    body = "".join(f"    {line}\n" for line in lines)
    text = f"from loopwright import Invalid, Setup, steps\n\ndef recipe(nest, choose):\n{body}"
    return text + (f"\ndef setup(choose):\n    return Setup({setup})\n" if setup else "")
