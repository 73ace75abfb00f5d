/* C += A B in float */
#include "data.h"

void product(int n, const float *a, const float *b, float *c)
{
#pragma loopwright loop=single_precision
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 700;
    float *a = FILLED(float, n * n), *b = FILLED(float, n * n), *c = FILLED(float, n * n);
    product(n, a, b, c);
    return show_float(c, n * n);
}
