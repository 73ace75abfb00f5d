/* C += A' B */
#include "data.h"

void product(int n, const double *a, const double *b, double *c)
{
#pragma loopwright loop=transposed_a
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i * n + j] += a[k * n + i] * b[k * n + j];
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 700;
    double *a = FILLED(double, n * n), *b = FILLED(double, n * n), *c = FILLED(double, n * n);
    product(n, a, b, c);
    return show_double(c, n * n);
}
