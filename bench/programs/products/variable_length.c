/* C += A B on variable-length arrays. */
#include "data.h"

void product(int m, int n, int p, double a[m][p], double b[p][n], double c[m][n])
{
#pragma loopwright loop=variable_length
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < p; k++)
                c[i][j] += a[i][k] * b[k][j];
}

int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 700, m = n + 33, p = n - 21;
    void *a = FILLED(double, m * p), *b = FILLED(double, p * n), *c = FILLED(double, m * n);
    product(m, n, p, a, b, c);
    return show_double(c, m * n);
}
