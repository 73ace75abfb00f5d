/* Blocks of three common sizes, as in a block-sparse code, between large products of assorted sizes.
   The argument draws the large sizes. It prints the seconds for the small and for the large ones, and a hash. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LARGEST = 400, ROUNDS = 24, BLOCKS = 16 };
static const struct { int side, calls; } common[] = {{5, 12000}, {13, 1500}, {23, 300}};
static double a[LARGEST * LARGEST], b[LARGEST * LARGEST], c[LARGEST * LARGEST];

void product(int m, int n, int k, const double *a, const double *b, double *c);

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}

static int large(void) { return 120 + rand() % (LARGEST - 120); }

int main(int argc, char **argv)
{
    double small_seconds = 0, large_seconds = 0;
    unsigned long hash = 0, bits;
    srand(argc > 1 ? atoi(argv[1]) : 1);
    for (int e = 0; e < LARGEST * LARGEST; e++) a[e] = 1.0 / (1 + e % 17), b[e] = 1.0 / (3 + e % 11);
    for (int round = 0; round < ROUNDS; round++) {
        int m = large(), n = large(), k = large();
        double start = now();
        for (unsigned kind = 0; kind < sizeof common / sizeof *common; kind++)
            for (int call = 0, side = common[kind].side; call < common[kind].calls; call++) {
                int at = call % BLOCKS * side * side;
                product(side, side, side, a + at, b + at, c + at);
            }
        double middle = now();
        product(m, n, k, a, b, c);
        small_seconds += middle - start, large_seconds += now() - middle;
    }
    for (int e = 0; e < LARGEST * LARGEST; e++) hash = hash * 31 + *(unsigned long *)memcpy(&bits, c + e, sizeof bits);
    fprintf(stderr, "%g %g\n", small_seconds, large_seconds);
    printf("%lx\n", hash);
}
