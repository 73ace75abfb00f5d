/* race N ROUNDS: prints OpenBLAS's kernel, then for each round the seconds of the function in kernel.h and of the same
   computation as OpenBLAS calls. Fails if their results differ by more than rounding. */
#include <cblas.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "kernel.h"

#define MATRIX(name) n, n, name
#define VECTOR(name) n, name
#define GEMV(order, how, alpha, M, from, beta, to) \
    cblas_dgemv(Cblas##order##Major, Cblas##how, n, n, alpha, M, n, from, 1, beta, to, 1)

static int n;
static const double a = 0.7, b = 1.3;
static double *A, *C, *p, *q, *r, *U, *V, *B, *x, *y;

#if defined KERNEL_atax_INCLUDED
static void ours(void) { atax(MATRIX(A), VECTOR(p), VECTOR(y)); }
static void theirs(void) { GEMV(Row, NoTrans, 1, A, p, 0, q), GEMV(Row, Trans, 1, A, q, 0, y); }
#elif defined KERNEL_bicg_INCLUDED
static void ours(void) { bicg(MATRIX(A), VECTOR(p), VECTOR(r), VECTOR(x), VECTOR(y)); }
static void theirs(void) { GEMV(Col, NoTrans, 1, A, p, 0, x), GEMV(Col, Trans, 1, A, r, 0, y); }
#elif defined KERNEL_gemver_INCLUDED
static void ours(void)
{
    gemver(MATRIX(A), a, b, VECTOR(p), VECTOR(r), VECTOR(U), VECTOR(U + n), VECTOR(V), VECTOR(V + n), MATRIX(B),
           VECTOR(x), VECTOR(y));
}
/* Both updates are one call, which saves a pass over two calls of dger. */
static void theirs(void)
{
    cblas_dcopy(n * n, A, 1, B, 1);
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, n, n, 2, 1, U, n, V, n, 1, B, n);
    cblas_dcopy(n, r, 1, x, 1);
    GEMV(Col, Trans, b, B, p, 1, x), GEMV(Col, NoTrans, a, B, x, 0, y);
}
#elif defined KERNEL_vadd_INCLUDED
#define VECTORS_ONLY
static void ours(void) { vadd(VECTOR(p), VECTOR(q), VECTOR(r), VECTOR(x)); }
static void theirs(void) { cblas_dcopy(n, p, 1, x, 1), cblas_daxpy(n, 1, q, 1, x, 1), cblas_daxpy(n, 1, r, 1, x, 1); }
#elif defined KERNEL_gesummv_INCLUDED
static void ours(void) { gesummv(MATRIX(A), MATRIX(C), a, b, VECTOR(p), VECTOR(y)); }
static void theirs(void) { GEMV(Col, NoTrans, a, A, p, 0, y), GEMV(Col, NoTrans, b, C, p, 1, y); }
#elif defined KERNEL_product_INCLUDED
static void ours(void) { product(MATRIX(A), MATRIX(C), MATRIX(B)); }
static void theirs(void) { cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, A, n, C, n, 0, B, n); }
#endif

static double *fractions(long count)
{
    double *data = malloc((count + 1) * sizeof *data);
    for (long e = 0; e < count; e++)
        data[e] = drand48();
    return data;
}

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + 1e-9 * t.tv_nsec;
}

/* The pause lets the other side's idle threads stop spinning, and the first call wakes this side's. */
static double best_time(void (*run)(void))
{
    double best = INFINITY;
    nanosleep(&(struct timespec){0, openblas_get_num_threads() > 1 ? 250000000 : 0}, NULL);
    double first = now();
    for (int call = 0; call < 2 || now() - first < 0.02; call++) {
        double start = now();
        run();
        best = fmin(best, now() - start);
    }
    return best;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    n = atoi(argv[1]);
#ifdef VECTORS_ONLY
    long square = 0, count = n;
#else
    long square = (long)n * n, count = square + 2L * n;
#endif
    A = fractions(square), C = fractions(square), U = fractions(square ? 2L * n : 0), V = fractions(square ? 2L * n : 0);
    p = fractions(n), q = fractions(n), r = fractions(n);
    double *results[2] = {calloc(count + n, sizeof(double)), calloc(count + n, sizeof(double))};
    void (*contenders[2])(void) = {ours, theirs};

    puts(openblas_get_corename());
    for (int round = 0; round < atoi(argv[2]); round++) {
        double seconds[2];
        for (int turn = 0; turn < 2; turn++) {
            int side = (round + turn) % 2;
            x = results[side], y = x + n, B = y + (square ? n : 0);
            seconds[side] = best_time(contenders[side]);
        }
        printf("%.9f %.9f\n", seconds[0], seconds[1]);
    }
    for (long e = 0; e < count; e++)
        if (!(fabs(results[0][e] - results[1][e]) <= 1e-11 * results[1][e])) {
            fprintf(stderr, "wrong answer: element %ld is %g, not %g\n", e, results[0][e], results[1][e]);
            return 1;
        }
    return 0;
}
