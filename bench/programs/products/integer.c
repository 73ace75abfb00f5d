/* C += A B in int */
#include "data.h"

void product(int n, const int *a, const int *b, int *c)
{
#pragma loopwright loop=integer
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 700;
    int *a = FILLED(int, n * n), *b = FILLED(int, n * n), *c = FILLED(int, n * n);
    product(n, a, b, c);
    return show_int(c, n * n);
}
