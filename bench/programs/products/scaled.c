/* C = alpha A B + beta C, with the counters and the sum declared outside the loops. */
#include "data.h"

void product(int m, int n, int p, double alpha, const double *a, const double *b, double beta, double *c)
{
    int i, j, k;
    double sum;
#pragma loopwright loop=scaled
    for (i = 0; i < m; i++)
        for (j = 0; j < n; j++) {
            sum = 0;
            for (k = 0; k < p; k++)
                sum += a[i * p + k] * b[k * n + j];
            c[i * n + j] = alpha * sum + beta * c[i * n + j];
        }
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 700, m = n - 49, p = n + 75;
    double *a = FILLED(double, m * p), *b = FILLED(double, p * n), *c = FILLED(double, m * n);
    product(m, n, p, 1.5, a, b, 0.25, c);
    return show_double(c, m * n);
}
