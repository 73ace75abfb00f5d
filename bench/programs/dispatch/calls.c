/* The least time of one call with all sizes at the argument, in nanoseconds: through the tree, and of its leaf alone. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CALLS = 20000, ROUNDS = 300 };
typedef void function(int, int, int, const double *, const double *, double *);
function product, alone;
static double a[1024], b[1024], c[4096];

int main(int argc, char **argv)
{
    function *both[] = {product, alone};
    double least[] = {1e9, 1e9};
    int side = atoi(argv[argc - 1]);
    for (int round = 0; round < 2 * ROUNDS; round++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int call = 0; call < CALLS; call++) both[round % 2](side, side, side, a, b, c + call % 4 * 1024);
        clock_gettime(CLOCK_MONOTONIC, &end);
        double each = (1e9 * (end.tv_sec - start.tv_sec) + end.tv_nsec - start.tv_nsec) / CALLS;
        least[round % 2] = each < least[round % 2] ? each : least[round % 2];
    }
    printf("%g %g\n", least[0], least[1]);
}
