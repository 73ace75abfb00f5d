/* race N ROUNDS: prints OpenBLAS's kernel, then for each round the seconds of matmul and of cblas_dgemm.
   Fails if the two products differ by more than rounding. */
#include <cblas.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void matmul(int n, const double *a, const double *b, double *c);

typedef void product(int n, const double *a, const double *b, double *c);

static void openblas(int n, const double *a, const double *b, double *c)
{
    cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 0, c, n);
}

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}

/* The pause lets the other side's idle threads stop spinning, and the first of the calls wakes this side's. */
static double best_time(product *multiply, int n, const double *a, const double *b, double *c)
{
    double best = INFINITY;
    nanosleep(&(struct timespec){0, 250000000}, NULL);
    for (int call = 0; call < (n < 1000 ? 8 : 2); call++) {
        memset(c, 0, sizeof *c * n * n);
        double start = now();
        multiply(n, a, b, c);
        best = fmin(best, now() - start);
    }
    return best;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int n = atoi(argv[1]), rounds = atoi(argv[2]);
    size_t count = (size_t)n * n;
    double *a = malloc(count * sizeof *a), *b = malloc(count * sizeof *b);
    double *c[2] = {malloc(count * sizeof **c), malloc(count * sizeof **c)};
    product *contenders[2] = {matmul, openblas};
    for (size_t i = 0; i < count; i++) {
        a[i] = drand48() - 0.5;
        b[i] = drand48() - 0.5;
    }

    puts(openblas_get_corename());
    for (int round = 0; round < rounds; round++) {
        double seconds[2];
        for (int turn = 0; turn < 2; turn++) {
            int side = (round + turn) % 2;
            seconds[side] = best_time(contenders[side], n, a, b, c[side]);
        }
        for (size_t i = 0; i < count; i++)
            if (!(fabs(c[0][i] - c[1][i]) <= 1e-13 * n)) {
                fprintf(stderr, "wrong answer at n = %d: element %zu is %g, not %g\n", n, i, c[0][i], c[1][i]);
                return 1;
            }
        printf("%.9f %.9f\n", seconds[0], seconds[1]);
    }
    return 0;
}
